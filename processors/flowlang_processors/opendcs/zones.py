"""Time zones under Java's names, and local time by the rules of Java's calendar."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Self

from flowlang.sdk import Checker, SettingValue, Span, Text, Zone
from flowlang.sdk.values import region

DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_QUARTER = 900  # no zone changes its offset inside a quarter of an hour
_OFFSET = re.compile(r"(?:GMT|UTC)?\s*([+-])(\d\d?)(?::?([0-5]\d))?\s*[MAYN]?", re.IGNORECASE)
_FIXED = {"UTC": 0, "GMT": 0, "UT": 0, "Z": 0, "EST": -5, "MST": -7, "HST": -10}
_REGIONS = {
    "EDT": "America/New_York",
    "CDT": "America/Chicago",
    "CST": "America/Chicago",
    "MDT": "America/Denver",
    "PDT": "America/Los_Angeles",
    "PST": "America/Los_Angeles",
    "AST": "America/Anchorage",
    "AKST": "America/Anchorage",
    "AKDT": "America/Anchorage",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "CNT": "America/St_Johns",
    "IET": "America/Indiana/Indianapolis",
    "JST": "Asia/Tokyo",
}


@lru_cache(maxsize=256)
def find_zone(name: str) -> tzinfo | None:
    """As in Java, `EST` is fixed, while `CST` and `PST` follow daylight saving."""
    name = name.strip()
    if (hours := _FIXED.get(name.upper())) is not None:
        return timezone(timedelta(hours=hours), name.upper()) if hours else UTC
    if (offset := _OFFSET.fullmatch(name)) and int(offset[2]) < 24:
        sign, hours, minutes = offset[1], int(offset[2]), int(offset[3] or 0)
        size = timedelta(hours=hours, minutes=minutes)
        return timezone(-size if sign == "-" else size, f"GMT{sign}{hours:02}:{minutes:02}")
    return region(_REGIONS.get(name.upper(), name))


@dataclass(frozen=True)
class JavaZone(SettingValue):
    expects = 'a time zone such as "America/Denver", "UTC", "EST" or "GMT-07:00"'

    name: str = "UTC"
    tzinfo: tzinfo = UTC

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        return cls(value.strip(), find_zone(str(value)) or Zone.from_flow(value, span, checker).tzinfo)


def to_instant(local: int, zone: tzinfo) -> int:
    """From seconds on the wall clock. A skipped time takes the earlier offset, and a repeated one is standard time."""
    return local if zone is UTC else local - _offset_on_wall(local // _QUARTER, zone)


def to_local(instant: int, zone: tzinfo) -> int:
    return instant if zone is UTC else instant + _offset_at(instant // _QUARTER, zone)


@lru_cache(maxsize=4096)
def _offset_on_wall(quarter: int, zone: tzinfo) -> int:
    wall = _EPOCH + timedelta(seconds=quarter * _QUARTER)
    return min(_seconds(zone.utcoffset(wall.replace(fold=fold))) for fold in (0, 1))


@lru_cache(maxsize=4096)
def _offset_at(quarter: int, zone: tzinfo) -> int:
    return _seconds(datetime.fromtimestamp(quarter * _QUARTER, zone).utcoffset())


def _seconds(offset: timedelta | None) -> int:
    return int(offset.total_seconds()) if offset else 0
