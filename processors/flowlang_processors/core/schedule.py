"""A message at set times."""

from collections.abc import Iterator
from math import inf
from typing import Any

from flowlang.sdk import Batch, Context, Fetched, Idle, Source, SourceSpec, Zone, iso_time, setting
from flowlang.sdk.cron import Cron

_LONGEST_SETBACK_SECONDS = 86_400.0  # past this, the clock was wrong, and waiting for it would silence the flow


class ScheduleSpec(SourceSpec):
    """Makes a message at the times of a cron expression, or one at once under `--once`.

    The payload has `jobName`, `scheduledFireTime`, `fireTime`, `previousFireTime` and `nextFireTime`, in UTC.
    A restart repeats no firing. All that were missed, while stopped or held up, become one.
    """

    example = """
        schedule {
            id = "nightly"
            scheduleExpression = "30 2 * * *"
            timeZone = "Europe/Berlin"
        }
    """

    schedule_expression: Cron = setting("Five fields, or Quartz's six or seven, which start with the second.")
    time_zone: Zone = setting("The zone whose clock the expression follows.", default=Zone())
    payload: Any = setting("A payload to send in place of the times.", default=None)
    fire_missed: bool = setting("On starting, fire once if a time has passed since the last run.", default=True)

    def build(self, context: Context) -> Source:
        return Schedule(self, context)


class Schedule(Source):
    remote = False
    self_contained = True

    def __init__(self, spec: ScheduleSpec, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._cron = spec.schedule_expression
        self._zone = spec.time_zone.tzinfo

    def read(self) -> Iterator[Fetched | Idle]:
        clock, state = self._context.clock, self._context.state
        previous, now = state.get("fired"), clock.now()
        if self._context.once:
            yield self._fire(now, previous)
            return

        timetable = f"{self._cron.text} {self._zone}"
        covered = max(previous or 0, state.get("since") or 0)
        if covered > now + _LONGEST_SETBACK_SECONDS:
            self._context.log.warning("the last run ended in the future, at %s; starting from now", iso_time(covered))
            covered, previous = now, None
            yield Fetched(Batch.of([], now), {"timetable": timetable, "since": now, "fired": None})
        elif state.get("timetable") != timetable or not self._spec.fire_missed:
            covered = max(previous or 0, now)  # times that passed under another timetable were never due
            yield Fetched(Batch.of([], now), {"timetable": timetable, "since": covered})

        while (due := self._cron.next_after(covered, self._zone)) is not None:
            yield from Idle.until(due, clock)
            covered = self._cron.last_between(due, clock.now(), self._zone) or due
            if covered != due:
                missed = iso_time(due, "seconds")
                self._context.log.warning("firing once for all the times that have passed since %s", missed)
            yield self._fire(covered, previous)
            previous = covered

        self._context.set_status("the schedule has no time left to fire at")
        yield from Idle.until(inf, clock)

    def _fire(self, scheduled: float, previous: float | None) -> Fetched:
        now, following = self._context.clock.now(), self._cron.next_after(scheduled, self._zone)
        properties = {"jobName": self._spec.id, "scheduledFireTime": iso_time(scheduled, "seconds")}
        times = {"fireTime": now, "previousFireTime": previous, "nextFireTime": following}
        payload = self._spec.payload
        if payload is None:
            payload = properties | {name: time and iso_time(time, "seconds") for name, time in times.items()}
        return Fetched(Batch.of([payload], now, properties), {"fired": scheduled})
