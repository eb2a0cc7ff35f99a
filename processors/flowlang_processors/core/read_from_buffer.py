"""`readFromBuffer`"""

from collections.abc import Iterator
from functools import partial

from flowlang.sdk import Batch, Checker, Context, Fetched, Idle, Source, SourceSpec, setting
from flowlang_processors.core.linear_buffer import LinearBufferSpec

# A writer in this process wakes the reader at once. This is for one in another.
_POLL_SECONDS = 0.2


class ReadFromBuffer(SourceSpec):
    """Reads a `linearBuffer` from its oldest message on, independently of any other reader.

    If messages expired before it got to them, it logs how many, and gives the number to the next message in the
    exchange property `missedMessages`.
    """

    example = """
        linearBuffer { id = "readings" }
        readFromBuffer { id = "reader"; bufferId = "readings" }
    """

    buffer_id: str = setting("The buffer's id.")

    def check(self, checker: Checker) -> None:
        self.buffer = LinearBufferSpec.named(self.buffer_id, self.span_of("buffer_id"), checker)

    def build(self, context: Context) -> Source:
        return _Reader(self, context)


class _Reader(Source):
    remote = False
    self_contained = True

    def __init__(self, spec: ReadFromBuffer, context: Context) -> None:
        self._name = spec.buffer_id
        self._buffer = context.buffer(spec.buffer_id, spec.buffer.limits)
        self._context = context

    def open(self) -> None:
        self._buffer.position()  # from now on the buffer keeps messages for this reader

    def read(self) -> Iterator[Fetched | Idle]:
        position = self._buffer.position()
        while True:
            if (read := self._buffer.read(position)) is None:
                yield Idle(_POLL_SECONDS, follows_buffers=True)
                continue
            position = read.position
            batch = self._after_gap(read.batch, read.missed) if read.missed else read.batch
            yield Fetched(batch, on_taken=partial(self._buffer.advance, position))

    def _after_gap(self, batch: Batch, missed: int) -> Batch:
        self._context.log.warning("missed %d message(s), which expired from the buffer `%s`", missed, self._name)
        self._context.count("missed", missed)
        first, *others = batch.envelopes
        return Batch(batch.payloads, [first.with_properties({"missedMessages": str(missed)}), *others])
