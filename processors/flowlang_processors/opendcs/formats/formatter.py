"""The steps behind `formatSamples`."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from flowlang.sdk import DROP, Context, Envelope, Message, Splitter, Step, Transform
from flowlang_processors.files.formats import RECORD_PROPERTY
from flowlang_processors.opendcs.dates import iso_seconds
from flowlang_processors.opendcs.decodes.values import Marked
from flowlang_processors.opendcs.formats import OutputFormat, cwms, lines, tables
from flowlang_processors.opendcs.formats.base import ObjectFormat, Style, TextFormat
from flowlang_processors.opendcs.formats.options import PLACEHOLDER, FormatOptions
from flowlang_processors.opendcs.formats.shef import shef
from flowlang_processors.opendcs.headers import MEDIUM_ID_PROPERTY, TIME_PROPERTY
from flowlang_processors.opendcs.samples import Decoded, from_payload

if TYPE_CHECKING:
    from flowlang_processors.opendcs.format_samples import FormatSamples


def samples_as_objects(style: Style) -> ObjectFormat:
    def write(message: Decoded) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for sensor, times, values in message.series:
            site, number, units = style.site_name(message.station, sensor), sensor.sensor, sensor.units
            for time, value in zip(times, values, strict=True):
                shown, flag = (value.value, value.flag) if isinstance(value, Marked) else (value, "ok")
                if sensor.decimals is not None and isinstance(shown, float):
                    shown = round(shown, sensor.decimals)
                rows.append(
                    {
                        "site": site,
                        "sensor": number,
                        "name": sensor.name,
                        "time": iso_seconds(time),
                        "value": shown,
                        "units": units,
                        "flag": flag,
                    }
                )
        return rows

    return write


_OBJECT_FORMATS: dict[OutputFormat, Callable[[Style], ObjectFormat]] = {
    OutputFormat.JSON: samples_as_objects,
    OutputFormat.TIME_SERIES: cwms.time_series,
    OutputFormat.HYDRO_JSON: cwms.hydro_json,
}
_TEXT_FORMATS: dict[OutputFormat, Callable[[Style], TextFormat]] = {
    OutputFormat.SHEF: shef,
    OutputFormat.SHEFIT: lines.shefit,
    OutputFormat.HUMAN_READABLE: tables.human_readable,
    OutputFormat.CSV: tables.csv,
    OutputFormat.EMIT_ASCII: lines.emit_ascii,
    OutputFormat.EMIT_ORACLE: lines.emit_oracle,
    OutputFormat.TRANSMIT_MONITOR: lines.transmit_monitor,
    OutputFormat.TS_IMPORT: cwms.ts_import,
    OutputFormat.KISTERS_ZRXP: lines.kisters_zrxp,
    OutputFormat.HYDSTRA: lines.hydstra,
    OutputFormat.HYDRO_JSON: cwms.hydro_json_text,
}


def build_formatter(spec: "FormatSamples", context: Context) -> Step:
    warn = cache(lambda text: context.log.warning("%s", text))
    style = Style(spec.format_options or FormatOptions(spec.span), spec.output_time_zone, warn)
    label = _Labeller(style, context) if spec.labels_output else None
    if spec.output_format.is_text or spec.prints_document:
        return _TextFormatter(spec.output_format, style, label)
    return _ObjectFormatter(_OBJECT_FORMATS[spec.output_format](style), label)


class _Labeller:
    """Puts what the payload no longer says into the exchange properties."""

    def __init__(self, style: Style, context: Context) -> None:
        self._style = style
        self._now = context.clock.now
        self._clock = cache(style.clock)
        self._sequence = count(1)

    def __call__(self, message: Decoded, envelope: Envelope) -> Envelope:
        site, medium_id, time = self._style.site_name(message.station), message.station.medium_id, message.header.time
        properties = {**envelope.properties, "site": site, MEDIUM_ID_PROPERTY: medium_id}
        properties[TIME_PROPERTY] = iso_seconds(time)
        if template := self._style.options.file_name:
            words = {"site": site, "mediumId": medium_id, "sequence": str(next(self._sequence))}
            times = {"time": time, "now": int(self._now())}

            def filled(found: Any) -> str:
                if found[1] in words:
                    return words[found[1]].replace("/", "_")
                return self._clock(found[2] or "yyyyMMddHHmmss")(times[found[1]])

            properties["fileName"] = PLACEHOLDER.sub(filled, template.text)
            properties.pop(RECORD_PROPERTY, None)
        return replace(envelope, properties=properties)


class _TextFormatter(Transform):
    def __init__(self, output_format: OutputFormat, style: Style, label: _Labeller | None) -> None:
        self.reads_envelope = self.changes_envelope = label is not None
        self._label = label
        before, after = style.options.before, style.options.after
        self._write: Callable[[Decoded], str | bytes]
        if output_format is OutputFormat.RAW:
            opening, closing = (text.encode("latin-1", "replace") for text in (before, "\n" + after))
            self._write = lambda message: opening + message.header.message + closing
        else:
            write = _TEXT_FORMATS[output_format](style)
            self._write = (lambda message: before + write(message) + after) if before or after else write

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        message = payload if type(payload) is Decoded else from_payload(payload)
        if not (output := self._write(message)):
            return DROP
        return Message(output, self._label(message, envelope)) if self._label else output


class _ObjectFormatter(Splitter):
    def __init__(self, write: ObjectFormat, label: _Labeller | None) -> None:
        self.reads_envelope = self.changes_envelope = label is not None
        self._write = write
        self._label = label

    def split(self, payload: Any, envelope: Envelope) -> Iterable[Any]:
        message = payload if type(payload) is Decoded else from_payload(payload)
        if self._label is None:
            return self._write(message)
        labelled = self._label(message, envelope)
        return [Message(each, labelled) for each in self._write(message)]
