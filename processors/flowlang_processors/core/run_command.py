import re
from pathlib import Path
from typing import Any

from flowlang.sdk import (
    Charset,
    Checker,
    Context,
    Envelope,
    PermanentError,
    Request,
    Spel,
    Text,
    TransientError,
    codes,
    setting,
    to_bytes,
)
from flowlang_processors.core.allowed_programs import (
    AllowedPrograms,
    as_arguments,
    check_allowed_programs,
    check_fixed_command,
    locate,
)
from flowlang_processors.core.placement import PlacingSpec, require_object
from flowlang_processors.core.program import Outcome, ProgramSettings
from flowlang_processors.core.values import excerpt

_OPTION = re.compile(r"-(?!\d+(\.\d+)?([eE][+-]?\d+)?$)")


class RunCommand(ProgramSettings, PlacingSpec):
    """Runs a program for each message, with no shell, and gives an object with `exitCode`, `output` and `errors`.

    Either the flow fixes the `command` and a message may add arguments, or a message gives a whole command line whose
    program must be among `allowedPrograms`. The result replaces the payload, unless `targetField` or `stashKey` is
    set. After a crash the program may run again for the same message.
    """

    example = """
        readFiles { id = "reports"; path = "reports" }
        runCommand {
            id = "count-lines"
            command = listOf("wc", "-l")
            inputExpr = "envelope.payload"
        }
        log { id = "report"; messageExpr = "envelope.payload.output" }
    """

    command: tuple[Text, ...] = setting("The program, then its fixed arguments.", default=(), minItems=1)
    arguments_expr: Spel | None = setting(
        "More arguments: one value or a list. None may look like an option, unless `command` has `--`.", default=None
    )
    command_line_expr: Spel | None = setting("In place of `command`: a line, or a list of words.", default=None)
    allowed_programs: tuple[Text, ...] = setting(
        "What a command line may start with, spelled exactly. These get any arguments that it has.", default=()
    )
    input_expr: Spel | None = setting("What the program reads on standard input. By default, nothing.", default=None)
    timeout_millis: int = setting(
        "After this it is killed, and the message is a dead letter.", default=30_000, minimum=1
    )
    max_output_bytes: int = setting("The same, past this much output and errors.", default=16 * 2**20, minimum=1)
    character_set: Charset = setting("What its output is written in.", default=Charset())
    binary_output: bool = setting("Give `output` as bytes.", default=False)
    fail_on_non_zero_exit: bool = setting(
        "If false, an exit code other than 0 is passed on, and makes no dead letter.", default=True
    )
    transient_exit_codes: tuple[int, ...] = setting("Exit codes that mean: try again later.", default=())

    def check(self, checker: Checker) -> None:
        super().check(checker)
        if bool(self.command) == bool(self.command_line_expr):
            code = codes.CONFLICT if self.command else codes.MISSING_SETTING
            checker.report(code, "`runCommand` needs either `command` or `commandLineExpr`", self.span)
        elif self.command:
            self._check_command(checker)
        elif self.arguments_expr:
            checker.report(codes.CONFLICT, "`argumentsExpr` goes with `command`", self.span_of("arguments_expr"))
        elif not self.allowed_programs:
            message = "a command line from a message needs `allowedPrograms`"
            checker.report(codes.MISSING_SETTING, message, self.span_of("command_line_expr"))
        check_allowed_programs(self.allowed_programs, checker)

    def _check_command(self, checker: Checker) -> None:
        if self.allowed_programs:
            message = "`allowedPrograms` goes with `commandLineExpr`; `command` allows its own program"
            checker.report(codes.CONFLICT, message, self.span_of("allowed_programs"))
        if self.arguments_expr or self.input_expr:
            check_fixed_command(self.command, checker)

    def build(self, context: Context) -> Request:
        return _CommandStep(self, context)


class _CommandStep(Request):
    def __init__(self, spec: RunCommand, context: Context) -> None:
        self._spec, self._context, self._place = spec, context, spec.placement()
        self._arguments, self._line, self._input = (
            each.bind(context) if each else None
            for each in (spec.arguments_expr, spec.command_line_expr, spec.input_expr)
        )

    def open(self) -> None:
        spec, command = self._spec, self._spec.command
        self._runner = spec.runner(self._context, spec.timeout_millis, spec.max_output_bytes)
        self._fixed = [locate(command[0]), *map(str, command[1:])] if command else []
        self._allowed = AllowedPrograms(spec.allowed_programs)

    def send(self, payload: Any, envelope: Envelope) -> Any:
        spec, command = self._spec, self._command(payload, envelope)
        if spec.target_field:
            require_object(payload)  # before the program has any effect
        if (input := self._input(payload, envelope) if self._input else b"") is None:
            raise PermanentError("`inputExpr` gives null")
        outcome = self._runner.run(command, to_bytes(input))
        self._check_exit(Path(command[0]).name, outcome)
        output, errors = (data.decode(spec.character_set.name, "backslashreplace") for data in outcome[1:])
        result = {
            "exitCode": outcome.exit_code,
            "output": outcome.output if spec.binary_output else output,
            "errors": errors,
        }
        return self._place(result, payload, envelope)

    def answered(self, answer: Any, payload: Any, envelope: Envelope) -> Any:
        return self._place(answer, payload, envelope)

    def _command(self, payload: Any, envelope: Envelope) -> list[str]:
        if self._line:
            return self._allowed.command(self._line(payload, envelope))
        arguments = as_arguments(self._arguments(payload, envelope)) if self._arguments else []
        if "--" not in self._fixed and (option := next(filter(_OPTION.match, arguments), None)):
            raise PermanentError(
                f"`{excerpt(option)}` would be taken for an option; end `command` with `--` to pass it"
            )
        return self._fixed + arguments

    def _check_exit(self, name: str, outcome: Outcome) -> None:
        if outcome.exit_code in self._spec.transient_exit_codes:
            raise TransientError(outcome.report(name), answered=True)
        if outcome.exit_code and self._spec.fail_on_non_zero_exit:
            raise PermanentError(outcome.report(name))
