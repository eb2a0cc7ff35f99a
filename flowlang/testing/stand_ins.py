"""An engine in which whatever would touch the outside is replaced, by its kind and never by its name."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from flowlang.plan.loader import Loaded, load
from flowlang.runtime.context import ProcessorContext
from flowlang.runtime.engine import Engine, Options
from flowlang.sdk import (
    Batch,
    Clock,
    Context,
    Envelope,
    Fetched,
    Idle,
    Listener,
    Message,
    PermanentError,
    Processor,
    Request,
    Sink,
    Source,
    SourceSpec,
    Step,
    StepSpec,
    Transform,
    TransientError,
)
from flowlang.sdk.processor import Origin
from flowlang.store.sqlite import SqliteStore

_MOST_PAUSES_SKIPPED = 100_000


def load_for_test(paths: Sequence[Path], parameters: Mapping[str, str] | None = None) -> Loaded:
    """A test connects to nothing, so it runs where the real logins are not."""
    return load(paths, parameters, stand_in_secret={"userName": "test", "password": "a-stand-in-password"})


@dataclass(eq=False)
class Destination:
    """The other system behind a sink, a request or a lookup: what it has taken, and how it is to behave."""

    flow: str
    step: str
    answers: bool = False
    received: list[Message] = field(default_factory=list)
    failures: float = 0
    """How many more tries fail as in an outage."""
    refusals: deque[str] = field(default_factory=deque)
    replies: deque[tuple[Any, dict[str, str]]] = field(default_factory=deque)

    def connect(self) -> None:
        if self.failures:
            self.failures -= 1
            raise TransientError("it is down, as the test says")


class StandInEngine(Engine):
    """Each processor is built, for its kind and its decoder. One that is replaced is never opened."""

    def __init__(self, state: Path, clock: Clock) -> None:
        super().__init__(Options(state), clock, SqliteStore(state, durable=False))
        self.origins: dict[str, Origin] = {}
        """Each flow's real source."""
        self.destinations: dict[tuple[str, str], Destination] = {}

    def build(self, spec: SourceSpec | StepSpec, context: Context) -> Processor:
        real = spec.build(context)
        if isinstance(real, Source | Listener):
            self.origins[context.flow_id] = real
            if real.self_contained:
                real.remote = False  # it is asked in turn, so that a test never races a thread
                if isinstance(real, Source):
                    real.read = partial(_without_pauses, real.read)  # type: ignore[method-assign]
                return real
            silent = Listener()
            silent.decoder = real.decoder
            return silent
        if isinstance(real, Sink):
            return _Recorder(self._destination_of(context), real if real.self_contained else None)
        if isinstance(real, Request) or (real.remote and not real.self_contained):
            destination = self._destination_of(context)
            destination.answers = True
            return (_Requester if isinstance(real, Request) else _Finder)(destination, real)
        return real

    def printer(self, context: Context) -> Sink:
        return _Recorder(self._destination_of(context), None)

    def destination(self, flow: str, step: str) -> Destination:
        return self.destinations.setdefault((flow, step), Destination(flow, step))

    def _destination_of(self, context: Context) -> Destination:
        assert isinstance(context, ProcessorContext)
        # A Headless flow's step is built in each flow that sends to it, under a key that ends in `flow/step`.
        flow, step = [context.flow_id, *context.table.step.split("/")][-2:]
        return self.destination(flow, step)


def _without_pauses(read: Callable[[], Iterator[Fetched | Idle]]) -> Iterator[Fetched | Idle]:
    """A source that is busy, as a task is while its body runs, keeps its turn. Else the quickest would come first."""
    pauses = 0
    for item in read():
        pauses = pauses + 1 if isinstance(item, Idle) and not item.seconds else 0
        if pauses % _MOST_PAUSES_SKIPPED == 0:
            yield item


class _Recorder(Sink):
    remote = False

    def __init__(self, destination: Destination, real: Sink | None) -> None:
        """A `real` sink gets the messages too."""
        self._destination, self._real = destination, real
        for name in ("open", "finish", "flush", "committed", "close") if real else ():
            setattr(self, name, getattr(real, name))

    def write(self, batch: Batch) -> dict[int, PermanentError]:
        destination = self._destination
        destination.connect()
        first = min(len(batch), len(destination.refusals))
        refused = {index: PermanentError(destination.refusals[index]) for index in range(first)}
        if self._real and first < len(batch):
            own = self._real.write(batch.select(range(first, len(batch)))) or {}
            refused |= {first + index: error for index, error in own.items()}
        for _ in range(first):
            destination.refusals.popleft()
        destination.received += [Message(*message) for index, message in enumerate(batch) if index not in refused]
        return refused


class _Answerer:
    def __init__(self, destination: Destination, real: Step) -> None:
        self._destination, self._real = destination, real

    def send(self, payload: Any, envelope: Envelope) -> Any:
        destination = self._destination
        destination.connect()
        if destination.refusals:
            raise PermanentError(destination.refusals.popleft())
        destination.received.append(Message(payload, envelope))
        if not destination.replies:
            return payload
        answer, properties = destination.replies.popleft()
        result = self._real.answered(answer, payload, envelope)
        payload, envelope = result if type(result) is Message else (result, envelope)
        return Message(payload, envelope.with_properties(properties))

    apply = send


class _Requester(_Answerer, Request):
    remote = False


class _Finder(_Answerer, Transform):
    remote = True  # which keeps it out of the fused steps, as the real one is
