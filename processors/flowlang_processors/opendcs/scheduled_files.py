"""The file poller under a `runSchedule`."""

from collections.abc import Iterable, Iterator

from flowlang.sdk import Batch, Context, Fetched, Idle, Source, iso_time
from flowlang_processors.opendcs.moments import RunSchedule

_LAST_RUN = "last run"


class Scheduled(Source):
    """Lets a poller work at set times, each time until it has nothing more."""

    def __init__(self, poller: Source, schedule: RunSchedule, context: Context, settle_seconds: float) -> None:
        self.remote, self.decoder = poller.remote, poller.decoder
        self._poller = poller
        self._schedule = schedule
        self._context = context
        self._settle_seconds = settle_seconds

    def open(self) -> None:
        self._poller.open()

    def rehearse(self, data: bytes, properties: dict[str, str]) -> Iterable[Fetched]:
        return self._poller.rehearse(data, properties)

    def interrupt(self) -> None:
        self._poller.interrupt()

    def close(self) -> None:
        self._poller.close()

    def read(self) -> Iterator[Fetched | Idle]:
        clock, items = self._context.clock, self._poller.read()
        last: float | None = self._context.state.get(_LAST_RUN)
        while True:
            due = 0.0 if last is None else self._schedule.next_after(min(last, clock.now()))
            if clock.now() < due < float("inf"):
                self._context.set_status(f"the next run is at {iso_time(due, 'seconds')}")
            yield from Idle.until(due, clock)
            last, has_waited = clock.now(), False
            for item in items:
                if isinstance(item, Idle) and has_waited and item.seconds:
                    break
                yield item
                has_waited = has_waited or clock.now() > last + self._settle_seconds  # new files have settled by now
            yield Fetched(Batch.of([], last), {_LAST_RUN: last})
