"""Move a flow's backlog through its steps, and tell a bad message from a destination that is down."""

import math
from dataclasses import dataclass

from flowlang.runtime.backlog import Backlog
from flowlang.runtime.breaker import BreakerOpen
from flowlang.runtime.building import Tally
from flowlang.runtime.graph import Graph
from flowlang.runtime.letters import Letters
from flowlang.runtime.lineage import part_of
from flowlang.runtime.node import Node
from flowlang.runtime.outage import Outage, redelivery_of
from flowlang.runtime.passage import MAX_HELD_TOGETHER, Failure, Interruptions, Passage
from flowlang.sdk import Clock, NotYet, TransientError

# With the default back-off, a message is suspected after about three seconds.
TRIES_BEFORE_PROBING = 6
TRIES_AFTER_A_WITNESS = 3
_MAX_HELD_FOR_PROBING, _MAX_BYTES_FOR_PROBING = 10_000, 8 * 2**20
_MOST_PROBES_AT_ONCE, _PROBING_SECONDS = 32, 1.0


@dataclass
class _Blockage:
    """The first message of the backlog keeps failing at one node."""

    node: Node
    message: object
    overtaken: bool
    """Whether a later message, sent concurrently, got through."""
    tries: int = 0
    answered: bool = False
    answers: int = 0
    """How many of the tries reached the destination. The others say nothing about the message."""
    probed: int = 0
    """How many of the messages behind it have been tried, and have failed too."""


class Delivery:
    def __init__(
        self,
        backlog: Backlog,
        letters: Letters,
        tally: Tally,
        clock: Clock,
        interruptions: Interruptions,
        touched: set[Node],
    ) -> None:
        self.backlog = backlog
        self.delivered_at = -math.inf
        self._touched = touched
        self.outage = Outage(clock)
        self._letters = letters
        self._tally = tally
        self._clock = clock
        self._interruptions = interruptions
        self.start_afresh()

    def start_afresh(self) -> None:
        """After a reload, what is held is tried at once."""
        self.retry_at = 0.0
        self.blockage: _Blockage | None = None
        self._width: int | None = None
        self._suspects = 0
        """How many messages stand before one that has got through."""
        self.outage.restart_back_off()

    def wants_a_witness(self, graph: Graph) -> bool:
        """Whether every held message has failed, so that only a newer one can show that the destination works."""
        held, flow = len(self.backlog), graph.flow.spec
        has_room = (
            held <= min(_MAX_HELD_FOR_PROBING, flow.max_buffer_size) and self.backlog.bytes < _MAX_BYTES_FOR_PROBING
        )
        return self._may_probe and has_room and bool(self.blockage and self.blockage.probed + 1 >= held)

    def probe_next(self, position: int) -> None:
        if self.blockage:
            self.blockage.probed = position - 1

    def advance(self, graph: Graph) -> None:
        """Try the front of the backlog once."""
        limits = (self._width, graph.flow.spec.max_number_of_in_flight_messages)
        passage = self._run(graph, 0, min(filter(None, limits), default=None))
        failure = passage.first_blockage() if passage.blocked else None
        if self.blockage and (self.blockage.node in passage.succeeded):
            self.outage.ended()
        if failure is None:
            self._moved_on()
        elif isinstance(failure.error, NotYet | BreakerOpen):
            self._width = 1
            self.retry_at = self._clock.monotonic() + failure.error.retry_after
        elif passage.is_first_held(failure):
            self._blocked(graph, failure, overtaken=failure.node in passage.overtook)
        else:  # an earlier message only paused, and goes first
            self._width = 1

    def _run(self, graph: Graph, skip: int, most: int | None, probing: Node | None = None) -> Passage:
        slot, batch = self.backlog.take(skip, most)
        passage = Passage(self._interruptions)
        passage.probe = (probing, graph.beyond(probing)) if probing else None
        if not graph.can_resume(batch.resume):
            reason = f"the message waits at `{batch.resume.name}`, which is no longer in the flow"
            for index in range(len(batch)):
                self._letters.add(graph, graph.source, part_of(batch, index, index + 1), reason)
            return passage
        output = graph.run(batch, passage)
        if output:
            self._tally.delivered += len(output)
            self.delivered_at = self._clock.monotonic()
        self._touched |= passage.succeeded
        for failure in passage.dead:
            self._letters.add_failure(graph, failure)
        if passage.held:
            self.backlog.put_back(slot, passage.held_batches())
            self.backlog.batches[:] = [part for each in self.backlog.batches for part in graph.past_the_source(each)]
        return passage

    def _moved_on(self) -> None:
        if self._width is None:
            return
        self.blockage, self._suspects = None, max(0, self._suspects - 1)
        if not self._suspects:
            # Widen slowly: a batch sink cannot say which of its messages it failed on.
            self._width = self._width * 4 if self._width < MAX_HELD_TOGETHER and self.backlog else None
        if self._width is None:
            self.outage.ended()

    def _blocked(self, graph: Graph, failure: Failure, overtaken: bool) -> None:
        node, error = failure.node, failure.error
        assert isinstance(error, TransientError)
        envelope = failure.batch.envelope(failure.index)
        message = envelope.seed, envelope.number, envelope.fragment
        if self.blockage is None or (self.blockage.node, self.blockage.message) != (node, message):
            self.blockage = _Blockage(node, message, overtaken)
            self.outage.restart_back_off()
        blockage, strategy = self.blockage, redelivery_of(node, graph.flow.spec.redelivery)
        blockage.tries += 1
        self._width, blockage.answered = 1, error.answered and not error.retry_after
        blockage.answers += blockage.answered
        self._suspects *= error.answered
        self.retry_at = self._clock.monotonic() + self.outage.failed(node, error, strategy)
        is_last_and_overtaken = blockage.overtaken and self._may_probe and len(self.backlog) == 1
        if (self._suspects and blockage.tries >= TRIES_AFTER_A_WITNESS) or is_last_and_overtaken:
            self._give_up(graph, failure, "it kept failing while a later message got through")
        elif strategy.max_attempts and blockage.tries >= strategy.max_attempts:
            self._give_up(graph, failure, f"gave up after {blockage.tries} tries")
        elif strategy.timeout_millis and self.outage.seconds * 1000 >= strategy.timeout_millis:
            self._give_up(graph, failure, f"gave up after {self.outage.seconds:.1f} s")
        elif self._may_probe and len(self.backlog) > 1:
            self._probe(graph, blockage)

    @property
    def _may_probe(self) -> bool:
        blockage = self.blockage
        return bool(blockage and blockage.answered and blockage.answers >= TRIES_BEFORE_PROBING and not self._suspects)

    def _probe(self, graph: Graph, blockage: _Blockage) -> None:
        """Try messages from behind, right after a failure, so that an outage which just ended rarely reorders.

        They are tried in order, for the sake of earlier sinks. Those not yet tried go several at a time.
        """
        deadline = self._clock.monotonic() + _PROBING_SECONDS
        for _ in range(min(blockage.probed + 1, _MOST_PROBES_AT_ONCE)):
            if (held := len(self.backlog)) < 2:
                return
            position = blockage.probed % (held - 1) + 1
            if blockage.node in self._run(graph, position, 1, blockage.node).succeeded:
                self._suspects, self.retry_at, blockage.tries, blockage.answers = position, 0.0, 0, 0
                self.outage.ended()
                return
            blockage.probed += len(self.backlog) >= held
            if blockage.probed >= held - 1 or self._clock.monotonic() > deadline:
                return

    def _give_up(self, graph: Graph, failure: Failure, why: str) -> None:
        self.backlog.take(0, 1)
        self._letters.add_failure(graph, failure, f"{failure.node.describe(failure.error)}; {why}")
        self.blockage, self.retry_at, self._suspects = None, 0.0, max(0, self._suspects - 1)
        if not self.backlog:
            self.outage.forget()  # the next message's time starts with its own first failure
