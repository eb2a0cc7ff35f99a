"""The verbs that work on flow files and on state. Those of one system are in its family."""

import time

from benchmarks.cases.engine import HOURLY
from benchmarks.harness import Case, cost_so_far, to_its_end
from benchmarks.inputs import READ, READINGS, repeated
from benchmarks.peers import loop
from support.editor import Editor

TOOL = "only flowlang reads this"
FLOW = '''
flowConfig {
    id = "flow-@"

    restApi { id = "intake"; path = "/readings/@" }
    filter {
        id = "good-only"
        expression = "envelope.payload.quality == 'good' and envelope.payload.value > @"
    }
    map {
        id = "to-fahrenheit"
        mapSpec = """
            let #m := #input.payload
            return {
                "station": upper-case(#m.station),
                "fahrenheit": #m.value * 1.8 + 32,
                "label": #m.station || ":@"
            }
        """
    }
    writeFiles {
        id = "results"
        path = "out/@"
        format = JSON_LINES
    }
}
'''
TEST = '''
flowTest {
    id = "converts-@"
    send("""{"station": "s@", "value": 100, "quality": "good"}""")
    expectFields("results", mapOf("station" to "S@", "fahrenheit" to 212))
}
'''
TYPED = 'log { id = "heard"; messageExpr = "envelope.payload" }'
FAILING = READ + 'map { id = "fail"; mapSpec = "#input.payload.unit * 2" }'
BUSY = """schedule { id = "tick"; scheduleExpression = "* * * * * ?" }
    map { id = "many"; mapSpec = "for #n in 1 to 100000 return #n" }
    filter { id = "none"; expression = "envelope.payload < 0" }"""


def typing(trial, _argv):
    """From the first keystroke to the diagnostics of the last, each awaited. Most of the states are broken ones."""
    text, uri, editor = trial.text("a.flow"), (trial.folder / "a.flow").as_uri(), Editor()
    trial.callback(editor.close)
    assert not editor.type(uri, text)
    place, before, start = text.rindex("    writeFiles {"), cost_so_far(editor.process, 0).cpu, time.perf_counter()
    for length in range(1, len(TYPED) + 1):
        diagnostics = editor.type(uri, f"{text[:place]}{TYPED[:length]}\n{text[place:]}")
    assert not diagnostics
    return cost_so_far(editor.process, start, before)


def make_dead_letters(trial):
    expected, trial.exit_code = trial.exit_code, 3
    to_its_end(trial, trial.flow("run a.flow --once"))
    trial.exit_code = expected


def run_beside(trial):
    trial.beside("run a.flow")


def on_flows(command, usual, flow=FLOW, name="", says="", head="", unit="flows", **details):
    name = name or f"flow {command.split()[0]}"
    return Case(name, usual, repeated(flow, head), {}, TOOL, unit, command, says=says, holds=True, **details)


def on_letters(command, says=""):
    name = f"flow {command.partition(' --')[0]}"
    return Case(name, 2000, FAILING, READINGS, TOOL, "dead letters", command, make_dead_letters, says=says)


def alone(command, says=""):
    return Case(f"flow {command}", 0, "", {}, "it has no input", command=command, says=says)


CASES = [
    on_flows("validate a.flow", 30),
    on_flows("fmt a.flow", 100),
    on_flows("graph a.flow", 30, says="flow-0"),
    on_flows("test a.flow", 20, TEST, head=FLOW.replace("@", "0"), unit="tests", says="{size:,} passed"),
    on_flows("lsp", 10, name=f"flow lsp, {len(TYPED)} keystrokes", measure=typing),
    on_flows("top --once --interval 0.1s", 10, HOURLY, says="flow-0", prepare=run_beside),
    Case("flow tap", 100, BUSY, {}, TOOL, command="tap a.many -n <size> --rate 100000", prepare=run_beside, says="\n"),
    Case(
        "flow eval",
        50_000,
        "",
        READINGS,
        loop('m = m["station"].upper()'),
        "lines",
        command="eval upper-case(#input.payload.station) in",
        says="STATION-000",
    ),
    Case("making dead letters", 2000, FAILING, READINGS, TOOL, says="{size:,} dead-lettered", exit_code=3),
    on_letters("dead-letters list", "fail"),
    on_letters("dead-letters replay --all"),
    on_letters("state list"),
    alone("new etl"),
    alone("docs readFiles", "readFiles"),
    alone("docs --markdown", "readFiles"),
    alone("completion bash", "complete"),
]
