"""Keyed state in SQLite."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

from flowlang.store.database import Database
from flowlang.store.interface import TableChanges, TableName, Usage, Value

_OWNER = "owner = (select id from tables where flow = ? and step = ? and kind = ?)"
_PAGE = 200


class SqliteTables:
    _database: Database

    def table_usage(self, table: TableName) -> tuple[Usage, int]:
        rows = self._database.query(
            "select keys, bytes, waiting from tables where flow = ? and step = ? and kind = ?", table
        )
        keys, size, waiting = rows[0] if rows else (0, 0, 0)
        return Usage(keys, size), waiting

    def table_summary(self, flow: str) -> list[Any]:
        """Each table's step, kind, waiting messages and bytes."""
        return self._database.query("select step, kind, waiting, bytes from tables where flow = ?", [flow])

    def steps_of(self, flow: str) -> list[str]:
        return [step for step, *_ in self.table_summary(flow)]

    def dump_tables(self, flow: str) -> dict[TableName, TableChanges]:
        names = [TableName(flow, step, kind) for step, kind, *_ in self.table_summary(flow)]
        return {name: TableChanges(dict(self.values_by_key(name, "")), *self.table_usage(name)) for name in names}

    def value(self, table: TableName, key: str) -> Value | None:
        rows = self._database.query(f"select data, due from state where {_OWNER} and key = ?", (*table, key))
        return Value(*rows[0]) if rows else None

    def keys(self, table: TableName) -> Iterator[str]:
        return (key for (key,) in self._rows_by_key(table, "", "key"))

    def values_by_key(self, table: TableName, prefix: str) -> Iterator[tuple[str, Value]]:
        return ((key, Value(data, due)) for key, data, due in self._rows_by_key(table, prefix, "key, data, due"))

    def _rows_by_key(self, table: TableName, prefix: str, columns: str) -> Iterator[Any]:
        start, end = prefix, prefix + "\U0010ffff" * 2
        page = f"select {columns} from state where {_OWNER} and key >= ? and key < ? order by key limit {_PAGE}"
        while True:
            rows = self._database.query(page, (*table, start, end))
            yield from rows
            if len(rows) < _PAGE:
                return
            start = rows[-1][0] + "\0"

    def timers(self, table: TableName, after: tuple[float, str]) -> Iterator[tuple[float, str]]:
        page = f"select due, key from state where {_OWNER} and due is not null "
        page += "and (due, key) > (?, ?) order by 1, 2 limit ?"
        size = 4  # most callers want only the first
        while rows := self._database.query(page, (*table, *after, size)):
            yield from rows
            after, size = rows[-1], _PAGE


def write_table(connection: Connection, table: TableName, changes: TableChanges) -> None:
    (owner,) = connection.execute(
        "insert into tables values (null, ?1, ?2, ?3, ?4, ?5, ?6) "
        "on conflict do update set keys = ?4, bytes = ?5, waiting = ?6 returning id",
        (*table, *changes.usage, changes.waiting),
    ).fetchone()
    values = changes.values.items()
    connection.executemany(
        "delete from state where owner = ? and key = ?", [(owner, key) for key, it in values if not it]
    )
    connection.executemany(
        "insert or replace into state values (?, ?, ?, ?)", [(owner, key, *it) for key, it in values if it]
    )
