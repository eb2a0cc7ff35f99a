"""A decoded message: as it goes straight to a formatter, and as the JSON data that other steps see."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from flowlang.sdk import PermanentError, describe
from flowlang_processors.opendcs.dates import iso_seconds
from flowlang_processors.opendcs.decodes.values import Marked, Value
from flowlang_processors.opendcs.headers import Header, MessageHeader
from flowlang_processors.opendcs.moments import parse_iso


class Place(Struct, rename="camel"):
    id: str
    names: dict[str, str] = {}
    description: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    elevation: float | None = None
    elevation_units: str | None = None
    properties: dict[str, str] = {}

    def name(self, name_type: str | None) -> str:
        return self.names.get(name_type.lower(), self.id) if name_type else self.id


class SensorInfo(Struct, rename="camel"):
    sensor: int
    name: str
    data_types: dict[str, str] = {}
    units: str = "unknown"
    metric: bool = False
    decimals: int | None = None
    interval_seconds: int = 0
    """0 for a variable sensor."""
    site: Place | None = None
    """Set if it is not the platform's."""
    properties: dict[str, str] = {}
    stated_interval_seconds: int = 0
    """As the config has it, even for a variable sensor."""
    shef_decimals: int | None = None
    """Set if SHEF output has other decimals, since it goes by the SHEF code alone."""
    layout: Any = None
    """What the formatter has worked out for this sensor. It is no part of the payload."""


class Station(Struct):
    """A platform, as one of its media presents it."""

    site: Place
    name: str
    medium_id: str
    medium_type: str
    sensors: Sequence[SensorInfo] = ()
    layout: Any = None
    """What the formatter has worked out for this platform."""


Series = tuple[SensorInfo, Sequence[int], list[Value]]
"""A sensor, then the times and values of its samples in the order of the message. It is never empty."""


class Decoded(Struct, gc=False):
    station: Station
    header: MessageHeader
    series: list[Series]


def sample_fields(time: int, value: Value) -> dict[str, Any]:
    if isinstance(value, Marked):
        return {"time": iso_seconds(time), "value": value.value, "flag": value.flag}
    return {"time": iso_seconds(time), "value": value, "flag": "ok"}


def to_payload(message: Decoded) -> dict[str, Any]:
    station, header = message.station, message.header
    samples = {sensor.sensor: list(map(sample_fields, times, values)) for sensor, times, values in message.series}
    return {
        "site": station.site.id,
        "mediumId": station.medium_id,
        "time": iso_seconds(header.time),
        "platform": {
            "name": station.name,
            "mediumType": station.medium_type,
            "site": msgspec.to_builtins(station.site),
        },
        "header": {"type": header.kind.name, "length": header.length, "measurements": header.measurements()},
        "series": [_series_fields(each, samples.get(each.sensor, [])) for each in station.sensors],
        "raw": header.message,
    }


def _series_fields(sensor: SensorInfo, samples: list[dict[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(sensor)
    del fields["layout"]
    fields["samples"] = samples
    return fields


class _Sample(Struct):
    time: str
    value: float | str | None = None
    flag: Literal["ok", "missing", "error", "limit"] = "ok"


class _Series(SensorInfo):
    samples: list[_Sample] = []
    layout: None = None


class _Platform(Struct, rename="camel"):
    name: str = ""
    medium_type: str = "OTHER"
    site: Place = msgspec.field(default_factory=lambda: Place(""))


class _Header(Struct):
    type: str = "NONE"
    length: int = 0


class _Payload(Struct, rename="camel"):
    site: str
    time: str
    series: list[_Series]
    medium_id: str = ""
    platform: _Platform = msgspec.field(default_factory=_Platform)
    header: _Header = msgspec.field(default_factory=_Header)
    raw: bytes = b""


def from_payload(payload: Any) -> Decoded:
    try:
        given = msgspec.convert(payload, _Payload)
    except msgspec.ValidationError as error:
        names = re.findall(r"(?:at `\$\.?|required field `)([^`]*)`", str(error))
        fault = f"its `{'.'.join(reversed(names))}` is missing or wrong" if names else f"this is {describe(payload)}"
        raise PermanentError(f"expected a message as `decodeMessages` gives it, but {fault}") from None
    platform, kind = given.platform, Header.__members__.get(given.header.type, Header.NONE)
    site = msgspec.structs.replace(platform.site, id=given.site)
    station = Station(site, platform.name or given.site, given.medium_id, platform.medium_type, given.series)
    header = MessageHeader(kind, given.raw, given.header.length, given.medium_id, _seconds(given.time))
    series: list[Series] = [
        (each, [_seconds(sample.time) for sample in each.samples], list(map(_value, each.samples)))
        for each in given.series
        if each.samples
    ]
    return Decoded(station, header, series)


def _seconds(text: str) -> int:
    if (seconds := parse_iso(text)) is None:
        raise PermanentError(f"`{text[:40]}` is not an ISO time")
    return int(seconds)


def _value(sample: _Sample) -> Value:
    if sample.flag == "ok" and not isinstance(sample.value, str):
        return Marked("missing") if sample.value is None else sample.value
    return Marked(sample.flag, sample.value if sample.flag in ("ok", "limit") else None)
