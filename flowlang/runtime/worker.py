"""One flow's thread: take input, deliver it, commit, and swap the graph between two batches."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple

from flowlang.runtime.backlog import Backlog
from flowlang.runtime.building import Tally, open_inbox
from flowlang.runtime.callers import Callers
from flowlang.runtime.committer import Committer
from flowlang.runtime.delivery import Delivery
from flowlang.runtime.engine import Engine
from flowlang.runtime.exchange import Exchange, Reply
from flowlang.runtime.feed import Feed
from flowlang.runtime.gathering import gather
from flowlang.runtime.graph import Graph
from flowlang.runtime.inbox import Inbox, OrderedInbox, SharedInbox
from flowlang.runtime.letters import Letters
from flowlang.runtime.lineage import SOURCE, START
from flowlang.runtime.loop import LOOK_AGAIN_SECONDS, Loop
from flowlang.runtime.node import Node
from flowlang.runtime.outage import Outage, redelivery_of
from flowlang.runtime.passage import Interruptions
from flowlang.runtime.timers import Timers, dues
from flowlang.sdk import Batch, Source, TransientError
from flowlang.store.interface import Lease, TableName, inbox_of
from flowlang.store.transaction import Transaction

BACKLOG = "(held)"
# While input keeps coming, batches share a commit for this long. It bounds what a crash repeats.
_COMMIT_EVERY_SECONDS = 0.25
_MAX_UNCOMMITTED_BYTES = 4 * 2**20
_MAX_UNCOMMITTED_LETTERS = 5000
# How long a call to a step that a reload replaces may still take.
_RELOAD_GRACE_SECONDS = 0.6
_CLOSE_SECONDS = 2.0


class _Swap(NamedTuple):
    graph: Graph
    deadline: float


class Worker(Loop):
    def __init__(
        self, engine: Engine, graph: Graph, transaction: Transaction, tally: Tally, lease: Lease | None
    ) -> None:
        super().__init__(engine, graph.flow.id, lease)
        self.graph = graph
        self.newest = graph
        """The graph of the latest reload. The worker takes it up between two batches."""
        self.tally = tally
        self.draining = False
        """Set at shutdown: the buffer is emptied, but the source is asked for no more."""
        self.idle_at = -1
        """The engine's count of appends when this flow last found that it had nothing more to do."""
        self.interruptions = Interruptions()
        self._callers = callers = Callers()
        # A caller is waiting for an exchange, and nothing of it is stored, so a reload lets it finish.
        self.interruptions.pause = lambda: self.stop_requested or (bool(self._swaps) and not callers.are_being_answered)
        self.interruptions.abandons = self._abandons
        if lease:
            self.interruptions.may_deliver = lease.is_valid
        self._transaction = transaction
        self._clock = engine.clock
        self._letters = Letters(transaction, engine.clock, tally)
        self.backlog = Backlog(transaction.table(TableName(graph.flow.id, BACKLOG, "")) if lease else None)
        self._letter_outage = Outage(engine.clock)
        self.committer = Committer(self, transaction, self.interruptions)
        if lease or graph.flow.replies:
            self.committer.take_up(graph, None)
        touched = self.committer.touched
        self.delivery = Delivery(self.backlog, self._letters, tally, engine.clock, self.interruptions, touched)
        self.exchange = Exchange(tally, engine.clock, self.interruptions, touched)
        self._timers = Timers(self.backlog, touched)
        self._inbox = self._inbox_of(graph)
        self.feed = self._feed_of(graph)
        self._swaps = deque[_Swap]()
        self._unsettled: list[Callable[[], None]] = []
        self._commit_at = self._look_at = 0.0
        self._inbox_written = self._may_have_replays = True
        self._buffers_written = False
        self._abandon_at = math.inf
        self._in_sinks_at_start = self._count_in_sinks()

    def request_stop(self, grace: float) -> None:
        """A call in progress gets `grace` seconds to return."""
        self._abandon_at = min(self._abandon_at, time.monotonic() + grace)
        self.stop_requested = True

    def reload(self, graph: Graph) -> None:
        self.newest = graph
        self._swaps.append(_Swap(graph, time.monotonic() + _RELOAD_GRACE_SECONDS))
        self.wake.set()

    def on_appended(self, buffers: set[str]) -> None:
        self._inbox_written |= inbox_of(self.graph.flow.id) in buffers
        self._buffers_written |= any(not name.startswith("/") for name in buffers)
        if self._inbox_written or self._buffers_written or self.draining or self.engine.options.once:
            self.wake.set()

    def submit_exchange(self, requests: Batch) -> "Future[list[Reply]]":
        replies = Future[list[Reply]]()
        if self.store_outage.is_on:
            replies.set_exception(TransientError(self.store_outage.reason))
        else:
            self._callers.waiting.append((requests, replies))
            self.wake.set()
        return replies

    def turn(self) -> float:
        appends, now = self.engine.appends, self._clock.monotonic()
        if self._swaps:
            self._swap()
        if now >= self._look_at:
            self._inbox_written = self._may_have_replays = True
            self._look_at = now + LOOK_AGAIN_SECONDS
        if self._callers.waiting:
            self._callers.answer_next(self._answer)
        if not self.committer.owing and self._find_work(now):
            self.idle_at = -1
            if self.backlog:
                self.delivery.advance(self.graph)
            if self._commit_is_due():
                self.commit(input_paused=bool(self._unsettled) and self._input_paused)
            return 0
        was_owing = bool(self.committer.owing)
        self.commit(input_paused=self._input_paused)
        if self._callers.waiting or (was_owing and not self.committer.owing):
            return 0
        if not self.backlog and self._timers_may_run() and self._timers.expire(self.graph, self._clock.now()):
            return 0
        return self._rest(appends)

    def commit(self, *, input_paused: bool = False) -> None:
        self.backlog.save()
        if self.lease or not self.backlog:  # a follower stores no backlog, so it keeps its claims until that is empty
            self._inbox.settle()
        self.committer.commit(self.graph, input_paused=input_paused)
        self._commit_at = self._clock.monotonic() + _COMMIT_EVERY_SECONDS
        if self.feed and not self.backlog and not self.committer.owing:
            for acknowledge in self._unsettled:
                self.feed.settle(acknowledge)
            self._unsettled.clear()

    def finish(self) -> None:
        if self._swaps:
            self._swap()
        if not self.lease:
            self._hand_back()
        self.commit(input_paused=self._input_paused)
        self.commit()  # what the sinks noted when they were told of the last one
        self.tally.delivered = max(0, self.tally.delivered + self._in_sinks_at_start - self._count_in_sinks())
        self.abandon()

    def _count_in_sinks(self) -> int:
        """Messages that a sink has taken but not yet put out. The run that puts them out accounts for them."""
        return max((node.context.state.waiting for node in self.graph.sinks if self.lease), default=0)

    def _hand_back(self) -> None:
        """A follower returns just what it has not delivered. Otherwise another node would get its whole claim."""
        batches = self.backlog.batches
        if not self.graph.source.processor.decoder and all(each.resume.after in (None, SOURCE) for each in batches):
            while batches:
                open_inbox(self._transaction, self.graph.flow).append_beyond_bound(batches.pop(0))

    def abandon(self) -> None:
        self._inbox.close()
        self._callers.turn_away()
        wait(self._close(self.graph, keep=[]), _CLOSE_SECONDS)

    @property
    def _input_paused(self) -> bool:
        return not (self.backlog or (self.feed and self.feed.more_follows))

    def _find_work(self, now: float) -> bool:
        if self.backlog:
            if now >= self.delivery.retry_at:
                self._prepare_retry()
            return now >= self.delivery.retry_at
        if self._may_have_replays and self.lease:
            self._take_replays()
        return bool(self.backlog) or self._take_from_inbox_or_source()

    def _take_replays(self) -> None:
        if self._transaction.changes.replayed:
            self.commit()
        self.backlog.batches += self._letters.take_replays(self.graph.flow.id)
        self._may_have_replays = bool(self.backlog)

    def _take_from_inbox_or_source(self) -> bool:
        try:
            self._letters.require_room_to_forward(self.graph)
        except TransientError as error:
            self._letter_outage.failed(self.graph.source, error, redelivery_of(self.graph.source, None))
            self.give_up_if_stuck(self.graph.source, self._letter_outage)
            return False
        self._letter_outage.ended()
        batch = self._read_inbox() if self._inbox_written else None
        if batch is None and self.feed and not self.draining:
            batch = gather(self.graph, self.feed, partial(self._read_source, self.feed))
        if batch:
            # Time is the batch's own, so that a backlog does not close the windows that its messages belong to.
            if self.graph.stateful:
                while self._timers_may_run() and self._timers.expire(self.graph, batch.envelope(0).received):
                    pass
            batch.resume = START
            self.tally.read += len(batch)
            self.tally.last_received = self._clock.now()
            self.backlog.batches.append(batch)
        return batch is not None

    def _read_inbox(self) -> Batch | None:
        self._inbox_written = False
        batch = self._inbox.read()
        self._inbox_written |= batch is not None
        return batch

    def _read_source(self, feed: Feed) -> Batch | None:
        if self._buffers_written:
            self._buffers_written = False
            feed.ask_at *= not feed.follows_buffers
        if (fetched := feed.poll()) is None:
            self.give_up_if_stuck(feed.node, feed.outage)
            return None
        feed.take(fetched)
        for unreadable in fetched.unreadable:
            self._letters.add_unreadable(self.graph, unreadable)
        if fetched.on_settled:
            self._unsettled.append(fetched.on_settled)
        return fetched.batch

    def _prepare_retry(self) -> None:
        blockage = self.delivery.blockage
        if blockage and blockage.node in self.graph.stateful:
            self._timers.expire(self.graph, self._clock.now(), first=True)  # only they can make room in a full table
        if self.delivery.wants_a_witness(self.graph):
            held = len(self.backlog)
            if self._take_from_inbox_or_source():
                self.delivery.probe_next(held)

    def _timers_may_run(self) -> bool:
        """After a start, the input that piled up goes before the timers that ran out meanwhile."""
        return self.feed.has_caught_up if self.feed else self.lease is not None

    def _answer(self, requests: Batch) -> list[Reply]:
        replies = self.exchange.answer(self.graph, requests)
        self.commit()
        return replies

    def _commit_is_due(self) -> bool:
        transaction = self._transaction
        return bool(
            self._clock.monotonic() >= self._commit_at
            or (self._unsettled and not self.backlog)
            or len(transaction.changes.letters) > _MAX_UNCOMMITTED_LETTERS
            or sum(usage.bytes for usage in transaction.appended.values()) > _MAX_UNCOMMITTED_BYTES
        )

    def _rest(self, appends: int) -> float:
        now, feed, delivery = self._clock.monotonic(), self.feed, self.delivery
        wake_at = [self._look_at]
        if self.committer.owing:
            wake_at.append(self.committer.retry_at)
        elif self.backlog:
            wake_at.append(delivery.retry_at)
            if delivery.blockage:
                self.give_up_if_stuck(delivery.blockage.node, delivery.outage)
        else:
            if feed and not (feed.exhausted or feed.is_waiting or self.draining) and not self._letter_outage.is_on:
                wake_at.append(feed.ask_at)
            if self.graph.stateful and self._timers_may_run():
                wake_at += [now + max(0.001, due - self._clock.now()) for due in dues(self.graph)]
        source_is_done = not feed or feed.exhausted or (feed.follows_buffers and not self._buffers_written)
        is_stuck = bool(self.backlog or self.committer.owing or self._letter_outage.is_on)
        if (
            (is_stuck or not self._inbox_written)
            if self.draining
            else source_is_done and not (is_stuck or self._inbox_written)
        ):
            self.idle_at = appends
            if self.draining or self.engine.options.once:
                self.engine.changed.set()
        return max(0.0, min(wake_at) - now)

    def _swap(self) -> None:
        staying = {node.context.table for node in self._swaps[-1].graph.sinks}
        self.committer.finish([node for node in self.graph.sinks if node.context.table not in staying])
        self.commit()
        self.commit()  # what the sinks noted when they were told
        while self._swaps:
            old, new = self.graph, self._swaps.popleft().graph
            closing = self._close(old, keep=new.owned)
            if new.source is not old.source:
                old_feed, self.feed, self._unsettled = self.feed, self._feed_of(new), []
                if old_feed and self.feed:
                    self.feed.start_after(closing[-1])
            elif self.feed:
                self.feed.redelivery = new.flow.spec.redelivery
            if self.engine.cluster and new.is_concurrent != old.is_concurrent:
                if not self.lease:
                    self.backlog.batches.clear()  # its entries go back to the cluster
                self._inbox.close()
                self._inbox = self._inbox_of(new)
            self.graph = new
            if self.lease or new.flow.replies:
                self.committer.take_up(new, old)
        self.delivery.start_afresh()
        self._letters.forget_places()

    def _close(self, graph: Graph, keep: list[Node]) -> "list[Future[None]]":
        closing = [node.close() for node in graph.owned if node not in keep and node is not graph.source]
        return [*closing, self.feed.close()] if self.feed and graph.source not in keep else closing

    def _inbox_of(self, graph: Graph) -> Inbox:
        if self.engine.claims and graph.is_concurrent:
            return SharedInbox(self._transaction, graph, self.engine.claims)
        return OrderedInbox(self._transaction, graph, self.tally, self.engine.claims) if self.lease else Inbox()

    def _feed_of(self, graph: Graph) -> Feed | None:
        source = graph.source.processor
        if not (self.lease and isinstance(source, Source) and source.can_reread):
            return None
        pool = self.engine.pool
        feed = pool.feed_for(graph.source, self) if pool else Feed(graph.source, self.wake.set, self.commit)
        feed.redelivery = graph.flow.spec.redelivery
        return feed

    def _abandons(self, node: Node) -> bool:
        swaps = list(self._swaps)
        if time.monotonic() > self._abandon_at or not self.interruptions.may_deliver():
            return True
        return any(node not in s.graph.owned and time.monotonic() > s.deadline for s in swaps)
