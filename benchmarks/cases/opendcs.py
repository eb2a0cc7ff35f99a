"""OpenDCS: DECODES scripts, output formats, sources and definitions."""

import time

from benchmarks.cases.goes import CODES, SHAPES, address, config, messages, platform_table
from benchmarks.harness import Case
from benchmarks.inputs import START, pieces, writing
from benchmarks.peers import script
from flowlang_processors.opendcs.formats import OutputFormat
from support.lrgs import Lrgs, TcpServer, goes

INTERPRETED = "a loop would not interpret DECODES"
SPEAKS_DDS = "a loop would need a DDS client"
SOURCE = 'readFiles { id = "messages"; path = "in" }\n'
BINARY = {"in": messages("binary"), "platforms.csv": platform_table()}
UNDECODED = {"in": pieces(lambda rng, n: goes(rng.randbytes(55).hex(), START + n, address(n % 200)) + b"\n")}
PRINT = '\nprintText { id = "print" }'
CUT = """
    {}
    while header := stream.read(37):
        write(header + stream.read(int(header[32:]))), stream.read(1)
"""
LRGS = 'receiveFromLrgs { id = "lrgs"; host = "127.0.0.1"; port = <server>; username = "bench" }'
SINCE = 'since = "2025-01-01T00:00:00Z"'
FILES = 'readMessages { id = "files"; path = "in" }'
SHOWN = "".join(f'presentation {{ dataType = "{code}"; units = "fath"; decimals = 2 }}\n' for code in CODES)
DEFINITIONS = f"""
    unitTable {{
        unit {{ id = "fath" }}
        converter {{ from = "fath"; to = "ft"; algorithm = LINEAR; coefficients = listOf(6.0) }}
    }}
    dataTypeTable {{ equivalent(listOf("HG", "EPA-Code:00065")) }}
    presentationGroup {{ id = "deep"\n{SHOWN} }}
    season {{ id = "ice"; start = "12/01-00:00"; end = "03/03-00:00" }}
    networkList {{ id = "basin"; file = File("basin.nl") }}
    readMessages {{ id = "messages"; path = "in" }}
    decodeMessages {{ id = "decode"; presentationGroup = "deep"; networkList("basin") }}
    formatSamples {{ id = "format"; outputFormat = SHEF }}
"""


def routing(name, usual, shape, settings, sink=""):
    flow = f'{config(shape)}routingSpec {{ id = "bench"; {settings}\n{SOURCE}{sink} }}'
    return Case(name, usual, flow, BINARY | {"in": messages(shape)}, INTERPRETED)


class Sender(TcpServer):
    """Gives the same bytes to whoever connects. As a web server, it first waits to be asked."""

    def __init__(self, content, is_web):
        self._content, self._is_web = content, is_web
        super().__init__()

    def serve(self, connection):
        if self._is_web:
            connection.recv(2**16)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(self._content))
        connection.sendall(self._content)
        connection.recv(1)


def sending(is_web):
    def prepare(trial):
        trial.values["server"] = trial.enter_context(Sender((trial.folder / "in").read_bytes(), is_web)).port

    return prepare


def lrgs(trial):
    server = trial.enter_context(Lrgs(password=""))
    server.per_block = 600
    server.add(*(trial.folder / "in").read_bytes().split(b"\n")[:-1], received=time.time() - 60)
    trial.values["server"] = server.port


def source(name, flow, peer, **details):
    return Case(name, 30_000, flow + PRINT, UNDECODED, peer, **details)


def platform_blocks(size):
    blocks = (
        f"""site {{ id = "S{n}"; name("cwms", "Creek-{n}"); timeZone = "America/Denver" }}
        platform {{ site = "S{n}"; config = "gauge"; transportMedium {{ type = GOES; mediumId = "DD{n:06X}" }} }}\n"""
        for n in range(size)
    )
    return config("binary") + "".join(blocks)


def exported_platform(_rng, n):
    return f"""<Platform PlatformId="{n}"><Site><SiteName NameType="NWSHB5">ST{n}</SiteName></Site>
      <PlatformConfig ConfigName="config-{n}">
        <ConfigSensor SensorNumber="1"><SensorName>Stage</SensorName><DataType Standard="SHEF-PE" Code="HG"/>
          <RecordingMode>F</RecordingMode><RecordingInterval>00:15:00</RecordingInterval></ConfigSensor>
        <DecodesScript ScriptName="ST"><FormatStatement Label="st">{n % 20 + 1}x,8f(s,b,3,1)</FormatStatement>
          <ScriptSensor SensorNumber="1"><UnitConverter FromUnitsAbbr="raw" ToUnitsAbbr="ft">
            <Algorithm>linear</Algorithm><A>0.01</A><B>{n % 50}</B></UnitConverter></ScriptSensor></DecodesScript>
      </PlatformConfig>
      <TransportMedium MediumType="goes-self-timed" MediumId="{address(n)}"><DecodesScript ScriptName="ST"/>
      </TransportMedium></Platform>\n""".encode()


def checking(name, usual, flow, given, command="validate a.flow", says=""):
    return Case(name, usual, flow, given, "only flowlang reads this", "platforms", command, says=says, holds=True)


TABLE = {"platforms.csv": lambda path, size: path.write_text(platform_table(size))}
FROM_FILE = script(CUT.format('stream = open("in", "rb")'))
FROM_WEB = 'import http.client; (web := http.client.HTTPConnection("127.0.0.1", <server>)).request("GET", "/")'
CASES = [
    *(routing(f"DECODES, {shape}", 5000, shape, "outputFormat = SHEF", writing("TEXT")) for shape in SHAPES),
    *(
        routing(f"routingSpec to {each.name}", 3000, "binary", f"outputFormat = {each.name}")
        for each in OutputFormat
        if each is not OutputFormat.SHEF
    ),
    routing("writeTimeSeries", 3000, "binary", "", 'writeTimeSeries { id = "store"; url = "sqlite:///samples.db" }'),
    Case(
        "decodeMessages, formatSamples, with units and lists",
        5000,
        config("binary") + DEFINITIONS + PRINT,
        BINARY | {"basin.nl": "".join(f"{address(index)}\n" for index in range(150))},
        INTERPRETED,
    ),
    source("readMessages", FILES, FROM_FILE),
    source("roundRobinGroup", f'roundRobinGroup {{ id = "all"\n{FILES} }}', FROM_FILE),
    source("receiveFromLrgs", LRGS.replace(" }", f"; {SINCE} }}"), SPEAKS_DDS, prepare=lrgs),
    source("hotBackupGroup", f'hotBackupGroup {{ id = "best"; {SINCE}\n{LRGS}\n{FILES} }}', SPEAKS_DDS, prepare=lrgs),
    source(
        "receiveFromSocket",
        'receiveFromSocket { id = "dish"; host = "127.0.0.1"; port = <server>; quietSeconds = 0.2 }',
        "the flow stores the stream",
        prepare=sending(is_web=False),
    ),
    source(
        "readFromWeb",
        'readFromWeb { id = "page"; url = URL("http://127.0.0.1:<server>/") }',
        script(CUT.format(f"{FROM_WEB}; stream = web.getresponse()"), "loop, which lets repeats through"),
        prepare=sending(is_web=True),
        holds=True,
    ),
    checking("flow validate, loadPlatforms", 5000, config("binary"), TABLE),
    checking("flow validate, site and platform blocks", 100, platform_blocks, {"platforms.csv": platform_table()}),
    checking(
        "flow decode",
        5000,
        config("binary"),
        TABLE | {"message": lambda path, _: messages("binary")(path, 1)},
        "decode a.flow message --site ST0000 --trace",
    ),
    checking(
        "flow import",
        100,
        "",
        {"in": pieces(exported_platform, b"<Database>", b"</Database>")},
        "import opendcs in --out out",
        "wrote {size:,} platform",
    ),
]
