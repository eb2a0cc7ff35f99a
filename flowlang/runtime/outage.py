"""The one retry policy: how long to wait after a transient failure, and how often to say so."""

import random

from flowlang.runtime.node import Node
from flowlang.sdk import Clock, TransientError
from flowlang.sdk.clock import duration_in_words
from flowlang.sdk.strategies import RedeliveryStrategy

_REPORT_EVERY_SECONDS = 60
_REASONS_REMEMBERED = 20


def redelivery_of(node: Node, of_flow: RedeliveryStrategy | None) -> RedeliveryStrategy:
    return getattr(node.spec, "redelivery", None) or of_flow or RedeliveryStrategy(node.spec.span)


class Outage:
    """Follows one thing that keeps failing."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.reason = ""
        self._since: float | None = None
        self._failures = 0
        self._reported: dict[str, float] = {}
        self._announced_by: Node | None = None

    @property
    def is_on(self) -> bool:
        return self._since is not None

    @property
    def seconds(self) -> float:
        return 0.0 if self._since is None else self._clock.monotonic() - self._since

    def failed(
        self, node: Node, error: TransientError, strategy: RedeliveryStrategy, outlook: str = "trying again"
    ) -> float:
        """Note a failure, and give the seconds to wait before the next try."""
        now = self._clock.monotonic()
        self._since = now if self._since is None else self._since
        self.reason = node.describe(error)
        self._report(node, self.reason, now, outlook)
        longest = min(strategy.max_delay_millis, strategy.initial_delay_millis * 2 ** min(self._failures, 30)) / 1000
        self._failures += 1
        return max(error.retry_after, longest * random.uniform(0.75, 1))

    def restart_back_off(self) -> None:
        self._failures = 0

    def ended(self) -> None:
        if self._announced_by:
            self._announced_by.context.log.info("works again, after %s", duration_in_words(self.seconds, 1))
        self.forget()

    def forget(self) -> None:
        self._since, self._failures, self._announced_by = None, 0, None

    def _report(self, node: Node, reason: str, now: float, outlook: str) -> None:
        # Reports are remembered across recoveries, so that a flapping system does not fill the log.
        self._reported = {said: at for said, at in self._reported.items() if now - at < _REPORT_EVERY_SECONDS}
        if reason in self._reported or len(self._reported) >= _REASONS_REMEMBERED:
            return
        self._reported[reason], self._announced_by = now, node
        lasting = f"still failing after {duration_in_words(self.seconds, 1)}" if self.seconds >= 1 else outlook
        node.context.log.warning("%s; %s (%s)", reason, lasting, node.spec.span)
