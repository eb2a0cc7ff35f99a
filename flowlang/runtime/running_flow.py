"""One running flow: its lease, its worker, and whatever brings it messages."""

from contextlib import ExitStack, suppress

from flowlang.runtime.building import Tally
from flowlang.runtime.engine import Engine
from flowlang.runtime.graph import Graph
from flowlang.runtime.node import Node
from flowlang.runtime.pump import Pump
from flowlang.runtime.worker import Worker
from flowlang.sdk import Intake, Listener, Source, TransientError
from flowlang.store.interface import Lease, Reader, TableName, inbox_of

_STOP_GRACE_SECONDS = 3.0
_JOIN_SECONDS = _STOP_GRACE_SECONDS + 5
_RECENTLY_SECONDS = 1.0


class RunningFlow:
    def __init__(self, engine: Engine, flow_id: str, lease: Lease | None, tally: Tally, threads: bool) -> None:
        self.tally = tally
        self.started = engine.clock.now()
        self.transaction = engine.transaction(flow_id if lease else None)
        self._lease = lease
        self.worker: Worker | None = None
        self.pump: Pump | None = None
        self._engine = engine
        self._threads = threads
        self._resources = ExitStack()
        if lease:
            self._resources.enter_context(lease)
        self._intake: Intake | None = None
        self._source_gave_up = False

    @property
    def graph(self) -> Graph | None:
        return self.worker.newest if self.worker else None

    @property
    def leads(self) -> bool:
        """Whether this runner holds the flow's lease. If not, it only follows."""
        return self._lease is not None

    @property
    def has_broken_down(self) -> bool:
        return any(loop.has_broken_down for loop in (self.worker, self.pump) if loop)

    @property
    def gave_up(self) -> bool:
        return self._source_gave_up or any(
            loop.gave_up or (loop.feed and loop.feed.has_failed) for loop in (self.worker, self.pump) if loop
        )

    @property
    def intake(self) -> Intake:
        if self._intake is None:
            from flowlang.runtime.intake import FlowIntake  # it needs asyncio, which a flow with no listener does not

            assert self.worker
            self._intake = intake = FlowIntake(self.worker)
            self._resources.callback(intake.close)
        return self._intake

    @property
    def is_delivering(self) -> bool:
        assert self.worker
        delivery, now = self.worker.delivery, self._engine.clock.monotonic()
        return not delivery.outage.is_on and now - delivery.delivered_at < _RECENTLY_SECONDS

    def busy_sinks(self) -> list[TableName]:
        """The tables of the sinks that are delivering what they are given."""
        assert self.worker
        stuck = list(self.worker.committer.owing) if self.worker.committer.outage.is_on else []
        return [node.context.table for node in self.worker.newest.sinks if node not in stuck]

    def is_idle(self, appends: int) -> bool:
        assert self.worker
        return (
            self.worker.gave_up
            or self.has_broken_down
            or ((self.pump is None or self.pump.is_done) and self.worker.idle_at == appends)
        )

    def install(self, graph: Graph) -> Node | None:
        """Run `graph`, whose nodes are open. Gives the listener that it replaces, for the caller to close."""
        old = self.graph
        readers = [reader for node in graph.owned for reader in node.context.readers]
        if self._lease:
            with suppress(TransientError):  # the next start or reload does it
                self._engine.store.leave(graph.flow.id, [Reader(inbox_of(graph.flow.id), graph.flow.id, ""), *readers])
        if old and old.source is graph.source:
            self._hand_to_worker(graph)
            if self.pump:
                self.pump.graph = graph
            return None
        self._stop_pump()
        if old is None and self._lease and self._engine.options.from_start:
            for node in graph.owned:
                node.context.from_start = True
            self._forget_checkpoints(graph.source)
        self._hand_to_worker(graph)
        self.start_source()
        return old.source if old and (isinstance(old.source.processor, Listener) or not self._lease) else None

    def start_source(self) -> None:
        assert self.worker
        graph = self.worker.newest
        source = graph.source.processor
        # A hand-off listens to nothing.
        if isinstance(source, Listener) and graph.source.is_open and type(source).listen is not Listener.listen:
            source.listen(self.intake)
        elif self._lease and isinstance(source, Source) and not source.can_reread:
            self.pump = Pump(self._engine, graph, self.tally, self._lease)
            if self._threads:
                self.pump.start()

    def stop_taking(self) -> None:
        """Close the source's side, and let the worker empty the buffer."""
        assert self.worker
        self._stop_pump()
        if isinstance((source := self.worker.newest.source).processor, Listener) or not self._lease:
            source.close().result()
        self.worker.idle_at, self.worker.draining = -1, True
        self.worker.wake.set()

    def request_stop(self, grace: float = _STOP_GRACE_SECONDS) -> None:
        if self.worker:
            self.worker.request_stop(grace)

    def close(self) -> None:
        self.request_stop()
        if self.worker:
            self.worker.join(_JOIN_SECONDS)
        self._resources.close()

    def _hand_to_worker(self, graph: Graph) -> None:
        if self.worker:
            self.worker.reload(graph)
            return
        self.worker = Worker(self._engine, graph, self.transaction, self.tally, self._lease)
        self._engine.append_listeners.append(self.worker.on_appended)
        self._resources.callback(self._engine.append_listeners.remove, self.worker.on_appended)
        for listener in list(self._engine.worker_listeners):
            listener(self.worker)
        if self._threads:
            self.worker.start()

    def _stop_pump(self) -> None:
        if self.pump:
            self.pump.stop_requested = True
            self.pump.join(_JOIN_SECONDS)
            self._source_gave_up |= self.pump.gave_up or self.pump.feed.has_failed
            self.pump = None

    def _forget_checkpoints(self, source: Node) -> None:
        if isinstance(source.processor, Source):
            for key, _ in list(source.context.state.items()):
                source.context.state.delete(key)
            self.transaction.commit()
