"""SHEF."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from flowlang_processors.opendcs.decodes.values import Memo, Value
from flowlang_processors.opendcs.formats.base import Style, in_time_order, number_in, shef_code
from flowlang_processors.opendcs.samples import Decoded, SensorInfo, Station

_DEFAULT_DECIMALS = 2
# By the standard offset in minutes: the codes for standard and for daylight time.
_ZONES = {
    -210: ("NS", "N"),
    -240: ("AS", "AD"),
    -300: ("ES", "ED"),
    -360: ("CS", "CD"),
    -420: ("MS", "MD"),
    -480: ("PS", "PD"),
    -540: ("LS", "LD"),
    -600: ("HS", "H"),
    -660: ("BS", "BD"),
    480: ("J", "J"),
}


class _Layout(NamedTuple):
    """What stands around the times and values of one sensor."""

    interval: int
    cell: Callable[[Value], str]
    """For a `.E` line, with its slash."""
    site: str
    before_value: str
    before_values: str
    comment: str


def _layout(style: Style, station: Station, sensor: SensorInfo) -> _Layout:
    options, code = style.options, shef_code(sensor)
    if options.full_shef_code:
        code += options.default_shef_code[len(code) :]
    site = station.medium_id if options.use_nesdis_id else style.site_name(station, sensor)
    decimals = sensor.decimals if sensor.shef_decimals is None else sensor.shef_decimals
    units_and_code = f" /DU{'S' if sensor.metric else 'E'} /{code}"
    return _Layout(
        0 if options.dot_a_only else sensor.interval_seconds,
        _cells(_DEFAULT_DECIMALS if decimals is None else decimals).__getitem__,
        site,
        units_and_code,
        f"{units_and_code}/ {_interval_code(sensor.interval_seconds)} ",
        f" : {sensor.name}\n" if sensor.units == "unknown" else f" : {sensor.name} {sensor.units}\n",
    )


@cache
def _cells(decimals: int) -> Memo:
    form = f"/%.{decimals}f"

    def cell(value: Value) -> str:
        number = value if type(value) is float else number_in(value)
        return "/+" if number is None else form % (number + 0.0)

    return Memo(cell)


def shef(style: Style) -> Callable[[Decoded], str]:
    stamps, join = Memo(_stamper(style)), "".join

    def write(message: Decoded) -> str:
        lines = []
        for sensor, times, values in message.series:
            if sensor.layout is None:
                sensor.layout = tuple(_layout(style, message.station, sensor))  # a plain tuple unpacks faster
            interval, cell, site, before_value, before_values, comment = sensor.layout
            if type(times) is range and times.step == -interval:
                first, values = times.stop + interval, values[::-1]
            else:
                times, values = in_time_order(times, values)
                if not (interval and _is_regular(times, interval)):
                    for time, text in zip(times, map(cell, values), strict=True):
                        if text != "/+":
                            lines.append(f".A {site} {stamps[time]}{before_value} {text[1:]}{comment}")
                    continue
                first = times[0]
            lines.append(f".E {site} {stamps[first]}{before_values}{join(map(cell, values))}{comment}")
        return join(lines)

    return write


def _is_regular(times: Sequence[int], interval: int) -> bool:
    if type(times) is range:
        return times.step == interval or len(times) == 1
    return all(later - earlier == interval for earlier, later in pairwise(times))


def _interval_code(seconds: int) -> str:
    unit, size = next(each for each in (("D", 86_400), ("H", 3600), ("N", 60), ("S", 1)) if seconds % each[1] == 0)
    return f"DI{unit}+{seconds // size}"


def _stamper(style: Style) -> Callable[[int], str]:
    date = "%Y%m%d" if style.options.century else "%y%m%d"
    clock = "%H%M%S" if style.options.seconds else "%H%M"

    def stamp(seconds: int) -> str:
        time = datetime.fromtimestamp(seconds, style.zone.tzinfo)
        saving = time.dst() or timedelta()
        codes = _ZONES.get(((time.utcoffset() or timedelta()) - saving) // timedelta(minutes=1))
        code, time = (codes[bool(saving)], time) if codes else ("Z", time.astimezone(UTC))
        return time.strftime(f"{date} {code} DH{clock}")

    return stamp
