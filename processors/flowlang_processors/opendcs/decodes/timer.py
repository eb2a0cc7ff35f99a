"""The timer that all the sensors of a message share, and what date and time fields do to it."""

from calendar import isleap
from datetime import tzinfo

from msgspec import Struct

from flowlang_processors.opendcs.dates import date_of, day_number, day_of_year, full_year
from flowlang_processors.opendcs.decodes.values import BadField
from flowlang_processors.opendcs.zones import DAY, to_instant, to_local

NOTHING, TIME_OF_DAY, TIME_OF_YEAR, COMPLETE = range(4)
YEAR, MONTH, DAY_OF_MONTH, HOUR, MINUTE, SECOND = range(6)
Date = tuple[int | None, int | None, int]
"""A year, a month and a day. With no month, it is the day of the year."""
Clock = tuple[int, int, int, bool | None]
"""The hour, the minute, the second, and whether it said PM."""


class Timer(Struct, gc=False, kw_only=True):
    """A lenient calendar. A date that lacks its year gets the most recent one that fits, until a year is read."""

    zone: tzinfo
    message_time: int
    ascending_script: bool
    latest: int
    """No time that has to be guessed is later than this."""
    status: int = NOTHING
    edits: int = 0
    """How many date and time fields have been read."""
    exact: bool = False
    """The time was given in full, so no rollover is guessed."""
    sampled: bool = False
    day_just_set: bool = False
    from_message_time: bool = False
    """Times come from the message time, which has the medium's adjustment in it already."""
    _untruncated: int | None = None
    _instant: int | None = None
    _wall: list[int] | None = None
    _has_year: bool = False
    _has_month: bool = False
    _has_day: bool = False
    _counts_days: bool = False
    _just_ended: bool = False
    _afternoon: bool | None = None

    def fill_in(self, day: int, timer_day: int) -> None:
        """The status has risen. Rows that have only a time of day belong to `day`."""
        raise NotImplementedError

    def now(self) -> int:
        if self._instant is None:
            self._instant, self._wall = self._instant_of(self._edit()), None
        return self._instant

    def peek(self) -> int | None:
        """The time, if there is one, without settling a date that is half set."""
        if not self.status:
            return None
        return self._instant_of(self._wall) if self._instant is None and self._wall else self._instant

    def set_instant(self, instant: int) -> None:
        self._instant, self._wall, self.status = instant, None, COMPLETE
        self._has_year = self.exact = self.sampled = True

    def set_minutes_ago(self, minutes: int) -> None:
        self._instant = ((self._untruncated or self.message_time) // 60 - minutes) * 60
        self._wall, self.status = None, COMPLETE
        self._has_year = self.exact = self.sampled = self.from_message_time = True

    def set_zone(self, zone: tzinfo) -> None:
        instant = self._instant
        self._edit()
        self.zone, self._instant = zone, instant

    def set_date(self, date: Date, just_ended: bool = False) -> None:
        year, month, day = date
        known_year = year is not None or self._has_year
        if year is not None:
            number = full_year(year)
        else:
            number = self._edit()[YEAR] if known_year else self._recent_year(month, day)
        today = _checked_day(number, month, day)
        self._has_year, self._counts_days, self._just_ended = known_year, month is None, just_ended
        if month is not None:
            self._has_month = self._has_day = True
        self._wall, self._instant = [*date_of(today + just_ended), 0, 0, 0], None
        if self.status != COMPLETE:
            self._rise(today - (not just_ended), today)
        self._was_set(in_full=year is not None)
        self.day_just_set = True

    def set_date_just_ended(self, date: Date) -> None:
        self.set_date(date, just_ended=True)

    def set_year(self, year: int) -> None:
        wall = self._edit()
        if is_next_day := self._just_ended and not self._has_year:  # the year is that of the day that was named
            wall[:3] = date_of(_checked_day(*wall[:3]) - 1)
        if self._counts_days:
            wall[MONTH], wall[DAY_OF_MONTH] = 1, day_of_year(_checked_day(*wall[:3]))
        wall[YEAR], self._has_year = full_year(year), True
        if self.status == TIME_OF_YEAR:
            today = _checked_day(*wall[:3])
            self._rise(today, today)
        wall[DAY_OF_MONTH] += is_next_day
        self._was_set(in_full=True)

    def set_month(self, month: int) -> None:
        self._has_month = True
        self._set_part_of_date(MONTH, month)

    def set_day(self, day: int) -> None:
        self._has_day = self.day_just_set = True
        self._set_part_of_date(DAY_OF_MONTH, day)

    def set_hour(self, hour: int) -> None:
        self._edit()[HOUR] = self._on_24_hour_clock(hour)
        self.status = self.status or TIME_OF_DAY
        self._was_set()
        if hour >= 24:
            self.now()  # the day moves on now, and not when the hour is next set

    def set_minute(self, minute: int) -> None:
        self._edit()[MINUTE] = minute
        self._was_set()

    def set_second(self, second: int) -> None:
        self._edit()[SECOND] = second
        self._was_set()

    def set_time(self, clock: Clock) -> None:
        hour, minute, second, afternoon = clock
        may_wrap = self.ascending_script and self.status == COMPLETE and not self.day_just_set
        before = self.now() if may_wrap else None
        self._edit()[HOUR:] = self._on_24_hour_clock(hour), minute, second
        self.status = self.status or TIME_OF_DAY
        if afternoon is not None:
            self.set_afternoon(afternoon)
        now = self.now()
        if before is not None and now < before:
            self.move(DAY_OF_MONTH, 1)
        self.day_just_set = False
        self._was_set()

    def set_afternoon(self, afternoon: bool | None) -> None:
        if afternoon is not None:
            self.now()
            wall = self._edit()
            wall[HOUR], self._afternoon = wall[HOUR] % 12 + 12 * afternoon, afternoon

    def set_message_date(self, date: Date) -> None:
        year, month, day = date
        today, clock = divmod(self.message_time, DAY)
        number = date_of(today)[0] if year is None else full_year(year)
        self.message_time = _checked_day(number, month, day) * DAY + clock
        self._untruncated = None

    def set_message_clock(self, clock: Clock) -> None:
        hour, minute, second, afternoon = clock
        hour = hour if afternoon is None else hour % 12 + 12 * afternoon
        self.message_time = self.message_time // DAY * DAY + hour * 3600 + minute * 60 + second
        self._untruncated = None

    def truncate(self, minutes: int) -> None:
        if self._untruncated is None:
            self._untruncated = self.message_time
            self.message_time -= self.message_time % (minutes * 60)
        wall = self._edit()
        wall[MINUTE], wall[SECOND] = wall[MINUTE] - wall[MINUTE] % minutes, 0

    def move(self, part: int, amount: int) -> None:
        self._edit()[part] += amount
        self.now()

    def _edit(self) -> list[int]:
        if self._wall is None:
            day, clock = divmod(0 if self._instant is None else to_local(self._instant, self.zone), DAY)
            self._wall = [*date_of(day), clock // 3600, clock // 60 % 60, clock % 60]
        self._instant = None
        return self._wall

    def _instant_of(self, wall: list[int]) -> int:
        year, month, day, hour, minute, second = wall
        return to_instant(day_number(year, month, day) * DAY + hour * 3600 + minute * 60 + second, self.zone)

    def _on_24_hour_clock(self, hour: int) -> int:
        if self._afternoon is None:
            return hour
        return hour + 12 if self._afternoon and hour < 12 else 0 if hour == 12 and not self._afternoon else hour

    def _set_part_of_date(self, part: int, value: int) -> None:
        wall = self._edit()
        wall[part], self._counts_days, self._just_ended = value, False, False
        if self._has_month and self._has_day:
            if not self._has_year:
                wall[YEAR] = self._recent_year(wall[MONTH], wall[DAY_OF_MONTH])
            today = _checked_day(*wall[:3])
            self._rise(today - 1, today)
        self._was_set()

    def _recent_year(self, month: int | None, day: int) -> int:
        last_day = to_local(self.latest, self.zone) // DAY
        year, needs_leap = date_of(last_day)[0], (month, day) in ((2, 29), (None, 366))
        year -= _checked_day(year, month or 1, day) > last_day
        while needs_leap and not isleap(year):
            year -= 1
        return year

    def _rise(self, day: int, timer_day: int) -> None:
        status = COMPLETE if self._has_year else TIME_OF_YEAR
        if status > self.status:
            self.status = status
            self.fill_in(day, timer_day)

    def _was_set(self, in_full: bool = False) -> None:
        self.edits += 1
        if in_full:
            self.exact, self.sampled = True, False
        elif self.sampled:
            self.exact = False


def _checked_day(year: int, month: int | None, day: int) -> int:
    """With no month, `day` is the day of the year."""
    if month is None and day == 366 and not isleap(year):
        raise BadField(f"a day of {year}, which is no leap year")
    try:
        return day_number(year, 1 if month is None else month, day)
    except (ValueError, OverflowError):
        raise BadField("a date from the year 1 to 9999") from None
