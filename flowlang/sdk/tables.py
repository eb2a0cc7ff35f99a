"""Read the CSV tables that people keep beside a flow, as spreadsheets save them."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from flowlang.diagnostics import Code, Mistake, SourceFile, codes, nearest
from flowlang.sdk.checker import Checker

SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 20
_IS_NUMBER = {
    point: re.compile(rf"[-+]?(?:\d++[{point}]?\d*+|[{point}]\d++)(?:[eE][-+]?\d++)?", re.ASCII).fullmatch
    for point in ".,"
}
_IS_MANGLED = re.compile(r"\d[.,]\d+E\+\d{2,3}|\d{1,3}([,.\s])\d{3}(?:\1\d{3}){3,}").fullmatch


class Row(NamedTuple):
    line: int
    """Where the row starts. `file.line_span(line)` places a mistake there."""
    cells: list[str]


@dataclass(frozen=True)
class Table:
    columns: list[str]
    """As the header spells them, except that those asked for are spelled as they were asked for."""
    rows: list[Row]
    """Each has a cell for each column."""
    separator: str


def read_rows(file: SourceFile, separator: str) -> Iterator[Row]:
    """The rows that are not blank, with trimmed cells. Raises `Mistake` at a misplaced quote."""
    reader = csv.reader(io.StringIO(file.text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            trimmed = [cell.strip() for cell in cells]
            if any(trimmed):
                yield Row(line, trimmed)
            line = reader.line_num + 1
    except csv.Error:
        message = "a quoted cell in this row is not closed, or has text after its closing quote"
        help = 'a quote inside a quoted cell is written twice: `""`'
        raise Mistake(codes.BAD_TABLE, message, file.line_span(line), help) from None


def read_number(cell: str, point: str, *, whole: bool = False) -> int | float:
    """A trimmed cell's number, whose fraction follows `point`. Integers keep every digit. Raises `ValueError`."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if not _IS_NUMBER[point](cell):
        raise ValueError(cell)
    digits, _, fraction = cell.partition(point)
    if digits.lstrip("+-").isdigit() and (digits == cell or (whole and not fraction.strip("0"))):
        return int(digits)
    number = float(cell.replace(",", "."))
    if whole or not math.isfinite(number):
        raise ValueError(cell)
    return number


def advice_on_number(cell: str, point: str) -> str | None:
    """For a cell that `read_number` refused, if the other decimal separator may be the cause."""
    other = "," if point == "." else "."
    if _IS_NUMBER[other](cell):
        return f'if "{other}" marks the fraction, set `decimalSeparator = "{other}"`; leave it out of thousands'
    return f'leave "{other}" out of thousands' if _IS_NUMBER[point](cell.replace(other, "")) else None


def report_mangled(identifier: str, code: Code, file: SourceFile, line: int, checker: Checker) -> bool:
    """Report an id, such as an IMEI, that a spreadsheet has taken for a number, and say whether it is one."""
    if not _IS_MANGLED(identifier):
        return False
    message = f"`{identifier}` is a long number that a spreadsheet has {'rounded' if 'E' in identifier else 'grouped'}"
    checker.report(code, message, file.line_span(line), "format the column as text, and enter the digits again")
    return True


def read_table(file: SourceFile, needed: Sequence[str], checker: Checker) -> Table:
    """Read a table whose header has the `needed` columns, in any case and order, with or without spaces.

    Finding that header settles the separator and passes over a title. Rows of the wrong width are reported.
    """
    separator, header = _find_header(file, needed)
    columns = _respelled(header.cells, needed)
    while not columns[-1]:
        columns.pop()
    if repeated := next((name for name, count in Counter(columns).items() if name and count > 1), None):
        raise Mistake(codes.BAD_TABLE, f"the header has two columns named `{repeated}`", file.line_span(header.line))
    rows, width = [], len(columns)
    for line, cells in read_rows(file, separator):
        if line <= header.line or cells == header.cells:
            continue
        if len(cells) < width or any(cells[width:]):
            help = f"put quotes around a cell that has {separator!r} in it" if len(cells) > width else None
            message = f"this row has {len(cells)} cell(s), but the header has {width} columns"
            checker.report(codes.BAD_TABLE, message, file.line_span(line), help)
        else:
            rows.append(Row(line, cells[:width]))
    return Table(columns, rows, separator)


def _respelled(headings: list[str], needed: Sequence[str]) -> list[str]:
    """`Flood Level` and `flood_level` stand for `floodLevel`, unless another heading differs from it only in case."""
    exact, present = {name.lower(): name for name in needed}, {heading.lower() for heading in headings}
    loose = {_joined(name): name for name in needed if name.lower() not in present}
    return [exact.get(heading.lower()) or loose.get(_joined(heading), heading) for heading in headings]


def _joined(name: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", name.lower())


def _find_header(file: SourceFile, needed: Sequence[str]) -> tuple[str, Row]:
    candidates = [(separator, row) for separator in SEPARATORS for row in _first_rows(file, separator)]
    if not candidates:
        list(read_rows(file, ","))  # a misplaced quote is the better explanation
        raise Mistake(
            codes.BAD_TABLE, "this table is empty", file.line_span(1), f"its header needs {', '.join(needed)}"
        )

    def fit(candidate: tuple[str, Row]) -> tuple[int, bool, int]:
        row = candidate[1]
        return len({*needed} & {*_respelled(row.cells, needed)}), sum(map(bool, row.cells)) > 1, -row.line

    separator, header = max(candidates, key=fit)
    present = {cell.lower() for cell in _respelled(header.cells, needed)}
    if missing := [name for name in needed if name.lower() not in present]:
        match = nearest(missing[0], header.cells)
        help = f"is `{match}` meant to be `{missing[0]}`?" if match else f"it needs {', '.join(needed)}"
        message = f"the header has no column {', '.join(f'`{name}`' for name in missing)}"
        raise Mistake(codes.BAD_TABLE, message, file.line_span(header.line), help)
    return separator, header


def _first_rows(file: SourceFile, separator: str) -> Iterator[Row]:
    try:
        yield from islice(read_rows(file, separator), _ROWS_SEARCHED_FOR_HEADER)
    except Mistake:
        return  # quotes look misplaced under the wrong separator
