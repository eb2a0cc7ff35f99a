"""The PostgreSQL dialect. Rows travel as one bound JSON document, which each column reads by its own type."""

import re
from collections.abc import Collection, Iterator, Sequence
from math import isfinite
from typing import Any

import psycopg

from flowlang.sdk import PermanentError, TransientError, to_json
from flowlang_processors.core.values import excerpt
from flowlang_processors.sql.database import MADE_BY_FLOWLANG, Column, Database, Page, Row, Table, quote
from flowlang_processors.sql.postgresql_connection import connect, connection_options
from flowlang_processors.sql.settings import DatabaseSettings

_TYPES = {int: "numeric", float: "numeric", str: "text", bool: "boolean", bytes: "bytea"}
_INTEGERS = ("smallint", "integer", "bigint")
# By SQLSTATE: one row met twice, bad data, a constraint, a view's check, a size limit, a trigger's own exception,
# a value for a generated column, a reserved column name, and a column that a view keeps from changing its type.
_ROW_FAULTS = ("21", "22", "23", "44", "54", "P0", "428C9", "42701", "0A000")

_DESCRIBE = """
    SELECT attname, format_type(atttypid, atttypmod),
           atthasdef OR attidentity <> '' OR typdefault IS NOT NULL OR relkind = 'v',
           EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)),
           obj_description(attrelid, 'pg_class') IS NOT DISTINCT FROM $2, relkind = 'r' AND NOT relhastriggers
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_OPEN_WRITERS = """
    WITH held AS (SELECT * FROM pg_locks WHERE locktype = 'relation')
    SELECT theirs.virtualtransaction FROM held theirs JOIN held ours USING (database, relation)
    WHERE ours.pid = pg_backend_pid() AND theirs.mode = 'RowExclusiveLock'
"""


class Postgresql(Database):
    driver_errors = (psycopg.Error,)
    parameter_mark = "$"

    def __init__(self, settings: DatabaseSettings, read_only: bool) -> None:
        super().__init__(settings, read_only)
        self._options = options = connection_options(settings)
        self._holding_text: set[str] = set()
        self.address = f"postgresql://{options.get('host', '')}:{options['port']}/{options.get('dbname', '')}"

    def select_each(self, statement: str, value_lists: Sequence[Sequence[Any]]) -> tuple[list[str], list[Any]]:
        """All are sent before any answer is awaited."""
        cursor, bindable = self._connection.cursor(), self._bindable
        cursor.executemany(statement, [list(map(bindable, values)) for values in value_lists], returning=True)
        return [column.name for column in cursor.description], [result.fetchall() for result in cursor.results()]

    def pages(self, statement: str, values: Sequence[Any], size: int) -> Iterator[Page]:
        with psycopg.RawServerCursor(self._connection, "flowlang") as cursor:
            cursor.execute(statement.encode(), [self._bindable(value) for value in values])
            while rows := cursor.fetchmany(size):
                yield Page([column.name for column in cursor.description or ()], rows)

    def describe(self, table: str) -> Table | None:
        found = self.execute(_DESCRIBE, [self.quote_table(table), MADE_BY_FLOWLANG]).fetchall()
        return Table(table, {row[0]: Column(*row[:-2]) for row in found}, *found[0][-2:]) if found else None

    def create(self, table: str, definitions: str) -> None:
        self.execute(f"CREATE TABLE {self.quote_table(table)} ({definitions})")
        self.execute(f"COMMENT ON TABLE {self.quote_table(table)} IS '{MADE_BY_FLOWLANG}'")
        self._holding_text.clear()

    def insert(
        self, table: Table, names: Sequence[str], rows: list[Row], keys: Sequence[str], optional: Collection[str]
    ) -> None:
        columns = [table.columns[name] for name in names]
        rows = _one_for_each_key(rows, keys) if keys else rows
        for column in columns:
            rows = _fit_for_json(rows, column)
        shape = ", ".join(f"{quote(column.name)} {column.type}" for column in columns)
        source = f"SELECT * FROM json_to_recordset($1) AS given ({shape})"
        # Not prepared, since a plan would outlive a change to the table.
        statement = self.insert_statement(table, names, source, keys, optional)
        self._connection.execute(statement, [to_json(rows).decode()], prepare=False)

    def type_for(self, rows: list[Row], name: str) -> str:
        types = _types_of(rows, name)
        return types.pop() if len(types) == 1 else "text"

    def better_type(self, table: Table, column: Column, rows: list[Row]) -> str | None:
        if column.type not in _TYPES.values() or column.name in self._holding_text:
            return None
        if not (types := _types_of(rows, column.name)) - {column.type}:
            return None
        if column.type != "text":
            return "text"
        if len(types) > 1:
            return None
        # A column that has only had nulls is text until its first value shows what it is for.
        used = f"SELECT 1 FROM {self.quote_table(table.name)} WHERE {quote(column.name)} IS NOT NULL LIMIT 1"
        if self.execute(used).fetchall():
            self._holding_text.add(column.name)
            return None
        return types.pop()

    def lock(self, table: str) -> None:
        self.execute("SELECT pg_advisory_xact_lock(hashtext($1))", [f"flowlang {table}"])
        if self.describe(table):
            self.execute(f"LOCK TABLE {self.quote_table(table)}")

    def exact(self, expression: str) -> str:
        return f"CAST({expression} AS text)"

    def open_writers(self) -> set[str]:
        return {writer for (writer,) in self.execute(_OPEN_WRITERS)}

    def _connect(self) -> psycopg.Connection[Any]:
        self._holding_text.clear()
        return connect(self._options, self.read_only)

    def _bindable(self, value: Any) -> Any:
        """As text of no stated type, which the server reads as whatever it is compared with."""
        if value is None or isinstance(value, str | bytes):
            return value
        return to_json(int(value) if type(value) is float and value.is_integer() else value).decode()

    def _judge(self, error: Exception) -> PermanentError | TransientError:
        assert isinstance(error, psycopg.Error)
        state, reason = error.sqlstate or "", error.diag.message_primary or str(error).partition("\n")[0]
        if self._connection is None:
            reason = re.sub(r"^.*?connection to server .*? failed: (FATAL: +)?", "", reason)
            if "SSL" in reason or "certificate" in reason:
                reason += " (`sslAuthenticationConfigKey` names certificates, and `?sslmode=disable` turns TLS off)"
            return TransientError(f"cannot connect to {self.address}: {reason}")
        if state == "42P10" and not self.read_only:
            return self.no_unique_index()
        if state.startswith(_ROW_FAULTS) or isinstance(error, psycopg.DataError):
            detail = f" ({excerpt(error.diag.message_detail, 200)})" if error.diag.message_detail else ""
            what = "query" if self.read_only else "row"
            return PermanentError(f"PostgreSQL refused the {what}: {excerpt(reason, 200)}{detail}")
        if self._connection.broken:
            return TransientError(f"lost the connection to {self.address}")
        # A missing right may concern one row or column alone, and the engine can find that out.
        return TransientError(f"{self.address}: {reason}", answered=state == "42501")


def _types_of(rows: list[Row], name: str) -> set[str]:
    return {_TYPES.get(kind, "jsonb") for kind in {type(row.get(name)) for row in rows} - {type(None)}}


def _one_for_each_key(rows: list[Row], keys: Sequence[str]) -> list[Row]:
    """One statement cannot write a row twice. Keys that only the server finds equal make the engine halve the batch."""
    identities = list(map(to_json, zip(*([row[key] for row in rows] for key in keys), strict=True)))
    if len(set(identities)) == len(rows):
        return rows
    merged: dict[bytes, Row] = {}
    for identity, row in zip(identities, rows, strict=True):
        merged[identity] = {**merged[identity], **row} if identity in merged else row
    return list(merged.values())


def _fit_for_json(rows: list[Row], column: Column) -> list[Row]:
    """Spell the few values that the column would misread from plain JSON."""
    name = column.name
    kinds = {type(row.get(name)) for row in rows}
    if column.type != "bytea" and bytes not in kinds and float not in kinds:
        return rows
    return [
        row if (spelled := _spelled(value := row.get(name), column.type)) is value else {**row, name: spelled}
        for row in rows
    ]


def _spelled(value: Any, column_type: str) -> Any:
    if type(value) is float:
        if not isfinite(value):
            return "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"
        return int(value) if column_type in _INTEGERS and value.is_integer() else value
    if type(value) is str and column_type == "bytea":
        value = value.encode()
    return "\\x" + value.hex() if type(value) is bytes and not column_type.startswith("json") else value
