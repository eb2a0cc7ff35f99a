from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from flowlang.sdk import (
    DROP,
    Batch,
    Checker,
    Context,
    Envelope,
    PermanentError,
    Settings,
    Spel,
    Transform,
    TransientError,
    call,
    codes,
    setting,
)
from flowlang_processors.core.lookup import OnMissingKey
from flowlang_processors.core.placement import PlacingSpec, require_object
from flowlang_processors.core.values import excerpt
from flowlang_processors.sql.database import Page, Row, quote
from flowlang_processors.sql.selection import BAD_QUERY, SelectionSettings

_MOST_AT_ONCE = 1000
_QUICK_SECONDS = 0.02


class Parameter(Settings):
    name: str = setting("The placeholder, without its colon.")
    expression: Spel = setting("Its value.")


class LookupFromDatabase(SelectionSettings, PlacingSpec):
    """Finds a message's row in SQLite or PostgreSQL, by a key in a `table` or with a `query`.

    By default the row's columns are added to the payload. `targetField` or `stashKey` takes the row as an object
    instead. The database is asked for each message, on a connection that cannot write.
    """

    example = """
        readFiles { id = "readings"; path = "readings.jsonl"; format = FileFormat.JSON_LINES }
        lookupFromDatabase {
            id = "owner"
            url = "sqlite:///assets.db"
            query = "select customer, tariff from meters where id = :meter"
            parameter("meter", "envelope.payload.meter")
        }
    """

    key_column: str | None = setting("The column that identifies a row.", default=None)
    key_expr: Spel | None = setting("The message's key.", default=None)
    parameters: tuple[Parameter, ...] = call("parameter", "Binds a value to `:name` in the `query`.")
    columns: tuple[str, ...] = setting("The columns to take. By default, all.", default=())
    on_missing_key: OnMissingKey = setting("What to do when no row is found.", default=OnMissingKey.FAIL)
    all_rows: bool = setting("Take a list of all the rows found. If false, two are a dead letter.", default=False)
    max_rows: int = setting("With `allRows`, a longer list is a dead letter.", default=10_000, minimum=1)

    def check(self, checker: Checker) -> None:
        SelectionSettings.check(self, checker)
        self.check_names(self.columns, self.span_of("columns"), checker)
        if self.key_column is not None:
            self.check_names([self.key_column], self.span_of("key_column"), checker)
        if (self.key_column is None) != (self.key_expr is None) or (self.table and self.key_expr is None):
            checker.report(codes.MISSING_SETTING, "finding a row by key takes `keyColumn` and `keyExpr`", self.span)
        if self.all_rows and not (self.target_field or self.stash_key):
            help = "set `targetField` or `stashKey`"
            checker.report(codes.MISSING_SETTING, "a list of rows needs a place", self.span_of("all_rows"), help)
        names = [parameter.name for parameter in self.parameters]
        used = self.check_query(names, checker)
        for index, name in enumerate(names):
            if name not in used or name in names[:index]:
                message = f"`{name}` is given twice" if name in used else f"no query has the placeholder `:{name}`"
                checker.report(BAD_QUERY, message, self.span_of("parameters", index))

    def placeholder_help(self, name: str) -> str:
        return f'add `parameter("{name}", "envelope.payload.{name}")`'

    def build(self, context: Context) -> Transform:
        return _RowFinder(self, context)


class _RowFinder(Transform):
    remote = True

    def __init__(self, spec: LookupFromDatabase, context: Context) -> None:
        self._spec, self._place = spec, spec.placement(self._merge)
        self._database = database = spec.database(read_only=True)
        self._names = [parameter.name for parameter in spec.parameters]
        self._values = [parameter.expression.bind(context) for parameter in spec.parameters]
        self._clock, self._at_once = context.clock, 1
        self._key = (spec.key_column or "").lower()
        self._most = spec.max_rows if spec.all_rows else 1
        columns = ", ".join(f"source.{quote(name)} AS {quote(name)}" for name in spec.columns) or "*"
        self._statement = f"SELECT {columns} {spec.from_clause(database, self._names)}"
        if spec.key_column and spec.key_expr:
            self._names.append(spec.key_column)
            self._values.append(spec.key_expr.bind(context))
            self._statement += f" WHERE source.{quote(spec.key_column)} = {database.parameter(len(self._values))}"
        self._statement += f" LIMIT {self._most + 1}"

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        values = [value(payload, envelope) for value in self._values]
        with self._database.connected():
            rows = self._database.records(self._database.select(self._statement, values))
        return self._result(rows, values, payload, envelope)

    def apply_from(self, batch: Batch, start: int) -> list[Any]:
        """Takes twice as many messages after a quick call, and one alone after a failure, to see whose it is."""
        count, began = self._at_once, self._clock.monotonic()
        payloads, envelopes = batch.payloads[start : start + count], batch.envelopes[start : start + count]
        results, self._at_once = [], 1
        if len(payloads) > 1:
            try:
                results = self._apply_together(payloads, envelopes)
            except (PermanentError, TransientError) as error:
                if isinstance(error, TransientError) and not error.answered:
                    raise
                count = 1
        results = results or [self.apply(payloads[0], envelopes[0])]
        is_quick = self._clock.monotonic() - began < _QUICK_SECONDS
        self._at_once = min(2 * len(results), _MOST_AT_ONCE) if is_quick else max(count // 2, 1)
        return results

    def _apply_together(self, payloads: list[Any], envelopes: list[Envelope]) -> list[Any]:
        database, results = self._database, list[Any]()
        columns = [map(value, payloads, envelopes) for value in self._values]
        value_lists = list(zip(*columns, strict=True)) if columns else [()] * len(payloads)
        with database.transaction():
            names, found = database.select_each(self._statement, value_lists)
        records = iter(database.records(Page(names, list(chain.from_iterable(found)))))
        for rows, values, payload, envelope in zip(found, value_lists, payloads, envelopes, strict=True):
            try:
                results.append(self._result(list(islice(records, len(rows))), values, payload, envelope))
            except PermanentError as error:
                results.append(error)
        return results

    def _result(self, rows: list[Row], values: Sequence[Any], payload: Any, envelope: Envelope) -> Any:
        spec = self._spec
        if len(rows) > self._most:
            help = "raise `maxRows`" if spec.all_rows else "set `allRows` to take them all"
            raise PermanentError(f"{self._found(f'more than {self._most:,} row(s)', values)}; {help}")
        if rows or (spec.all_rows and not spec.is_given("on_missing_key")):
            return self._place(rows if spec.all_rows else rows[0], payload, envelope)
        if spec.on_missing_key is OnMissingKey.FAIL:
            raise PermanentError(self._found("no row", values))
        return DROP if spec.on_missing_key is OnMissingKey.DROP else payload

    def answered(self, answer: Any, payload: Any, envelope: Envelope) -> Any:
        return self._place(answer, payload, envelope)

    def close(self) -> None:
        self._database.close()

    def _found(self, what: str, values: Sequence[Any]) -> str:
        subject = f"`{self._spec.table}` has" if self._spec.table else "the query gives"
        given = ", ".join(f"{name} `{excerpt(value)}`" for name, value in zip(self._names, values, strict=True))
        return f"{subject} {what}" + (f" for {given}" if given else "")

    def _merge(self, row: Row, payload: Any, envelope: Envelope) -> Row:
        fields, key = require_object(payload), self._key
        added = {name: value for name, value in row.items() if name.lower() != key}
        if fields.keys().isdisjoint(added):
            return fields | added
        if clashes := [name for name, value in added.items() if fields.get(name) not in (None, value)]:
            raise PermanentError(
                f"the row's `{clashes[0]}` would replace the payload's; set `targetField` or `columns`"
            )
        return fields | added
