"""The steps that a processor's common settings stand for. A setting that is not given adds no step."""

from collections.abc import Iterable, Iterator
from typing import Any

from flowlang.sdk import (
    Batch,
    Context,
    Dispatcher,
    Envelope,
    MarshallingFormat,
    Message,
    PermanentError,
    ProcessorSpec,
    Step,
    Transform,
    describe,
    parse_json,
    to_bytes,
    to_json,
)
from flowlang.sdk.strategies import InboundTransformationStrategy, MessageLoggingStrategy, PayloadArchivingStrategy

_LOGGED_CHARACTERS = 1000


def implied_steps(spec: ProcessorSpec, context: Context) -> Iterator[tuple[str, Step]]:
    if spec.exchange_properties:
        yield "properties", _SetProperties(spec.exchange_properties.values)
    if spec.payload_archiving:
        yield "archive", _Archive(spec.payload_archiving, context)
    if spec.inbound_transformation:
        yield "convert", _Convert(spec.inbound_transformation)
    if spec.message_logging:
        yield "log", _Log(spec.message_logging, context)


class _SetProperties(Transform):
    keeps_payload = True

    def __init__(self, properties: dict[str, str]) -> None:
        self._properties = properties

    def apply(self, payload: Any, envelope: Envelope) -> Message:
        return Message(payload, envelope.with_properties(self._properties))


class _Archive(Dispatcher):
    def __init__(self, strategy: PayloadArchivingStrategy, context: Context) -> None:
        self.target = strategy.flow_id
        self._folder = f"{context.flow_id}/{context.processor_id}"
        self._path = strategy.object_path_expr.bind(context) if strategy.object_path_expr else self._default_path

    def dispatch(self, batch: Batch) -> Iterable[tuple[str, Batch]]:
        copies = [
            {"archivePath": self._path(payload, envelope), "originalMessagePayload": payload}
            for payload, envelope in batch
        ]
        return [(self.target.id, batch.derive(copies))]

    def _default_path(self, payload: Any, envelope: Envelope) -> Any:
        return f"{self._folder}/{envelope.id}"


class _Convert(Transform):
    reads_envelope = False

    def __init__(self, strategy: InboundTransformationStrategy) -> None:
        self._charset = strategy.character_set
        self._format = strategy.object_conversion_format
        mapping = strategy.xml_namespace_prefix_mapping
        self._prefixes = mapping.values if mapping else None

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        if self._charset and isinstance(payload, bytes):
            try:
                payload = payload.decode(self._charset.for_reading)
            except UnicodeError:
                raise PermanentError(f"the payload is not {self._charset.name} text") from None
        is_serial = isinstance(payload, bytes | str)
        if self._format is MarshallingFormat.XML:
            from flowlang.sdk.xml_codec import parse_xml, to_xml

            if is_serial:
                return parse_xml(payload, self._prefixes)
            return to_xml(payload).decode() if self._charset else payload
        if is_serial:
            return parse_json(payload) if self._format else payload
        # A character set asks for text, so an object is written out.
        return to_json(payload).decode() if self._charset else payload


class _Log(Transform):
    changes_envelope = False
    keeps_payload = True

    def __init__(self, strategy: MessageLoggingStrategy, context: Context) -> None:
        self._strategy = strategy
        self._log = context.log

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        strategy = self._strategy
        if self._log.isEnabledFor(strategy.level.value):
            body, parts = to_bytes(payload), [f"message {envelope.id}"]
            if strategy.log_description:
                parts.append(f"{describe(payload)}, {len(body):,} bytes")
            if strategy.log_exchange_properties:
                parts.append(to_json(envelope.properties).decode())
            if strategy.log_payload:
                parts.append(body.decode(errors="replace")[:_LOGGED_CHARACTERS])
            self._log.log(strategy.level.value, "%s", ": ".join(parts))
        return payload
