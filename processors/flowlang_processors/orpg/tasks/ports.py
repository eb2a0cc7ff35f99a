"""The `input` and `output` blocks of a task."""

from enum import Enum
from typing import Any

from flowlang.sdk import Checker, Settings, codes, setting
from flowlang_processors.core.linear_buffer import LinearBufferSpec
from flowlang_processors.orpg.codes import BAD_TIMING
from flowlang_processors.orpg.tasks.stamp import Timing

NAME: dict[str, Any] = {"pattern": r"^\w[\w.-]{0,59}$(?!\n)", "expects": "up to 60 letters, digits, `-`, `_` or `.`"}


class Word(Enum):
    INTEGER = "INTEGER*4"
    HALFWORD = "INTEGER*2"
    REAL = "REAL*4"


class Port(Settings):
    type_number: int | None = setting(
        "For FORTRAN: the buffer type that the task calls it by.", default=None, minimum=1, maximum=2**31 - 1
    )
    fields: dict[str, Word] | None = setting(
        "For FORTRAN: the payload is an object, whose fields lie in the buffer in this order.", default=None
    )

    def layout(self) -> dict[str, Any]:
        fields = None if self.fields is None else [[name, word.name] for name, word in self.fields.items()]
        return {"number": self.type_number, "fields": fields}


class Input(Port):
    buffer_id: str = setting("The `linearBuffer` to read.")
    given_name: str | None = setting(
        "What the body calls it. By default `bufferId`.", name="name", default=None, **NAME
    )
    timing: Timing | None = setting("What one message is. By default VOLUME; under WAIT_ANY, DEMAND.", default=None)
    valid_for_seconds: float | None = setting(
        "For TIME: how much older than the driving input a message may be.", default=None, exclusiveMinimum=0
    )
    optional: bool = setting("If no match comes within `waitSeconds`, the task runs without it.", default=False)
    wait_seconds: float = setting(
        "How long to wait for an optional input, or for a newer message of a TIME input.", default=5.0, minimum=0
    )

    @property
    def name(self) -> str:
        return self.given_name or self.buffer_id

    def check(self, checker: Checker) -> None:
        if self.valid_for_seconds is not None and self.timing is not Timing.TIME:
            message = "only a TIME input has a validity"
            checker.report(BAD_TIMING, message, self.span_of("valid_for_seconds"), "add `timing = TIME`")
        if self.is_given("wait_seconds") and not self.optional and self.timing is not Timing.TIME:
            message = "a required input is waited for until a later message shows that it is missing"
            checker.report(codes.CONFLICT, message, self.span_of("wait_seconds"), "add `optional = true`")
        self.limits = LinearBufferSpec.named(self.buffer_id, self.span_of("buffer_id"), checker).limits


class Output(Port):
    product: str = setting("What the body and product requests call it.", **NAME)
    buffer_id: str | None = setting("The `linearBuffer` to add it to, before the task's own steps.", default=None)
    timing: Timing | None = setting("What one message is. By default, the task's timing.", default=None)

    def check(self, checker: Checker) -> None:
        if self.buffer_id is not None:
            self.limits = LinearBufferSpec.named(self.buffer_id, self.span_of("buffer_id"), checker).limits
