"""`sendToCommand`"""

from collections.abc import Mapping
from pathlib import Path

from flowlang.sdk import Batch, Checker, Context, PermanentError, Sink, Text, TransientError, setting
from flowlang.sdk.output import write_standard_output
from flowlang_processors.core.allowed_programs import check_fixed_command, locate
from flowlang_processors.core.byte_stream import ByteStreamSpec
from flowlang_processors.core.program import ProgramSettings

_MAX_OUTPUT_BYTES = 256 * 2**20


class SendToCommand(ProgramSettings, ByteStreamSpec):
    """Writes payloads to a program's standard input: bytes as they are, text as UTF-8, anything else as JSON lines.

    The program runs, with no shell, once for each batch of waiting messages, and its exit code 0 confirms them. After
    any other, the flow holds them and tries again. What it prints goes to standard output, and its errors to the log.
    """

    example = """
        readFiles { id = "readings"; path = "incoming"; format = FileFormat.LINES }
        sendToCommand { id = "archive"; command = listOf("tee", "-a", "all-readings.txt") }
    """

    command: tuple[Text, ...] = setting("The program, then its arguments.", minItems=1)
    timeout_millis: int = setting("After this it is killed, and tried again.", default=300_000, minimum=1)
    permanent_exit_codes: tuple[int, ...] = setting(
        "Exit codes that mean: nothing was taken, because a message is bad. That one becomes a dead letter.", default=()
    )

    def check(self, checker: Checker) -> None:
        check_fixed_command(self.command, checker)

    def build(self, context: Context) -> Sink:
        return _CommandSink(self, context)


class _CommandSink(Sink):
    def __init__(self, spec: SendToCommand, context: Context) -> None:
        self._spec = spec
        self._context = context

    def open(self) -> None:
        program, *arguments = self._spec.command
        self._command = [locate(program), *map(str, arguments)]
        self._runner = self._spec.runner(self._context, self._spec.timeout_millis, _MAX_OUTPUT_BYTES)

    def write(self, batch: Batch) -> Mapping[int, PermanentError]:
        messages, refusals = self._spec.encode(batch)
        if messages:
            self._run(b"".join(messages))
        return refusals

    def _run(self, input: bytes) -> None:
        try:
            outcome = self._runner.run(self._command, input)
        except PermanentError as error:  # a program that hangs is more likely stuck than fed a bad message
            raise TransientError(str(error), answered=True) from None
        name = Path(self._command[0]).name
        if outcome.exit_code:
            if outcome.exit_code in self._spec.permanent_exit_codes:
                raise PermanentError(outcome.report(name))
            raise TransientError(outcome.report(name), answered=True)
        if outcome.complaint:
            self._context.log.warning("`%s` said: %s", name, outcome.complaint)
        write_standard_output(outcome.output)
