"""The times and intervals of `since`, `until` and schedules."""

import re
from calendar import isleap, monthrange
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Self

from flowlang.sdk import Checker, Mistake, Settings, SettingValue, Span, Text, codes, setting
from flowlang.sdk.cron import Cron
from flowlang_processors.opendcs.codes import BAD_TIME
from flowlang_processors.opendcs.dates import date_of, day_number, full_year
from flowlang_processors.opendcs.zones import DAY, JavaZone

_MONTH, _YEAR = 30 * DAY, 365 * DAY
_UNITS = {"sec": 1, "min": 60, "hour": 3600, "day": DAY, "week": 7 * DAY, "month": _MONTH, "year": _YEAR}
_TERM = rf"(\d{{1,9}})\s*({'|'.join(_UNITS)})[a-z]*\s*"
_RELATIVE = re.compile(rf"now\s*(?:([+-])\s*((?:{_TERM})+))?")
_DAY_AND_CLOCK = re.compile(r"(?:(?:(\d{4}|\d\d)[/ ]+)?(\d{1,3})[/ ]+)?([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?")
_FILE_TIME = re.compile(r"filetime\s*\(([^\0\n]+)\)", re.IGNORECASE)
_LONGEST = 100 * _YEAR


def parse_iso(text: str, zone: tzinfo = UTC) -> float | None:
    """An ISO date or time, which is in `zone` unless it says otherwise."""
    try:
        time = datetime.fromisoformat(text.strip().upper())
        return (time if time.tzinfo else time.replace(tzinfo=zone)).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        return None


@dataclass(frozen=True)
class Moment(SettingValue):
    expects = 'a time such as "now - 2 hours", "2024/167 12:00" or "2024-06-15T12:00:00Z"'

    text: str
    seconds: float = 0.0
    counted_from: str = "epoch"
    """Or `now`, `today`, `year`, `file` or `last`."""
    file: Path | None = None

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        if (moment := cls.parse(value, value.folder)) is None:
            raise Mistake(BAD_TIME, f"`{value}` is not a time", span, f"expected {cls.expects}")
        return moment

    @classmethod
    def parse(cls, written: str, folder: Path) -> Self | None:
        text = written.strip()
        if text.lower() == "last":
            return cls(text, 0, "last")
        if found := _FILE_TIME.fullmatch(text):
            return cls(text, -60, "file", folder / found[1].strip())
        if found := _RELATIVE.fullmatch(text.lower()):
            seconds = sum(int(count) * _UNITS[unit] for count, unit in re.findall(_TERM, found[2] or ""))
            return cls(text, -seconds if found[1] == "-" else seconds, "now") if seconds <= _LONGEST else None
        if found := _DAY_AND_CLOCK.fullmatch(text):
            year, day = found[1] and full_year(int(found[1])), int(found[2] or 1)
            seconds = (day - 1) * DAY + int(found[3]) * 3600 + int(found[4]) * 60 + int(found[5] or 0)
            if not 1 <= day <= 365 + (not year or isleap(year)):
                return None
            if year:
                return cls(text, day_number(year, 1, 1) * DAY + seconds)
            return cls(text, seconds, "year" if found[2] else "today")
        instant = parse_iso(text)
        return None if instant is None else cls(text, instant)

    @property
    def is_last(self) -> bool:
        return self.counted_from == "last"

    def at(self, now: float) -> float | None:
        """Seconds since 1970. None for `last`, and for the time of a file that is not there."""
        if self.file:
            try:
                return self.file.stat().st_mtime + self.seconds
            except OSError:
                return None
        today = int(now // DAY)
        origins = {"epoch": 0, "now": now, "today": today * DAY, "year": day_number(date_of(today)[0], 1, 1) * DAY}
        return None if self.is_last else origins[self.counted_from] + self.seconds


@dataclass(frozen=True)
class Interval(SettingValue):
    expects = 'an interval such as "15 minutes", "1 hour" or "1 day"'

    seconds: int
    days: int
    months: int

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        if (interval := cls.parse(value)) is None:
            raise Mistake(BAD_TIME, f"`{value}` is not an interval", span, f"expected {cls.expects}")
        return interval

    @classmethod
    def parse(cls, text: str) -> Self | None:
        terms = [(int(count), _UNITS[unit]) for count, unit in re.findall(_TERM, text.lower())]
        total = sum(count * unit for count, unit in terms)
        if not re.fullmatch(f"(?:{_TERM})+", text.strip().lower()) or not 0 < total <= _LONGEST:
            return None
        return cls(
            sum(count * unit for count, unit in terms if unit < DAY),
            sum(count * unit // DAY for count, unit in terms if DAY <= unit < _MONTH),
            sum(count * (unit // _MONTH) for count, unit in terms if unit >= _MONTH),
        )

    def after(self, start: datetime, steps: int) -> float:
        """Days and months are steps of the calendar, and the rest is elapsed time."""
        year, month = divmod(start.year * 12 + start.month - 1 + self.months * steps, 12)
        moved = start.replace(year=year, month=month + 1, day=min(start.day, monthrange(year, month + 1)[1]))
        return (moved + timedelta(days=self.days * steps)).timestamp() + self.seconds * steps


class RunSchedule(Settings):
    """When to fetch. A spec that has never run starts at once, and runs that were missed become one."""

    every: Interval | None = setting("The time between runs.", default=None)
    start_time: str | None = setting("An ISO time that the runs are counted from. By default, midnight.", default=None)
    schedule_expression: Cron | None = setting("A cron expression, in place of `every`.", default=None)
    time_zone: JavaZone = setting("The zone whose clock and calendar are followed.", default=JavaZone())

    def check(self, checker: Checker) -> None:
        if (self.every is None) == (self.schedule_expression is None):
            code = codes.CONFLICT if self.every else codes.MISSING_SETTING
            checker.report(code, "a schedule needs one of `every` and `scheduleExpression`", self.span)
        if self.start_time is not None and parse_iso(self.start_time) is None:
            help = 'expected a time such as "2024-06-15T00:05:00"'
            checker.report(BAD_TIME, f"`{self.start_time}` is not an ISO time", self.span_of("start_time"), help)

    def next_after(self, time: float) -> float:
        """The first run that is later than `time`. Infinity if there is none."""
        zone = self.time_zone.tzinfo
        if self.schedule_expression:
            return self.schedule_expression.next_after(time, zone) or float("inf")
        every, first = self.every, parse_iso(self.start_time or "2001-01-01", zone)
        assert every is not None
        assert first is not None
        start, longest = datetime.fromtimestamp(first, zone), every.seconds + (every.days + every.months * 31) * DAY
        steps = max(0, int((time - first) // longest) - 1)
        while (due := every.after(start, steps)) <= time:
            steps += 1
        return due
