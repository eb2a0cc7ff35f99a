from collections.abc import Iterable
from enum import Enum
from typing import Any

from flowlang.sdk import Context, Envelope, Message, NotYet, Spel, Stateful, StepSpec, setting
from flowlang_processors.core.values import require_key, state_key

_SLOTS = 16


class OnExcess(Enum):
    WAIT = "the message waits its turn, and so do those behind it"
    DROP = "the message is filtered out"


class Throttle(StepSpec):
    """Lets no more than a number of messages through in any period of a given length, even across a restart."""

    example = """
        readFiles { id = "alarms"; path = "alarms.jsonl"; format = FileFormat.JSON_LINES }
        throttle {
            id = "one-an-hour"
            keyExpr = "envelope.payload.station"
            numberOfMessages = 1
            periodInSeconds = 3600
            onExcess = OnExcess.DROP
        }
    """

    number_of_messages: int = setting("The most messages in a period.", minimum=1)
    period_in_seconds: float = setting("The period's length.", default=1, minimum=0.001)
    key_expr: Spel | None = setting("Count each key apart. By default, all messages count together.", default=None)
    on_excess: OnExcess = setting("What becomes of a message over the limit.", default=OnExcess.WAIT)

    def build(self, context: Context) -> Stateful:
        return _Throttler(self, context)


class _Throttler(Stateful):
    """For each key, a few slots of [first time, latest time, count] stand in for the time of every message.

    A slot counts until a period after its latest message, so the limit is never exceeded.
    """

    leaves_values_intact = True

    def __init__(self, spec: Throttle, context: Context) -> None:
        self._spec, self._context = spec, context
        self._key = spec.key_expr.bind(context) if spec.key_expr else None

    def process(self, payload: Any, envelope: Envelope) -> Iterable[Any]:
        state, now, period = self._context.state, self._context.clock.now(), self._spec.period_in_seconds
        key = state_key(require_key(self._key(payload, envelope))) if self._key else "all"
        # A slot far in the future means that the clock was set back.
        slots = [slot for slot in state.get(key) or () if now < slot[1] + period and slot[1] < now + period]
        if sum(slot[2] for slot in slots) >= self._spec.number_of_messages:
            if self._spec.on_excess is OnExcess.DROP:
                return ()
            raise NotYet(slots[0][1] + period - now)
        if slots and 0 <= now - slots[-1][0] < period / _SLOTS:
            slots[-1] = [slots[-1][0], now, slots[-1][2] + 1]
        else:
            slots.append([now, now, 1])
        state.put(key, slots, now + 2 * period)  # the timer only tidies up, so it need not be prompt
        return (payload,)

    def expire(self, now: float) -> Iterable[Message]:
        for key, _ in self._context.state.due(now):
            self._context.state.delete(key)
        return ()
