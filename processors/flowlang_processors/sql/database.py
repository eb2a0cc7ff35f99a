"""What the SQL processors need of a database. Each dialect fills in the rest."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any, ClassVar, NamedTuple

from flowlang.sdk import PermanentError, TransientError
from flowlang_processors.sql.settings import DatabaseSettings

Row = dict[str, Any]

MADE_BY_FLOWLANG = "made by flowlang, which fits its columns to the rows"
"""The comment on a created table."""


class Column(NamedTuple):
    name: str
    type: str
    has_default: bool = False
    is_primary: bool = False


class Table(NamedTuple):
    name: str
    columns: dict[str, Column]
    is_ours: bool
    may_skip_updates: bool = False
    """Whether an update that changes nothing is costly, and no trigger would miss it."""


class Page(NamedTuple):
    names: list[str]
    rows: Sequence[tuple[Any, ...]]


class Database(ABC):
    """One connection, made on first use and again after it breaks."""

    driver_errors: ClassVar[tuple[type[Exception], ...]]
    begin_writing: ClassVar[str] = "BEGIN"
    parameter_mark: ClassVar[str]
    """Stands before a parameter's number."""
    address: str

    def __init__(self, settings: DatabaseSettings, read_only: bool) -> None:
        self.settings = settings
        self.read_only = read_only
        self._connection: Any = None

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Every other call is made inside this, which turns the driver's errors into transient and permanent ones."""
        try:
            if self._connection is not None and self._is_stale():
                self.close()
            if self._connection is None:
                self._connection = self._connect()
            yield
        except UnicodeEncodeError:
            raise PermanentError("the message holds text that is not valid Unicode") from None
        except self.driver_errors as error:
            verdict = self._judge(error)
            if isinstance(verdict, TransientError) and not verdict.answered:
                self.close()
            raise verdict from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.connected():
            self.execute("BEGIN" if self.read_only else self.begin_writing)
            try:
                yield
                self.execute("COMMIT")
            except BaseException:
                with suppress(*self.driver_errors):
                    self._connection.rollback()
                raise

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def execute(self, statement: str, values: Sequence[Any] = ()) -> Any:
        return self._connection.execute(statement, [self._bindable(value) for value in values])

    def select(self, statement: str, values: Sequence[Any]) -> Page:
        cursor = self.execute(statement, values)
        return Page([column[0] for column in cursor.description], cursor.fetchall())

    def select_each(self, statement: str, value_lists: Sequence[Sequence[Any]]) -> tuple[list[str], list[Any]]:
        """The names of the columns, and the rows for each list of values. Use it inside a transaction."""
        cursor, bindable = self._connection.cursor(), self._bindable
        found = [cursor.execute(statement, list(map(bindable, values))).fetchall() for values in value_lists]
        return [column[0] for column in cursor.description], found

    def pages(self, statement: str, values: Sequence[Any], size: int) -> Iterator[Page]:
        """A result too large to hold. Use it inside a transaction."""
        cursor = self.execute(statement, values)
        while rows := cursor.fetchmany(size):
            yield Page([column[0] for column in cursor.description], rows)

    def records(self, page: Page) -> list[Row]:
        """Rows as payloads. Values past the last name are left out."""
        names = page.names
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise TransientError(f"{self.address}: the query gives two columns named `{twice}`; rename one with AS")
        return list(map(dict, map(zip, repeat(names), page.rows)))

    def parameter(self, number: int) -> str:
        return f"{self.parameter_mark}{number}"

    def quote_table(self, name: str) -> str:
        return ".".join(map(quote, self.settings.table_parts(name)))

    def insert_statement(
        self, table: Table, names: Sequence[str], source: str, keys: Sequence[str], optional: Collection[str]
    ) -> str:
        statement = f"INSERT INTO {self.quote_table(table.name)} AS stored ({quote_all(names)}) {source}"
        if not keys:
            return statement
        new = {
            column: f"COALESCE(excluded.{column}, stored.{column})" if name in optional else f"excluded.{column}"
            for name in names
            if name not in keys and (column := quote(name))
        }
        statement += f" ON CONFLICT ({quote_all(keys)}) DO "
        if not new:
            return statement + "NOTHING"
        statement += "UPDATE SET " + ", ".join(f"{column} = {value}" for column, value in new.items())
        if table.may_skip_updates:  # PostgreSQL's `*<>` compares bytes, so it suits every type and tells 1.0 from 1.00
            old = ", ".join(f"stored.{column}" for column in new)
            statement += f" WHERE ROW({old})::record *<> ROW({', '.join(new.values())})::record"
        return statement

    def no_unique_index(self) -> TransientError:
        return TransientError(
            f"{self.address}: the table has no primary key or unique index on exactly the `keyColumns`; create one"
        )

    @abstractmethod
    def describe(self, table: str) -> Table | None: ...

    @abstractmethod
    def create(self, table: str, definitions: str) -> None:
        """Make a table that `describe` knows as ours."""

    @abstractmethod
    def insert(
        self, table: Table, names: Sequence[str], rows: list[Row], keys: Sequence[str], optional: Collection[str]
    ) -> None:
        """Write rows in order, each over the one with its `keys`. A row may lack the `optional` names."""

    def type_for(self, rows: list[Row], name: str) -> str:
        """The type of a new column that holds this field without loss."""
        return ""

    def better_type(self, table: Table, column: Column, rows: list[Row]) -> str | None:
        """The type that a column must take to hold its field too, if it is not the one it has."""
        return None

    def lock(self, table: str) -> None:  # noqa: B027 (in SQLite, every transaction that writes does)
        """Keep other writers away until the transaction ends, so that the table can be made or changed."""

    def make_durable(self) -> None:  # noqa: B027 (a server's commit has done so)
        """Return once the committed rows would survive a power cut."""

    def exact(self, expression: str) -> str:
        """SQL for a value in a form that, bound as a parameter, equals it."""
        return expression

    def open_writers(self) -> set[str]:
        """The unfinished transactions that write to what this one has read, and may yet commit rows out of order."""
        return set()

    @abstractmethod
    def _connect(self) -> Any: ...

    def _is_stale(self) -> bool:
        return False

    @abstractmethod
    def _bindable(self, value: Any) -> Any: ...

    @abstractmethod
    def _judge(self, error: Exception) -> PermanentError | TransientError: ...


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Sequence[str]) -> str:
    return ", ".join(map(quote, names))
