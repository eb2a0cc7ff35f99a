"""Find a table's separator and header, as spreadsheets and loggers save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from flowlang.sdk.tables import SEPARATORS

LINES_SAMPLED = 50
_DECLARED_SEPARATOR = re.compile(r'(?i)"?sep=(.)"?\s*').fullmatch
_is_numeric = re.compile(r"\s*[-+]?\d[\d.,]*\s*").fullmatch
_may_be_data = re.compile(r"(?i)\s*(?:[-+<>]?\d.*|nan|n/?a|null|none|-+)\s*").fullmatch


class Row(NamedTuple):
    start: int
    end: int
    """How many lines the file has up to and including this row."""
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Header(NamedTuple):
    separator: str
    row: Row
    titles: int
    """How many rows above it are no part of the table."""


def find_header(lines: list[str], separator: str | None, *, titled: bool = True) -> Header | None:
    """The header among the first lines of a file, or None if they are all blank."""
    if declared := _DECLARED_SEPARATOR(lines[0]):
        separator, lines = separator or declared[1], ["", *lines[1:]]
    separator = separator or find_separator(lines)
    rows = _rows(lines, separator)
    if not rows:
        return None
    if not titled:
        return Header(separator, rows[0], 0)
    width = _usual_width(rows)
    index = next((index for index in range(len(rows) - 1) if not _is_title(rows, index, width)), len(rows) - 1)
    if not rows[0].cells[0].startswith("#") and _all_numeric(rows[index]):
        index = 0  # what follows is data, so the narrow row is the header after all
    return Header(separator, rows[index], index)


def find_separator(lines: list[str]) -> str:
    """The separator under which most rows have the same width, and are wider than one cell."""

    def fit(separator: str) -> tuple[int, int]:
        rows = _rows(lines, separator)
        width = _usual_width(rows)
        return (sum(len(row.cells) == width for row in rows), width) if width > 1 else (0, 0)

    return max(SEPARATORS, key=fit)


def column_names(cells: Iterable[str]) -> list[str]:
    """Trimmed and distinct. A column with no name is named after its place, unless it is at the end."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    distinct: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        name = name or f"column{place}"
        while name in distinct:
            name = f"{name}_{place}"
        distinct[name] = None
    return list(distinct)


def _rows(lines: list[str], separator: str) -> list[Row]:
    reader, rows, start = csv.reader(lines, delimiter=separator), [], 0
    with suppress(csv.Error):
        for cells in reader:
            rows.append(Row(start, reader.line_num, cells))
            start = reader.line_num
    return [row for row in rows if row.filled]


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if not row.cells[0].startswith("#"))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _is_title(rows: list[Row], index: int, width: int) -> bool:
    row, following = rows[index], rows[index + 1]
    cells = [cell.strip() for cell in row.cells]
    if cells[0].startswith("#"):
        if width == 1:
            return row.cells[0].startswith("# ")
        is_sentence = " " in row.cells[0]
        if len(cells) != width or row.filled == 1 or (is_sentence and not any(map(_is_numeric, following.cells))):
            return True
    if width > 1 and row.filled == 1 and (cells[0] or width > 2):
        return True
    # A row with several cells is a title only if a better header stands below it.
    at = next((at for at in range(index + 1, len(rows)) if rows[at].filled == width), None)
    if at is None or any(map(_is_numeric, rows[at].cells)):
        return False
    is_double_spaced = at + 1 < len(rows) and rows[at + 1].start > rows[at].end
    is_set_apart = rows[at].start - row.end > at - index - 1 and not is_double_spaced
    heads_numbers = _has_a_column_of_numbers(rows[at + 1 :], width)
    if not any(cells[width - 1 :]):  # narrower than the table
        return heads_numbers or is_set_apart
    if any(map(_may_be_data, rows[at].cells)):
        return False
    # A column of row names often has no name itself.
    could_be_header = all(cells[1:width]) and not any(cells[width:])
    return heads_numbers and (is_set_apart or not could_be_header)


def _has_a_column_of_numbers(rows: list[Row], width: int) -> bool:
    columns = zip(*(row.cells[:width] for row in rows if len(row.cells) >= width), strict=True)
    filled = ([cell for cell in column if cell.strip()] for column in columns)
    return any(2 * sum(map(bool, map(_is_numeric, cells))) > len(cells) for cells in filled)


def _all_numeric(row: Row) -> bool:
    return all(_is_numeric(cell) for cell in row.cells if cell.strip())
