"""The SQLite dialect. A created column has no declared type, so SQLite keeps each value as it came."""

import os
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from flowlang.sdk import PermanentError, TransientError, root_cause, to_json
from flowlang_processors.sql.database import MADE_BY_FLOWLANG, Column, Database, Row, Table, quote
from flowlang_processors.sql.settings import DatabaseSettings

_LOCK_WAIT_SECONDS = 1.0
_AS_THEY_ARE = frozenset({str, bytes, bool, type(None)})


class Sqlite(Database):
    driver_errors = (sqlite3.Error, OSError)
    begin_writing = "BEGIN IMMEDIATE"
    parameter_mark = "?"

    def __init__(self, settings: DatabaseSettings, read_only: bool) -> None:
        super().__init__(settings, read_only)
        self._path = settings.file.absolute()
        self._inode = 0
        self.address = str(self._path)

    def describe(self, table: str) -> Table | None:
        found = self.execute("SELECT name, type, dflt_value, pk FROM pragma_table_xinfo(?1)", [table])
        columns = {name: Column(name, kind, default is not None, key > 0) for name, kind, default, key in found}
        marked = "SELECT 1 FROM sqlite_master WHERE name = ?1 COLLATE NOCASE AND instr(sql, ?2)"
        is_ours = self.execute(marked, [table, MADE_BY_FLOWLANG]).fetchall()
        return Table(table, columns, bool(is_ours)) if columns else None

    def create(self, table: str, definitions: str) -> None:
        self.execute(f"CREATE TABLE {quote(table)} (/* {MADE_BY_FLOWLANG} */ {definitions})")

    def insert(
        self, table: Table, names: Sequence[str], rows: list[Row], keys: Sequence[str], optional: Collection[str]
    ) -> None:
        statement = self.insert_statement(table, names, f"VALUES ({', '.join('?' * len(names))})", keys, optional)
        columns = [_storable_column([row.get(name) for row in rows]) for name in names]
        self._connection.executemany(statement, zip(*columns, strict=True))

    def make_durable(self) -> None:
        # A log that has gone was copied into the file, which SQLite syncs. It keeps no lock on the log itself.
        with suppress(FileNotFoundError), Path(f"{self._path.resolve()}-wal").open("rb") as log:
            os.fsync(log)

    def _connect(self) -> sqlite3.Connection:
        if self.read_only:
            self._path.stat()  # for the reason, which SQLite does not give
        else:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        address = f"{self._path.as_uri()}?mode={'ro' if self.read_only else 'rwc'}"
        connection = sqlite3.connect(address, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, uri=True)
        try:
            self._inode = self._path.stat().st_ino
            connection.text_factory = partial(bytes.decode, errors="backslashreplace")
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -16000")
            if not self.read_only and connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
                connection.execute("PRAGMA journal_mode = WAL")  # so that people can query it while it is written
            if connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
                # Batches share one wait for the disk, in `make_durable`, and fewer copies from the log to the file.
                connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 16000")
        except BaseException:
            connection.close()
            raise
        return connection

    def _is_stale(self) -> bool:
        """Rows written to a file that was moved or deleted would never be seen."""
        with suppress(FileNotFoundError):
            if self._path.stat().st_ino == self._inode:
                return False
        if not self.read_only:
            self.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()  # the log did not move with the file
        return True

    def _bindable(self, value: Any) -> Any:
        return _storable(value)

    def _judge(self, error: Exception) -> PermanentError | TransientError:
        reason = root_cause(error)
        if isinstance(error, sqlite3.IntegrityError | sqlite3.DataError):
            return PermanentError(f"{self._path.name} refused the row: {reason}")
        if reason.startswith("ON CONFLICT clause does not match"):
            return self.no_unique_index()
        answered = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
        return TransientError(f"{self.address}: {reason}", answered=answered)


def _storable(value: Any) -> Any:
    """SQLite has no place for a long integer, a list or an object, and would turn NaN into null. These become text."""
    kind = type(value)
    if kind is float:
        return value if value == value else "NaN"
    if kind in _AS_THEY_ARE or (kind is int and -(2**63) <= value < 2**63):
        return value
    return to_json(value).decode()


def _storable_column(values: list[Any]) -> list[Any]:
    kinds = set(map(type, values))
    if kinds <= _AS_THEY_ARE or (kinds == {int} and min(values) >= -(2**63) and max(values) < 2**63):
        return values
    return list(map(_storable, values))
