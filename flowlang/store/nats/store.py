"""The `Store` of a cluster. The tables of the flows that this node holds are read from a local copy."""

import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from nats.aio.msg import Msg

from flowlang.sdk import BufferLimits, TransientError
from flowlang.store.interface import (
    Append,
    Changes,
    LeaseLost,
    LetterFilter,
    Reader,
    StoredFlow,
    StoreError,
    TableName,
    Usage,
    Value,
    inbox_of,
)
from flowlang.store.nats.buffers import NatsBuffers, count_in, sequence_of
from flowlang.store.nats.claims import NatsClaims
from flowlang.store.nats.client import Address, JetStream, Overtaken, unique_id
from flowlang.store.nats.journal import Journal
from flowlang.store.nats.leases import EXPIRY_SECONDS, Lease, Sightings
from flowlang.store.nats.letters import NatsLetters
from flowlang.store.nats.registry import Registry
from flowlang.store.sqlite import SqliteStore

FORMAT_VERSION = 1
_WRITTEN = "flow.written"


class NatsStore(NatsBuffers, NatsLetters):
    def __init__(self, address: Address, folder: Path | None, *, waits_for_leases: bool = False) -> None:
        """`folder` keeps what is this node's own. With `waits_for_leases`, `lease` outwaits a holder that is dead."""
        self.address = address
        self.node = f"{socket.gethostname()}-{unique_id()[:6]}"
        self.on_appended: Callable[[set[str]], None] = lambda buffers: None
        self._waits_for_leases = waits_for_leases
        self._held: dict[str, tuple[Lease, Journal]] = {}
        self._summaries: dict[str, list[Any]] = {}
        self._sightings = Sightings()
        self._jetstream = JetStream(address)
        self.registry = Registry(self._jetstream)
        self._create_letter_streams()
        if (version := self.registry.get("format")) is None:
            self.registry.put("format", value=FORMAT_VERSION)
        elif version.value > FORMAT_VERSION:
            raise StoreError(f"the cluster has state format {version.value}, from a newer flowlang; upgrade to join it")
        self._scratch = None if folder else Path(tempfile.mkdtemp())
        self._local = SqliteStore(folder or self._scratch or Path())
        self.folder = self._local.folder
        self._folder_lease = self._local.lease("/node")
        if self._folder_lease is None:
            raise StoreError(f"another node uses {self.folder}; give each node on a machine its own --state")
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        self._cache = SqliteStore(self.folder / "cache", durable=False)
        self.claims = NatsClaims(self._jetstream, self.stream_of)
        self._jetstream.run(self._listen())

    def commit(self, changes: Changes) -> None:
        if changes.letters:
            self._require_room_for_letters()
        if changes.owner is None:
            if changes.tables:
                self._local.commit(Changes(tables=changes.tables))
            self._apply(changes, changes.id)
        else:
            self._commit_as_holder(changes.owner, changes)
        with suppress(TransientError):  # the entries would come again, which repeats them but loses nothing
            self.claims.settle(changes.claims)

    def is_free(self, flow: str) -> bool:
        return self._free_revision(flow) is not None

    def lease(self, flow: str) -> Lease | None:
        deadline = time.monotonic() + (EXPIRY_SECONDS + 1) * self._waits_for_leases
        while (revision := self._free_revision(flow)) is None:
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.2)
        try:
            lease = Lease(self.registry, flow, self.node, revision)
        except Overtaken:
            return None
        try:
            self._held[flow] = lease, Journal(self._jetstream, self._cache, flow, self._apply)
        except (Overtaken, TransientError):
            lease.__exit__()
            return None
        lease.on_renewed = lambda: self._tidy(flow)
        lease.on_release = lambda: self._release(flow)
        return lease

    def close(self) -> None:
        self.claims.close()
        self._jetstream.close()
        if self._folder_lease:
            self._folder_lease.close()
        self._local.close()
        self._cache.close()
        shutil.rmtree(self._scratch or self.folder / "cache", ignore_errors=True)

    def table_usage(self, table: TableName) -> tuple[Usage, int]:
        return self._tables_of(table.flow).table_usage(table)

    def value(self, table: TableName, key: str) -> Value | None:
        return self._tables_of(table.flow).value(table, key)

    def keys(self, table: TableName) -> Iterator[str]:
        return self._tables_of(table.flow).keys(table)

    def values_by_key(self, table: TableName, prefix: str) -> Iterator[tuple[str, Value]]:
        return self._tables_of(table.flow).values_by_key(table, prefix)

    def timers(self, table: TableName, after: tuple[float, str]) -> Iterator[tuple[float, str]]:
        return self._tables_of(table.flow).timers(table, after)

    def steps_of(self, flow: str) -> list[str]:
        return self._tables_of(flow).steps_of(flow)

    def folder_of(self, table: TableName) -> Path:
        return self._local.folder_of(table)

    def declare(self, files_by_flow: dict[str, Path]) -> None:
        for flow, file in files_by_flow.items():
            self.registry.put("flow", flow, value=[flow, str(file)])

    def flows(self) -> list[StoredFlow]:
        found = []
        for flow, file in sorted(fact.value for fact in self.registry.under("flow")):
            summary = self.registry.get("summary", flow)
            tables = self._cache.table_summary(flow) if flow in self._held else summary.value if summary else []
            found.append(
                StoredFlow.of(
                    flow,
                    Path(file),
                    tables,
                    self.buffer_usage(inbox_of(flow)),
                    self._unread_by(flow),
                    *self._count_letters(flow),
                )
            )
        return found

    def move(self, flow: str, step: str | None, to_flow: str, to_step: str | None) -> None:
        """Copies first and deletes last, so that an interruption loses nothing."""
        if step is None and self.buffer_usage(inbox_of(to_flow)).items:
            raise StoreError(
                f"`{to_flow}` has state of its own; to replace it, first run `flow state discard {to_flow}`"
            )
        self._cache.move(flow, step, to_flow, to_step)
        self._held[to_flow][1].rewrite()
        if step is not None:
            self._held[flow][1].rewrite()
            return
        position = self.join(Reader(inbox_of(flow), flow, ""))
        for stored in self._following(inbox_of(flow), ">", sequence_of(position)):
            entry = Append(
                inbox_of(to_flow), count_in(stored.subject), self._jetstream.data_of(stored), None, BufferLimits()
            )
            self._append(entry, f"moved-{stored.headers['Nats-Msg-Id']}")
        for fact in self.registry.under("reader"):
            if (reader := Reader(*fact.value[:3])).flow == flow and reader.buffer != inbox_of(flow):
                self._advance(reader._replace(flow=to_flow), fact.value[-1])
        self._add_letters(
            [letter._replace(flow=to_flow) for letter in self.letters(LetterFilter(flow=flow))], unique_id()
        )
        if declared := self.registry.get("flow", flow):
            self.declare({to_flow: declared.value[1]})
        self.discard(flow, None)

    def discard(self, flow: str, step: str | None) -> None:
        self._cache.discard(flow, step)
        self._local.discard(flow, step)
        if flow in self._held:
            self._held[flow][1].rewrite()
        if step is None:
            self.purge(LetterFilter(flow=flow))
            inbox = inbox_of(flow)
            self._delete_through(self.stream_of(inbox), self._state(inbox)["last_seq"], keep_keyed=False)
            self.leave(flow, keep=())
            self.registry.delete("flow", flow)

    def _commit_as_holder(self, flow: str, changes: Changes) -> None:
        lease, journal = self._held.get(flow, (None, None))
        if lease is None or journal is None or not lease.is_valid():
            raise LeaseLost("its lease has run out")
        try:
            journal.commit(changes)
        except (Overtaken, TransientError) as error:
            # The record may or may not be there. Only reading the journal afresh can tell.
            lease.forfeit()
            raise LeaseLost(str(error) or "another node has taken it") from None

    def _apply(self, changes: Changes, id: str) -> None:
        for number, entry in enumerate(changes.appends):
            self._append(entry, f"{id}-{number}")
        self._add_letters(changes.letters, id)
        if changes.replayed:
            self.purge(LetterFilter(ids=changes.replayed))
        for reader, position in changes.positions.items():
            self._advance(reader, position)
        if changes.appends:
            notice = "\n".join({self.node: None, **{entry.buffer: None for entry in changes.appends}}).encode()
            with suppress(TransientError):  # readers also look by themselves
                self._jetstream.call(lambda: self._jetstream.connection.publish(_WRITTEN, notice), patience=0)

    def _free_revision(self, flow: str) -> int | None:
        fact = self.registry.get("lease", flow)
        if fact is None:
            return 0
        # One under this node's own name, and not held, is left from a renewal whose answer never came.
        is_free = fact.value is None or (fact.value == self.node and flow not in self._held)
        return fact.revision if is_free or self._sightings.age(flow, fact) > EXPIRY_SECONDS else None

    def _tidy(self, flow: str) -> None:
        lease, journal = self._held.get(flow, (None, None))
        if lease and journal and lease.is_valid() and journal.lock.acquire(blocking=False):
            try:
                journal.confirm()
                if (summary := self._cache.table_summary(flow)) != self._summaries.get(flow):
                    self.registry.put("summary", flow, value=summary)
                    self._summaries[flow] = summary
            except (Overtaken, TransientError):
                lease.forfeit()
            finally:
                journal.lock.release()

    def _release(self, flow: str) -> None:
        self._tidy(flow)
        self._held.pop(flow, None)
        self._summaries.pop(flow, None)

    def _tables_of(self, flow: str) -> SqliteStore:
        return self._cache if flow in self._held else self._local

    async def _listen(self) -> None:
        async def on_written(message: Msg) -> None:
            node, *buffers = message.data.decode().split("\n")
            if node != self.node:
                self.on_appended(set(buffers))

        await self._jetstream.connection.subscribe(_WRITTEN, cb=on_written)
