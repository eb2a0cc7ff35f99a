"""Which fields of a JSON record a flow reads, so that the decoder can pass over the others."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypedDict

import msgspec

from flowlang.sdk import Envelope, JsonDecoder, PermanentError, Step, Transform
from flowlang.sdk.steps import Stateless


def projection(steps: Sequence[Step]) -> tuple[dict[str, str] | None, int]:
    """If the decoder's output is replaced before anything needs all of it: the fields, and how many steps see them."""
    fields: set[str] = set()
    if isinstance(steps[0], JsonDecoder):
        for count, step in enumerate(steps[1:], start=2):
            if not isinstance(step, Stateless) or step.payload_fields is None:
                break
            fields |= step.payload_fields
            if not step.keeps_payload:
                if JsonDecoder.can_project(fields):
                    return {name: f"field{number}" for number, name in enumerate(sorted(fields))}, count
                break
    return None, 0


class WholeDecoder(Transform):
    """Gives whole records, as to someone who watches. It still takes one whose fault is in a field that is not read."""

    reads_envelope = changes_envelope = False

    def __init__(self, decoder: Transform, fields: Collection[str]) -> None:
        self._decoder, self._fields = decoder, fields

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        try:
            return self._decoder.apply(payload, envelope)
        except PermanentError:
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                return self._projecting.decode(payload)
            raise

    @cached_property
    def _projecting(self) -> msgspec.json.Decoder[Any]:
        define: Any = TypedDict
        return msgspec.json.Decoder(define("Fields", dict.fromkeys(self._fields, Any), total=False))
