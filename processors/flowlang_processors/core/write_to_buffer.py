"""`writeToBuffer`"""

from flowlang.sdk import Batch, Checker, Context, PermanentError, Sink, Spel, StepSpec, describe, setting
from flowlang_processors.core.linear_buffer import LinearBufferSpec


class WriteToBuffer(StepSpec):
    """Adds each message to a `linearBuffer`, in the same commit that takes it from its source."""

    example = """
        linearBuffer { id = "latest-by-station" }
        restApi { id = "intake"; port = 8080; path = "/readings" }
        writeToBuffer { id = "keep"; bufferId = "latest-by-station"; replaceIdExpr = "envelope.payload.station" }
    """

    buffer_id: str = setting("The buffer's id.")
    replace_id_expr: Spel | None = setting("An id for the message. It replaces the last of that id.", default=None)

    def check(self, checker: Checker) -> None:
        self.buffer = LinearBufferSpec.named(self.buffer_id, self.span_of("buffer_id"), checker)

    def build(self, context: Context) -> Sink:
        return _Writer(self, context)


class _Writer(Sink):
    remote = False
    self_contained = True

    def __init__(self, spec: WriteToBuffer, context: Context) -> None:
        self._buffer = context.buffer(spec.buffer_id, spec.buffer.limits)
        self._id_of = spec.replace_id_expr.bind(context) if spec.replace_id_expr else None

    def write(self, batch: Batch) -> None:
        if self._id_of is None:
            self._buffer.append(batch)
            return
        last_of_each: dict[str, int] = {}
        for index, (payload, envelope) in enumerate(batch):
            if type(key := self._id_of(payload, envelope)) not in (str, int):
                raise PermanentError(f"`replaceIdExpr` gave {describe(key)}, but an id is text or a whole number")
            last_of_each[str(key)] = index
        for key, index in sorted(last_of_each.items(), key=lambda entry: entry[1]):
            self._buffer.append(batch.select([index]), key)
