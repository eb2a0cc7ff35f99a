"""A worker process. It holds nothing that is not also somewhere else, so it may die at any time."""

import gc
import mmap
import os
import signal
import socket
import sys
import threading
from dataclasses import astuple
from pathlib import Path
from typing import Any

from flowlang.plan.loader import load
from flowlang.plan.model import Plan
from flowlang.runtime.deployment import Deployment
from flowlang.runtime.engine import Engine, Options, tune_garbage_collector
from flowlang.runtime.logs import log, start_logging
from flowlang.runtime.node import Counts, unexpected
from flowlang.runtime.passage import Interruptions, Passage
from flowlang.runtime.processes.channel import Channel
from flowlang.runtime.processes.sharing import SLOT_BYTES, ends_in_json_lines, nodes_of, stateless_start
from flowlang.sdk import PermanentError, TransientError, network, to_json_lines
from flowlang.store.codec import batch_as_data, pack

_REPORT_SECONDS = 0.5


class Child:
    def __init__(self, control: Channel, jobs: Channel, results: mmap.mmap) -> None:
        self._control, self._jobs, self._results = control, jobs, results
        self._engine = Engine(Options(Path(), follows=True))
        self._engine.append_listeners.append(lambda buffers: self._tell("appended", list(buffers)))
        self._deployment = Deployment(self._engine)
        self._version = 0
        self._listening: list[str] = []
        self._plan_lock, self._send_lock = threading.Lock(), threading.Lock()

    def run(self) -> None:
        for work in (self._do_jobs, self._keep_reporting):
            threading.Thread(target=work, daemon=True).start()
        while (order := self._control.receive()) is not None:
            with self._plan_lock:
                self._apply(order, self._control.descriptors)
            self._tell("ready", self._version)
            tune_garbage_collector()
            gc.collect()  # earlier plans, and their tables
        self._deployment.stop_taking()
        self._report()

    def _apply(self, order: dict[str, Any], descriptors: list[int]) -> None:
        start_logging(order["log_level"], order["log_file"])
        unsaved = {Path(path): text for path, text in order["texts"].items()}
        plan = load(list(map(Path, order["paths"])), order["parameters"], unsaved=unsaved).plan
        if plan is None:
            raise ValueError("the flow's files changed while they were read")
        network.inherited.update(zip(map(tuple, order["addresses"]), descriptors, strict=True))
        self._report()
        self._engine.options = Options(Path(order["state"]), only=tuple(order["flows"]), follows=True)
        self._deployment.apply(Plan(plan.flows, {}, plan.definitions))
        self._version, self._listening = order["version"], order["listening"]
        while network.inherited:  # those that this process had already
            os.close(network.inherited.popitem()[1])

    def _do_jobs(self) -> None:
        try:
            while True:
                version, flow_id, slot, recipe = self._jobs.receive()
                with self._plan_lock:
                    self._jobs.send(self._compute(flow_id, slot, recipe) if version == self._version else None)
        except OSError:
            return

    def _compute(self, flow_id: str, slot: int, recipe: Any) -> list[Any] | None:
        """None leaves the batch to the runner, which is the one place where failures are dealt with."""
        graph = self._deployment.flows[flow_id].graph
        assert graph
        stages, passage = stateless_start(graph), Passage(Interruptions())
        for node in nodes_of(stages):
            node.counts = Counts()
        try:
            batch = graph.source.processor.reread(recipe)
            taken = len(batch)
            for stage in stages:
                batch = stage.run(batch, passage)
            if passage.dead or passage.held:
                return None
            if not ends_in_json_lines(graph):
                data = pack(batch_as_data(batch))
            else:
                data = batch.json_lines or to_json_lines(batch.payloads)
        except (OSError, PermanentError, TransientError):
            return None
        if len(data) <= SLOT_BYTES:
            self._results[slot * SLOT_BYTES : slot * SLOT_BYTES + len(data)] = data
        counts = [astuple(node.counts) for node in nodes_of(stages)]
        figures = self._take_figures(flow_id)
        return [taken, len(batch), counts, figures, len(data) if len(data) <= SLOT_BYTES else data]

    def _take_figures(self, flow_id: str) -> dict[str, int]:
        figures = self._deployment.tallies[flow_id].figures
        taken = dict(figures)
        figures.subtract(taken)
        return {what: count for what, count in taken.items() if count}

    def _keep_reporting(self) -> None:
        while not self._engine.changed.wait(_REPORT_SECONDS) or not self._engine.failure:
            self._engine.changed.clear()
            self._tell("alive", None)
            self._report()
        os._exit(1)

    def _report(self) -> None:
        for flow_id in self._listening:
            tally = self._deployment.tallies[flow_id]
            steps = {key: astuple(counts) for key, counts in list(tally.by_step.items())}
            self._tell("tally", [flow_id, tally.read, tally.delivered, steps, self._take_figures(flow_id)])

    def _tell(self, kind: str, detail: Any) -> None:
        with self._send_lock:
            try:
                self._control.send([kind, detail])
            except OSError:
                os._exit(0)


def main() -> None:
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the runner says when to stop
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    control, jobs = (Channel(socket.socket(fileno=int(number))) for number in sys.argv[1:3])
    try:
        Child(control, jobs, mmap.mmap(int(sys.argv[3]), 0)).run()
    except ConnectionError:
        pass
    except Exception as error:  # noqa: BLE001 (the runner does the work itself, and starts another)
        log.warning("a worker process stopped on an %s", unexpected(error))
    os._exit(0)


if __name__ == "__main__":
    main()
