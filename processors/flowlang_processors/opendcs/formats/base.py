"""What the formats share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from flowlang_processors.opendcs import java_time
from flowlang_processors.opendcs.decodes.values import Marked, Value
from flowlang_processors.opendcs.definitions.common import SHEF, DataType
from flowlang_processors.opendcs.formats.options import FormatOptions
from flowlang_processors.opendcs.samples import Decoded, SensorInfo, Station
from flowlang_processors.opendcs.zones import JavaZone


class Style(NamedTuple):
    options: FormatOptions
    zone: JavaZone
    warn: Callable[[str], None]

    def clock(self, pattern: str) -> Callable[[float], str]:
        return java_time.formatter(pattern, self.zone.tzinfo)

    def site_name(self, station: Station, sensor: SensorInfo | None = None) -> str:
        return ((sensor and sensor.site) or station.site).name(self.options.site_name_type)

    def code(self, sensor: SensorInfo, standard: str | None = SHEF) -> str | None:
        """In the standard that the options name, or else in this one."""
        chosen = self.options.data_type_standard
        return sensor.data_types.get(DataType.parse(f"{chosen}:").standard if chosen else standard or "")

    def heading(self, sensor: SensorInfo, standard: str | None = SHEF) -> str:
        """As `code`, or failing that the sensor's first."""
        return self.code(sensor, standard) or next(iter(sensor.data_types.values()), "UNKNOWN")


TextFormat = Callable[[Decoded], str]
"""Gives a message's lines, each with its line feed."""
ObjectFormat = Callable[[Decoded], list[dict[str, Any]]]


def in_time_order(times: Sequence[int], values: list[Value]) -> tuple[Sequence[int], list[Value]]:
    """Of samples at the same time, the first is kept."""
    if type(times) is range:
        return (times, values) if times.step > 0 else (times[::-1], values[::-1])
    firsts = dict(zip(reversed(times), reversed(values), strict=True))
    ordered = sorted(firsts)
    return ordered, [firsts[time] for time in ordered]


def number_in(value: Value) -> float | None:
    if isinstance(value, Marked):
        return value.value if isinstance(value.value, float) else None
    return value


def numbers(times: Sequence[int], values: list[Value]) -> Iterator[tuple[int, float]]:
    for time, value in zip(times, values, strict=True):
        if (number := number_in(value)) is not None:
            yield time, number


def as_text(value: Value, decimals: int | None) -> str | None:
    """None for a sample with no value. Text stays on its line."""
    shown = value.value if isinstance(value, Marked) else value
    if shown is None or isinstance(shown, str):
        return shown and " ".join(shown.splitlines())
    shown += 0.0  # -0.0 is 0
    return f"{shown:.3f}".rstrip("0").rstrip(".") if decimals is None else f"{shown:.{decimals}f}"


def as_text_or_flag(value: Value, decimals: int | None) -> str:
    text = as_text(value, decimals)
    return text if text is not None else "error" if value == Marked("error") else "missing"


def shef_code(sensor: SensorInfo) -> str:
    return sensor.data_types.get(SHEF, "XX")
