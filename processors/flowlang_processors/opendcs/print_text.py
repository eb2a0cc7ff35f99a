"""`printText`."""

from contextlib import suppress

from flowlang.sdk import Batch, Context, Sink, StepSpec, TransientError, to_bytes
from flowlang.sdk.output import write_standard_output


class PrintText(StepSpec):
    """Writes text and bytes to standard output exactly as they are, and any other payload as a line of JSON."""

    example = """
        readFiles { id = "notes"; path = "notes.txt" }
        printText { id = "print" }
    """

    def build(self, context: Context) -> Sink:
        return _TextPrinter()


class _TextPrinter(Sink):
    def write(self, batch: Batch) -> None:
        pieces = [to_bytes(each) + (b"" if isinstance(each, str | bytes) else b"\n") for each in batch.payloads]
        write_standard_output(b"".join(pieces))


class PrintDocument(PrintText):
    """Prints payloads of JSON text as one JSON array, which ends when the flow stops."""

    def build(self, context: Context) -> Sink:
        return _ArrayPrinter()


class _ArrayPrinter(Sink):
    _has_begun = False

    def write(self, batch: Batch) -> None:
        if batch.payloads:
            objects = b",\n".join(map(to_bytes, batch.payloads))
            write_standard_output((b",\n" if self._has_begun else b"[\n") + objects)
            self._has_begun = True

    def close(self) -> None:
        with suppress(TransientError):  # nobody is reading any more
            write_standard_output(b"\n]\n" if self._has_begun else b"[]\n")
