"""Mail, Iridium and the fixes that they carry."""

import smtplib
import uuid

from benchmarks.clients import connecting, exchange
from benchmarks.harness import Case, serving, to_its_end
from benchmarks.inputs import READ, READ_FOLDER, START, folder_of, json_lines, pieces, writing
from benchmarks.peers import each_file, loop, script
from support.dovecot import PASSWORD, Dovecot
from support.mail import GATEWAY, cpf_line, cpf_mail, direct_ip, spot_mail

IMEIS = [f"3{number:014}" for number in range(20)]
PLATFORMS = "imei,name,format\n" + "".join(f"{imei},float{imei[-4:]},cpf\n" for imei in IMEIS)
DRIFTERS, OPTIONS = 'include("<examples>/drifters.flow")', "-Dout=out -Dplatforms=platforms.csv"
WHOLE_SYSTEM = "a dozen steps, each exactly once"
STORED = "the flow stores each before it answers"

PARSE = """
    mail = email.message_from_bytes({})
    parts = [(part.get_filename(), part.get_payload(decode=True)) for part in mail.walk() if not part.is_multipart()]
"""
AS_OBJECT = '    write(encode({"headers": dict(mail), "parts": parts}) + b"\\n")'
AS_SESSION = """
    fields = dict(line.split(": ", 1) for line in parts[0][1].decode().splitlines() if ": " in line)
    when = datetime.strptime(fields["Time of Session (UTC)"], "%a %b %d %H:%M:%S %Y")
    write(encode({"imei": mail["subject"][-15:], "momsn": int(fields["MOMSN"]), "time": when, "payload": parts[1][1]}))
"""
AS_FIX = """
    mail = email.message_from_bytes(path.read_bytes())
    lat, lon, seconds = (float(mail[f"X-SPOT-{name}"]) for name in ("Latitude", "Longitude", "Time"))
    when = datetime.utcfromtimestamp(seconds)
    write(encode({"platform": mail["X-SPOT-Messenger"], "time": when, "lat": lat, "lon": lon}))
"""
FETCH = f"""
import email, imaplib
(client := imaplib.IMAP4("127.0.0.1", <server>)).login("<user>", "{PASSWORD}"), client.select()
for number in client.search(None, "UNSEEN")[1][0].split():
{PARSE.format('client.fetch(number, "(RFC822)")[1][0][1]')}{AS_OBJECT}
"""
CPF = """
    from datetime import datetime
    def degrees(text, side): return (int(float(text) / 100) + float(text) % 100 / 60) * (-1 if side in "SW" else 1)
    for line in open("in"):
        time, *cells = line.split(",")
        fix = {"time": time, "epoch_seconds": int(datetime.fromisoformat(time).timestamp())}
        write(encode(fix | {"lat": degrees(*cells[:2]), "lon": degrees(*cells[2:4])}) + b"\\n")
"""
DRIFTER = """
    assert abs(m["lat"]) <= 90 and abs(m["lon"]) <= 180
    when = datetime.utcfromtimestamp(m["time"]).isoformat()
    m = f"drifter,{quote(m['platform'])},{m['time']},{m['lat']},{m['lon']},drifter.py,,,{when}Z"
"""
TRACK = """
    point = [m["lon"], m["lat"]]
    track = tracks.setdefault(m["platform"], [])
    line = {"type": "LineString", "coordinates": [track[-1]["geometry"]["coordinates"] if track else point, point]}
    about = {"platform": m["platform"], "time": datetime.utcfromtimestamp(m["time"])}
    for geometry in line, {"type": "Point", "coordinates": point}:
        track.append({"type": "Feature", "geometry": geometry, "properties": about})
    continue
"""
SAVE_TRACKS = """
    for name, features in tracks.items():
        open(f"{name}.geojson", "wb").write(encode({"type": "FeatureCollection", "features": features}))
"""
IMPORTS = "import email; from datetime import datetime; from urllib.parse import quote"


def mail_of(_rng, n):
    return cpf_mail(n, IMEIS[n % len(IMEIS)])


def fix(rng, n):
    position = {"lat": round(36 + rng.random(), 5), "lon": round(-122 - rng.random(), 5)}
    return {"platform": f"float{n % 20}", "time": START + 30 * n, **position}


def send_mail(port, number):
    with smtplib.SMTP("127.0.0.1", port, "localhost") as client:
        client.sendmail(GATEWAY, "drifters@example.org", cpf_mail(number).replace(b"\n", b"\r\n"))


def send_direct_ip(port, number):
    assert exchange(port, direct_ip(cpf_line(), momsn=number % 65536)).endswith(b"\x01")


def dovecot(_folder):
    return Dovecot()


def fill_mailbox(trial):
    server, user = trial.workshop.server(dovecot), uuid.uuid4().hex
    server.put(user, [mail_of(None, n) for n in range(trial.size)])
    trial.values |= {"server": server.port, "user": user}
    (trial.folder / "secrets").mkdir()
    (trial.folder / "secrets/login.properties").write_text(f"userName={user}\npassword={PASSWORD}\n")


def take_backlog(trial):
    to_its_end(trial, trial.flow(f"run a.flow --once {OPTIONS} -Dmail=in"))
    (trial.folder / "stdin").write_bytes(mail_of(None, trial.size))


def parsing(name, given, body):
    flow = f'{READ_FOLDER}{name} {{ id = "parse" }}'
    return Case(name, 800, flow, given, each_file(body, IMPORTS), "mails", output=None)


def listening(name, usual, block, send):
    flow, measure = f'{block} {{ id = "listener"; port = <port> }}', serving(connecting(send))
    return Case(name, usual, flow, {}, STORED, command="run a.flow", measure=measure)


MAILS = {"in": folder_of(mail_of), "platforms.csv": PLATFORMS}
FIXES, CHECK = {"in": json_lines(fix)}, READ + 'checkFix { id = "check" }\n'
CASES = [
    Case(
        "drifters, a folder of mails",
        500,
        DRIFTERS,
        MAILS,
        WHOLE_SYSTEM,
        "mails",
        f"run a.flow --once {OPTIONS} -Dmail=in",
    ),
    Case(
        "flow deliver, after a history",
        200,
        DRIFTERS,
        MAILS,
        WHOLE_SYSTEM,
        "mails",
        f"deliver a.flow {OPTIONS}",
        prepare=take_backlog,
        says="",
    ),
    parsing("parseMail", MAILS, PARSE.format("path.read_bytes()") + AS_OBJECT),
    parsing("parseIridium", MAILS, PARSE.format("path.read_bytes()") + AS_SESSION),
    parsing("parseSpot", {"in": folder_of(lambda _, n: spot_mail(f"Skiff{n % 20}", START + n))}, AS_FIX),
    listening("receiveMail by SMTP", 150, "receiveMail", send_mail),
    Case(
        "receiveMail by IMAP",
        150,
        """receiveMail { id = "mail"; protocol = IMAP; port = <server>; encryption = NONE
            authenticationConfigKey = "login" }""",
        {},
        script(FETCH),
        prepare=fill_mailbox,
        output=None,
    ),
    listening("receiveFromDirectIp", 500, "receiveFromDirectIp", send_direct_ip),
    Case(
        "parseCpf",
        20_000,
        'readFiles { id = "input"; path = "in"; format = LINES }\nparseCpf { id = "cpf" }',
        {"in": pieces(lambda rng, n: cpf_line(START + n, f"36{rng.random() * 59:08.5f},N,12207.50000,W") + b"\n")},
        script(CPF),
        output=None,
    ),
    Case(
        "checkFix, formatDrifter",
        20_000,
        CHECK + 'formatDrifter { id = "nine" }',
        FIXES,
        loop(DRIFTER, IMPORTS),
        output=None,
    ),
    Case(
        "writeTrack",
        10_000,
        CHECK + 'writeTrack { id = "map"; path = "tracks" }',
        FIXES,
        loop(TRACK, f"{IMPORTS}; tracks = {{}}", SAVE_TRACKS, "loop, all in memory"),
        output=None,
    ),
    Case(
        "mirrorFiles",
        100_000,
        'readFiles { id = "input"; path = "in"; format = LINES }\n'
        + writing("LINES")
        + 'mirrorFiles { id = "share"; path = "out"; fileNames = "*"; toFolder = "share" }',
        {"in": pieces(lambda _, n: cpf_line(START) + b",%d\n" % n)},
        "a loop would copy once, at its end",
        "lines",
    ),
]
