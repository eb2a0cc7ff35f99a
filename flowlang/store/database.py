"""One SQLite file: its schema, its transactions, and what its errors mean."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flowlang.sdk import TransientError
from flowlang.store.interface import StoreError

FORMAT_VERSION = 1
_APPLICATION_ID = 0x464C4F57  # "FLOW"
_BUSY_SECONDS = 10
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
_SCHEMA = """
create table flows (id text primary key, file text not null);
create table buffers (
    name text primary key, head integer not null default 0, expired integer not null default 0,
    messages integer not null default 0, bytes integer not null default 0);
create table entries (buffer text not null, position integer not null, messages integer not null, key text, data blob);
create unique index entries_in_order on entries (buffer, position);
create unique index entries_by_key on entries (buffer, key) where key is not null;
create table readers (buffer text, flow text, name text, position integer not null, primary key (buffer, flow, name));
create table tables (
    id integer primary key, flow text, step text, kind text,
    keys integer not null, bytes integer not null, waiting integer not null, unique (flow, step, kind));
create table state (owner integer, key text, data blob not null, due real, primary key (owner, key)) without rowid;
create index state_by_due on state (owner, due) where due is not null;
create table letters (
    flow text not null, processor text not null, error text not null, time real not null, place text not null,
    message blob not null, failing_input blob, replayable integer not null, replaying integer not null,
    id integer primary key autoincrement);
create index letters_to_replay on letters (flow, id) where replaying;
create table letter_usage (letters integer not null, bytes integer not null);
insert into letter_usage values (0, 0)
"""


class Database:
    def __init__(self, path: Path, durable: bool) -> None:
        self._path = path
        self._lock = threading.RLock()
        with self._errors_explained():
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare(durable)
        except BaseException:
            self._connection.close()
            raise

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from None

    @contextmanager
    def transaction(self, kind: str = "immediate") -> Iterator[sqlite3.Connection]:
        with self._lock, self._errors_explained(), self._connection:
            self._connection.execute(f"begin {kind}")
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _prepare(self, durable: bool) -> None:
        self.query(f"pragma synchronous = {'full' if durable else 'off'}")
        if self._is_new():
            self.query("pragma auto_vacuum = incremental")
            self._switch_to_wal()
            with self.transaction() as connection:
                if self._is_new():
                    for statement in _SCHEMA.split(";"):
                        connection.execute(statement)
                    connection.execute(f"pragma application_id = {_APPLICATION_ID}")
                    connection.execute(f"pragma user_version = {FORMAT_VERSION}")
        self._switch_to_wal()  # a copy, such as a backup, is not in that mode
        self.query(f"pragma journal_size_limit = {64 * 2**20}")

    def _is_new(self) -> bool:
        ((application, version, tables),) = self.query(
            "select *, (select count(*) from sqlite_master) from pragma_application_id, pragma_user_version"
        )
        if application != _APPLICATION_ID and tables:
            raise StoreError(f"{self._path} is not flowlang's state; choose another folder with --state")
        if version > FORMAT_VERSION:
            raise StoreError(f"{self._path} has state format {version}, from a newer flowlang; upgrade to open it")
        return not tables

    def _switch_to_wal(self) -> None:
        # SQLite does not wait for a lock here, and several processes may be creating the file at once.
        for _ in range(_BUSY_SECONDS * 100):
            try:
                self.query("pragma journal_mode = wal")
                return
            except TransientError as error:
                if "locked" not in str(error):
                    raise
                time.sleep(0.01)
        raise TransientError(f"cannot use the state in {self._path}: it is locked")

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: sqlite3.Error) -> Exception:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF in _DAMAGE:
            return StoreError(
                f"the state in {self._path} is damaged ({error}). It is left as it is: restore it from a backup, "
                "salvage it with `sqlite3 FILE .recover`, or move the folder away to start afresh"
            )
        return TransientError(f"cannot use the state in {self._path}: {error}")
