"""The kinds of step. Each reports trouble by raising `PermanentError` or `TransientError`."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Final

from flowlang.sdk.batch import Batch
from flowlang.sdk.envelope import Envelope, Message
from flowlang.sdk.errors import PermanentError
from flowlang.sdk.processor import Processor

DROP: Final = object()
"""Returned in place of a payload to filter the message out."""


@dataclass(frozen=True)
class Fragment:
    """Statements for the body of a fused loop. They read the variables `payload` and `envelope`.

    A `Transform`'s assign `payload` (or `envelope`) after all that can fail, or filter the message out with an
    `if ...: continue` among them. A `Splitter`'s assign a list of payloads to `pieces`.
    Every other name starts with the step's prefix, and the global ones are in `namespace`.
    """

    statements: list[ast.stmt]
    namespace: Mapping[str, object]


class Step(Processor):
    def answered(self, answer: Any, payload: Any, envelope: Envelope) -> Any:
        """For `flow test`: what a request or a remote lookup passes on when the other system gives `answer`."""
        return answer


class Stateless(Step):
    """A step that can run twice with no harm. Neighbours are fused into one generated function."""

    reads_envelope = True
    """If false, `envelope` may be None, and is not replaced."""
    changes_envelope = True
    """If false, the step never returns a `Message`."""
    payload_fields: frozenset[str] | None = None
    """Set by a step whose `fragment` reads only these top-level fields, so that the decoder can skip the others."""
    keeps_payload = False
    """Whether a message that passes leaves with the payload that it came with, as from a filter."""

    def fragment(self, prefix: str, record: Mapping[str, str] | None) -> Fragment | None:
        """Code to run in place of a call.

        With `record`, `payload` is an object that has each of `payload_fields` under the attribute that `record`
        names, and `msgspec.UNSET` where the field is missing or the payload was no JSON object.
        """
        return None


class Transform(Stateless):
    """One message in, at most one out."""

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        """The new payload, a `Message`, or `DROP`."""
        raise NotImplementedError

    def apply_from(self, batch: Batch, start: int) -> list[Any]:
        """For a `remote` step that can ask about many messages at once: the results of one or more, from `start` on.

        A result may be a `PermanentError`. An error that is raised belongs to the message at `start`.
        """
        return [self.apply(batch.payloads[start], batch.envelopes[start])]


class Splitter(Stateless):
    """One message in, any number out."""

    def split(self, payload: Any, envelope: Envelope) -> Iterable[Any]:
        """Payloads, or `Message`s. The engine gives them their ids."""
        raise NotImplementedError


class Stateful(Step):
    """A step with a memory, in `context.state`. What it emits is never made again by a replay."""

    absorbs = False
    """Whether a message that gives nothing was taken into a group, rather than filtered out."""
    leaves_values_intact = False
    """Whether it never changes a value that it has put or got. A key that recurs in a batch then costs much less."""

    def process(self, payload: Any, envelope: Envelope) -> Iterable[Any]:
        """Payloads, or `Message`s. Raise before changing the state, not after."""
        raise NotImplementedError

    def expire(self, now: float) -> Iterable[Message]:
        """Called when a timer in the state is due. Put again or delete each entry that is dealt with."""
        return ()

    def flush(self) -> None:
        """Called before each commit, for a step that gathers changes in memory, to `put` them."""


class Sink(Step):
    """Writes whole batches, and passes its input on."""

    remote = True
    takes_json_lines = False
    """Whether, given `batch.json_lines`, it reads nothing else of the batch but its length."""

    def write(self, batch: Batch) -> Mapping[int, PermanentError] | None:
        """Deliver the batch, and return the refusals, if any, by index.

        Raise `PermanentError` only if nothing was written: the engine then halves the batch to find the bad message.
        After a `TransientError` it sends the whole batch again, so drop a broken connection before raising.
        """
        raise NotImplementedError

    def finish(self) -> None:
        """The input has paused: complete what is being gathered. A commit follows."""

    def flush(self) -> None:
        """Make what was written durable. Called before each commit, which takes what this puts in the state."""

    def committed(self) -> None:
        """Called after the first commit, and after each that followed a `write` or `finish`.

        After a `TransientError` the flow waits and calls it again. Sources are settled only once it has returned.
        """

    def waiting(self) -> int:
        """How many flushed messages `committed` has yet to deliver. While any wait, the sink cannot be removed."""
        return 0


class Request(Step):
    """Delivers one message at a time, and may replace the payload with the answer."""

    remote = True
    concurrency = 1
    """Above 1, `send` is called from that many threads at once, and the order of delivery is not kept."""

    def send(self, payload: Any, envelope: Envelope) -> Any:
        """The payload to pass on, or a `Message`."""
        raise NotImplementedError


class Router(Step):
    """Sends each message down one of its spec's `branches`. They join again, in order, after the router."""

    def choose(self, payload: Any, envelope: Envelope) -> int | None:
        """The index of a branch, or None to go straight on."""
        raise NotImplementedError


class Dispatcher(Step):
    """Sends messages to the flows that its spec names with `FlowRef`s, and passes its input on."""

    def dispatch(self, batch: Batch) -> Iterable[tuple[str, Batch]]:
        """Pairs of a flow's id and a batch derived from `batch`. On `PermanentError` the engine halves the batch."""
        raise NotImplementedError
