"""Read the cells of a rows file as raw values. Each reader raises `ValueError` for a cell that does not fit."""

import re
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from math import floor
from sys import float_info
from typing import NamedTuple

from flowlang.sdk.tables import read_number
from flowlang_processors.habitat.transport import FieldType, RawValue
from flowlang_processors.habitat.values import INTEGER_BITS, LARGEST_FLOAT4, TIME_RANGE, integer_range

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0"), False)
_MAYBE_THOUSANDS = re.compile(r"[+\N{MINUS SIGN}-]?[1-9]\d{0,2}[,.]\d{3}")


class CellReader(NamedTuple):
    read: Callable[[str], RawValue]
    expects: str


def reader_for(field_type: FieldType, column: Sequence[str]) -> CellReader:
    if field_type in INTEGER_BITS:
        allowed = integer_range(field_type)
        return CellReader(
            partial(_integer, allowed),
            f"a whole number from {allowed[0]} to {allowed[-1]}, with no thousands separator",
        )
    # 1,234 could be either, so a comma is a decimal mark only where another cell of the column shows that it is.
    comma = any(cell.count(",") == 1 and "." not in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in column)
    mark = "a decimal comma, as elsewhere in this column," if comma else "a decimal point"
    number = f"a number with {mark} and no thousands separator"
    return {
        FieldType.FLOAT4: CellReader(partial(_number, LARGEST_FLOAT4, comma), f"{number}, up to 3.4e38"),
        FieldType.FLOAT8: CellReader(partial(_number, float_info.max, comma), number),
        FieldType.BOOLEAN: CellReader(_boolean, "true or false"),
        FieldType.STRING: CellReader(str, "text"),
        FieldType.TIME: CellReader(_time, "a time with the year first, such as 2024-07-19T09:12:57Z"),
        FieldType.UUID: CellReader(lambda cell: str(uuid.UUID(cell)), "a UUID of 32 hexadecimal digits"),
    }[field_type]


def _number(largest: float, decimal_comma: bool, cell: str) -> float:
    if not abs(value := read_number(cell, "," if decimal_comma else ".")) <= largest:
        raise ValueError
    return float(value)


def _integer(allowed: range, cell: str) -> int:
    value = int(cell, 0) if cell[:2].lower() in ("0x", "0b") else _number(allowed.stop, "," in cell, cell)
    if value % 1 or int(value) not in allowed or _MAYBE_THOUSANDS.fullmatch(cell):
        raise ValueError
    return int(value)


def _boolean(cell: str) -> bool:
    if (value := _BOOLEANS.get(cell.lower())) is None:
        raise ValueError
    return value


def _time(cell: str) -> int:
    time = datetime.fromisoformat(cell.upper().replace("/", "-").removesuffix(" UTC"))
    seconds = floor(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
    if seconds not in TIME_RANGE:
        raise ValueError
    return seconds
