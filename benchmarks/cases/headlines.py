"""The examples that other products can run too."""

from benchmarks.clients import posting
from benchmarks.harness import Case, serving
from benchmarks.inputs import READINGS
from benchmarks.peers.products import BYTEWAX, NODE_RED, TUNED_BYTEWAX

READING = '{"n": 1, "id": "g7", "station": "weir", "ts": "2027-01-01T00:00:00Z", "value": 20, "unit": "C"}'


def etl(name, usual, peer, workers, runs):
    command = f"run a.flow --once --workers {workers} -Din=in -Dout=out"
    flow = 'include("<examples>/etl.flow")'
    return Case(name, usual, flow, READINGS, peer, "lines", command, output="out/results.jsonl", runs=runs)


def http(name, usual, example, path, options="", answer=b""):
    flow, command = f'include("<examples>/{example}.flow")', f"run a.flow -Dport=<port> {options}"
    measure = serving(posting(path, READING, "application/json", answer))
    details = {"measure": measure, "says": " 0 dead-lettered", "output": None, "included": ["restApi"]}
    return Case(name, usual, flow, {}, NODE_RED, "requests", command, runs=(3, 3, 1), **details)


CASES = [
    etl("etl", 1_000_000, BYTEWAX, workers=1, runs=(5, 9, 1)),
    etl("etl on two workers", 300_000, TUNED_BYTEWAX, workers=2, runs=(3, 3, 5)),
    http("restApi, a mapped reply", 20_000, "reply", "/map", answer=b'"fahrenheit":68'),
    http("restApi, on disk before the answer", 6000, "record", "/readings", "-Dout=out"),
]
