"""Time, as the engine hands it to processors."""

import time
from datetime import UTC, datetime
from threading import Event


class Clock:
    def now(self) -> float:
        """Seconds since 1970, for times that are stored or shown."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds that never run backwards, for delays and deadlines."""
        return time.monotonic()

    def wait(self, event: Event, seconds: float) -> bool:
        """Wait for `event`, for at most `seconds`. Tells whether it is set."""
        return event.wait(seconds)


class FakeClock(Clock):
    """A clock that moves only when it is advanced or waited on."""

    def __init__(self, now: float = 0.0) -> None:
        self._now = now

    def now(self) -> float:
        return self._now

    def monotonic(self) -> float:
        return self._now

    def wait(self, event: Event, seconds: float) -> bool:
        if not event.is_set():
            self.advance(seconds)
        return event.is_set()

    def advance(self, seconds: float) -> None:
        self._now += seconds


def iso_time(seconds: float, timespec: str = "milliseconds") -> str:
    """A time in UTC, such as `2024-07-19T09:12:57.000Z`."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def duration_in_words(seconds: float, decimals: int = 0) -> str:
    """In the largest unit of which there are two, such as `90 s` or `3 h`. Only seconds have `decimals`."""
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(0, seconds):.{decimals}f} s"
