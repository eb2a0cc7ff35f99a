"""The formats with a line for each sample, or for each message."""

import re
from functools import partial

from flowlang_processors.opendcs.definitions.common import EPA, SHEF
from flowlang_processors.opendcs.definitions.data_types import HYDSTRA
from flowlang_processors.opendcs.formats.base import (
    Style,
    TextFormat,
    as_text,
    in_time_order,
    number_in,
    numbers,
    shef_code,
)
from flowlang_processors.opendcs.samples import Decoded, SensorInfo

_MONITORED = {
    "FailureCode": 1,
    "SignalStrength": 2,
    "Length": 5,
    "Channel": 3,
    "FrequencyOffset": 2,
    "ModulationIndex": 2,
    "Quality": 2,
}


def shefit(style: Style) -> TextFormat:
    clock = style.clock("yyyyMMddHHmmss")

    def write(message: Decoded) -> str:
        lines, station = [], message.station
        for sensor, times, values in message.series:
            name = style.site_name(station, sensor) if style.options.site_name_type else station.medium_id
            code, duration = shef_code(sensor), _duration_code(sensor)
            codes = f"{code[:2]:<2} {code[3:5]}{'RZ'[len(code[3:5]) :]}Z"
            for index, number in numbers(range(len(times)), values):
                value = f"{number + 0.0:.3f}"
                if -1 < number < 1:
                    value = value.replace("0.", ".")
                start = f"{name:<8.8}{clock(times[index])}    0 0 0 0 0 0 {codes}"
                lines.append(f"{start}{value:>10} Z -1.00 {duration} 0         {2 if index else 1}\n")
        return "".join(lines)

    return write


def _duration_code(sensor: SensorInfo) -> str:
    if not (seconds := sensor.interval_seconds):
        return "0000" if sensor.stated_interval_seconds else "5005"
    for size, base in ((86_400, 2000), (3600, 1000)):
        if seconds % size == 0:
            return str(base + seconds // size)
    return f"{(seconds + 30) // 60 % 1000:04}"


def _emit(style: Style, *, short: bool) -> TextFormat:
    options = style.options
    clock, delimiter = style.clock(options.time_pattern("yyDDD/HH:mm:ss")), options.delimiter or " "

    def write(message: Decoded) -> str:
        lines, station = [], message.station
        kind = "R" if station.medium_type == "GOES_RANDOM" else "I"
        for sensor, times, values in message.series:
            site = style.site_name(station, sensor)
            if short:
                name = site if sensor.site or options.site_name_type else station.medium_id
                code, more = style.code(sensor) or "XX", []
            else:
                name, code = station.medium_id, f"{sensor.data_types.get(EPA, '0'):<5}"
                interval = sensor.interval_seconds or sensor.stated_interval_seconds
                more = [f"{site:<10}", f"{sensor.name:<8}", shef_code(sensor), f"{interval:<4}", "I"]
            start = delimiter.join([f"{name:<8}", code, f"{sensor.sensor:<4}", ""])
            end = delimiter.join(["", kind, *more, sensor.units])
            for time, value in zip(times, values, strict=True):
                if (text := as_text(value, sensor.decimals)) is not None:
                    lines.append(f"{start}{clock(time)}{delimiter}{text:<10}{end}\n")
        return "".join(lines) + "ZZZZ\n"

    return write


emit_ascii, emit_oracle = partial(_emit, short=False), partial(_emit, short=True)


def transmit_monitor(style: Style) -> TextFormat:
    clock, delimiter = style.clock("MM/dd/yyyy-HH:mm:ss"), style.options.delimiter or " "

    def write(message: Decoded) -> str:
        station, measured = message.station, message.header.measurements()
        cells = [clock(message.header.time), f"{station.medium_id:>8}", f"{style.site_name(station):>10.10}"]
        cells += [f"{measured.get(name, '')!s:>{width}}" for name, width in _MONITORED.items()]
        return delimiter.join([*cells, f"{_battery(message):>5.5}"]) + "\n"

    return write


def _battery(message: Decoded) -> str:
    named = [each for each in message.series if each[0].name.lower().startswith("batt")]
    for _, times, values in named or [each for each in message.series if each[0].data_types.get(SHEF) == "VB"]:
        volts = number_in(in_time_order(times, values)[1][-1])
        return "??" if volts is None else f"{volts:.3f}"
    return "??"


def kisters_zrxp(style: Style) -> TextFormat:
    clock = style.clock("yyyyMMddHHmmss")

    def write(message: Decoded) -> str:
        """A message with no value at all gives nothing."""
        lines, has_value = [], False
        for sensor, times, values in message.series:
            if sensor.layout is None:
                name = f"{style.site_name(message.station, sensor)}.{style.heading(sensor)}"
                sensor.layout = f"#REXCHANGE{name}|*|TZ{style.zone.name}|*|RINVAL-777|*|\n"
            lines.append(sensor.layout)
            for time, value in zip(*in_time_order(times, values), strict=True):
                if text := as_text(value, sensor.decimals):
                    has_value = True
                lines.append(f"{clock(time)} {text or '-777'}\n")
        return "".join(lines) if has_value else ""

    return write


def hydstra(style: Style) -> TextFormat:
    clock, delimiter = style.clock("yyyyMMddHHmmss"), style.options.delimiter or ", "

    def write(message: Decoded) -> str:
        lines = []
        for sensor, times, values in message.series:
            name_type = style.options.site_name_type or (None if sensor.site else "usgs")
            site = (sensor.site or message.station.site).name(name_type)
            variable = sensor.data_types.get(HYDSTRA, "0")
            start = [f"{re.sub('[^A-Z0-9]', '_', site.upper()):<15.15}", f"{variable:>7}"]
            translation, gap = (
                sensor.properties.get("hydstratranscode", "1"),
                sensor.properties.get("hydstramaxgap", "0"),
            )
            for time, number in numbers(*in_time_order(times, values)):
                cells = [*start, clock(time), f"{number:10.3f}", "  1", f"{translation:>2}", f"{gap:>4}"]
                lines.append(delimiter.join(cells) + "\n")
        return "".join(lines)

    return write
