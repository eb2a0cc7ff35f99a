"""What the engine gives a running processor."""

from collections.abc import Callable, Coroutine, Hashable
from contextlib import AbstractContextManager
from logging import Logger
from pathlib import Path
from threading import Event
from typing import Any, Protocol, TypeVar

from flowlang.sdk.clock import Clock
from flowlang.sdk.state import BufferLimits, KeyedState, LinearBuffer

T = TypeVar("T")


class Context(Protocol):
    flow_id: str
    owner_id: str | None
    processor_id: str
    clock: Clock
    log: Logger
    """Writes to standard error under the processor's name, with secrets masked."""
    once: bool
    """True under `--once`: a source takes what there is now and ends."""
    from_start: bool
    """True under `--from-start`. The engine has already emptied a source's state."""
    has_workers: bool
    """True under `--workers`: a source with `reread` then gives `Deferred` batches."""
    in_cluster: bool
    """True under `--cluster`: `state` follows the flow to another node, but `folder` does not."""
    stopping: Event
    """Set before this processor is closed. Code that blocks or loops watches it."""

    @property
    def state(self) -> KeyedState: ...

    @property
    def folder(self) -> Path:
        """A folder of this processor's own, inside the state folder."""

    def buffer(self, name: str, limits: BufferLimits) -> LinearBuffer: ...

    def shared(self, key: Hashable, create: Callable[[], AbstractContextManager[T]]) -> T:
        """A resource, such as a server, that stays open for as long as any processor that asked for it does."""

    def run_async(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the engine's one event loop, where all listeners live, and wait for it."""

    def count(self, what: str, amount: int = 1) -> None:
        """Add to a figure for the closing account, such as "mailbox check(s)". The `(s)` follows the number."""

    def set_status(self, text: str) -> None:
        """Say how things stand, such as "connected to PROD-HAB-A:8040". A change is logged."""

    def show_progress(self, name: str, done: int, total: int) -> None:
        """Move the progress bar, in bytes, if standard error is a terminal."""
