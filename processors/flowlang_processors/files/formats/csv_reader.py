"""CSV rows as objects. Cells stay text unless the flow gives their types."""

import codecs
import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from flowlang.sdk import Envelope, PermanentError, Transform, Unreadable, suggest
from flowlang.sdk.tables import advice_on_number, read_number
from flowlang_processors.files.formats import ColumnType
from flowlang_processors.files.formats.csv_header import LINES_SAMPLED, column_names, find_header, find_separator
from flowlang_processors.files.formats.lines import LineReader, not_in, on_lines
from flowlang_processors.files.formats.reader import Records

_BAD_QUOTE = 'a quoted cell is not closed, or has text after its closing quote; a quote inside one is written `""`'
_UNDECODED = re.compile("[\udc80-\udcff]").search
_WORKBOOK = 'this is a workbook or an archive, not CSV; in a spreadsheet, save it as "CSV UTF-8"'
_is_workbook = re.compile("PK\x03\x04|\udcd0\udccf\x11").match
_is_json = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:|\s*[\[{]\s*\Z').match
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class CsvOptions:
    charset: str
    separator: str | None
    columns: Sequence[str]
    """Given for a file that has no header."""
    skip_lines: int | None
    typed: Sequence[str]


class CsvReader(LineReader):
    def __init__(self, memo: dict[str, Any], limit: int, options: CsvOptions) -> None:
        super().__init__(memo, limit)
        self._options = options
        csv.field_size_limit(max(limit, csv.field_size_limit()))

    def take(self, block: bytes, first: int, last: bool) -> tuple[Records, int]:
        raw = block.splitlines(keepends=True)
        charset = self._options.charset
        try:
            lines, clean = [line.decode(charset) for line in raw], True
        except UnicodeError:
            lines, clean = [line.decode(charset, "surrogateescape") for line in raw], False
        if codecs.BOM_UTF8 in block:  # files that were joined keep their marks
            lines = [line.lstrip("\ufeff") for line in lines]
        if "columns" in self.memo:
            records, count = self._rows(lines, first, last, clean)
            if not count and len(block) > self.limit // 2:  # the quote will never be closed
                records, count = self._rows(lines[:1], first, True, clean)
        else:
            records, count = self._head(lines, first)
        records.used = len(block) if count == len(raw) else sum(map(len, raw[:count]))
        return records, count

    def _head(self, lines: list[str], first: int) -> tuple[Records, int]:
        options = self._options
        if first <= (options.skip_lines or 0):
            return Records(), min(len(lines), (options.skip_lines or 0) - first + 1)
        sample = lines[:LINES_SAMPLED]
        if options.columns:
            separator = options.separator or find_separator(sample)
            self.memo.update(columns=list(options.columns), separator=separator, header=None, trim=False)
            return self._rows(lines, first, False, not any(map(_UNDECODED, lines)))
        header = find_header(sample, options.separator, titled=options.skip_lines is None)
        if header is None:
            return Records(), len(sample)
        cells = header.row.cells
        if any(map(_UNDECODED, cells)) or any("\0" in cell for cell in cells):
            raise PermanentError(_WORKBOOK if _is_workbook(lines[0]) else not_in(options.charset))
        if _is_json(lines[0]):
            raise PermanentError("this is JSON, not a table; set `format` to JSON or JSON_LINES")
        trim = len(cells) > 1 and all(cell[:1] == " " for cell in cells[1:] if cell)
        text = lines[header.row.start : header.row.end]
        try:
            cells = next(csv.reader(text, delimiter=header.separator, skipinitialspace=trim, strict=True))
        except csv.Error:
            raise PermanentError(f"in the header, {_BAD_QUOTE}") from None
        if not (names := column_names(cells)):  # an empty row, with blanks before its quotes
            return Records(), header.row.end
        self.memo.update(columns=self._as_typed(names), separator=header.separator)
        self.memo.update(header=cells, trim=trim)
        notice = f"has its header on line {first + header.row.start}; the lines above it are passed over"
        return Records(notice=notice if header.titles else None), header.row.end

    def _as_typed(self, columns: list[str]) -> list[str]:
        """A column that the flow names is spelled as the flow spells it."""
        for name in self._options.typed:
            if name not in columns:
                folded = [column.casefold() for column in columns]
                if name.casefold() not in folded:
                    hint = suggest(name, columns)
                    raise PermanentError(f"the header has no column `{name}`" + (f"; {hint}" if hint else ""))
                columns[folded.index(name.casefold())] = name
        return columns

    def _rows(self, lines: list[str], first: int, closed: bool, clean: bool) -> tuple[Records, int]:
        columns, header, trim = self.memo["columns"], self.memo["header"], self.memo["trim"]
        width = len(columns)
        payloads, numbers, unreadable, count = list[dict[str, str]](), list[int](), list[Unreadable](), 0
        for start, count, cells in self._parse(lines, closed):
            if cells is None:
                reason = _BAD_QUOTE
            elif not (cells and cells[0].strip()) and not any(map(str.strip, cells)):
                continue
            elif not clean and any(map(_UNDECODED, cells)):
                reason = not_in(self._options.charset)
            elif len(cells) == width or (len(cells) > width and not any(map(str.strip, cells[width:]))):
                if cells != header or width == 1:  # files that were joined repeat their header
                    payloads.append(dict(zip(columns, map(str.strip, cells) if trim else cells, strict=False)))
                    numbers.append(first + start)
                continue
            else:
                reason = f"this row has {len(cells)} cell(s), but the table has {width} column(s)"
                if len(cells) > width:
                    reason += (
                        f"; quote a cell that has {self.memo['separator']!r} in it, or set `skipLines` for a title"
                    )
            raw = "".join(lines[start:count]).encode(self._options.charset, "surrogateescape")
            unreadable.append(Unreadable(raw, f"line {first + start}: {reason}"))
        return Records(payloads, 0, on_lines(numbers), unreadable), count

    def _parse(self, lines: list[str], closed: bool) -> Iterator[tuple[int, int, list[str] | None]]:
        """Each row's first line, the line after it, and its cells. A misplaced quote costs only its own line."""
        start = 0
        while start < len(lines):
            base, rest = start, islice(lines, start, None)
            ran_out: list[bool] = []
            reader = csv.reader(
                _noting_the_end(rest, ran_out),
                delimiter=self.memo["separator"],
                skipinitialspace=self.memo["trim"],
                strict=True,
            )
            try:
                for cells in reader:
                    end = base + reader.line_num
                    yield start, end, cells
                    start = end
            except csv.Error:
                if ran_out and not closed:
                    return
                yield start, start + 1, None
                start += 1


def _noting_the_end(lines: Iterator[str], ran_out: list[bool]) -> Iterator[str]:
    yield from lines
    ran_out.append(True)


class ColumnDecoder(Transform):
    """Gives cells their types. One that is empty, or says that it is missing, becomes null."""

    reads_envelope = False
    changes_envelope = False

    def __init__(self, types: Mapping[str, ColumnType], decimal_separator: str, missing: Sequence[str]) -> None:
        self._missing = {"", *(text.casefold() for text in missing)}
        self._point = decimal_separator
        converters: dict[ColumnType, Callable[[str], Any]] = {
            ColumnType.INTEGER: lambda cell: read_number(cell, decimal_separator, whole=True),
            ColumnType.NUMBER: lambda cell: read_number(cell, decimal_separator),
            ColumnType.BOOLEAN: lambda cell: _BOOLEANS[cell.lower()],
        }
        self._columns = [(name, kind, converters[kind]) for name, kind in types.items() if kind in converters]

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        row = payload.copy()
        for name, kind, convert in self._columns:
            cell = row.get(name, "").strip()
            try:
                row[name] = None if cell.casefold() in self._missing else convert(cell)
            except (KeyError, ValueError):
                advice = advice_on_number(cell, self._point) if kind is ColumnType.NUMBER else None
                hint = f"; {advice}" if advice else ""
                expected = "a number" if kind is ColumnType.NUMBER else kind.value
                raise PermanentError(f"column `{name}` has {cell[:50]!r}, which is not {expected}{hint}") from None
        return row
