"""From a time as a device wrote it to an instant: the year that it left out, and the two changes of the clocks."""

from calendar import isleap
from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import Enum
from functools import lru_cache
from typing import Any

from flowlang.sdk import PermanentError, describe
from flowlang.sdk.values import region, utc_offset
from flowlang_processors.core.time_pattern import MONTHS, WEEKDAYS, TimePattern
from flowlang_processors.core.values import as_text, excerpt

_LEEWAY = timedelta(days=7)
"""How far a time with no year may lie after its receipt, since the sender's clock may run ahead."""


class RepeatedHour(Enum):
    FAIL = "the message is a dead letter"
    EARLIER = "the first time that the clocks showed it"
    LATER = "the second time"
    NEAREST_TO_RECEIPT = "whichever is nearer to when the message came, which suits a live feed"


class TimeReader:
    """Reads text by the first of `patterns` that fits it, or as ISO 8601 if there are none."""

    def __init__(
        self, patterns: tuple[TimePattern, ...] = (), zone: tzinfo = UTC, repeated: RepeatedHour = RepeatedHour.FAIL
    ) -> None:
        self._patterns, self._zone, self._repeated = patterns, zone, repeated

    def read(self, value: Any, received: float) -> datetime:
        """The instant, in UTC."""
        if not isinstance(value, str | bytes) and type(value) is not int:
            raise PermanentError(f"a time is text, but this is {describe(value)}")
        text = as_text(value).strip()
        try:
            moment, zone_name = self._match(text, received) if self._patterns else (_read_iso(text), None)
            return (moment if moment.tzinfo else self._locate(moment, zone_name, received)).astimezone(UTC)
        except OverflowError:
            raise PermanentError(f"`{excerpt(text)}` is outside the years 1 to 9999") from None
        except PermanentError as error:
            raise PermanentError(f"`{excerpt(text)}` {error}") from None

    def _match(self, text: str, received: float) -> tuple[datetime, str | None]:
        for pattern in self._patterns:
            if found := pattern.regex.fullmatch(text):
                fields = found.groupdict()
                return _assemble(fields, received), fields.get("zone")
        raise PermanentError(f"does not fit the pattern {' or '.join(f'`{each.written}`' for each in self._patterns)}")

    def _locate(self, local: datetime, zone_name: str | None, received: float) -> datetime:
        zone = _named_zone(zone_name) if zone_name else self._zone
        first = local.replace(tzinfo=zone or self._zone)
        second = first.replace(fold=1)
        if zone is None:
            return _with_abbreviation(first, second, str(zone_name).upper())
        if first.utcoffset() == second.utcoffset():
            return first
        if first.timestamp() > second.timestamp():
            gap = f"the clocks went forward from {first:%z} to {second:%z}"
            raise PermanentError(f"does not exist in {zone}: it is in the gap left when {gap}")
        if self._repeated is RepeatedHour.EARLIER:
            return first
        if self._repeated is RepeatedHour.FAIL:
            raise PermanentError(f"came twice in {zone}, as the clocks went back; `repeatedHour` says which is meant")
        if self._repeated is RepeatedHour.LATER:
            return second
        return min(first, second, key=lambda moment: abs(moment.timestamp() - received))


def _read_iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise PermanentError("is not a time in ISO 8601, such as 2026-03-29T01:30:00Z") from None


def _assemble(fields: dict[str, Any], received: float) -> datetime:
    day = _date(fields, received)
    if (weekday := fields.get("weekday")) and weekday[:3].lower() != WEEKDAYS[day.weekday()]:
        raise PermanentError(f"has the wrong weekday: {day} is a {WEEKDAYS[day.weekday()].title()}")
    hour, minute, second = int(fields.get("hour") or 0), int(fields.get("minute") or 0), int(fields.get("second") or 0)
    micros = int(fraction[:6].ljust(6, "0")) if (fraction := fields.get("fraction")) else 0
    if clock_hour := fields.get("clock_hour"):
        if not (1 <= int(clock_hour) <= 12 and fields["half"]):
            raise PermanentError("needs an hour from 1 to 12, with AM or PM")
        hour = int(clock_hour) % 12 + (12 if fields["half"].lower() == "pm" else 0)
    if hour == 24 and not (minute or second or micros):  # loggers end a day at 24:00
        day, hour = day + timedelta(days=1), 0
    try:
        return datetime(day.year, day.month, day.day, hour, minute, second, micros)
    except ValueError:
        raise PermanentError("has an hour, minute or second that no day has") from None


def _date(fields: dict[str, Any], received: float) -> date:
    year = fields.get("year")
    if year and len(year) == 4:
        day = _date_in(int(year), fields)
    else:
        latest = datetime.fromtimestamp(received, UTC).date() + _LEEWAY
        if year:
            last_year = latest.year + 20
            day = _date_in(last_year - (last_year - int(year)) % 100, fields)
        else:  # leap days are at most eight years apart
            candidates = (_date_in(latest.year - back, fields) for back in range(9))
            day = next((each for each in candidates if each and each <= latest), None)
    if day is None:
        raise PermanentError("is a date that the calendar does not have")
    return day


def _date_in(year: int, fields: dict[str, Any]) -> date | None:
    try:
        if ordinal := fields.get("day_of_year"):
            return date(year, 1, 1) + timedelta(int(ordinal) - 1) if 0 < int(ordinal) <= 365 + isleap(year) else None
        month = fields["month"]
        return date(year, int(month) if month.isdigit() else MONTHS.index(month[:3].lower()) + 1, int(fields["day"]))
    except ValueError:
        return None


@lru_cache(maxsize=256)
def _named_zone(name: str) -> tzinfo | None:
    """None for an abbreviation, which alone names no zone: CST is kept in Chicago, Havana and Shanghai."""
    if "/" not in name:
        return utc_offset(name)
    if zone := region(name):
        return zone
    raise PermanentError("names an unknown time zone")


def _with_abbreviation(first: datetime, second: datetime, abbreviation: str) -> datetime:
    for moment in (first, second):
        if moment.tzname() == abbreviation:
            return moment
    raise PermanentError(f"is in {excerpt(abbreviation)}, but `timeZone` was then in {first.tzname()}")
