"""What the engine needs of a store. It holds bytes, and knows nothing of flows' contents."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from flowlang.sdk import BufferLimits, TransientError

MAX_DEAD_LETTERS = 10_000_000
MAX_DEAD_LETTER_BYTES = 4 * 2**30


class StoreError(Exception):
    """The store cannot be used, and trying again will not help. A passing fault is a `TransientError`."""


class LeaseLost(Exception):
    """Another node may have the flow now. What was not committed must be dropped."""


class Lease(Protocol):
    """The sole right to run or alter a flow, until the context exits or the process dies."""

    def is_valid(self) -> bool: ...

    def __enter__(self) -> object: ...

    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> None: ...


class Usage(NamedTuple):
    items: int = 0
    bytes: int = 0


class Append(NamedTuple):
    buffer: str
    messages: int
    data: bytes
    key: str | None
    limits: BufferLimits


class Entry(NamedTuple):
    position: int
    """How many messages were ever written to the buffer, up to the end of this entry."""
    data: bytes


class Reader(NamedTuple):
    buffer: str
    flow: str
    name: str


class TableName(NamedTuple):
    flow: str
    step: str
    kind: str
    """The block's name, so that a different processor under the same id starts afresh."""


class Value(NamedTuple):
    data: bytes
    due: float | None


class TableChanges(NamedTuple):
    values: dict[str, Value | None]
    usage: Usage
    waiting: int
    """How many undelivered messages the table holds."""


class DeadLetter(NamedTuple):
    flow: str
    processor: str
    error: str
    time: float
    place: str
    """The processor's line in the flow file."""
    message: bytes
    """Where to resume, and the message as it stood there."""
    failing_input: bytes | None = None
    replayable: bool = True
    replaying: bool = False
    id: int = 0


@dataclass(frozen=True)
class LetterFilter:
    ids: Collection[int] = ()
    flow: str | None = None
    processor: str | None = None
    error: str | None = None
    """Words that the error holds, in any letter case."""
    since: float | None = None
    until: float | None = None


@dataclass
class Changes:
    """Committed wholly or not at all."""

    appends: list[Append] = field(default_factory=list)
    positions: dict[Reader, int] = field(default_factory=dict)
    tables: dict[TableName, TableChanges] = field(default_factory=dict)
    letters: list[DeadLetter] = field(default_factory=list)
    replayed: list[int] = field(default_factory=list)
    claims: list[int] = field(default_factory=list)
    """The positions of claimed entries that are dealt with."""
    owner: str | None = None
    """The flow under whose lease this is committed."""
    id: str = field(default_factory=lambda: os.urandom(12).hex())
    """The same on each try."""

    def __bool__(self) -> bool:
        return bool(self.appends or self.positions or self.tables or self.letters or self.replayed or self.claims)


class StoredFlow(NamedTuple):
    id: str
    file: Path
    undelivered: int
    """In its buffer, held for a retry, in unfinished groups, or marked for replay."""
    dead_letters: int
    bytes: int
    waiting_by_step: dict[tuple[str, str], int]
    unread: dict[str, int]
    """By the name of each linear buffer that it reads."""

    @staticmethod
    def of(
        id: str, file: Path, tables: list[Any], inbox: Usage, unread: dict[str, int], dead: int, replaying: int
    ) -> "StoredFlow":
        """`tables` has each table's step, kind, waiting messages and bytes."""
        waiting = {(step, kind): count for step, kind, count, _ in tables if count}
        size = inbox.bytes + sum(table[-1] for table in tables)
        return StoredFlow(id, file, inbox.items + sum(waiting.values()) + replaying, dead, size, waiting, unread)


def require_room_for_letters(held: Usage) -> None:
    if held.items >= MAX_DEAD_LETTERS or held.bytes >= MAX_DEAD_LETTER_BYTES:
        raise TransientError(f"there is no room beside the {held.items:,} dead letters; see `flow dead-letters purge`")


def inbox_of(flow: str) -> str:
    """The name of a flow's own buffer. No other buffer's name holds a `/`."""
    return f"/{flow}"


class Claims(Protocol):
    """A cluster's way to share one buffer among its nodes."""

    def claim(self, buffer: str) -> Entry | None:
        """An entry that no other node has. It goes to another unless a commit names its position."""

    def abandon_claims(self, claims: Collection[int]) -> None: ...

    def end_sharing(self, buffer: str) -> None:
        """Forget all claims, before the buffer is read in order."""


class Store(Protocol):
    """Safe to use from several threads and processes."""

    folder: Path

    def commit(self, changes: Changes) -> None:
        """Durable on return."""

    def lease(self, flow: str) -> Lease | None:
        """None if it is taken."""

    def close(self) -> None: ...

    def buffer_usage(self, buffer: str) -> Usage: ...

    def join(self, reader: Reader) -> int:
        """A reader's position. A new reader starts at the oldest entry."""

    def leave(self, flow: str, keep: Collection[Reader]) -> None:
        """Forget a flow's other readers, so that they hold no buffer back."""

    def entries(self, buffer: str, after: int, max_messages: int, max_bytes: int) -> tuple[list[Entry], int]:
        """Entries up to the bounds (the first whatever its size), and how many messages expired after `after`."""

    def entry(self, buffer: str, key: str) -> bytes | None: ...

    def table_usage(self, table: TableName) -> tuple[Usage, int]:
        """And how many undelivered messages it holds."""

    def value(self, table: TableName, key: str) -> Value | None: ...

    def keys(self, table: TableName) -> Iterator[str]: ...

    def values_by_key(self, table: TableName, prefix: str) -> Iterator[tuple[str, Value]]: ...

    def timers(self, table: TableName, after: tuple[float, str]) -> Iterator[tuple[float, str]]:
        """Due times and keys, in order."""

    def letters(self, which: LetterFilter) -> Iterator[DeadLetter]:
        """Oldest first."""

    def letter_count(self) -> int: ...

    def newest_letters(self, before: int, limit: int) -> list[DeadLetter]:
        """Those with ids below `before`, newest first, without their payloads."""

    def letters_to_replay(self, flow: str, limit: int) -> list[DeadLetter]: ...

    def mark_for_replay(self, which: LetterFilter) -> int: ...

    def purge(self, which: LetterFilter) -> int: ...

    def declare(self, files_by_flow: dict[str, Path]) -> None: ...

    def flows(self) -> list[StoredFlow]: ...

    def steps_of(self, flow: str) -> list[str]:
        """Those that have state. The caller holds the lease."""

    def folder_of(self, table: TableName) -> Path:
        """Where a processor may keep files."""

    def move(self, flow: str, step: str | None, to_flow: str, to_step: str | None) -> None:
        """Give a flow's state, or one step's, a new name. Nothing may be stored under that."""

    def discard(self, flow: str, step: str | None) -> None: ...
