"""How far a table has been read: the latest value of its increasing column, and which rows with that value."""

import marshal
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

from flowlang.sdk import KeyedState

_DIGEST_BYTES = 12


class Position:
    """The rows' digests are stored in pieces, so that a million rows with one value are not written again and again."""

    def __init__(self, state: KeyedState, scope: list[str]) -> None:
        stored = state.get("position") or {"scope": scope, "value": None, "pieces": 0}
        self._scope = scope
        self.moved_elsewhere: bool = stored["scope"] != scope
        self.value: Any = None if self.moved_elsewhere else stored["value"]
        self._pieces: int = stored["pieces"]
        self._seen: list[bytes] = [state.get(f"seen {n}") for n in range(0 if self.moved_elsewhere else self._pieces)]

    def seen(self) -> "Seen":
        return Seen(self._seen.copy())

    def advance(self, value: Any, digests: list[bytes], *, is_new_value: bool) -> dict[str, Any]:
        """Note that these rows with `value` are read, and give the checkpoint that says so."""
        checkpoint: dict[str, Any] = {}
        if is_new_value:
            checkpoint = {f"seen {number}": None for number in range(self._pieces)}
            self.value, self._seen, self._pieces = value, [], 0
        self._seen.append(b"".join(digests))
        checkpoint[f"seen {self._pieces}"] = self._seen[-1]
        self._pieces += 1
        return checkpoint | {"position": {"scope": self._scope, "value": self.value, "pieces": self._pieces}}


class Seen:
    """Rows to tick off as a query gives them again. While they come in their old order, no table of them is built."""

    def __init__(self, pieces: list[bytes]) -> None:
        self._ahead: Iterator[bytes] = (
            piece[at : at + _DIGEST_BYTES] for piece in pieces for at in range(0, len(piece), _DIGEST_BYTES)
        )
        self._passed = Counter[bytes]()

    def take(self, wanted: bytes) -> bool:
        if self._passed.get(wanted):
            self._passed[wanted] -= 1
            return True
        for each in self._ahead:
            if each == wanted:
                return True
            self._passed[each] += 1
        return False


def digests(identities: Iterable[Any]) -> list[bytes]:
    # Version 2 writes equal values alike. Later ones depend on which objects are shared.
    return [blake2b(marshal.dumps(each, 2), digest_size=_DIGEST_BYTES).digest() for each in identities]
