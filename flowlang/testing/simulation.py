"""A plan running on stand-ins, with no threads: it moves only when it is sent something, or when time is advanced."""

import logging
import random
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flowlang.plan.model import Plan
from flowlang.runtime.building import open_inbox
from flowlang.runtime.deployment import Deployment
from flowlang.runtime.letters import Letters
from flowlang.runtime.logs import log
from flowlang.runtime.timers import dues
from flowlang.runtime.worker import Worker
from flowlang.sdk import Batch, FakeClock, Fetched, Listener, PermanentError, StartError, TransientError, parse_json
from flowlang.store.interface import LetterFilter
from flowlang.testing.comparison import FlowTestFailure
from flowlang.testing.stand_ins import StandInEngine

MAX_TURNS = 200_000
"""For one `send` or one advance of the clock."""
REPLY = "(reply)"
_LOG_LINES_KEPT = 12
_SHORTEST_STEP_SECONDS = 0.001


class _LastLines(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.lines = deque[str](maxlen=_LOG_LINES_KEPT)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(f"{record.name.removeprefix(log.name + '.')}: {record.getMessage()}")


class Simulation:
    def __init__(self, plan: Plan, start_time: float) -> None:
        self.clock = FakeClock(start_time)
        self.refusals: list[str] = []
        """Why each caller that was turned away was."""
        self.log = _LastLines()
        self._turns = 0
        with ExitStack() as resources:
            self._isolate(resources)
            self.engine = StandInEngine(Path(resources.enter_context(TemporaryDirectory())), self.clock)
            resources.callback(self.engine.close)
            deployment = Deployment(self.engine, threads=False)
            try:
                deployment.apply(replace(plan, services={}))
            except StartError as error:
                raise FlowTestFailure(str(error)) from None
            resources.callback(deployment.close)
            resources.callback(deployment.stop_taking)
            self.workers = {flow_id: flow.worker for flow_id, flow in deployment.flows.items() if flow.worker}
            self._loops = [loop for flow in deployment.flows.values() for loop in (flow.pump, flow.worker) if loop]
            for flow in plan.flows.values():
                if flow.replies:
                    self.engine.destination(flow.id, REPLY)
            self._settle()
            self.close = resources.pop_all().close

    def send(self, flow_id: str, data: bytes, properties: dict[str, str]) -> None:
        worker, self._turns = self.workers[flow_id], 0
        try:
            fetches = self._fetches(worker, data, properties)
        except PermanentError as error:
            if not isinstance(self.engine.origins[flow_id], Listener):
                raise FlowTestFailure(f"`{worker.graph.source.spec.id}` could never give this: {error}") from None
            self.refusals.append(str(error))
            return
        for fetched in fetches:
            own = [envelope.properties | properties for envelope in fetched.batch.envelopes]
            fetched.batch = Batch.of(fetched.batch.payloads, self.clock.now(), own)
            (self._exchange if worker.graph.flow.replies else self._accept)(worker, fetched)

    def advance(self, seconds: float) -> None:
        """Let time pass, stopping at each retry, firing and timer on the way."""
        end, self._turns = self.clock.now() + seconds, 0
        while (now := self.clock.now()) < end:
            due = min([end, *(due for worker in self.workers.values() for due in self._dues(worker, seconds))])
            self.clock.advance(min(max(due - now, _SHORTEST_STEP_SECONDS), end - now))
            self._settle()

    def replay(self) -> None:
        self.engine.store.mark_for_replay(LetterFilter())
        self.advance(0.25)  # a worker looks for replays five times a second

    def _isolate(self, resources: ExitStack) -> None:
        resources.callback(random.setstate, random.getstate())
        random.seed(0)  # the waits between retries are the same in every run
        resources.callback(log.setLevel, log.level)
        log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
        resources.callback(log.removeHandler, self.log)
        log.addHandler(self.log)

    def _fetches(self, worker: Worker, data: bytes, properties: dict[str, str]) -> list[Fetched]:
        origin, spec = self.engine.origins[worker.graph.flow.id], worker.graph.flow.source
        if origin.self_contained or (spec and spec.takes_handoffs):
            return [Fetched(Batch.of([as_payload(data)], 0.0))]
        return list(origin.rehearse(data, properties))

    def _accept(self, worker: Worker, fetched: Fetched) -> None:
        transaction = self.engine.transaction()
        try:
            if len(fetched.batch):
                open_inbox(transaction, worker.graph.flow).append(fetched.batch)
        except (PermanentError, TransientError) as error:
            self.refusals.append(str(error))
        for unreadable in fetched.unreadable:
            Letters(transaction, self.clock, worker.tally).add_unreadable(worker.graph, unreadable)
        transaction.commit()
        self._settle()

    def _exchange(self, worker: Worker, fetched: Fetched) -> None:
        replies = worker.submit_exchange(fetched.batch)
        self._settle()
        for reply in replies.result():
            if isinstance(reply, list):
                self.engine.destination(worker.graph.flow.id, REPLY).received += reply
            else:
                self.refusals.append(str(reply))

    def _settle(self) -> None:
        """Take turns until nothing can be done without time passing."""
        while self._turns < MAX_TURNS:
            self._turns += 1
            appends = self.engine.appends
            waits = [loop.turn() for loop in self._loops]
            if all(waits) and appends == self.engine.appends:
                return
        raise FlowTestFailure(
            f"the flows are still busy after {MAX_TURNS:,} turns: messages go round, or too much time is let pass"
        )

    def _dues(self, worker: Worker, span: float) -> Iterator[float]:
        """When a flow has something to do. Its own answer is never over a fifth of a second, too short for a month."""
        if worker.committer.owing:
            yield worker.committer.retry_at
        elif worker.backlog:
            yield worker.delivery.retry_at
        else:
            if (feed := worker.feed) and not feed.exhausted:
                # A reader of buffers is woken by each write, and asks so often only for the sake of other processes.
                yield max(feed.ask_at, self.clock.now() + feed.follows_buffers * span / 1000)
            yield from dues(worker.graph)


def as_payload(data: bytes) -> Any:
    """Where no source says what bytes become: JSON data, or else text, or else the bytes."""
    try:
        return parse_json(data)
    except PermanentError:
        try:
            return data.decode()
        except UnicodeError:
            return data
