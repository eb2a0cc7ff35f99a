"""Payloads and batches as stored: MessagePack behind a checksum."""

import sys
import threading
import zlib
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.msgpack import Ext

from flowlang.sdk import Batch, Envelope
from flowlang.store.interface import StoreError

# What MessagePack cannot hold by itself.
_LARGE_INTEGER, _ILL_FORMED_TEXT = 1, 2
_RECURSION_ROOM = 2000

_recursion_limit_lock = threading.Lock()


def _read_extension(code: int, data: memoryview) -> Any:
    return int.from_bytes(data, signed=True) if code == _LARGE_INTEGER else str(data, "utf-8", "surrogatepass")


_encode = msgspec.msgpack.Encoder(enc_hook=str).encode
_decode = msgspec.msgpack.Decoder(ext_hook=_read_extension).decode


def pack(value: Any) -> bytes:
    try:
        body = _encode(value)
    except (OverflowError, UnicodeError, RecursionError):
        body = _with_room_to_recurse(lambda: _encode(_with_extensions(value)))
    return zlib.crc32(body).to_bytes(4) + body


def unpack(data: bytes) -> Any:
    body = memoryview(data)[4:]
    if zlib.crc32(body).to_bytes(4) != data[:4]:
        raise StoreError("the state is damaged: a stored value does not match its checksum. It is left as it is")
    try:
        return _decode(body)
    except RecursionError:
        return _with_room_to_recurse(lambda: _decode(body))


def batch_as_data(batch: Batch) -> list[Any]:
    """Payloads, and what their envelopes share. Then each one's number, and if they differ in more, the rest."""
    if shared := batch.shared_envelope():
        return [batch.payloads, [_common_part(shared[0])], list(shared[1]), None, None]
    envelopes, commons, choices = batch.envelopes, [], []
    last: Envelope | None = None
    for each in envelopes:
        # By identity, for equal stashes may differ: 1 is equal to true.
        shares = last is not None and each.stash is last.stash and each.properties is last.properties
        if not (last and shares and each.seed == last.seed and each.received == last.received):
            commons.append(_common_part(last := each))
        choices.append(len(commons) - 1)
    numbers, fragments = [each.number for each in envelopes], [each.fragment for each in envelopes]
    return [batch.payloads, commons, numbers, choices, fragments]


def batch_from_data(data: list[Any]) -> Batch:
    payloads, commons, numbers, choices, fragments = data
    if choices is None:
        seed, *others = commons[0]
        return Batch(payloads, Envelope(seed, 0, *others), indexes=numbers)
    rows = zip(map(commons.__getitem__, choices), numbers, map(tuple, fragments), strict=True)
    envelopes = [
        Envelope(seed, number, received, properties, stash, fragment)
        for (seed, received, properties, stash), number, fragment in rows
    ]
    return Batch(payloads, envelopes)


def _common_part(envelope: Envelope) -> list[Any]:
    return [envelope.seed, envelope.received, envelope.properties, envelope.stash]


def _with_extensions(value: Any) -> Any:
    match value:
        case int() if not -(2**63) <= value < 2**64:
            return Ext(_LARGE_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
        case str() if not value.isascii():
            return Ext(_ILL_FORMED_TEXT, value.encode("utf-8", "surrogatepass"))
        case list() | tuple():
            return list(map(_with_extensions, value))
        case dict():
            return dict(zip(map(_as_key, value), map(_with_extensions, value.values()), strict=True))
    return value


def _as_key(key: Any) -> Any:
    """An extension cannot be a key. JSON cannot bring an ill-formed one, so marking it is enough."""
    return key.encode("utf-8", "backslashreplace").decode() if isinstance(key, str) else key


def _with_room_to_recurse(work: Callable[[], Any]) -> Any:
    """A payload that was just shallow enough to parse must not fail here, where the stack is deeper."""
    with _recursion_limit_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _RECURSION_ROOM)
        try:
            return work()
        finally:
            sys.setrecursionlimit(limit)
