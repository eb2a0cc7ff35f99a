"""Tells that a key is not stored, without a query. A step that meets mostly new keys would make one for each."""

from collections.abc import Iterable, Iterator
from itertools import islice

_BITS_FOR_A_KEY = 16
_LEARNT_AT_EACH_MISS = 16


class KeyFilter:
    """A Bloom filter with one hash. It learns the stored keys a few at a time, so that no message waits for them."""

    def __init__(self, stored: Iterator[str], count: int) -> None:
        self.room = 4 * max(count, 2**16)
        """How many more keys it can take. Deleted ones stay in it, so in the end it has to be made again."""
        self._bits = bytearray(self.room * _BITS_FOR_A_KEY // 8)
        self._size = 8 * len(self._bits)
        self._unlearnt: Iterator[str] | None = stored

    def add(self, keys: Iterable[str]) -> None:
        bits, size, added = self._bits, self._size, 0
        for key in keys:
            place = hash(key) % size
            if not bits[place >> 3] & (bit := 1 << (place & 7)):
                bits[place >> 3] |= bit
                added += 1
        self.room -= added

    def excludes(self, key: str) -> bool:
        place = hash(key) % self._size
        return not (self._bits[place >> 3] >> (place & 7) & 1 or self._unlearnt)

    def learn_more(self) -> None:
        if self._unlearnt:
            keys = list(islice(self._unlearnt, _LEARNT_AT_EACH_MISS))
            self.add(keys)
            if not keys:
                self._unlearnt = None
