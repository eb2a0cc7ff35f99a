"""JSON, the same way everywhere: strict output, and errors that name the place."""

import ast
import codecs
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec

from flowlang.sdk.envelope import Envelope
from flowlang.sdk.errors import PermanentError
from flowlang.sdk.steps import Fragment, Transform

_encoder = msgspec.json.Encoder(decimal_format="number")
_decode = msgspec.json.Decoder().decode
_DECODE_ERRORS = (ValueError, TypeError, RecursionError, msgspec.DecodeError)
_ENCODE_ERRORS = (ValueError, TypeError, RecursionError, OverflowError)
_MISTAKES = {
    rb"[-+]?(?i:nan|inf)": "NaN and Infinity are not JSON; write null",
    rb"True|False|None": "JSON has `true`, `false` and `null`",
    rb"'|\xe2\x80[\x98-\x9d]": "text needs straight double quotes",
    rb"/[/*]|#": "JSON has no comments",
    rb"```": "remove the Markdown fence",
    rb"\xc2\xa0": "this is a no-break space; type a plain one",
}


def parse_json(data: bytes | str) -> Any:
    try:
        return _decode(data)
    except RecursionError:
        raise PermanentError("the JSON is nested too deeply") from None
    except msgspec.ValidationError:
        raise PermanentError("the JSON has a number that is too large") from None
    except UnicodeError:
        raise PermanentError("not valid JSON: it is not UTF-8 text") from None
    except _DECODE_ERRORS as error:
        if (unmarked := _without_mark(data)) is not None:
            return parse_json(unmarked)
        raise PermanentError(f"not valid JSON: {_explain(str(error), data)}") from None


def to_json(payload: Any) -> bytes:
    """Strict JSON: bytes become base64, and a number that is not finite becomes null."""
    try:
        return _encoder.encode(payload)
    except _ENCODE_ERRORS as error:
        raise _unwritable(error) from None


def to_json_lines(payloads: Sequence[Any]) -> bytes:
    try:
        return _encoder.encode_lines(payloads)
    except _ENCODE_ERRORS as error:
        raise _unwritable(error) from None


def to_bytes(payload: Any) -> bytes:
    """A payload as a body: bytes as they are, text as UTF-8, anything else as JSON."""
    if isinstance(payload, bytes):
        return payload
    try:
        return payload.encode() if isinstance(payload, str) else to_json(payload)
    except UnicodeError as error:
        raise _unwritable(error) from None


def describe(payload: Any) -> str:
    """A payload's type, in the words of a message to a user."""
    kinds = {dict: "an object", list: "a list", str: "text", bytes: "bytes", bool: "a boolean", type(None): "null"}
    return kinds.get(type(payload), "a number")


class JsonDecoder(Transform):
    """A source's `decoder` for records that are JSON text. Fused, it builds only the fields that the flow reads."""

    reads_envelope = False
    changes_envelope = False

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        return _parse_record(payload)

    def fragment(self, prefix: str, record: Mapping[str, str] | None) -> Fragment:
        decode, recover = _decode, _parse_record
        if record is not None:
            fields = [(attribute, Any, msgspec.UNSET) for attribute in record.values()]
            names = {attribute: name for name, attribute in record.items()}
            record_type = msgspec.defstruct("Record", fields, rename=names, gc=False)
            decode = msgspec.json.Decoder(record_type).decode

            def recover(payload: Any) -> Any:
                whole = _parse_record(payload)
                found = whole if type(whole) is dict else {}  # valid JSON that is not an object has no fields
                return record_type(**{record[name]: found[name] for name in record if name in found})

        code = f"try: payload = {prefix}decode(payload)\nexcept {prefix}errors: payload = {prefix}recover(payload)"
        namespace = {f"{prefix}decode": decode, f"{prefix}recover": recover, f"{prefix}errors": _DECODE_ERRORS}
        return Fragment(ast.parse(code).body, namespace)

    @staticmethod
    def can_project(fields: Collection[str]) -> bool:
        """msgspec matches a field by its bytes, so it takes no name that JSON must escape."""
        return not any(re.search(r'["\\\x00-\x1f\ud800-\udfff]', name) for name in fields)


def _without_mark(data: bytes | str) -> bytes | str | None:
    """None if it has no byte-order mark. Files that were joined have one in the middle."""
    if isinstance(data, str):
        return data.lstrip("\ufeff") if data.startswith("\ufeff") else None
    marks = re.match(b"(?:%s)++" % codecs.BOM_UTF8, data) if isinstance(data, bytes) else None
    return data[marks.end() :] if marks else None


def _explain(error: str, data: bytes | str) -> str:
    if isinstance(data, str | bytes) and not data.strip():
        return "it is empty"
    reason = error.removeprefix("JSON is malformed: ").replace("Input data was truncated", "it ends too soon")
    found = re.search(r" \(byte (\d+)\)$", reason)
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    if not found or not isinstance(raw, bytes):
        return reason
    reason, offset = reason[: found.start()], int(found[1])
    if reason == "trailing characters":
        reason, offset = "something follows the value", offset - 1
    start = offset - (raw[offset - 1 : offset] == b"-")
    help = next((f": {text}" for written, text in _MISTAKES.items() if re.compile(written).match(raw, start)), "")
    line, column = raw.count(b"\n", 0, offset) + 1, offset - raw.rfind(b"\n", 0, offset)
    return f"{reason} at {f'line {line}, ' if line > 1 else ''}column {column}{help}"


def _unwritable(error: Exception) -> PermanentError:
    reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
    return PermanentError(f"the payload cannot be written: {reason}")


def _parse_record(payload: Any) -> Any:
    """What an earlier source left in the flow's buffer is data already."""
    return parse_json(payload) if isinstance(payload, bytes | str) else payload
