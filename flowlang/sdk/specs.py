"""The kinds of block that a plugin can register under the entry-point group `flowlang.processors`.

The entry point's name is the block's name, and the class's docstring is its reference text.
"""

from collections.abc import Sequence
from enum import Enum
from typing import ClassVar, Self

from flowlang.diagnostics import Mistake, Span, codes, suggest
from flowlang.sdk.checker import Checker
from flowlang.sdk.context import Context
from flowlang.sdk.processor import Listener, Service, Source
from flowlang.sdk.settings import Settings, block, processors, setting
from flowlang.sdk.state import BufferLimits, WhenFull
from flowlang.sdk.steps import Step
from flowlang.sdk.strategies import (
    CircuitBreakerStrategy,
    DeadLetterStrategy,
    ExternalSystemDetails,
    InboundTransformationStrategy,
    MessageLoggingStrategy,
    PayloadArchivingStrategy,
    RedeliveryStrategy,
)
from flowlang.sdk.values import Properties


class Spec(Settings):
    example: ClassVar[str] = ""
    """A whole flow file that uses the block. The reference shows it, and the tests validate it."""


class NamedSpec(Spec):
    id: str = setting(
        "Unique in the flow. State is kept under it.",
        pattern=r"^[a-zA-Z][a-zA-Z0-9_-]{2,29}$(?!\n)",
        expects="3 to 30 letters, digits, `-` or `_`, starting with a letter",
    )
    name: str | None = setting("A description, shown beside the id in reports of failures.", default=None)


class ProcessorSpec(NamedSpec):
    """The settings that every source and step has."""

    exchange_properties: Properties | None = setting("Properties to set on each message first.", default=None)
    retain_payload_on_failure: bool = setting("A dead letter also keeps this processor's input.", default=False)
    external_system: ExternalSystemDetails | None = block("externalSystemDetails", "Names the other system.")
    message_logging: MessageLoggingStrategy | None = block("messageLoggingStrategy", "Logs each message.")
    payload_archiving: PayloadArchivingStrategy | None = block("payloadArchivingStrategy", "Archives each payload.")
    inbound_transformation: InboundTransformationStrategy | None = block(
        "inboundTransformationStrategy", "Converts each payload first."
    )
    redelivery: RedeliveryStrategy | None = block("redeliveryStrategy", "Replaces the flow's, for this processor.")
    circuit_breaker: CircuitBreakerStrategy | None = block("circuitBreakerStrategy", "Rests a failing destination.")


class SourceSpec(ProcessorSpec):
    can_reply: ClassVar[bool] = False
    """Whether a RequestResponse flow can start with it."""
    takes_handoffs: ClassVar[bool] = False
    """Whether other flows can send to the flow that it starts."""

    def build(self, context: Context) -> Source | Listener:
        """Import drivers here, not at the top of the spec's module."""
        raise NotImplementedError


class StepSpec(ProcessorSpec):
    def build(self, context: Context) -> Step:
        """Import drivers here, not at the top of the spec's module."""
        raise NotImplementedError

    def branches(self) -> Sequence[Sequence[ProcessorSpec]]:
        """The inline branches of a `Router`."""
        return ()


class ServiceSpec(NamedSpec):
    """Stands at the top of a file and runs beside the flows."""

    def build(self, context: Context) -> Service:
        raise NotImplementedError


class DefinitionSpec(Spec):
    """Stands at the top of a file and runs nothing. Processors find it with `Checker.definitions`.

    If it has an `id`, that is unique among its kind.
    """

    noun: ClassVar[str] = "definition"
    skeleton: ClassVar[str] = ""
    """How one is declared, with `ID` for its id. With `noun`, it words the mistake that `named` raises."""

    @classmethod
    def named(cls, id: str, span: Span, checker: Checker) -> Self:
        """For a spec's `check`: the one of this kind that has this id."""
        known = {each.id: each for each in checker.definitions(cls)}  # type: ignore[attr-defined]
        if id not in known:
            help = suggest(id, known) or (cls.skeleton and f"declare it: `{cls.skeleton.replace('ID', id)}`")
            raise Mistake(codes.UNKNOWN_REFERENCE, f"there is no {cls.noun} `{id}`", span, help or None)
        return known[id]


class FlowExchangePattern(Enum):
    OneWay = "the sender is answered once the message is safe"
    RequestResponse = "the sender is answered with the last processor's output"
    Headless = "no source: other flows run its steps as their own"


class FlowSpec(Spec):
    """A source, then steps in written order."""

    example = """
        flowConfig {
            id = "echo"
            exchangePattern = RequestResponse
            restApi { id = "api"; port = 8080; path = "/echo" }
        }
    """

    id: str = setting(
        "Unique among the loaded flows. State is kept under it.",
        pattern=r"^[^/\x00-\x1f]{1,60}$(?!\n)",
        expects="1 to 60 characters, none of them `/`",
    )
    description: str | None = setting("What the flow is for.", default=None)
    owner_id: str | None = setting("The organisation that owns it. Expressions can read it.", default=None)
    exchange_pattern: FlowExchangePattern = setting("How senders are answered.", default=FlowExchangePattern.OneWay)
    max_number_of_in_flight_messages: int | None = setting(
        "The most messages that go through the steps together. By default, all that a source has ready.",
        default=None,
        minimum=1,
    )
    max_buffer_size: int = setting("The most messages in its buffer.", default=BufferLimits.max_messages, minimum=1)
    max_buffer_bytes: int = setting("The most bytes in its buffer.", default=BufferLimits.max_bytes, minimum=1)
    when_buffer_is_full: WhenFull = setting("What a full buffer does.", default=WhenFull.PUSH_BACK)
    max_silence_seconds: float | None = setting(
        "The console's `/healthz` fails when the source has given nothing for this long.",
        default=None,
        exclusiveMinimum=0,
    )
    redelivery: RedeliveryStrategy | None = block("redeliveryStrategy", "How transient failures are tried again.")
    dead_letter: DeadLetterStrategy | None = block("deadLetterStrategy", "Tells another flow of dead letters.")
    written: tuple[ProcessorSpec, ...] = processors("The source, then the steps.")

    def pipeline(self) -> Sequence[ProcessorSpec]:
        """The processors to run. A shorthand for a kind of flow adds specs of its own making; `check` has run."""
        return self.written

    @property
    def buffer_limits(self) -> BufferLimits:
        return BufferLimits(self.max_buffer_size, self.max_buffer_bytes, self.when_buffer_is_full)
