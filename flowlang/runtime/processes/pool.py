"""Keep the worker processes running the runner's plan."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowlang.plan.model import FlowPlan
from flowlang.runtime.deployment import Deployment
from flowlang.runtime.engine import Engine
from flowlang.runtime.feed import Feed
from flowlang.runtime.logs import log
from flowlang.runtime.node import Counts, Node
from flowlang.runtime.processes.ahead import FeedAhead
from flowlang.runtime.processes.process import Job, Process
from flowlang.runtime.processes.sharing import shared_listeners, stateless_start
from flowlang.runtime.worker import Worker
from flowlang.sdk import ListenerSettings, network

if TYPE_CHECKING:
    from flowlang.plan.loader import Loaded

_RELOAD_SECONDS = 2.0
_STOP_SECONDS = 6.0
_RESTART_EVERY_SECONDS = 1.0


class Pool:
    def __init__(
        self, engine: Engine, paths: Sequence[Path], parameters: Mapping[str, str], log_file: str | None
    ) -> None:
        """The runner counts as one of the workers. The others start at once, while it loads the plan."""
        self._engine = engine
        self._order: dict[str, Any] = {"paths": list(map(str, paths)), "parameters": dict(parameters), "version": 0}
        self._order |= {"log_level": logging.getLevelName(log.level).lower(), "log_file": log_file, "listening": []}
        self._descriptors: list[int] = []
        self._flows: dict[str, FlowPlan] = {}
        self._deployment: Deployment | None = None
        self._restart_at = 0.0
        self._processes = [Process(self._on_report) for _ in range(1, engine.options.workers)]

    def follow(self, deployment: Deployment, loaded: "Loaded") -> None:
        """Give the workers the plan that the runner has just applied."""
        graphs = {flow_id: flow.graph for flow_id, flow in deployment.flows.items() if flow.graph}
        listening = shared_listeners(graphs, list(deployment.services.values()), can_store=not self._engine.cluster)
        computing = [flow_id for flow_id, graph in graphs.items() if stateless_start(graph)]
        specs = (graphs[flow_id].source.spec for flow_id in listening)
        ports = {spec.port for spec in specs if isinstance(spec, ListenerSettings)}
        sockets = {
            address: each for address, each in network.bound.items() if address[1] in ports and each.fileno() >= 0
        }
        if not listening and not computing:
            log.warning("--workers has nothing to share out: it takes on local files, and restApi")
        was_listening, self._deployment = self._order["listening"], deployment
        self._descriptors = [each.fileno() for each in sockets.values()]
        self._order |= {"flows": [*listening, *computing], "listening": listening, "addresses": list(sockets)}
        self._order |= {"texts": {str(path): file.text for path, file in loaded.files.texts.items()}}
        state = self._engine.options.state
        self._order["state"] = str(state / "workers" if self._engine.cluster else state)
        self._order["version"] += 1
        self._flows = {flow_id: graphs[flow_id].flow for flow_id in computing}
        for process in self._processes:
            process.changed.clear()
            process.order(self._order, self._descriptors)
        # One that still answered by the old plan would undo the reload.
        for process in self._processes if was_listening else ():
            deadline = time.monotonic() + _RELOAD_SECONDS
            while process.version not in (0, self._order["version"]):
                if not process.changed.wait(deadline - time.monotonic()):
                    process.kill()
                process.changed.clear()

    def feed_for(self, node: Node, worker: Worker) -> Feed:
        return FeedAhead(node, worker, self.offer)

    def offer(self, flow: FlowPlan, recipe: Any) -> Job | None:
        if self._flows.get(flow.id) is not flow:
            return None
        jobs = (process.offer(self._order["version"], flow.id, recipe) for process in self._processes)
        return next(filter(None, jobs), None)

    def revive(self) -> None:
        for index, process in enumerate(self._processes):
            if not process.is_alive and time.monotonic() >= self._restart_at:
                log.warning("a worker process has gone; starting another")
                process.kill()
                self._restart_at = time.monotonic() + _RESTART_EVERY_SECONDS
                self._processes[index] = Process(self._on_report)
                self._processes[index].order(self._order, self._descriptors)

    def close(self) -> None:
        if self._processes:
            log.debug("worker processes computed %d batches", sum(each.batches_done for each in self._processes))
        while self._processes:
            self._processes.pop().stop(_STOP_SECONDS if self._order["listening"] else 0)

    def _on_report(self, process: Process, kind: str, detail: Any) -> None:
        if kind == "appended":
            self._engine.appended(set(detail))
        elif self._deployment and (tally := self._deployment.tallies.get(detail[0])):
            flow_id, read, delivered, steps, figures = detail

            def increase(total: int, *name: str) -> int:
                earlier, process.reported[flow_id, *name] = process.reported.get((flow_id, *name), 0), total
                return total - earlier

            if newly_read := increase(read, "read"):
                tally.read, tally.last_received = tally.read + newly_read, self._engine.clock.now()
            tally.delivered += increase(delivered, "delivered")
            tally.figures.update(figures)
            for key, totals in steps.items():
                tally.by_step.setdefault(key, Counts()).add([increase(n, key, str(at)) for at, n in enumerate(totals)])
