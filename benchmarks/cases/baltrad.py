"""BALTRAD: ODIM files, rules, routes, XML and XML-RPC."""

import time
from xmlrpc.client import dumps

from benchmarks.clients import posting
from benchmarks.harness import Case, serving
from benchmarks.inputs import READ, START, flows, folder_of, json_lines, writing
from benchmarks.peers import each_file, loop
from support.baltrad import Generator, alert, scan

ANGLES = (0.5, 1.0, 1.5, 3.0, 8.0)
RADARS = [f"xx{number:03}" for number in range(20)]
ARGUMENTS = ["--source=xxone", "--date=20270115", "--time=080000", "--merge=true"]
CALL = ("eu.baltrad.beast.GenerateVolume", [f"/radar/{angle}.h5" for angle in ANGLES], ARGUMENTS)
FORGETFUL = "loop, with nothing on disk"

READ_ODIM = """
    with h5py.File(path) as file:
        found = {}
        file.visititems(lambda name, item: found.update({name: {k: str(v) for k, v in item.attrs.items()}}))
    write(encode(found) + b"\\n")
"""
GATHER = """
    key = {key}, m["date"], int(m["time"][:4]) // 5
    (files := groups.setdefault(key, [])).append(m["path"])
    if len(files) < {count}: continue
    m = {{"type": "generate", "files": groups.pop(key), "arguments": key}}
"""
THROUGH_XML = """
    root = Element("bltalert")
    for name in "code", "message", "module", "severity": SubElement(root, name).text = m[name]
    m = {"type": "alert", **{child.tag: child.text or "" for child in fromstring(tostring(root))}}
"""
ROUTER = """baltradRouter { id = "router"
    route { name = "grave"; filter { id = "pick"; expression = "envelope.payload.code == 'E1'" }
        recipient("second") }
    route { name = "other"; filter { id = "rest"; expression = "envelope.payload.code != 'E1'" }
        recipient("second") } }
"""


def scan_file(_rng, n):
    from flowlang_processors.baltrad.odim_writer import simulated_file

    return simulated_file(RADARS[n % len(RADARS)], START + n * 30, [ANGLES[n % len(ANGLES)]], ("DBZH", "TH", "VRADH"))


def data_message(n, angles, kind):
    volume, sweep = divmod(n, len(angles))
    cycle, radar = divmod(volume, len(RADARS))
    date, clock = time.strftime("%Y%m%d %H%M%S", time.gmtime(START + cycle * 300 + sweep * 30)).split()
    return scan(angles[sweep], clock, RADARS[radar], date=date, kind=kind)


def rule(name, settings, angles, kind, key, count):
    flow = f'{READ}{name} {{ id = "rule"; intervalMinutes = 5; timeoutSeconds = 300; {settings} }}'
    peer = loop(GATHER.format(key=key, count=count), "groups = {}", name=FORGETFUL)
    return Case(name, 3000, flow, {"in": json_lines(lambda _, n: data_message(n, angles, kind))}, peer, output=None)


def listed(names):
    return "listOf({})".format(", ".join(f'"{name}"' for name in names))


def simulating(size):
    radars = listed(f"xx{number}" for number in range(size))
    return f'simulateRadars {{ id = "radars"; folder = "out"; volumeSources = {radars} }}'


ALERTS = {"in": json_lines(lambda _, n: alert(f"E{n % 7}", f"radar {n} is down"))}
CASES = [
    Case(
        "readOdim",
        100,
        'readFiles { id = "scans"; path = "in"; format = PATH; settleSeconds = 0 }\nreadOdim { id = "metadata" }',
        {"in": folder_of(scan_file)},
        each_file(READ_ODIM, "import h5py"),
        "files",
        output=None,
    ),
    rule("volumeRule", "maxElevation = 8", ANGLES, "SCAN", 'm["node"]', len(ANGLES)),
    rule("compositeRule", f'area = "north"; sources = {listed(RADARS)}', ANGLES[:1], "PVOL", "None", len(RADARS)),
    Case(
        "baltradRouter",
        30_000,
        flows(first=READ + ROUTER, second='handoff { id = "queue" }'),
        ALERTS,
        loop('route = "grave" if m["code"] == "E1" else "other"', name=FORGETFUL),
        output=None,
    ),
    Case(
        "baltradTrigger",
        30_000,
        READ + 'baltradTrigger { id = "fire"; route = "hourly" }',
        ALERTS,
        loop('m = {"type": "triggerjob", "id": str(uuid.uuid4()), "name": "hourly", "arguments": []}', "import uuid"),
        output=None,
    ),
    Case(
        "formatBaltradXml, parseBaltradXml",
        5000,
        READ + 'formatBaltradXml { id = "format" }\nparseBaltradXml { id = "parse" }',
        ALERTS,
        loop(THROUGH_XML, "from xml.etree.ElementTree import Element, SubElement, fromstring, tostring"),
    ),
    Case(
        "sendToBaltrad",
        200,
        READ + 'sendToBaltrad { id = "rave"; address = URL("<url>") }',
        ALERTS,
        loop(
            'rave.alert(m["code"], m["message"]); continue', 'import xmlrpc.client as rpc; rave = rpc.Server("<url>")'
        ),
        "calls",
        prepare=lambda trial: trial.values.update(url=trial.enter_context(Generator()).address),
        output=None,
    ),
    Case(
        "receiveFromBaltrad",
        2000,
        'receiveFromBaltrad { id = "node"; port = <port> }\n' + writing("JSON_LINES"),
        {},
        "the flow stores each before it answers",
        "calls",
        "run a.flow",
        measure=serving(posting("/", dumps(CALL, "generate"), "text/xml", b"<int>0")),
        says=" 0 dead-lettered",
    ),
    Case("simulateRadars", 20, simulating, {}, "it is a stand-in", "radars"),
]
