"""Habitat and OPC UA. The servers run in processes of their own."""

from benchmarks.clients import until_printed
from benchmarks.harness import Case, serving
from benchmarks.inputs import pieces
from benchmarks.peers import script
from support.command import eventually
from support.opcua import OpcUaServer

OWN_PROTOCOL = "the protocol is flowlang's own"
SIMULATOR = """habitatSimulator { id = "sampler"; port = <port>
    database { database = "SCADAMOM"; application = "SCADA"; family = "EMS"
        record { name = "ANALOG"; rows = File("rows.csv"); drift("DIS", 5)
            field("DIS", FLOAT8); field("ID", STRING); field("FLAGS", INTEGER1) } } }
"""
RECEIVER = """receiveFromHabitat { id = "habitat"; username = "BENCH"; endpoint("127.0.0.1", <port>)
    loadQueries(File("queries.csv").reader()) }
"""
FLATTEN = 'flattenHabitat { id = "records" }'
ALL_POINTS = "all;DIS_ANALOG,ID_ANALOG,FLAGS_ANALOG;SCADAMOM;SCADA;EMS;*;{};BIT_CONTAINER: FLAGS_ANALOG\n"
SUBSCRIBE = """
    import asyncio, asyncua
    async def follow():
        left, done = set(open("tags").read().split()), asyncio.Event()
        class Handler:
            def datachange_notification(self, node, value, data):
                write(encode({"tag": (tag := node.nodeid.to_string()), "value": value}) + b"\\n"), left.discard(tag)
                if not left: done.set()
        async with asyncua.Client("<url>", timeout=60) as client:
            subscription = await client.create_subscription(100, Handler())
            await subscription.subscribe_data_change([client.get_node(tag) for tag in left])
            await done.wait()
    asyncio.run(follow())
"""


def key_of(point):
    return f"st{point // 100:05}.line.l{point % 100 // 4}.meas.m{point % 4}"


def query(_rng, n):
    fields = f"DIS_ANALOG/DEADBAND={n / 10_000}%,FLAGS_ANALOG"
    return f"q{n};{fields};SCADAMOM;SCADA;EMS;{key_of(n)};/RATE={n % 60 + 1};BIT_CONTAINER: FLAGS_ANALOG\n".encode()


rows = pieces(
    lambda rng, n: f"{key_of(n)},{100 + rng.random() * 400:.3f},P{n},{n % 128}\n".encode(), b"key,DIS,ID,FLAGS\n"
)
SNAPSHOT = {"rows.csv": rows, "simulator.flow": SIMULATOR, "queries.csv": ALL_POINTS.format("")}
CHANGING = SNAPSHOT | {"rows.csv": lambda path, _: rows(path, 10_000), "queries.csv": ALL_POINTS.format("/RATE=0.05")}


def simulate(trial):
    trial.beside("run simulator.flow")


def ask_for_all(trial):
    eventually(lambda: "Z running " in trial.text("log"), "the simulator", 120)
    with trial.started(trial.flow("run receiver.flow --once"), "snapshot", "receiver.log") as receiver:
        assert receiver.wait() == 0, trial.text("receiver.log")


def plant(trial):
    server = trial.workshop.server(OpcUaServer)
    server.write(*((tag, number / 8) for number, tag in enumerate(trial.text("tags").split())))
    trial.values["url"] = server.url


CASES = [
    Case(
        "receiveFromHabitat, a snapshot",
        20_000,
        RECEIVER,
        SNAPSHOT,
        OWN_PROTOCOL,
        "points",
        prepare=simulate,
        says="1 read",
        holds=True,
    ),
    Case(
        "flattenHabitat, 200,000 changes a second offered",
        40_000,
        RECEIVER + FLATTEN,
        CHANGING,
        OWN_PROTOCOL,
        "values",
        "run a.flow",
        simulate,
        serving(until_printed),
        " 0 dead-lettered",
    ),
    Case(
        "habitatSimulator",
        20_000,
        SIMULATOR,
        SNAPSHOT | {"receiver.flow": RECEIVER},
        OWN_PROTOCOL,
        "points",
        command="run a.flow",
        measure=serving(ask_for_all),
        says="",
        holds=True,
    ),
    Case(
        "flow validate, Habitat queries",
        10_000,
        RECEIVER,
        {"queries.csv": pieces(query)},
        "only flowlang reads this",
        "queries",
        "validate a.flow",
        says="",
        holds=True,
    ),
    Case(
        "receiveFromOpcUa",
        500,
        'receiveFromOpcUa { id = "plant"; endpoint("<url>"); opcTagList(File("tags").readText()) }\n' + FLATTEN,
        {"tags": pieces(lambda _, n: b"ns=2;s=Feeder%d.kW\n" % n)},
        script(SUBSCRIBE),
        "tags",
        prepare=plant,
        says="{size:,} delivered",
        output=None,
        holds=True,
    ),
]
