"""Bytewax and Node-RED 5, which are installed under the user's cache folder on first use."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Argv, Peer, Trial

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flowlang-peers"
ETL = """
import sys
from pathlib import Path
import msgspec, orjson
from bytewax import operators
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.testing import run_main

source, target, tuned = "in", Path("output"), sys.argv[1] == "tuned"
SHAPE = '''{"id": r["id"], "station": r["station"].upper(), "ts": r["ts"], "fahrenheit": r["value"] * 1.8 + 32,
            "label": r["station"] + ":" + r["unit"]}'''
job = Dataflow("job")
stream = operators.input("read", job, FileSource(source))
if tuned:
    class Plain(DynamicSink, StatelessSinkPartition):
        output = target.open("wb")
        def build(self, *_): return self
        def write_batch(self, blocks): self.output.writelines(blocks)
        def close(self): self.output.close()
    encode = msgspec.json.Encoder().encode_lines
    step = eval(f"lambda lines: [encode([{SHAPE} for r in map(orjson.loads, lines) if r['quality'] == 'good'])]")
    operators.output("write", operators.flat_map_batch("fused", stream, step), Plain())
else:
    target.touch()
    stream = operators.map("decode", stream, orjson.loads)
    stream = operators.filter("keep", stream, lambda r: r["quality"] == "good")
    stream = operators.map("shape", stream, eval(f"lambda r: {SHAPE}"))
    stream = operators.map("encode", stream, lambda r: ("all", orjson.dumps(r).decode()))
    operators.output("write", stream, FileSink(target))
run_main(job)
"""
CONVERT = """const {id, station, ts, value, unit} = msg.payload;
msg.payload = {id, station: station.toUpperCase(), ts, fahrenheit: value * 1.8 + 32, label: `${station}:${unit}`};
return msg;"""
STAMP = "msg.payload = {n: msg.payload.n, version: 1}; return [{res: msg.res, payload: ''}, msg];"


def bytewax_python() -> Path:
    python = CACHE / "bytewax/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "bytewax", "msgspec", "orjson"], check=True)
    return python


def node_red(trial: Trial) -> Argv:
    """The same two jobs in stock nodes. Its intake answers at once, and syncs nothing to disk."""
    folder = trial.folder
    nodes = [
        {"id": "map", "type": "http in", "url": "/map", "method": "post", "wires": [["convert"]]},
        {"id": "convert", "type": "function", "func": CONVERT, "outputs": 1, "wires": [["reply"]]},
        {"id": "reply", "type": "http response"},
        {"id": "readings", "type": "http in", "url": "/readings", "method": "post", "wires": [["stamp"]]},
        {"id": "stamp", "type": "function", "func": STAMP, "outputs": 2, "wires": [["accept"], ["journal"]]},
        {"id": "accept", "type": "http response", "statusCode": "202"},
        {
            "id": "journal",
            "type": "file",
            "filename": str(folder / "journal.jsonl"),
            "filenameType": "str",
            "appendNewline": True,
            "overwriteFile": "false",
            "encoding": "none",
        },
    ]
    placed = [{"z": "tab", "x": 0, "y": 0, "wires": [], **node} for node in nodes]
    (folder / "flows.json").write_text(json.dumps([{"id": "tab", "type": "tab"}, *placed]))
    settings = {"uiHost": "127.0.0.1", "httpAdminRoot": False, "telemetry": {"enabled": False}}
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
    return [*installed_node_red(), "--userDir", folder, "--port", trial.port, folder / "flows.json"]


def installed_node_red() -> list[Path]:
    node, script = CACHE / "node", CACHE / "node-red-5/node_modules/node-red/red.js"
    if not script.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", node, "-c", "conda-forge", "nodejs>=22"], check=True)
        environment = {**os.environ, "PATH": f"{node / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run(["npm", "install", "--prefix", CACHE / "node-red-5", "node-red@5"], check=True, env=environment)
    return [node / "bin/node", script]


BYTEWAX = Peer("Bytewax", lambda _: [bytewax_python(), "-c", ETL, "plain"])
"""With an operator for each step."""
TUNED_BYTEWAX = Peer("Bytewax fused by hand", lambda _: [bytewax_python(), "-c", ETL, "tuned"])
"""With one batch function, and a sink that does not sync."""
NODE_RED = Peer("Node-RED 5", node_red)
