"""The formats with a row for each time."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache, partial

from flowlang_processors.opendcs.decodes.values import Marked, Memo, Value
from flowlang_processors.opendcs.formats.base import (
    Style,
    TextFormat,
    as_text,
    as_text_or_flag,
    in_time_order,
    number_in,
)
from flowlang_processors.opendcs.samples import Decoded, SensorInfo, Series, Station


def human_readable(style: Style) -> TextFormat:
    options = style.options
    delimiter, clock = options.delimiter or " | ", style.clock(options.time_pattern("MM/dd/yyyy HH:mm:ss"))

    def write(message: Decoded) -> str:
        zone = datetime.fromtimestamp(message.header.time, style.zone.tzinfo).strftime("%Z")
        times = sorted({time for _, own, _ in message.series for time in own})
        has_sites = any(sensor.site for sensor, _, _ in message.series)
        width = len(clock(message.header.time))
        columns = [[" " * width, " " * width, f"{zone:^{width}}", *[" " * width] * has_sites, *map(clock, times)]]
        for sensor, own, values in message.series:
            site = style.site_name(message.station, sensor) if sensor.site else ""
            headings = [sensor.name, style.heading(sensor), sensor.units, *[site] * has_sites]
            cells = _aligned(sensor, *in_time_order(own, values))
            width = max(map(len, (*headings, *cells.values())))
            columns.append([f"{each:^{width}}" for each in headings] + [cells.get(t, "").ljust(width) for t in times])
        rows = (delimiter.join(row) + delimiter + "\n" for row in zip(*columns, strict=True))
        return f"\nMessage for Platform {message.station.name}\n{''.join(rows)}"

    return write


def _aligned(sensor: SensorInfo, times: Sequence[int], values: list[Value]) -> dict[int, str]:
    """Numbers have their points in line."""
    texts = [as_text_or_flag(value, sensor.decimals) for value in values]
    wholes = [
        None if number_in(value) is None else len(text.partition(".")[0])
        for value, text in zip(values, texts, strict=True)
    ]
    widest = max((whole or 0 for whole in wholes), default=0)
    return {
        time: " " * (widest - (whole or widest)) + text for time, text, whole in zip(times, texts, wholes, strict=True)
    }


def csv(style: Style) -> TextFormat:
    options = style.options
    delimiter, pattern = options.delimiter or ",", options.time_pattern("MM/dd/yyyy,HH:mm:ss")
    clock, wants_header = style.clock(pattern), not options.no_header
    lead = ["SiteName"] * options.include_site_name + (["Date", "Time"] if delimiter in pattern else ["Date/Time"])

    def quoted(text: str) -> str:
        return '"{}"'.format(text.replace('"', '""')) if delimiter in text or '"' in text else text

    def cell(decimals: int | None, value: Value) -> str:
        text = as_text(value, decimals)
        if isinstance(value, Marked) and isinstance(value.value, str) and text:
            return quoted("'" * text.lstrip().startswith(("=", "+", "-", "@")) + text)  # or a spreadsheet would run it
        return options.missing if text is None else text

    cells = cache(lambda decimals: Memo(partial(cell, decimals)).__getitem__)

    def layout(station: Station) -> tuple[str, str, list[int | None]]:
        """The header, the start of each row, and the sensor of each column."""
        sensors = [_with_code(station.sensors, code) for code in options.data_types] or list(station.sensors)
        codes = options.data_types or [style.heading(sensor, None) for sensor in station.sensors]
        start = (quoted(style.site_name(station)) + delimiter) * options.include_site_name
        return (
            delimiter.join([*lead, *map(quoted, codes)]) + "\n",
            start,
            [each.sensor if each else None for each in sensors],
        )

    def write(message: Decoded) -> str:
        nonlocal wants_header
        if message.station.layout is None:
            message.station.layout = layout(message.station)
        header, start, numbers = message.station.layout
        rows: Iterable[Sequence[str]] = _rows(message.series, numbers, cells, clock)
        if options.omit_trailing_blanks:
            rows = (row[: max(index for index, text in enumerate(row) if text) + 1] for row in rows)
        lines = [f"{start}{line}\n" for line in map(delimiter.join, rows)]
        if wants_header:
            lines.insert(0, header)
            wants_header = options.header_every_message
        return "".join(lines)

    return write


def _rows(
    series: list[Series],
    numbers: list[int | None],
    cells: Callable[[int | None], Callable[[Value], str]],
    clock: Callable[[float], str],
) -> Iterable[Sequence[str]]:
    shared = series[0][1] if series else ()
    if (
        type(shared) is range
        and len(series) == len(numbers)
        and [sensor.sensor for sensor, times, _ in series if times == shared] == numbers
    ):
        columns = [map(cells(sensor.decimals), values) for sensor, _, values in series]
        rows = list(zip(map(clock, shared), *columns, strict=True))
        return rows if shared.step > 0 else reversed(rows)
    by_number = {  # of samples at the same time, the first wins
        sensor.sensor: dict(zip(reversed(times), map(cells(sensor.decimals), reversed(values)), strict=True))
        for sensor, times, values in series
    }
    chosen = [by_number.get(number or 0, {}) for number in numbers]
    return [[clock(time), *[each.get(time, "") for each in chosen]] for time in sorted(set().union(*chosen))]


def _with_code(sensors: Sequence[SensorInfo], code: str) -> SensorInfo | None:
    wanted = code.rpartition(":")[2].strip().upper()
    return next((each for each in sensors if wanted in map(str.upper, each.data_types.values())), None)
