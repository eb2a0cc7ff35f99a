"""Messages that move together."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from flowlang.sdk.envelope import Envelope


class Batch:
    """A list of payloads, whose envelopes are made only when something reads them.

    A payload is bytes, text or JSON data (dict, list, str, int, float, bool, None, and bytes inside them). Nothing
    changes one in place. A derived batch remembers which message of its parent each of its own came from: that is how
    the engine finds the form in which to keep a message that fails later.
    """

    __slots__ = ("_envelopes", "_template", "indexes", "json_lines", "locate", "parent", "payloads", "resume", "splits")

    def __init__(
        self,
        payloads: list[Any],
        envelopes: Envelope | list[Envelope] | None,
        parent: "Batch | None" = None,
        indexes: Sequence[int] | None = None,
    ) -> None:
        self.payloads = payloads
        self._template = envelopes if isinstance(envelopes, Envelope) else None
        self._envelopes = envelopes if isinstance(envelopes, list) else None
        self.parent = parent
        self.indexes = range(len(payloads)) if indexes is None else indexes
        """Each message's index in the parent, never falling. With no parent, its number under the shared envelope."""
        self.splits = False
        self.locate: Callable[[int], str] | None = None
        self.json_lines: bytes | None = None
        """The payloads, if a worker process has written them already."""
        self.resume: Any = None
        """Set by the engine on a batch from which running again is harmless."""

    @classmethod
    def of(
        cls,
        payloads: list[Any],
        received: float,
        properties: dict[str, str] | list[dict[str, str]] | None = None,
        locate: Callable[[int], str] | None = None,
        seed: bytes | None = None,
    ) -> "Batch":
        """New messages, with exchange properties for all or for each.

        `locate` turns an index into a place such as "in.csv line 7". It is called only for a message that fails.
        """
        seed = seed or os.urandom(16)
        if isinstance(properties, list):
            batch = cls(payloads, [Envelope(seed, n, received, own, {}) for n, own in enumerate(properties)])
        else:
            batch = cls(payloads, Envelope(seed, 0, received, properties or {}, {}))
        batch.locate = locate
        return batch

    def derive(
        self,
        payloads: list[Any],
        indexes: Sequence[int] | None = None,
        envelopes: list[Envelope] | None = None,
        *,
        splits: bool = False,
    ) -> "Batch":
        """Messages made from those at `indexes`. With `splits`, an index may repeat."""
        batch = Batch(payloads, envelopes, self, indexes)
        batch.splits = splits
        return batch

    def whole(self) -> "Batch":
        """A derived batch of the same messages."""
        return self.derive(self.payloads)

    def select(self, indexes: Sequence[int]) -> "Batch":
        payloads = self.payloads
        return self.derive([payloads[index] for index in indexes], indexes)

    def envelope(self, index: int) -> Envelope:
        if self._envelopes is not None:
            return self._envelopes[index]
        if self.parent is None:
            shared = self._template
            assert shared is not None
            return Envelope(shared.seed, self.indexes[index], shared.received, shared.properties, shared.stash)
        inherited, ordinal = self.parent.envelope(self.indexes[index]), self.ordinal(index)
        return inherited if ordinal is None else inherited.as_fragment(ordinal)

    @property
    def envelopes(self) -> list[Envelope]:
        if self._envelopes is None:
            if shared := self.shared_envelope():
                one, numbers = shared
                self._envelopes = [Envelope(one.seed, n, one.received, one.properties, one.stash) for n in numbers]
            elif self.splits and self.parent is not None:
                envelopes: list[Envelope] = []  # a sink's thread may be asking too, and must not see half of them
                for index, siblings in groupby(self.indexes):
                    whole, count = self.parent.envelope(index), len(list(siblings))
                    envelopes += map(whole.as_fragment, range(count)) if count > 1 else [whole]
                self._envelopes = envelopes
            else:
                self._envelopes = [self.envelope(index) for index in range(len(self))]
        return self._envelopes

    def shared_envelope(self) -> tuple[Envelope, Sequence[int]] | None:
        """One envelope and each message's number, if the messages differ in nothing else. It spares a loop."""
        if self._template is not None:
            return self._template, self.indexes
        if self._envelopes is not None or self.splits or self.parent is None:
            return None
        if (shared := self.parent.shared_envelope()) is None:
            return None
        one, numbers = shared
        return one, [numbers[index] for index in self.indexes]

    def parent_of(self, index: int) -> "tuple[Batch, int] | None":
        return None if self.parent is None else (self.parent, self.indexes[index])

    def ordinal(self, index: int) -> int | None:
        """A message's place among those made from the same parent message, or None if it is the only one."""
        if not self.splits:
            return None

        indexes = self.indexes
        ordinal = index - bisect_left(indexes, indexes[index], 0, index)
        return ordinal if ordinal or (index + 1 < len(indexes) and indexes[index + 1] == indexes[index]) else None

    def __len__(self) -> int:
        return len(self.payloads)

    def __iter__(self) -> Iterator[tuple[Any, Envelope]]:
        return zip(self.payloads, self.envelopes, strict=True)
