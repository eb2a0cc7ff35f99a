"""Receive from any broker."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, Generic, TypeVar

from flowlang.sdk import Batch, Context, Envelope, Fetched, Idle, Source, TransientError
from flowlang_processors.brokers.addresses import Address
from flowlang_processors.brokers.connector import Connector
from flowlang_processors.brokers.link import TURN_SECONDS, Link
from flowlang_processors.brokers.settings import BrokerSettings

M = TypeVar("M")

HEADER = "header."
MAX_HELD_BYTES = 32 * 2**20
MAX_HELD_MESSAGES = 100_000


class Consumer(Link, Generic[M]):
    """A link that receives the driver's messages, of type M, and holds them until they are taken."""

    can_reread = True
    """Whether the broker is sure to send again what was not acknowledged."""

    def __init__(self, spec: BrokerSettings, context: Context, address: Address) -> None:
        super().__init__(spec, context, address)
        self._held: list[M] = []
        self._held_bytes = 0

    def take(self) -> list[M]:
        """What has come, after a short wait if nothing has."""
        with self.lock:
            self._run_until(lambda: self._held, TURN_SECONDS)
            if self.failure and (self.can_reread or not self._held):
                raise TransientError(self.failure)
            taken, self._held, self._held_bytes = self._held, [], 0
            return taken

    def take_backlog(self) -> Iterator[list[M]]:
        """As `take`, until what the broker had at the start is all taken."""
        raise NotImplementedError

    def acknowledge(self, messages: list[M]) -> None:
        """On this connection only: what a message is called on one means another message on the next."""
        with self.lock:
            if self.failure:
                raise TransientError(f"the connection to {self.name} was lost, so they may come again")
            self._acknowledge(messages)

    def payloads(self, messages: list[M]) -> list[Any]:
        raise NotImplementedError

    def properties(self, message: M) -> dict[str, str]:
        raise NotImplementedError

    def place(self, message: M) -> str:
        """Where a message came from, for its dead letter."""
        raise NotImplementedError

    def _acknowledge(self, messages: list[M]) -> None:
        raise NotImplementedError

    @property
    def _is_full(self) -> bool:
        return self._held_bytes >= MAX_HELD_BYTES or len(self._held) >= MAX_HELD_MESSAGES

    def _keep_alive(self) -> None:
        # Memory comes first. The broker will drop a silent client, and keep what that has not acknowledged.
        if not self._is_full:
            self._exchange(0)


class _Received(Batch):
    """Makes a message's exchange properties only when something reads them."""

    __slots__ = ("_consumer", "_first", "_messages")

    def __init__(self, consumer: Consumer[M], messages: list[M], now: float) -> None:
        super().__init__(consumer.payloads(messages), None)
        self._consumer, self._messages = consumer, messages
        self._first = Batch.of([None], now).envelope(0)
        self.locate = lambda index: consumer.place(messages[index])

    def envelope(self, index: int) -> Envelope:
        first = self._first
        return Envelope(first.seed, index, first.received, self._consumer.properties(self._messages[index]), {})


class BrokerSource(Connector[Consumer[Any]], Source):
    def __init__(self, spec: BrokerSettings, context: Context, kind: type[Consumer[Any]], **options: Any) -> None:
        super().__init__(spec, context, partial(kind, spec, context, **options))
        self.can_reread = kind.can_reread

    def read(self) -> Iterator[Fetched | Idle]:
        context, consumer = self._context, self._reconnect()
        context.set_status(f"connected to {consumer.name}")
        try:
            for messages in consumer.take_backlog() if context.once else iter(consumer.take, None):
                if messages:
                    batch = _Received(consumer, messages, context.clock.now())
                    yield Fetched(batch, on_settled=partial(consumer.acknowledge, messages))
                else:
                    yield Idle(0)
        except TransientError as error:
            if not context.stopping.is_set():
                self.close()
                context.set_status("not connected")
            raise TransientError(f"lost {consumer.name}: {error}") from error


def as_property(value: object) -> str:
    """Bytes from a broker need not be text, and are never a reason to refuse their message."""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=as_property, skipkeys=True, ensure_ascii=False)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
