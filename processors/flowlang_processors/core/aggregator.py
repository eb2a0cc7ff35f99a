"""Gathers messages into groups that survive a restart. `aggregate` and rules for particular data are layers on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Any, NamedTuple

from flowlang.sdk import Batch, Context, Envelope, Message, PermanentError, Stateful, iso_time, to_json
from flowlang_processors.core.values import excerpt, state_key

# A group's newest members are kept with it. Older ones go to pages, which are written once and read once.
_PAGE_MEMBERS = 8
_PAGE_BYTES = 2048


class OnLate(Enum):
    FAIL = "the message is a dead letter"
    NEW_GROUP = "it starts another group for the same key and window"
    DROP = "it is left out, and counted"


class Reason(StrEnum):
    """Why a group is sent."""

    COMPLETE = "complete"
    TIMEOUT = "timeout"
    NEXT_WINDOW = "nextWindow"
    LIMIT = "limit"
    """It is as large as a group may be. Further members start a new one, and are not late."""


class Window(NamedTuple):
    """From `start` to just before `end`, in seconds since 1970."""

    start: float
    end: float

    @classmethod
    def around(cls, time: float, seconds: float) -> "Window":
        """The window of that length, counted from 1970 in UTC, that holds `time`."""
        start = time // seconds * seconds
        return cls(start, start + seconds)

    @property
    def previous(self) -> "Window":
        return Window(2 * self.start - self.end, self.start)


@dataclass(slots=True)
class Group:
    key: Any
    window: Window | None
    opened: float
    """When its first member came, by the clock."""
    late: bool = False
    """Whether an earlier group for this key and window was sent."""
    notes: Any = None
    """What `Aggregator.note` last gave."""
    size: int = 0
    bytes: int = 0
    pages: int = 0
    sent: bool = False


@dataclass(frozen=True)
class Limits:
    max_group_messages: int = 100_000
    max_group_bytes: int = 64 * 2**20
    max_state_entries: int = 10_000_000
    max_state_bytes: int = 4 * 2**30


class Aggregator(Stateful):
    """Override the hooks from `key` to `left_out`. None is handed the members until the group is sent.

    A hook that is given a message may raise `PermanentError`, which leaves the group as it was. `result` must not,
    since a timer has no message to blame. With `remember_seconds`, a member that comes after its group was sent is
    handled as `on_late` says; after that time it starts a new group.
    """

    absorbs = leaves_values_intact = True

    def __init__(
        self, context: Context, remember_seconds: float = 0, on_late: OnLate = OnLate.FAIL, limits: Limits | None = None
    ) -> None:
        self.context = context
        self._remember_seconds, self._on_late, self._limits = remember_seconds, on_late, limits or Limits()

    def key(self, payload: Any, envelope: Envelope) -> Any:
        """JSON data that the members of a group share."""
        return None

    def window(self, payload: Any, envelope: Envelope) -> Window | None:
        return None

    def member(self, payload: Any, envelope: Envelope) -> Any:
        """What to keep of a message."""
        return payload

    def note(self, group: Group, payload: Any, envelope: Envelope) -> Any:
        """The group's `notes` once this message has joined: small JSON data, made anew and not changed in place."""
        return None

    def is_complete(self, group: Group, payload: Any, envelope: Envelope) -> bool:
        """Asked each time that a message has joined."""
        return False

    def deadline(self, group: Group, now: float) -> float | None:
        """When to send an incomplete group, or None to wait for ever. Asked each time that a message has joined."""
        return None

    def result(self, group: Group, members: list[Any], reason: Reason) -> Iterable[Any]:
        """The payloads to send for a group, whose members are in the order of their arrival."""
        return [members]

    def left_out(self, group: Group, payload: Any) -> None:
        """Told of a late member that is dropped."""

    notes_late_members = False
    """Whether a late member still changes the notes of the group that was sent, for later windows to learn from."""
    asks_deadline_again = False
    """Whether `deadline` is also asked when a timer runs out, because it depends on other groups."""
    ends_previous_window = False
    """Whether the first member of a window sends the same key's group for the window before."""

    def find(self, key: Any, window: Window | None) -> Group | None:
        """An open group, or one that was `sent` and is still remembered, with its notes."""
        stored = self.context.state.get(_name(key, window))
        return _unpack(stored)[0] if stored else None

    def process(self, payload: Any, envelope: Envelope) -> Iterable[Message]:
        state, now, limits = self.context.state, self.context.clock.now(), self._limits
        key, window = self.key(payload, envelope), self.window(payload, envelope)
        stored = state.get(name := _name(key, window))
        group, newest, newest_bytes = _unpack(stored) if stored else (Group(key, window, now), [], 0)
        if group.sent:
            if self.notes_late_members:
                group.notes = self.note(group, payload, envelope)
                state.put(name, _pack(group, [], 0), now + self._remember_seconds)
            if self._remember_seconds and not self._admits_late(group, payload):
                return ()
            group = Group(key, window, now, late=True)
        member = self.member(payload, envelope)
        size = len(member if isinstance(member, bytes | str) else to_json(member))
        newest, newest_bytes = [*newest, member], newest_bytes + size
        group.size += 1
        group.bytes += size
        group.notes = self.note(group, payload, envelope)
        if self.is_complete(group, payload, envelope):
            sent = self._send(name, group, newest, Reason.COMPLETE, now)
        elif group.size >= limits.max_group_messages or group.bytes >= limits.max_group_bytes:
            sent = self._send(name, group, newest, Reason.LIMIT, now)
        else:
            sent, deadline = [], self.deadline(group, now)
            if len(newest) >= _PAGE_MEMBERS or newest_bytes >= _PAGE_BYTES:
                state.put(_page_name(name, group.pages), newest)  # if the next put is refused, a retry overwrites it
                group.pages, newest, newest_bytes = group.pages + 1, [], 0
            state.put(name, _pack(group, newest, newest_bytes), deadline)
        state.waiting += 1
        if self.ends_previous_window and window and not stored:
            return self._end_window(_name(key, window.previous), now) + sent
        return sent

    def expire(self, now: float) -> Iterator[Message]:
        state, room = self.context.state, self._limits.max_group_bytes
        for name, stored in state.due(now):
            group, newest, _ = _unpack(stored)
            if group.sent:
                state.delete(name)
                continue
            if self.asks_deadline_again and ((deadline := self.deadline(group, now)) is None or deadline > now):
                state.put(name, stored, deadline)
                continue
            yield from self._send(name, group, newest, Reason.TIMEOUT, now)
            if (room := room - group.bytes) <= 0:
                return  # the others stay due

    def open(self) -> None:
        self.context.state.bound(self._limits.max_state_entries, self._limits.max_state_bytes)

    def _admits_late(self, group: Group, payload: Any) -> bool:
        if self._on_late is OnLate.FAIL:
            key = "" if group.key is None else f" for `{excerpt(group.key)}`"
            window = f" from {iso_time(group.window.start, 'seconds')}" if group.window else ""
            raise PermanentError(f"it is late: the group{key}{window} was already sent; `onLate` says what else to do")
        if self._on_late is OnLate.DROP:
            self.context.count("late and left out")
            self.left_out(group, payload)
        return self._on_late is OnLate.NEW_GROUP

    def _end_window(self, name: str, now: float) -> list[Message]:
        if not (stored := self.context.state.get(name)):
            return []
        group, newest, _ = _unpack(stored)
        return [] if group.sent else self._send(name, group, newest, Reason.NEXT_WINDOW, now)

    def _send(self, name: str, group: Group, newest: list[Any], reason: Reason, now: float) -> list[Message]:
        state = self.context.state
        pages = [_page_name(name, number) for number in range(group.pages)]
        members = [member for page in pages for member in state.get(page)] + newest
        results = Batch.of(list(self.result(group, members, reason)), now)
        if self._remember_seconds and (reason is not Reason.LIMIT or group.late):
            group.sent = True
            state.put(name, _pack(group, [], 0), now + self._remember_seconds)
        else:
            state.delete(name)
        for page in pages:
            state.delete(page)
        state.waiting -= group.size
        return [Message(payload, envelope) for payload, envelope in results]


def _name(key: Any, window: Window | None) -> str:
    span = f"{window.start:.3f}-{window.end:.3f}" if window else ""
    return f"g{span} {'' if key is None else state_key(key)}"


def _page_name(name: str, number: int) -> str:
    return f"p{number} {name}"


def _pack(group: Group, newest: list[Any], newest_bytes: int) -> list[Any]:
    window = list(group.window) if group.window else None
    counts = group.size, group.bytes, group.pages
    return [group.key, window, group.opened, group.late, group.notes, *counts, group.sent, newest, newest_bytes]


def _unpack(stored: list[Any]) -> tuple[Group, list[Any], int]:
    key, window, *others, newest, newest_bytes = stored
    return Group(key, window and Window(*window), *others), newest, newest_bytes
