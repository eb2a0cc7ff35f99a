"""Take batches from a source, and start it again after a failure."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial

from flowlang.runtime.node import Node
from flowlang.runtime.outage import Outage, redelivery_of
from flowlang.sdk import Fetched, Idle, PermanentError, StartError, TransientError
from flowlang.sdk.strategies import RedeliveryStrategy

_SILENCE_SECONDS = 2.0
_PREDECESSOR_SECONDS = 3.0
# An answer resets the back-off, so a system that fails just after each connection would be hammered.
_SECONDS_BETWEEN_CONNECTIONS = 1.0


class Feed:
    """Never blocks: a remote source is asked on its own thread, and `wake` is called when it has answered."""

    def __init__(self, node: Node, wake: Callable[[], None], commit: Callable[[], object]) -> None:
        self.node = node
        self.outage = Outage(node.context.clock)
        self.redelivery: RedeliveryStrategy | None = None
        self.exhausted = self.has_failed = False
        self.follows_buffers = False
        self.more_follows = True
        """Whether the source is in the middle of one input, such as a file."""
        self.ask_at = 0.0
        self._was_idle = False
        self._answered_at = node.context.clock.monotonic()
        self._connected_at: float | None = None
        self._wake = wake
        self._commit = commit
        self._items: Iterator[Fetched | Idle] | None = None
        self._asked: Future[Fetched | Idle | None] | None = None

    @property
    def is_waiting(self) -> bool:
        """Whether the source has a call in progress."""
        return self._asked is not None

    @property
    def has_caught_up(self) -> bool:
        """Whether the source has ever had nothing to give. One that blocks shows that by its silence."""
        self._was_idle |= self.node.context.clock.monotonic() - self._answered_at > _SILENCE_SECONDS and self.is_waiting
        return self._was_idle

    def start_after(self, predecessor_closed: "Future[None]") -> None:
        """A broker must have taken back what the old source held, or the new one would overtake it."""
        if not predecessor_closed.done():
            self.ask_at = self.node.context.clock.monotonic() + _PREDECESSOR_SECONDS
            predecessor_closed.add_done_callback(self._ask_now)

    def _ask_now(self, _: object) -> None:
        self.ask_at = 0.0
        self._wake()

    def poll(self) -> Fetched | None:
        clock = self.node.context.clock
        if self._asked is None:
            if self.exhausted or clock.monotonic() < self.ask_at:
                return None
            if self._items is None:
                self._commit()  # the source starts from its committed checkpoint
            self._asked = self.node.calls.submit(partial(self.node.guarded, self._next, passing=StartError))
            if self.node.processor.remote:
                self._asked.add_done_callback(lambda _: self._wake())
        if not self._asked.done():
            return None
        asked, self._asked = self._asked, None
        try:
            item = asked.result()
        except (TransientError, PermanentError, StartError) as error:
            if isinstance(error, StartError) and self.node.context.once:
                self.node.context.log.error("%s (%s)", error, self.node.spec.span)
                self.exhausted = self.has_failed = self._was_idle = True  # what it has given is still delivered
                self.more_follows = False
                return None
            self._items, self._was_idle = None, True
            self._failed(error)
            return None
        self.outage.ended()
        self.exhausted, self._answered_at = item is None, clock.monotonic()
        if self._connected_at is None and self.node.processor.remote:
            self._connected_at = self._answered_at
        self.more_follows = isinstance(item, Fetched) and item.partial
        self._was_idle |= not isinstance(item, Fetched)
        self.follows_buffers = isinstance(item, Idle) and item.follows_buffers
        if isinstance(item, Idle):
            self.ask_at = clock.monotonic() + item.seconds
            return None
        return item

    def left_over(self) -> Fetched | None:
        """What the source has given since the last `poll`, without asking for more."""
        asked = self._asked
        if asked and asked.done() and not asked.exception() and isinstance(item := asked.result(), Fetched):
            self._asked = None
            return item
        return None

    def take(self, fetched: Fetched) -> None:
        """Put the batch's checkpoint into the open transaction."""
        for key, value in fetched.checkpoint.items():
            self.node.context.state.put_beyond_bound(key, value)
        if fetched.on_taken:
            fetched.on_taken()

    def settle(self, acknowledge: Callable[[], None]) -> None:
        def report(done: "Future[None]") -> None:
            if error := done.exception():
                self.node.context.log.warning("delivered, but could not tell the sender: %s", error)

        self.node.calls.submit(acknowledge).add_done_callback(report)

    def close(self) -> "Future[None]":
        self.node.context.stopping.set()
        try:
            self.node.processor.interrupt()
        except Exception as error:  # noqa: BLE001 (it is being closed anyway)
            self.node.context.log.debug("could not be interrupted: %s", error)
        self.node.calls.submit(lambda: getattr(self._items, "close", lambda: None)())
        return self.node.close()

    def _next(self) -> Fetched | Idle | None:
        if self._items is None:
            self._items = iter(self.node.processor.read())
        return next(self._items, None)

    def _failed(self, error: Exception) -> None:
        if not self.node.context.stopping.is_set():
            transient = error if isinstance(error, TransientError) else TransientError(str(error))
            delay = self.outage.failed(self.node, transient, redelivery_of(self.node, self.redelivery))
            self.ask_at = self.node.context.clock.monotonic() + delay
            if self._connected_at is not None:
                self.ask_at = max(self.ask_at, self._connected_at + _SECONDS_BETWEEN_CONNECTIONS)
                self._connected_at = None
