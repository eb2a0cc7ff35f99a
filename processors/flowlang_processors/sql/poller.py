"""The running `receiveFromDatabase`."""

import marshal
from collections.abc import Generator, Iterator, Sequence
from itertools import takewhile
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from flowlang.sdk import Batch, Context, Fetched, Idle, Source, StartError, TransientError, suggest
from flowlang_processors.core.values import excerpt
from flowlang_processors.sql.database import Page, quote
from flowlang_processors.sql.position import Position, digests
from flowlang_processors.sql.receive_from_database import ReceiveFromDatabase

_PAGES_IN_A_QUERY = 20
_SPOOL_IN_MEMORY_BYTES = 8 * 2**20
_WRITER_PATIENCE_SECONDS = 5.0
_WRITER_PAUSE_SECONDS = 0.02

# Each selected row ends with these, after the payload's columns.
_VALUE, _EXACT_VALUE, _IS_AT_POSITION = range(-3, 0)

_Bound = tuple[str, Any]
"""A comparison, and its value if there is one."""


class TablePoller(Source):
    gives_data = True

    def __init__(self, spec: ReceiveFromDatabase, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._database = spec.database(read_only=True)
        self._from = spec.from_clause(self._database)
        self._subject = spec.table or "the query"
        self._has_announced = self._is_behind = False

    def read(self) -> Iterator[Fetched | Idle]:
        spec = self._spec
        position = Position(self._context.state, [spec.url.parts.path, spec.table or "", spec.increasing_column])
        self._resolve_columns()
        self._announce(position)
        while True:
            if (highest := (yield from self._settled_highest(position))) is not None:
                yield from self._read_up_to(highest, position)
            if self._context.once:
                return
            yield Idle(spec.polling_frequency_seconds)

    def close(self) -> None:
        self._database.close()

    def _resolve_columns(self) -> None:
        spec, database = self._spec, self._database
        with database.connected():
            table = database.describe(spec.table) if spec.table else None
            if spec.table and table is None:
                raise StartError(f"{database.address} has no table `{spec.table}`")
            names = database.select(f"SELECT * {self._from} LIMIT 0", ()).names
        column, *self._keys = (self._find(name, names) for name in (spec.increasing_column, *spec.key_columns))
        if table and not self._keys and [each.name for each in table.columns.values() if each.is_primary] == [column]:
            self._keys = [column]
        self._column = f"source.{quote(column)}"

    def _find(self, name: str, names: list[str]) -> str:
        for candidate in sorted(names, key=lambda each: each != name):
            if candidate.lower() == name.lower():
                return candidate
        if name.lower() == "rowid" and self._spec.is_sqlite and self._spec.table:
            return name
        help = suggest(name, names) or f"it has {excerpt(', '.join(names), 200)}"
        raise StartError(f"{self._subject} in {self._database.address} has no column `{name}`; {help}")

    def _announce(self, position: Position) -> None:
        log, column = self._context.log, self._spec.increasing_column
        if self._has_announced:
            return
        self._has_announced = True
        if position.moved_elsewhere:
            log.info("the database, table or column has changed, so %s is read from its start", self._subject)
        elif position.value is not None:
            log.info("going on from %s %s; --from-start reads the earlier rows again", column, excerpt(position.value))

    def _settled_highest(self, position: Position) -> Generator[Idle, None, Any]:
        """The highest value, once no open transaction can still add a row below it. None if there are no rows."""
        database, column, clock = self._database, self._column, self._context.clock
        selected = f"{database.exact(column)}, {column} < {database.parameter(1)}"
        statement = f"SELECT {selected} {self._from} WHERE {column} IS NOT NULL ORDER BY {column} DESC LIMIT 1"
        with database.transaction():
            found = database.select(statement, [position.value]).rows
            writers = database.open_writers()
        highest, is_behind = found[0] if found else (None, False)
        if is_behind and not self._is_behind:
            self._context.log.warning(
                "%s now ends at %s, before the %s that was read; if it was filled anew, run with --from-start",
                *(self._subject, excerpt(highest), excerpt(position.value)),
            )
        self._is_behind = bool(is_behind)
        deadline = clock.monotonic() + _WRITER_PATIENCE_SECONDS
        while writers and found and highest != position.value:
            if clock.monotonic() > deadline:
                raise TransientError(f"{database.address}: a transaction that writes to {self._subject} is still open")
            yield Idle(_WRITER_PAUSE_SECONDS)
            with database.transaction():
                database.select(f"SELECT 1 {self._from} LIMIT 0", ())
                writers &= database.open_writers()
        return highest

    def _read_up_to(self, highest: Any, position: Position) -> Iterator[Fetched]:
        """In queries of a bounded size, but each ends where a value does, so that no row comes twice."""
        start = self._spec.start_after
        after = (
            (">=", position.value)
            if position.value is not None
            else (">", str(start) if isinstance(start, str) else start)
        )
        while True:
            end = self._end_of_query(after, highest)
            yield from self._read_between(after, highest if end is None else end, position)
            if end is None or end == highest:
                return
            after = ">", end

    def _end_of_query(self, after: _Bound, highest: Any) -> Any:
        """The value that many rows on, or None if there are fewer."""
        database, skipped = self._database, self._spec.page_size * _PAGES_IN_A_QUERY
        rows, values = self._rows_between(after, highest)
        last = f"SELECT {self._column} AS value {rows} LIMIT 1 OFFSET {skipped}"
        with database.connected():
            found = database.select(f"SELECT {database.exact('value')} FROM ({last}) AS last", values).rows
        return found[0][0] if found else None

    def _rows_between(self, after: _Bound, end: Any) -> tuple[str, list[Any]]:
        column, (comparison, start) = self._column, after
        conditions, values = f"{column} <= {self._database.parameter(1)}", [end]
        if start is not None:
            conditions += f" AND {column} {comparison} {self._database.parameter(2)}"
            values.append(start)
        return f"{self._from} WHERE {conditions} ORDER BY {column}", values

    def _read_between(self, after: _Bound, end: Any, position: Position) -> Iterator[Fetched]:
        database, column, seen, latest = self._database, self._column, position.seen(), None
        source, values = self._rows_between(after, end)
        selected = f"source.*, {column}, {database.exact(column)}, {column} = {database.parameter(len(values) + 1)}"
        with SpooledTemporaryFile(_SPOOL_IN_MEMORY_BYTES, dir=str(self._context.folder)) as spool:
            for names, rows in self._spooled(spool, f"SELECT {selected} {source}", [*values, position.value]):
                names = names[:_VALUE]
                places = [names.index(key) if key in names else _VALUE for key in self._keys] or range(len(names))
                identify = itemgetter(*places)
                old = digests(map(identify, takewhile(itemgetter(_IS_AT_POSITION), rows)))
                fresh = [row for row, digest in zip(rows, old, strict=False) if not seen.take(digest)]
                fresh += rows[len(old) :]
                if not fresh:
                    continue
                last, ties = fresh[-1], digests(map(identify, _last_ties(fresh)))
                is_new_value = not last[_IS_AT_POSITION] and last[_VALUE] != latest
                latest = None if last[_IS_AT_POSITION] else last[_VALUE]
                checkpoint = position.advance(last[_EXACT_VALUE], ties, is_new_value=is_new_value)
                yield Fetched(self._batch(Page(names, fresh)), checkpoint)

    def _spooled(self, spool: IO[bytes], statement: str, values: list[Any]) -> Iterator[Page]:
        """The query runs to its end first, so that a flow which is held keeps no lock on the database."""
        sizes = []
        with self._database.transaction():
            for page in self._database.pages(statement, values, self._spec.page_size):
                sizes.append(spool.write(marshal.dumps((page.names, list(page.rows)))))
        spool.seek(0)
        for size in sizes:
            yield Page(*marshal.loads(spool.read(size)))

    def _batch(self, page: Page) -> Batch:
        def locate(index: int) -> str:
            return f"{self._subject}, {self._spec.increasing_column} {excerpt(page.rows[index][_VALUE])}"

        return Batch.of(self._database.records(page), self._context.clock.now(), locate=locate)


def _last_ties(rows: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """The rows that share the last one's value. The server may find values equal that differ here, as in case."""
    last = rows[-1]
    if last[_IS_AT_POSITION]:
        return list(rows)
    count = sum(1 for _ in takewhile(lambda row: row[_VALUE] == last[_VALUE], reversed(rows[:-1])))
    return list(rows[-1 - count :])
