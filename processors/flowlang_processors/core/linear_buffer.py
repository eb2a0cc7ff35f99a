"""`linearBuffer`: a named, durable queue that any flow may write or read."""

from flowlang.sdk import BufferLimits, DefinitionSpec, WhenFull, setting


class LinearBufferSpec(DefinitionSpec):
    """Declares a bounded queue on disk. Each reader gets every message, at its own pace.

    A message is deleted once all readers have it. One that is written under an id replaces the last of that id, and
    stays.
    """

    noun, skeleton = "buffer", 'linearBuffer { id = "ID" }'
    example = """
        linearBuffer { id = "readings"; maxMessages = 10_000; whenFull = EXPIRE }
        readFromBuffer { id = "latest"; bufferId = "readings" }
    """

    id: str = setting(
        "Unique among the buffers.",
        pattern=r"^\w[\w.-]{0,59}$(?!\n)",
        expects="up to 60 letters, digits, `-`, `_` or `.`",
    )
    max_messages: int = setting("The most messages that it holds.", default=BufferLimits.max_messages, minimum=1)
    max_bytes: int = setting("The most bytes that it holds.", default=BufferLimits.max_bytes, minimum=1)
    when_full: WhenFull = setting("What it does when it is full.", default=WhenFull.PUSH_BACK)

    @property
    def limits(self) -> BufferLimits:
        return BufferLimits(self.max_messages, self.max_bytes, self.when_full)
