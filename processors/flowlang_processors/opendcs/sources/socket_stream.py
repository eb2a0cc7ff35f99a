"""A running `receiveFromSocket`."""

import socket
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from flowlang.sdk import Batch, Context, Fetched, Idle, Source, StartError, TransientError, Unreadable, root_cause
from flowlang_processors.core.groups.context import MemberContext
from flowlang_processors.core.tcp import hang_up
from flowlang_processors.opendcs.framer import Framer
from flowlang_processors.opendcs.headers import Header
from flowlang_processors.opendcs.sources.delivered import TIMED_HEADERS, Delivered
from flowlang_processors.opendcs.sources.receive_from_lrgs import OVERLAP_SECONDS
from flowlang_processors.opendcs.sources.receive_from_socket import ReceiveFromSocket
from flowlang_processors.opendcs.sources.rehearsal import framed

_PIECE_BYTES = 2**18
_TURN_SECONDS = 0.1


class SocketStream(Source):
    can_reread = False

    def __init__(self, spec: ReceiveFromSocket, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._connection: socket.socket | None = None

    def open(self) -> None:
        self._spec.load_certificates()

    def interrupt(self) -> None:
        hang_up(self._connection)

    def rehearse(self, data: bytes, properties: dict[str, str]) -> list[Fetched]:
        return framed(data, self._spec.retrieval.framing)

    def read(self) -> Iterator[Fetched | Idle]:
        spec, context = self._spec, self._context
        with spec.connect(encrypted=spec.tls is not None) as connection:
            self._connection, stream = connection, _Stream(spec, context)
            connection.settimeout(_TURN_SECONDS)
            context.set_status(f"connected to {spec.address}")
            yield Idle(0)
            try:
                yield from self._receive(connection, stream)
            except OSError as error:
                if stream.held.strip():
                    yield stream.abandon()
                if not context.stopping.is_set():
                    context.set_status("not connected")
                    reason = f"lost {spec.address}: {root_cause(error)}"
                    if context.once:  # connecting again could go on for ever
                        raise StartError(reason) from None
                    raise TransientError(reason) from None

    def _receive(self, connection: socket.socket, stream: "_Stream") -> Iterator[Fetched | Idle]:
        context, quiet = self._context, 0.0
        while True:
            try:
                piece = connection.recv(_PIECE_BYTES)
            except TimeoutError as error:
                if error.errno:  # the system's own: the server has vanished
                    raise
                piece, quiet = None, quiet + _TURN_SECONDS
            if piece:
                quiet = 0.0
                yield from stream.cut(piece, last=False)
                continue
            paused = piece is not None or quiet >= self._spec.quiet_seconds
            if paused and stream.held and not stream.marks_ends:
                yield from stream.cut(b"", last=True)
            if paused and context.once:
                if stream.held.strip():
                    yield stream.abandon()
                return
            if piece is not None:
                raise ConnectionError("it closed the connection")
            yield Idle(0)


class _Stream:
    """The bytes of one connection, as messages."""

    def __init__(self, spec: ReceiveFromSocket, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._framing = framing = spec.retrieval.framing
        self._framer = Framer(framing)
        self._position = 0
        self.held = b""
        self.marks_ends = not framing.one_message_per_file and (framing.header is Header.GOES or bool(framing.after))

    def cut(self, piece: bytes, *, last: bool) -> Iterator[Fetched]:
        data, address = self.held + piece, self._spec.address
        cut = self._framer.cut(data, last, self._position)
        self.held, self._position = data[cut.used :], self._position + cut.used
        messages, checkpoint = cut.messages, dict[str, Any]()
        if self._delivered and isinstance(self._context, MemberContext):
            # A backup joins after a gap, which an LRGS can fill later only if the place stays before it.
            messages = self._delivered.admit(messages, self._framing.header, in_order=not self._context.is_backup)
            checkpoint = self._delivered.checkpoint()
        unreadable = [Unreadable(each.raw, f"{address}: {each.reason}") for each in cut.unreadable]
        if messages or unreadable or checkpoint:
            batch = Batch.of(messages, self._context.clock.now(), self._framing.properties(), lambda _: address)
            yield Fetched(batch, checkpoint, unreadable=unreadable)

    def abandon(self) -> Fetched:
        reason = f"{self._spec.address}: the stream ended inside a message, which began at byte {self._position + 1}"
        held, self.held = self.held, b""
        return Fetched(Batch.of([], self._context.clock.now()), unreadable=[Unreadable(held, reason)])

    @cached_property
    def _delivered(self) -> Delivered | None:
        """Read at the first message, when the member that this one relieves has finished."""
        context: object = self._context
        if isinstance(context, MemberContext) and context.has_stand_ins and self._framing.header in TIMED_HEADERS:
            return Delivered(self._context, self._spec.retrieval, OVERLAP_SECONDS)
        return None
