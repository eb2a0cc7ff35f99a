"""What the engine does around a flow: timers, a backlog, a reload, the console and a cluster."""

import threading
import time
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

from benchmarks.clients import until_printed
from benchmarks.harness import Case, Peer, cost_so_far, serving
from benchmarks.inputs import READ, READINGS, flows, repeated
from support.command import eventually, replace_file
from support.nats import three_servers

ENGINE = "a loop has no such thing"
HOURLY = flows(**{"flow-@": 'schedule { id = "tick"; scheduleExpression = "0 * * * *" }'})
EDITED = flows(edited='schedule { id = "tick"; scheduleExpression = "0 0 * * *" }\nmap { id = "edit"; mapSpec = "0" }')
ONWARD = READ + 'distribute { id = "onward"; flowId("second") }'
QUEUE = 'handoff { id = "queue" }\n'
DOWN = 'restRequest { id = "down"; address = URL("http://127.0.0.1:<port>/") }'
CONVERT = READ + 'map { id = "convert"; mapSpec = "#input.payload.value * 1.8 + 32" }'
ASKED_BY_A_PAGE = ("api/state", "api/messages?flow=a&step=convert", "metrics")


def until_logged(trial, process, log, words, cause):
    before, start = cost_so_far(process, 0).cpu, time.perf_counter()
    cause()
    eventually(lambda: words in trial.text(log), words, 60)
    return cost_so_far(process, start, before)


def reload(trial, _argv):
    edited = trial.text("a.flow").replace('mapSpec = "0"', 'mapSpec = "1"')
    runner = trial.beside("run a.flow", "log")
    return until_logged(trial, runner, "log", "reloaded", lambda: replace_file(trial.folder / "a.flow", edited))


def take_over(trial, _argv):
    first = trial.beside("run a.flow --cluster <cluster> --state first")
    eventually(lambda: "this node leads it" in trial.text("beside.log"), "a leader")
    second = trial.beside("run a.flow --cluster <cluster> --state second", "log")
    return until_logged(trial, second, "log", "this node leads it", first.kill)


def cluster(trial):
    servers = trial.enter_context(three_servers(trial.folder / "nats"))
    trial.values["cluster"] = ",".join(server.url for server in servers.values())


def keep_looking(trial):
    """As an open page does, and Prometheus, but at once and then each second."""
    done, opener = threading.Event(), build_opener(ProxyHandler({}))

    def look(pause=0.05):
        while not done.wait(pause):
            with suppress(OSError):  # the run is starting or ending
                for path in ASKED_BY_A_PAGE:
                    opener.open(f"http://127.0.0.1:{trial.port}/{path}").read()
                pause = 1

    threading.Thread(target=look).start()
    trial.callback(done.set)


CASES = [
    Case("schedule", 20, repeated(HOURLY), {}, ENGINE, "flows", says="flow-0: 1 read", holds=True),
    Case(
        "a backlog behind a dead sink",
        300_000,
        flows(first=ONWARD, second=QUEUE + DOWN),
        READINGS,
        ENGINE,
        command="run a.flow --once --give-up-after 0.05s",
        exit_code=1,
    ),
    Case(
        "from a save to the reloaded flow",
        20,
        repeated(HOURLY, EDITED),
        {},
        ENGINE,
        "flows",
        measure=reload,
        says="reloaded",
        holds=True,
        runs=(3, 1, 1),
    ),
    Case(
        "an open console",
        300_000,
        CONVERT,
        READINGS,
        Peer("the same flow without it", lambda trial: trial.flow("run a.flow --once")),
        command="run a.flow --once --console <port>",
        prepare=keep_looking,
    ),
    Case(
        "cluster, a buffer with three replicas",
        75_000,
        flows(first=ONWARD, second=QUEUE),
        READINGS,
        ENGINE,
        command="run a.flow --cluster <cluster>",
        measure=serving(until_printed),
        prepare=cluster,
    ),
    Case("cluster, takeover after kill -9", 0, EDITED, {}, ENGINE, prepare=cluster, measure=take_over, says="leads"),
]
