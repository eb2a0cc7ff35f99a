"""Read the CSV files of `loadQueries`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from flowlang.sdk import Checker, Mistake, SourceFile, Span, nearest
from flowlang.sdk import codes as general
from flowlang.sdk.tables import Row, read_rows
from flowlang_processors.habitat import codes
from flowlang_processors.habitat.query_text import Fault, HintedQuery, read_fields, read_hints, read_options
from flowlang_processors.habitat.transport import Query

COLUMNS = ("id", "fields", "database", "application", "family", "key", "options", "processingHints")
_REQUIRED = COLUMNS[:6]
_SEPARATORS = ";\t|,"  # the comma is last because a list of fields has commas too
_ROWS_SAMPLED = 20
_BY_HEADING = {name.lower(): name for name in COLUMNS} | {"processinghint": "processingHints", "queryid": "id"}


class QueryTable:
    """A header is optional. If there is one it gives the order of the columns, and may add columns of its own."""

    def __init__(self, file: SourceFile, checker: Checker) -> None:
        self._file = file
        self._checker = checker
        self._separator = next((each for each in _SEPARATORS if _is_divided_by(file, each)), ";")
        self._places: Sequence[int | None] = range(len(COLUMNS))
        self._width = len(COLUMNS)
        self.lost_rows = False
        """Whether a mistake kept a row from being read."""

    def read(self) -> Iterator[tuple[HintedQuery, int]]:
        """Each query with its line. Mistakes are reported, and the rows after them are still read."""
        try:
            rows = [row for row in read_rows(self._file, self._separator) if not row.cells[0].startswith("#")]
            if not self._file.text.strip():
                self.lost_rows = True
                self._checker.report(codes.NO_QUERIES, "this file of queries is empty", self._file.line_span(1))
            for row in rows[self._count_titles(rows) :]:
                if _is_header(row):
                    self._take_header(row)
                elif self._fits(row):
                    yield self._query(row), row.line
                else:
                    self.lost_rows = True
        except Mistake as mistake:
            found, self.lost_rows = mistake.diagnostic, True
            self._checker.report(found.code, found.message, found.span, found.help)

    def _count_titles(self, rows: list[Row]) -> int:
        filled = [sum(map(bool, row.cells)) for row in rows[:_ROWS_SAMPLED]]
        first = next((index for index, cells in enumerate(filled) if cells >= len(_REQUIRED)), 0)
        if first and _is_header(rows[first]):
            return first
        titles = next((index for index, cells in enumerate(filled[:first]) if cells > 1), first)
        for row in rows[:titles]:
            if row.cells[0].lower() != "sep=":  # how a spreadsheet notes its separator
                message, help = "this line is not a query, and is taken as a title", "start a comment with `#`"
                self._checker.report(codes.TAKEN_AS_TITLE, message, self._file.line_span(row.line), help)
        return titles

    def _take_header(self, row: Row) -> None:
        names = [_column_of(cell) for cell in row.cells]
        others = [cell for cell, name in zip(row.cells, names, strict=True) if cell and not name]
        span = self._file.line_span(row.line)
        for name in COLUMNS:
            if names.count(name) > 1:
                raise Mistake(general.BAD_TABLE, f"the header has two columns named `{name}`", span)
            # An unknown heading beside a missing one may hold the options or hints, which must not be passed over.
            if name not in names and (name in _REQUIRED or others):
                match = nearest(name, others)
                help = f"is `{match}` meant to be `{name}`?" if match else f"the columns are {', '.join(COLUMNS)}"
                raise Mistake(general.BAD_TABLE, f"the header has no column `{name}`", span, help)
        self._places = [names.index(name) if name in names else None for name in COLUMNS]
        self._width = max(index for index, cell in enumerate(row.cells, 1) if cell)

    def _fits(self, row: Row) -> bool:
        count, separator = len(row.cells), self._separator
        if count > self._width and any(row.cells[self._width :]):
            help = f"put quotes around a cell that has {separator!r} in it"
        elif count > max(place or 0 for place in self._places):
            return True
        elif count == 1 and row.cells[0].count(separator) >= len(_REQUIRED):
            help = "the whole line is in quotes: a spreadsheet has saved it as one cell"
        else:
            help = f"expected `{separator.join(COLUMNS)}`; the last two may be empty, but keep their separators"
        message = f"this row has {count} cell(s), but a query has {self._width}"
        self._checker.report(general.BAD_TABLE, message, self._file.line_span(row.line), help)
        return False

    def _query(self, row: Row) -> HintedQuery:
        cells = ["" if place is None else row.cells[place] for place in self._places]
        query_id, field_text, database, application, family, key, option_text, hint_text = cells
        if not (query_id and database and application and family and key):
            empty = [f"`{name}`" for name, cell in zip(_REQUIRED, cells, strict=False) if not cell and name != "fields"]
            message = f"this query has no {' or '.join(empty)}"
            self._checker.report(general.MISSING_SETTING, message, self._file.line_span(row.line))
        fields, field_faults = read_fields(field_text)
        options, option_faults = read_options(option_text)
        bit_containers, hint_faults = read_hints(hint_text, fields, True)
        for cell, faults in ((field_text, field_faults), (option_text, option_faults), (hint_text, hint_faults)):
            for fault in faults:
                self._checker.report(fault.code, fault.message, self._place(row, cell, fault), fault.help)
        return HintedQuery(Query(query_id, database, application, family, key, fields, options), bit_containers)

    def _place(self, row: Row, cell: str, fault: Fault) -> Span:
        line = self._file.line_span(row.line)
        offset = line.text.rfind(cell) if cell else -1
        if offset < 0:
            return line
        return Span(self._file, line.start + offset + fault.start, line.start + offset + fault.end)


def _is_divided_by(file: SourceFile, separator: str) -> bool:
    with suppress(Mistake):  # quotes look misplaced under the wrong separator
        return any(len(row.cells) >= len(_REQUIRED) for row in islice(read_rows(file, separator), _ROWS_SAMPLED))
    return False


def _column_of(heading: str) -> str | None:
    return _BY_HEADING.get(re.sub(r"[\W_]", "", heading.lower()))


def _is_header(row: Row) -> bool:
    hinted = "database" in (text := "".join(row.cells).lower()) or "family" in text
    return hinted and len({_column_of(cell) for cell in row.cells} - {None}) >= 4
