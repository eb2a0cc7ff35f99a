"""Formats with a record on each line."""

import codecs
import io
import re
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

from flowlang.sdk import Envelope, PermanentError, Transform, Unreadable
from flowlang_processors.files.formats.reader import Reader, Records, as_size

_EXCERPT = 1000
_INDENTED_DOCUMENT = re.compile(rb"\[\s*\n|\{\s*\n[ \t]+\"").match


class TextDecoder(Transform):
    reads_envelope = False
    changes_envelope = False

    def __init__(self, charset: str) -> None:
        self._charset = charset

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        try:
            return payload.decode(self._charset) if isinstance(payload, bytes) else payload
        except UnicodeError:
            raise PermanentError(not_in(self._charset)) from None


def not_in(charset: str) -> str:
    name = charset.removesuffix("-sig").upper()
    return f'this is not {name} text; set `characterSet` to what the file is in, such as "windows-1252"'


def mark_length(data: bytes) -> int:
    """How many bytes at the start of a file are a byte-order mark."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise PermanentError('this is UTF-16 text; set `characterSet = "UTF-16"`')
    return len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0


class LineReader(Reader):
    """Finds the complete lines, counts them, and passes over any that is too long."""

    def __init__(self, memo: dict[str, Any], limit: int) -> None:
        super().__init__(memo)
        self.limit = limit

    def take(self, block: bytes, first: int, last: bool) -> tuple[Records, int]:
        """The records in some whole lines, the first of which has the number `first`, and how many lines they use."""
        raise NotImplementedError

    def cut(self, data: bytes, last: bool) -> Records:
        memo = self.memo
        if not memo and (mark := mark_length(data)):
            memo["lines"] = 0
            return Records(used=mark)
        if memo.get("skipping"):
            end = data.find(b"\n") + 1
            memo["skipping"] = not end
            return Records(used=end or len(data))
        first = memo.get("lines", 0) + 1
        is_capped = len(data) > self.limit
        last = last and not is_capped
        end = len(data) if last else _end_of_lines(data, self.limit + 1)
        if is_capped and not end:
            memo.update(lines=first, skipping=True)
            reason = f"line {first} is longer than {as_size(self.limit)} (`maxMessageBytes`)"
            return Records(used=self.limit, unreadable=[Unreadable(data[:_EXCERPT], reason)], lossy=True)
        if not end:
            return Records()
        records, count = self.take(data[:end], first, last)
        if count:
            memo["lines"] = first - 1 + count
        return records


def _end_of_lines(data: bytes, within: int) -> int:
    return data.rfind(b"\n", 0, within) + 1 or data.rfind(b"\r", 0, min(within, len(data)) - 1) + 1


def _lines(block: bytes) -> list[bytes]:
    # `readlines` is four times as quick as `split`, and twice as quick as `count`.
    return io.BytesIO(block).readlines() if b"\n" in block else block.splitlines(keepends=True)


def on_lines(numbers: Sequence[int]) -> Callable[[int], str]:
    return lambda index: f"line {numbers[index]}"


class JsonLinesReader(LineReader):
    def take(self, block: bytes, first: int, last: bool) -> tuple[Records, int]:
        if first == 1 and _INDENTED_DOCUMENT(block):
            raise PermanentError("this is one JSON document over many lines; set `format = FileFormat.JSON`")
        if self.skims and block.endswith(b"\n"):
            return Records(used=len(block), later=lambda: self._split(block, first)[0]), len(_lines(block))
        return self._split(block, first)

    def _split(self, block: bytes, first: int) -> tuple[Records, int]:
        lines = _lines(block)
        count = len(lines)
        numbers: Sequence[int] = range(first, first + count)
        if any(map(bytes.isspace, lines)):
            numbers = [number for number, line in zip(numbers, lines, strict=True) if not line.isspace()]
            lines = [lines[number - first] for number in numbers]
        return Records(lines, len(block), on_lines(numbers)), count


class TextLinesReader(LineReader):
    """Gives text. A line that cannot be decoded stays bytes, for the decoder to refuse."""

    def __init__(self, memo: dict[str, Any], limit: int, charset: str, keep_blank: bool) -> None:
        super().__init__(memo, limit)
        self._charset = charset
        self._keep_blank = keep_blank

    def take(self, block: bytes, first: int, last: bool) -> tuple[Records, int]:
        raw, lines = block.splitlines(), list[Any]()
        try:
            lines = list(map(bytes.decode, raw, repeat(self._charset)))
            may_have_blanks = not all(lines) or any(map(str.isspace, lines))
        except UnicodeError:
            lines, may_have_blanks = [decoded(line, self._charset) for line in raw], True
        count = len(lines)
        numbers: Sequence[int] = range(first, first + count)
        if may_have_blanks and not self._keep_blank:
            numbers = [number for number, line in zip(numbers, lines, strict=True) if line and not line.isspace()]
            lines = [lines[number - first] for number in numbers] if len(numbers) < count else lines
        return Records(lines, len(block), on_lines(numbers)), count


def decoded(line: bytes, charset: str) -> str | bytes:
    try:
        return line.decode(charset)
    except UnicodeError:
        return line
