import re
import unicodedata
from enum import Enum
from typing import Any

from flowlang.sdk import (
    DROP,
    Checker,
    Code,
    Context,
    Envelope,
    PermanentError,
    SourceFile,
    Spel,
    Transform,
    codes,
    describe,
    setting,
)
from flowlang.sdk.tables import advice_on_number, read_number, read_table, report_mangled
from flowlang_processors.core.placement import PlacingSpec, require_object
from flowlang_processors.core.values import as_text, excerpt, plain_key, require_key

BAD_KEY = Code("C002", "a lookup table's key that is empty, repeated or rounded by a spreadsheet")

_PLAIN_CHARACTERS = str.maketrans("\xa0\uff10\uff11\uff12\uff13\uff14\uff15\uff16\uff17\uff18\uff19", " 0123456789")
_WHOLE_WITH_FRACTION = re.compile(r"(-?[0-9]+)\.0+")


class OnMissingKey(Enum):
    FAIL = "the message is a dead letter that names the key"
    PASS = "the message goes on as it is"
    DROP = "the message is filtered out"


class Lookup(PlacingSpec):
    """Finds a message's row in a CSV table, which is read again whenever it is edited.

    By default the row's other columns are added to the payload. `targetField` or `stashKey` takes the whole row as an
    object instead. Cells are text, except in `numberColumns`.
    """

    example = """
        readFiles { id = "readings"; path = "readings.jsonl"; format = FileFormat.JSON_LINES }
        lookup {
            id = "station"
            table = File("stations.csv")
            keyColumn = "station"
            keyExpr = "envelope.payload.station"
        }
    """

    table: SourceFile = setting("The CSV file, in UTF-8, with a header.")
    key_column: str = setting("The column that identifies a row.", minLength=1)
    key_expr: Spel = setting("The message's key: text or a number.")
    columns: tuple[str, ...] = setting("The other columns to take, in any letter case. By default, all.", default=())
    number_columns: tuple[str, ...] = setting("Columns of numbers. An empty cell in one is null.", default=())
    decimal_separator: str = setting("What those numbers have before a fraction.", default=".", enum=[".", ","])
    ignore_case: bool = setting("Compare keys in any letter case.", default=False)
    on_missing_key: OnMissingKey = setting("What to do when no row has the key.", default=OnMissingKey.FAIL)

    def check(self, checker: Checker) -> None:
        super().check(checker)
        named = list(dict.fromkeys(map(str, (self.key_column, *self.columns, *self.number_columns))))
        table = read_table(self.table, named, checker)
        taken = [(at, name) for at, name in enumerate(table.columns) if (name in named if self.columns else name)]
        self.rows: dict[str, dict[str, Any]] = {}
        first_lines: dict[str, int] = {}
        for line, cells in table.rows:
            row: dict[str, Any] = {name: cells[at] for at, name in taken}
            key = row[self.key_column]
            for name in self.number_columns:
                row[name] = self._number(cells[table.columns.index(name)], name, line, checker)
            folded = key.casefold() if self.ignore_case else key
            first_line, first_row = first_lines.setdefault(folded, line), self.rows.setdefault(folded, row)
            self._check_key(key, line, first_line if first_row != row else None, checker)
        for key, row in list(self.rows.items()):
            self.rows.setdefault(_usual_spelling(key), row)

    def _check_key(self, key: str, line: int, differing_line: int | None, checker: Checker) -> None:
        if report_mangled(key, BAD_KEY, self.table, line, checker):
            return
        if not key:
            message, help = f"this row has no `{self.key_column}`", None
        elif differing_line:
            message, help = f"`{key}` is the key of two different rows", f"the other is on line {differing_line}"
        else:
            return
        checker.report(BAD_KEY, message, self.table.line_span(line), help)

    def _number(self, cell: str, column: str, line: int, checker: Checker) -> int | float | None:
        try:
            return read_number(cell, self.decimal_separator) if cell else None
        except ValueError:
            help = advice_on_number(cell, self.decimal_separator) or "leave the cell empty if it has no value"
            message = f"`{excerpt(cell)}` in the column `{column}` is not a number"
            checker.report(codes.BAD_TABLE, message, self.table.line_span(line), help)
            return None

    def build(self, context: Context) -> Transform:
        return _RowFinder(self, context)


def _usual_spelling(key: str) -> str:
    """Without a no-break space, a wide digit, a detached accent, or the `.0` that tools give a whole number."""
    if whole := _WHOLE_WITH_FRACTION.fullmatch(key):
        return whole[1]
    return unicodedata.normalize("NFC", key).translate(_PLAIN_CHARACTERS)


class _RowFinder(Transform):
    def __init__(self, spec: Lookup, context: Context) -> None:
        self.keeps_payload = self.changes_envelope = spec.stash_key is not None
        self.reads_envelope = self.changes_envelope or spec.key_expr.reads_envelope
        self._spec, self._key, self._place = spec, spec.key_expr.bind(context), spec.placement(self._merge)

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        spec, key = self._spec, self._key(payload, envelope)
        if type(key) is not str:
            if isinstance(key, dict | list):
                raise PermanentError(f"`keyExpr` gives {describe(key)}, but a key is text or a number")
            key = "" if key is None and spec.on_missing_key is not OnMissingKey.FAIL else require_key(key)
            key = as_text(plain_key(key))
        folded = key.strip().casefold() if spec.ignore_case else key.strip()
        row = spec.rows.get(folded) or spec.rows.get(_usual_spelling(folded))
        if row is not None:
            return self._place(row, payload, envelope)
        if spec.on_missing_key is OnMissingKey.FAIL:
            raise PermanentError(f"{spec.table.path.name} has no row whose {spec.key_column} is `{excerpt(key)}`")
        return DROP if spec.on_missing_key is OnMissingKey.DROP else payload

    def _merge(self, row: dict[str, Any], payload: Any, envelope: Envelope) -> dict[str, Any]:
        merged, key_column = require_object(payload).copy(), self._spec.key_column
        for name, cell in row.items():
            if name != key_column and merged.setdefault(name, cell) != cell:
                raise PermanentError(
                    f"the table's `{name}` would replace the payload's; set `targetField` or `columns`"
                )
        return merged
