"""The formats that name each series by its CWMS time-series id."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from math import isfinite
from typing import Any, NamedTuple

import msgspec

from flowlang.sdk import to_json
from flowlang_processors.opendcs.decodes.values import Marked, Value
from flowlang_processors.opendcs.formats.base import (
    ObjectFormat,
    Style,
    TextFormat,
    as_text,
    as_text_or_flag,
    in_time_order,
    numbers,
    shef_code,
)
from flowlang_processors.opendcs.samples import Decoded, Place, SensorInfo, Station, sample_fields

_PARAMETERS = {
    "PC": "Precip",
    "HG": "Stage",
    "HP": "Stage-Pool",
    "HT": "Stage-Tail",
    "VB": "Volt",
    "BV": "Volt",
    "HR": "Elev",
    "LF": "Stor",
    "QI": "Flow-In",
    "QR": "Flow",
    "TA": "Temp-Air",
    "TW": "Temp-Water",
    "US": "Speed-Wind",
    "UP": "Speed-Wind",
    "UD": "Dir-Wind",
}
_INTERVALS = {
    60: "1Minute",
    **{60 * count: f"{count}Minutes" for count in (2, 3, 4, 5, 6, 10, 12, 15, 20, 30)},
    3600: "1Hour",
    **{3600 * count: f"{count}Hours" for count in (2, 3, 4, 6, 8, 12)},
    **{86_400 * days: name for days, name in ((1, "1Day"), (7, "Week"), (30, "1Month"), (365, "1Year"))},
    86_400 * 3650: "1Decade",
}
_MISSING_BIT, _ERROR_BIT, _LIMIT_BIT = 0x40000000, 0x20000000, 0x80000000
_CWMS_UNITS = {"V": "volt"}


class SeriesId(NamedTuple):
    location: str
    parameter: str
    type: str
    interval: str
    duration: str
    version: str

    def __str__(self) -> str:
        return ".".join(self)


def _series_id(style: Style, station: Station, sensor: SensorInfo) -> SeriesId | None:
    options, properties, seconds = style.options, sensor.properties, sensor.interval_seconds
    parameter = sensor.data_types.get("cwms") or (_PARAMETERS | (options.cwms_parameters or {})).get(shef_code(sensor))
    if not parameter:
        style.warn(f'`{sensor.name}` is left out, since it has no CWMS parameter; give it a dataType("cwms:...")')
        return None
    nearest = _INTERVALS[min(_INTERVALS, key=lambda each: abs(each - seconds))] if seconds else "0"
    kind, interval = properties.get("cwmsparamtype", "Inst"), properties.get("cwmsinterval", nearest)
    duration = properties.get("cwmsduration", "0" if kind.lower() == "inst" else interval)
    location = (sensor.site or station.site).name(options.site_name_type or "cwms")
    return SeriesId(location, parameter, kind, interval, duration, properties.get("cwmsversion", options.cwms_version))


def _named(style: Style, message: Decoded) -> Iterator[tuple[SeriesId, SensorInfo, Sequence[int], list[Value]]]:
    for sensor, times, values in message.series:
        if sensor.layout is None:
            sensor.layout = _series_id(style, message.station, sensor) or ()
        if series_id := sensor.layout:
            yield series_id, sensor, *in_time_order(times, values)


def ts_import(style: Style) -> TextFormat:
    clock = style.clock("yyyy/MM/dd-HH:mm:ss")

    def write(message: Decoded) -> str:
        lines = []
        for series_id, sensor, times, values in _named(style, message):
            lines.append(f"SET:TZ={style.zone.name}\nTSID:{series_id}\nSET:UNITS={sensor.units}\n")
            for time, value in zip(times, values, strict=True):
                lines.append(f"{clock(time)},{as_text_or_flag(value, sensor.decimals)},{_flag_bits(value):#x}\n")
        return "".join(lines)

    return write


def _flag_bits(value: Value) -> int:
    if not isinstance(value, Marked) or value.flag == "ok":
        return 0
    if value.flag == "error":
        return _ERROR_BIT
    return _LIMIT_BIT * (value.flag == "limit") | _MISSING_BIT * (value.value is None)


def time_series(style: Style) -> ObjectFormat:
    """A sample with no value is left out, so that it cannot replace a good one from an earlier message."""

    def write(message: Decoded) -> list[dict[str, Any]]:
        rows = []
        for series_id, sensor, times, values in _named(style, message):
            name = str(series_id)
            for fields in map(sample_fields, times, values):
                if isinstance(fields["value"], str):  # it would turn the whole column of numbers into text
                    rows.append(
                        {"ts_id": name, **fields, "value": None, "units": sensor.units, "text": fields["value"]}
                    )
                elif fields["value"] is not None:
                    rows.append({"ts_id": name, **fields, "units": sensor.units})
        return rows

    return write


def hydro_json_text(style: Style) -> TextFormat:
    """Laid out as OpenDCS prints it, with numbers padded to their decimals."""
    documents = hydro_json(style, _padded)

    def write(message: Decoded) -> str:
        text = b"".join(msgspec.json.format(to_json(each), indent=2) for each in documents(message)).decode()
        return text.replace('"values": [],\n', '"values": [\n        ],\n')

    return write


def _padded(number: float, decimals: int | None) -> Decimal | float:
    return Decimal(str(as_text(number, decimals))) if isfinite(number) else number


def _rounded(number: float, decimals: int | None) -> float:
    return round(number, 3 if decimals is None else decimals)


def hydro_json(style: Style, shown: Callable[[float, int | None], object] = _rounded) -> ObjectFormat:
    clock = style.clock("yyyy-MM-dd'T'HH:mm:ssZ")

    def write(message: Decoded) -> list[dict[str, Any]]:
        sites: dict[str, Any] = {}
        for series_id, sensor, times, values in _named(style, message):
            samples = numbers(times, values)
            rows: list[Any] = [[clock(time), shown(number, sensor.decimals), 0] for time, number in samples]
            site = sites.setdefault(series_id.location, _hydro_site(sensor.site or message.station.site))
            site["timeseries"][str(series_id)] = {
                "values": rows,
                "quality_type": "string",
                "parameter": series_id.parameter,
                "duration": series_id.duration,
                "interval": series_id.interval,
                "units": _CWMS_UNITS.get(sensor.units, sensor.units),
                "count": len(rows),
                "min_value": min((row[1] for row in rows), default=None),
                "max_value": max((row[1] for row in rows), default=None),
                "start_time": rows[0][0] if rows else None,
                "end_time": rows[-1][0] if rows else None,
            }
        return [sites] if sites else []

    return write


def _hydro_site(site: Place) -> dict[str, Any]:
    given = site.properties.get
    return {
        "HUC": "",
        "active_flag": "T",
        "coordinates": {"latitude": site.latitude, "longitude": site.longitude, "datum": given("horizontal_datum", "")},
        "elevation": {
            "accuracy": 0.0,
            "datum": given("vertical_datum", ""),
            "method": "",
            "value": site.elevation or 0.0,
        },
        "location_type": given("location_type", ""),
        "name": given("public_name", ""),
        "responsibility": "",
        "time_format": "%Y-%m-%dT%H:%M:%S%z",
        "timeseries": {},
    }
