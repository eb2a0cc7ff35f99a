"""The life of a running processor, and the kinds that bring messages in."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from flowlang.sdk.batch import Batch
from flowlang.sdk.clock import Clock
from flowlang.sdk.envelope import Message

if TYPE_CHECKING:
    from flowlang.sdk.steps import Step


class Processor:
    """Built by its spec, opened, used by one thread at a time, and closed.

    In a reload the new processor opens while the old one still works, and is used only after the old one's last call.
    So `open` claims resources and reads no state; state is read on first use.
    """

    remote = False
    """Whether a call can wait on another system. Such calls run on a thread of their own, which a reload can leave."""
    self_contained = False
    """Set by a source, sink or remote step that needs no other system. `flow test` runs it as it is."""

    def open(self) -> None:
        """Claim what is local and quick, such as a port, or raise `StartError`. Connections are made on first use."""

    def update(self, spec: Any) -> bool:
        """Take edited settings in place, and say whether that was done. Asked only of listeners and services."""
        return False

    def close(self) -> None: ...


class Unreadable(NamedTuple):
    """Input that could not be made into a message. It is kept as a dead letter that cannot be replayed."""

    raw: bytes | str
    reason: str


@dataclass(slots=True)
class Fetched:
    """What a source yields. The batch may be empty, to move the checkpoint alone."""

    batch: Batch
    checkpoint: Mapping[str, Any] = field(default_factory=dict)
    """Keys of `context.state` to set (or with None, to delete) in the commit that settles this batch."""
    on_settled: Callable[[], None] | None = None
    """Acknowledge, move or delete. Called on the source's thread once this batch and all before it are safe."""
    unreadable: Sequence[Unreadable] = ()
    on_taken: Callable[[], None] | None = None
    """Called as the flow takes the batch, to change a buffer in the same commit."""
    partial: bool = False
    """More of the same input, such as a file, follows at once. Sinks are not told to `finish` in between."""


class Idle(NamedTuple):
    """Yielded by a source that has nothing now: ask again after `seconds`."""

    seconds: float
    follows_buffers: bool = False
    """Set by a reader of linear buffers: it is asked again as soon as one is written, and `--once` need not wait."""

    @classmethod
    def until(cls, time: float, clock: Clock) -> "Iterator[Idle]":
        """Wait for a time of day, in pieces, so that a clock that is set or a machine that slept is soon noticed."""
        while (seconds := time - clock.now()) > 0:
            yield cls(min(seconds, 30.0))


class Origin(Processor):
    """What sources and listeners share."""

    decoder: "Step | None" = None
    """Turns what came into payloads. It is fused with the steps, and a replay runs it again."""
    gives_data = False
    """Whether its payloads are JSON data from the start, rather than bytes."""

    def rehearse(self, data: bytes, properties: dict[str, str]) -> Iterable[Fetched]:
        """For `flow test`, which never calls `open`: what `data` would give the decoder. May raise `PermanentError`."""
        from flowlang.sdk.json_codec import parse_json

        return [Fetched(Batch.of([parse_json(data) if self.gives_data else data], 0.0))]


class Source(Origin):
    """Goes and gets messages."""

    remote = True
    can_reread = True
    """If so, a batch is settled after the sinks confirm it. If not, as soon as it is in the flow's buffer."""

    def read(self) -> Iterator[Fetched | Idle]:
        """Yield what comes after the checkpoint in `context.state`, and end only under `context.once`.

        After a `TransientError` the engine backs off and calls this again; a `StartError` makes a `--once` run fail.
        A remote source may block while `context.stopping` is clear, but one that uses `on_settled` yields `Idle(0)`
        often, since that call waits its turn. Being resumed does not mean that the last batch is settled.
        """
        raise NotImplementedError

    def reread(self, recipe: Any) -> Batch:
        """In a worker process: the messages of a `Deferred` batch. Any error leaves the batch to the runner."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Called from another thread once `context.stopping` is set, to end a blocked `read`."""


class Intake(Protocol):
    """A listener's way into its flow. Use it on the engine's event loop."""

    @property
    def replies(self) -> bool:
        """Whether the flow is RequestResponse. A reload can change it."""

    def accept(self, payload: Any, properties: dict[str, str]) -> Awaitable[None]:
        """Return once the message is on disk, committed in a group with its neighbours.

        Raises `TransientError` if the buffer or the disk is full, and `PermanentError` if it can never be stored.
        """

    def exchange(self, payload: Any, properties: dict[str, str]) -> Awaitable[list[Message]]:
        """Run a message through the flow, storing nothing, and give what came out of its end.

        Raises the `TransientError` or `PermanentError` that stopped it.
        """


class Listener(Origin):
    """Is sent messages. It binds in `open` and hands them over from `listen` until `close`."""

    can_share_its_port = False
    """Whether worker processes may each serve its socket, because it keeps nothing from one message to the next."""

    def listen(self, intake: Intake) -> None:
        """Start taking messages, and return. In a reload this comes before the old listener's `close`."""


class Service(Processor):
    """Runs beside the flows, as a simulator does."""

    def start(self) -> None:
        """Start serving, and return."""
