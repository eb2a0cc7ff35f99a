"""One source of a group. It is asked on a thread of its own, so that it cannot hold up the others."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from typing import Any, cast

from flowlang.sdk import (
    Batch,
    Context,
    Fetched,
    Idle,
    Listener,
    PermanentError,
    Source,
    SourceSpec,
    StartError,
    TransientError,
    root_cause,
)
from flowlang.sdk.calls import CallThreads
from flowlang_processors.core.groups.context import MemberContext

_STOP_SECONDS = 1.0


class _Life:
    """A source from `build` to `close`."""

    def __init__(self, spec: SourceSpec, context: MemberContext) -> None:
        view = cast(Context, context)
        source = spec.build(view)
        if isinstance(source, Listener):
            from flowlang_processors.core.groups.listening import ListeningSource

            source = ListeningSource(source, view)
        self.source = source
        self.context = context
        self.calls = CallThreads(spec.id, int(source.remote))
        self._is_open = False
        self._items: Iterator[Fetched | Idle] | None = None

    def open(self) -> None:
        if not self._is_open:
            self.source.open()
            self._is_open = True

    def next(self) -> Fetched | Idle | None:
        self.open()
        items, self._items = self._items or iter(self.source.read()), None
        item = next(items, None)
        self._items = items  # only if it did not fail
        return item

    def interrupt(self) -> None:
        """A group is interrupted and then closed, but a source expects to hear of it once."""
        if not self.context.stopping.is_set():
            self.context.stopping.set()
            if self._is_open:
                self.source.interrupt()

    def close(self) -> None:
        getattr(self._items, "close", lambda: None)()
        if self._is_open:
            self.source.close()


class Member:
    def __init__(self, spec: SourceSpec, group: Context, *, shares: bool, is_backup: bool) -> None:
        self.id = spec.id
        self.properties: Mapping[str, str] = spec.exchange_properties.values if spec.exchange_properties else {}
        self.asked: Future[Fetched | Idle | None] | None = None
        self.ask_at = 0.0
        self.failure: Exception | None = None
        """Why its last answer was none."""
        self.has_ended = False
        self.more_follows = False
        self.unsettled = 0
        self._group = group
        self._new_life: Callable[[], _Life] = lambda: _Life(
            spec, MemberContext(group, spec.id, shares=shares, is_backup=is_backup)
        )
        self._life = self._new_life()

    def __str__(self) -> str:
        return f"`{self.id}`"

    @property
    def source(self) -> Source:
        return self._life.source

    def open(self) -> None:
        """If this fails, it is tried again when the member is asked."""
        self._life.open()

    def ask(self) -> None:
        if not (self.asked or self.has_ended) and self._group.clock.monotonic() >= self.ask_at:
            self.asked = self._life.calls.submit(self._life.next)

    @property
    def has_answer(self) -> bool:
        return self.asked is not None and self.asked.done()

    def take(self) -> Fetched | None:
        """Its answer, if that is a batch. Raises `TransientError` if it has failed."""
        asked, self.asked, now = self.asked, None, self._group.clock.monotonic()
        assert asked
        try:
            item = asked.result()
        except (TransientError, PermanentError, StartError, OSError) as error:
            self.failure, self.more_follows = error, False
            self.ask_at = now + getattr(error, "retry_after", 0.0)
            raise TransientError(self.reason) from error
        self.failure, self.more_follows = None, isinstance(item, Fetched) and item.partial
        if isinstance(item, Fetched):
            return self.as_the_groups(item)
        self.has_ended = item is None or (item.follows_buffers and self._group.once)
        self.ask_at = now + (item.seconds if item else 0)
        return None

    @property
    def reason(self) -> str:
        return root_cause(self.failure) if isinstance(self.failure, OSError) else str(self.failure)

    def interrupt(self) -> None:
        self._life.interrupt()

    def close(self) -> "Future[None]":
        closed = self._life.calls.submit(self._life.close)
        self._life.calls.finish()
        return closed

    def dismiss(self) -> Fetched | None:
        """Drop its connections, so that it is next read afresh. Gives what it had in hand and cannot read again."""
        self.interrupt()
        wait([self.close()], _STOP_SECONDS)
        asked, self.asked, self.ask_at, self.more_follows = self.asked, None, 0.0, False
        item = asked.result() if asked and asked.done() and not asked.exception() else None
        self._life = self._new_life()
        if isinstance(item, Fetched) and not (self.source.can_reread or item.on_settled):
            return self.as_the_groups(item)
        return None

    def as_the_groups(self, fetched: Fetched) -> Fetched:
        checkpoint: dict[str, Any] = {self._life.context.key(key): value for key, value in fetched.checkpoint.items()}
        settle = fetched.on_settled and partial(self._settle, self._life, fetched.on_settled)
        self.unsettled += bool(settle)
        return replace(fetched, batch=self._labelled(fetched.batch), checkpoint=checkpoint, on_settled=settle)

    def _labelled(self, batch: Batch) -> Batch:
        if not (self.properties and batch):
            return batch
        if shared := batch.shared_envelope():
            labelled = Batch(batch.payloads, shared[0].with_properties(self.properties), None, shared[1])
        else:
            labelled = Batch(batch.payloads, [each.with_properties(self.properties) for each in batch.envelopes])
        labelled.locate = batch.locate
        return labelled

    def _settle(self, life: _Life, acknowledge: Callable[[], None]) -> None:
        def report(done: "Future[None]") -> None:
            if error := done.exception():
                self._group.log.warning("delivered, but could not tell the sender of %s: %s", self, error)

        self.unsettled -= 1
        life.calls.submit(acknowledge).add_done_callback(report)
