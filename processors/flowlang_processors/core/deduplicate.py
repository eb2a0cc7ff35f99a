import math
from collections.abc import Iterable
from typing import Any

from flowlang.sdk import Context, Envelope, Message, Spel, Stateful, StepSpec, describe, setting
from flowlang_processors.core.values import require_key, state_key

_MOST_BYTES_FOR_A_KEY = 1024


class Deduplicate(StepSpec):
    """Filters out a message whose key has been seen before. The keys are kept on disk, and outlast a restart.

    A message that fails in a later step is no duplicate of itself when it is replayed.
    """

    example = """
        readFiles { id = "readings"; path = "readings.jsonl"; format = FileFormat.JSON_LINES }
        deduplicate { id = "once-each"; keyExpr = "{envelope.payload.meter, envelope.payload.time}" }
    """

    key_expr: Spel | None = setting(
        "A value, or a list of values, that only repeats share. By default, the whole payload.", default=None
    )
    remember_seconds: float = setting(
        "How long a key is remembered after it is first seen.", default=86_400, exclusiveMinimum=0
    )
    max_keys: int = setting("Past this many keys, the oldest are forgotten early.", default=1_000_000, minimum=1)

    def build(self, context: Context) -> Stateful:
        return _Deduplicator(self, context)


class _Deduplicator(Stateful):
    def __init__(self, spec: Deduplicate, context: Context) -> None:
        self._spec, self._context = spec, context
        self._key = spec.key_expr.bind(context) if spec.key_expr else None

    def open(self) -> None:
        self._context.state.bound(self._spec.max_keys, self._spec.max_keys * _MOST_BYTES_FOR_A_KEY)

    def process(self, payload: Any, envelope: Envelope) -> Iterable[Any]:
        # By the time of receipt, or an outage would make repeats that came far apart look close.
        state, now = self._context.state, envelope.received
        key = state_key(require_key(self._key(payload, envelope)) if self._key else {describe(payload): payload})
        forgotten_at = state.get(key)
        if forgotten_at is None:
            while len(state) >= self._spec.max_keys:
                self._forget_oldest()
        elif forgotten_at > now:
            return ()
        forgotten_at = now + self._spec.remember_seconds
        state.put(key, forgotten_at, forgotten_at)
        return (payload,)

    def expire(self, now: float) -> Iterable[Message]:
        for key, _ in self._context.state.due(now):
            self._context.state.delete(key)
        return ()

    def _forget_oldest(self) -> None:
        """A hundredth at a time, so that a full table does not cost a search for each message."""
        oldest = self._context.state.due(math.inf, limit=min(1000, self._spec.max_keys // 100 + 1))
        for key, _ in oldest:
            self._context.state.delete(key)
        self._context.count("key(s) forgotten early", len(oldest))
