"""The general steps. Each flow reads JSON lines from a file and prints its results; `no step` shows what those cost."""

import sys
import time

from benchmarks.harness import Case
from benchmarks.inputs import READ, START, flows, pieces
from benchmarks.peers import loop, script

QUEUE = 'handoff { id = "queue" }'
PASS_ON = 'distribute { id = "send"; flowId("second") }'
ZSTD_PACKAGE = "compression" if sys.version_info >= (3, 14) else "backports"
FORGETFUL = "loop, with nothing on disk"
BASINS = "basin,river\n" + "".join(f"b{n},River {n}\n" for n in range(1000))
SCHEMA = '{"required": ["station"], "properties": {"level": {"type": "number", "minimum": 0}}}'


def report(rng, n):
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(START + n * 7 % 5_000_000)).encode()
    fields = n, n % 5000, n % 1000, when, rng.random() * 100
    return b'{"id":%d,"station":"st%d","basin":"b%d","time":"%s","level":%.1f,"phases":[230,231,229]}\n' % fields


GIVEN = {"in": pieces(report), "basins.csv": BASINS}
SPLIT = 'for each in m["phases"]: write(encode(each) + b"\\n")\ncontinue'
GROUP = """
    (group := groups.setdefault({key}, [])).append(m)
    if len(group) < {size}: continue
    m = {{"key": {key}, "count": {size}, "messages": groups.pop({key})}}
"""
TO_UTC = """
    local = datetime.strptime(m["time"], "%Y-%m-%d %H:%M:%S").replace(tzinfo=zone)
    m["time"] = local.astimezone(UTC).isoformat().replace("+00:00", "Z")
"""
THROTTLE = """
    now = time.monotonic()
    while sent and sent[0] < now - 1: sent.popleft()
    sent.append(now)
"""
RUN = """
    done = subprocess.run(["true"], capture_output=True, text=True)
    m = {"exitCode": done.returncode, "output": done.stdout, "errors": done.stderr}
"""
THROUGH_CODEC = "m = codec.decompress(codec.compress(encode(m))).decode()"
THROUGH_ZIP = """
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive: archive.writestr("m", encode(m))
    m = zipfile.ZipFile(packed).read("m").decode()
"""
PIPE = """
    import subprocess
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as program:
        for line in open("in", "rb"): program.stdin.write(encode(decode(line)) + b"\\n")
"""


def step(name, usual, steps, peer, second="", **details):
    return Case(
        name, usual, flows(first=READ + steps) + (flows(second=second) if second else ""), GIVEN, peer, **details
    )


def packing(format, usual, body, before):
    steps = f"""compress {{ id = "pack"; format = {format} }}
        decompress {{ id = "unpack"; stringConversionCharacterSet = "UTF-8" }}"""
    return step(f"compress, decompress: {format}", usual, steps, loop(body, before))


def aggregating(name, key_expr, key, size):
    steps = f'aggregate {{ id = "step"; {key_expr}; completionSize = {size}; timeoutSeconds = 3600 }}'
    return step(name, 30_000, steps, loop(GROUP.format(key=key, size=size), "groups = {}", name=FORGETFUL), output=None)


CASES = [
    step("no step", 150_000, "", loop("")),
    step(
        "filter",
        150_000,
        'filter { id = "step"; expression = "envelope.payload.level > 50" }',
        loop('if not m["level"] > 50: continue'),
    ),
    step(
        "setPayload", 150_000, 'setPayload { id = "step"; source = "envelope.payload.level" }', loop('m = m["level"]')
    ),
    step(
        "setExchangeProperty, incrementCounter",
        75_000,
        """setExchangeProperty { id = "step"; propertyName = "site"; source = "envelope.payload.station" }
        incrementCounter { id = "count"; counterId = "hops" }""",
        loop('about = {"site": m["station"]}; about["hops"] = str(int(about.get("hops", 0)) + 1)'),
    ),
    step(
        "saveToStash, deleteFromStash",
        75_000,
        'saveToStash { id = "save"; key = "all" }\ndeleteFromStash { id = "delete"; key = "all" }',
        loop('stash = {"all": m}; del stash["all"]'),
    ),
    step(
        "route",
        150_000,
        """route { id = "step"
            case { expression = "envelope.payload.level > 50"; setPayload { id = "high"; source = "1" } }
            otherwise { setPayload { id = "low"; source = "0" } } }""",
        loop('m = 1 if m["level"] > 50 else 0'),
    ),
    step("split", 150_000, 'split { id = "step"; source = "envelope.payload.phases" }', loop(SPLIT)),
    step(
        "split to a flow",
        30_000,
        'split { id = "step"; source = "envelope.payload.phases"; flowId = "second" }',
        loop(SPLIT, name=FORGETFUL),
        QUEUE,
    ),
    step("distribute, handoff", 150_000, PASS_ON, loop("", name=FORGETFUL), QUEUE),
    step(
        "distribute, filtered",
        75_000,
        'distribute { id = "step"; flowId("second"); targetFilterExpression("envelope.payload.level > 50") }',
        loop('if not m["level"] > 50: continue', name=FORGETFUL),
        QUEUE,
    ),
    step(
        "windowedAggregationHandoff",
        30_000,
        PASS_ON,
        loop("held.append(m)\nif len(held) < 500: continue\nm, held = held, []", "held = []", name=FORGETFUL),
        'windowedAggregationHandoff { id = "queue"; numberOfMessages = 500; periodInSeconds = 60 }',
        output=None,
    ),
    Case(
        "writeToBuffer, readFromBuffer",
        150_000,
        'linearBuffer { id = "kept" }\n'
        + flows(first=READ + 'writeToBuffer { id = "keep"; bufferId = "kept" }')
        + flows(second='readFromBuffer { id = "reader"; bufferId = "kept" }'),
        GIVEN,
        loop("", name=FORGETFUL),
    ),
    step(
        "log",
        30_000,
        'log { id = "step" }',
        loop(
            'logging.info("%s", m)', 'import logging; logging.basicConfig(level=20, format="%(asctime)s %(message)s")'
        ),
    ),
    step(
        "validate",
        150_000,
        f'validate {{ id = "step"; schema = """{SCHEMA}""" }}',
        loop("check(m)", f"import jsonschema_rs; check = jsonschema_rs.validator_for({SCHEMA}).validate"),
    ),
    step(
        "lookup",
        150_000,
        'lookup { id = "step"; table = File("basins.csv"); keyColumn = "basin"; keyExpr = "envelope.payload.basin" }',
        loop('m |= rows[m["basin"]]', 'import csv; rows = {r["basin"]: r for r in csv.DictReader(open("basins.csv"))}'),
    ),
    step(
        "parseTime",
        30_000,
        """parseTime { id = "step"; source = "envelope.payload.time"; targetField = "time"
            pattern = "yyyy-MM-dd HH:mm:ss"; timeZone = "Europe/Berlin" }""",
        loop(TO_UTC, 'from datetime import UTC, datetime; import zoneinfo; zone = zoneinfo.ZoneInfo("Europe/Berlin")'),
    ),
    packing("GZIP", 5000, THROUGH_CODEC, "import gzip as codec"),
    packing("ZSTD", 5000, THROUGH_CODEC, f"from {ZSTD_PACKAGE} import zstd as codec"),
    packing("ZIP", 2000, THROUGH_ZIP, "import io, zipfile"),
    step(
        "deduplicate",
        30_000,
        'deduplicate { id = "step"; keyExpr = "envelope.payload.id" }',
        loop('if m["id"] in seen: continue\nseen.add(m["id"])', "seen = set()", name=FORGETFUL),
    ),
    aggregating("aggregate, one key", "", "None", 10_000),
    aggregating("aggregate, 5,000 keys", 'keyExpr = "envelope.payload.station"', 'm["station"]', 4),
    step(
        "throttle",
        30_000,
        'throttle { id = "step"; numberOfMessages = 100_000_000 }',
        loop(THROTTLE, "import collections, time; sent = collections.deque()", name=FORGETFUL),
    ),
    step(
        "runCommand",
        300,
        'runCommand { id = "step"; command = listOf("true") }',
        loop(RUN, "import subprocess"),
        output=None,
    ),
    step("sendToCommand", 150_000, 'sendToCommand { id = "step"; command = listOf("cat") }', script(PIPE)),
]
