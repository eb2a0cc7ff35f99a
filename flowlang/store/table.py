"""One processor's keyed state: what is stored, under the changes that wait for the next commit."""

import heapq
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from typing import Any

from flowlang.sdk import TransientError
from flowlang.store.codec import pack, unpack
from flowlang.store.interface import Store, TableChanges, TableName, Usage, Value
from flowlang.store.key_filter import KeyFilter

DEFAULT_BOUND = Usage(10_000_000, 2 * 2**30)
_READS_REMEMBERED = 1024
_MISSES_BEFORE_A_FILTER = 1000
_BEFORE_ALL = (-math.inf, "")


class Table:
    def __init__(self, store: Store, name: TableName) -> None:
        self._store = store
        self._name = name
        self._bound = DEFAULT_BOUND
        self._lock = threading.RLock()
        (self._keys, self.bytes), self.waiting = store.table_usage(name)
        self._changed: dict[str, Value | None] = {}
        self._filter: KeyFilter | None = None
        self._misses = 0
        self._is_sharing = False
        self._shared: dict[str, Any] = {}
        self._unpacked_dues: dict[str, float | None] = {}  # the shared values that are newer than `_changed`
        self.committed()

    def committed(self) -> None:
        with self._lock:
            if self._filter:
                self._filter.add(self._changed)
                if self._filter.room < 0:
                    self._filter, self._misses = None, 0
            self._changed = {}
            self._changed_timers: list[tuple[float, str]] = []  # a heap; an entry is stale if its key changed again
            self._stored_timers_after = _BEFORE_ALL  # every stored timer up to here is overridden by a change
            self._read: dict[str, Value | None] = {}  # a change usually follows a read
            self._stored_keys, self._stored_waiting = self._keys, self.waiting

    def changes(self) -> TableChanges | None:
        if not self._changed and self.waiting == self._stored_waiting:
            return None
        return TableChanges(self._changed, Usage(self._keys, self.bytes), self.waiting)

    def savepoint(self) -> Callable[[], None]:
        """A function that undoes the changes from now on. It is void after a commit."""
        saved = dict(self._changed), list(self._changed_timers), self._keys, self.bytes, self.waiting

        def roll_back() -> None:
            self._changed, self._changed_timers, self._keys, self.bytes, self.waiting = saved
            self._stored_timers_after = _BEFORE_ALL

        return roll_back

    def bound(self, max_keys: int, max_bytes: int) -> None:
        self._bound = Usage(max_keys, max_bytes)

    @contextmanager
    def sharing_values(self) -> Iterator[None]:
        """Meanwhile `get` gives the very object that was put, and a key that is put over and over is packed twice.

        Only its first `put` is held to the bound, which one batch can therefore exceed.
        """
        self._is_sharing = True
        try:
            yield
        finally:
            self._pack_shared()
            self._is_sharing, self._shared = False, {}

    def get(self, key: str) -> Any:
        if key in self._shared:
            return self._shared[key]
        value = self._value(key)
        return None if value is None else unpack(value.data)

    def put(self, key: str, value: Any, due: float | None = None) -> None:
        if key in self._shared:
            self._unpacked_dues[key] = due
        else:
            self._set(key, Value(pack(value), due), bounded=True)
        if self._is_sharing:
            self._shared[key] = value

    def put_beyond_bound(self, key: str, value: Any) -> None:
        """For a checkpoint, which must be committed whatever else is there."""
        self._set(key, None if value is None else Value(pack(value), None), bounded=False)

    def delete(self, key: str) -> None:
        self._shared.pop(key, None)
        self._unpacked_dues.pop(key, None)
        self._set(key, None, bounded=False)

    def items(self, prefix: str = "") -> Iterator[tuple[str, Any]]:
        with self._lock:
            self._pack_shared()
            changed = {key: value for key, value in self._changed.items() if key.startswith(prefix)}
        stored = (item for item in self._store.values_by_key(self._name, prefix) if item[0] not in changed)
        for key, value in heapq.merge(stored, sorted(changed.items()), key=lambda item: item[0]):
            if value is not None:
                yield key, unpack(value.data)

    def next_due(self) -> float | None:
        timers = self._timers(math.inf, 1)
        return timers[0][0] if timers else None

    def due(self, now: float, limit: int = 1000) -> list[tuple[str, Any]]:
        return [(key, self.get(key)) for _, key in self._timers(now, limit)]

    def __len__(self) -> int:
        return self._keys

    def _pack_shared(self) -> None:
        while self._unpacked_dues:
            key, due = self._unpacked_dues.popitem()
            self._set(key, Value(pack(self._shared[key]), due), bounded=False)

    def _value(self, key: str) -> Value | None:
        with self._lock:
            if key in self._changed:
                return self._changed[key]
            if not self._stored_keys or (self._filter and self._filter.excludes(key)):
                return None
            if key not in self._read:
                if len(self._read) >= _READS_REMEMBERED:
                    self._read.clear()
                self._read[key] = self._store.value(self._name, key)
                if self._read[key] is None:
                    self._note_miss()
            return self._read[key]

    def _note_miss(self) -> None:
        self._misses += 1
        if self._misses > _MISSES_BEFORE_A_FILTER:
            learning, self._filter = self._filter or KeyFilter(self._store.keys(self._name), self._stored_keys), None
            learning.learn_more()  # if its query fails, it would take that for the end of the keys
            self._filter = learning

    def _set(self, key: str, value: Value | None, bounded: bool) -> None:
        with self._lock:
            old = self._value(key)
            if old is None and value is None:
                return
            keys = self._keys + (value is not None) - (old is not None)
            size = self.bytes + (len(key) + len(value.data) if value else 0) - (len(key) + len(old.data) if old else 0)
            if bounded and (keys > max(self._bound.items, self._keys) or size > max(self._bound.bytes, self.bytes)):
                raise TransientError(f"its state is full, at {self._keys:,} keys and {self.bytes:,} bytes")
            self._keys, self.bytes, self._changed[key] = keys, size, value
            if value and value.due is not None:
                heapq.heappush(self._changed_timers, (value.due, key))

    def _timers(self, now: float, limit: int) -> list[tuple[float, str]]:
        with self._lock:
            self._pack_shared()
            found: dict[tuple[float, str], None] = {}
            heap = self._changed_timers
            while heap and heap[0][0] <= now and len(found) < limit:
                timer = heapq.heappop(heap)
                if (value := self._changed[timer[1]]) and value.due == timer[0]:
                    found[timer] = None
            for timer in found:
                heapq.heappush(heap, timer)
            stored = takewhile(lambda timer: timer[0] <= now, self._stored_timers())
            return list(islice(heapq.merge(found, stored), limit))

    def _stored_timers(self) -> Iterator[tuple[float, str]]:
        all_overridden = True
        for timer in self._store.timers(self._name, self._stored_timers_after) if self._stored_keys else ():
            if timer[1] not in self._changed:
                all_overridden = False
                yield timer
            elif all_overridden:
                self._stored_timers_after = timer
