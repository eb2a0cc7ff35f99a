"""The third pass: hexadecimal constants, names, BLOCK DATA and IMPLICIT NONE."""

import re
from collections.abc import Iterator, Mapping

from flowlang_processors.orpg.fortran.statements import CONSTANT, Edit, Statement

NAME = re.compile(r"(?<![\w$])[A-Za-z][\w$]*")

_QUOTED_HEX = re.compile(rf"(?<![\w$'\"{CONSTANT}])[XYZ]'({CONSTANT}+)'", re.I)
_BARE_HEX = re.compile(r"(?<=[/,*])\s*(Z\s*([0-9A-F]+))\s*(?=[,/])", re.I)
_DIGITS = re.compile(r"[0-9A-Fa-f]+")
_DECLARATION = re.compile(r"(?:INTEGER|LOGICAL|REAL|BYTE)(?:\*(\d+))?")
_CONVERSION = re.compile(r"(?<![\w$])(INT|REAL|DBLE)\s*\(\s*$", re.I)
_TARGET = re.compile(rf"({NAME.pattern})\s*(?:\((?:[^()=]|\([^()]*\))*\)\s*)?=\s*$")
_BITWISE_CALL = re.compile(r"(?<![\w$])(?:IAND|IOR|IEOR)\s*\(", re.I)
_WHOLE_CONSTANT = re.compile(r"\s*INT\(Z'\w+'\)\s*")


class Rewriter:
    def __init__(self, renames: Mapping[str, str], cut_names: bool) -> None:
        self._renames = renames
        self._cut_names = cut_names
        self._start_unit()

    def _start_unit(self) -> None:
        self._in_unit = self._in_block_data = self._has_implicit_none = False
        self._parameters: set[str] = set()
        self._halfwords: set[str] = set()

    def keeps(self, statement: Statement) -> bool:
        """Rewrite a statement, and tell whether it stays code."""
        squeezed = statement.squeezed
        if statement.ends_unit:
            if self._in_block_data:
                self._in_block_data = False
                return False
            self._start_unit()
            return True
        # A block data file is included in a routine, whose declarations it joins. On its own it is valid as it is.
        if self._in_unit and squeezed.startswith("BLOCKDATA") and statement.starts_unit:
            self._in_block_data = True
            return False
        self._in_unit = True
        if squeezed == "IMPLICITNONE":
            is_first = not (self._has_implicit_none or self._in_block_data)
            self._has_implicit_none |= is_first
            return is_first
        if squeezed.startswith("PARAMETER"):
            self._parameters.update(re.findall(r"(?<![\w$])([\w$]++)=", squeezed.removeprefix("PARAMETER")))
        if squeezed.startswith("INTEGER*2"):
            self._halfwords.update(NAME.findall(re.sub(r"\(.*?\)|/.*?/", "", squeezed.removeprefix("INTEGER*2"))))
        if not squeezed.startswith("FORMAT(") or "=" in squeezed:
            if self._renames or self._cut_names:
                statement.edit(self._renamed(statement))
            statement.edit(self._hexadecimal(statement, squeezed))
            statement.edit(_widened_operands(statement))
        return True

    def _renamed(self, statement: Statement) -> Iterator[Edit]:
        for found in NAME.finditer(statement.mask):
            name = self._renames.get(found[0], found[0])
            name = name.partition("__")[0] if self._cut_names else name
            is_prefix = len(found[0]) == 1 and statement.mask.startswith("'", found.end())
            if name != found[0] and not is_prefix:
                yield Edit(*found.span(), name)

    def _hexadecimal(self, statement: Statement, squeezed: str) -> Iterator[Edit]:
        mask = statement.mask
        constants = [(*found.span(), statement.text[slice(*found.span(1))]) for found in _QUOTED_HEX.finditer(mask)]
        declaration, lists = _DECLARATION.match(squeezed), []
        if (declaration or squeezed.startswith("DATA")) and "/" in mask and not _assigns(mask):
            slashes = [at for at, character in _outside_parentheses(mask) if character == "/"]
            lists = [range(*pair) for pair in zip(slashes[::2], slashes[1::2], strict=False)]
        for values in lists:
            for found in _BARE_HEX.finditer(mask, values.start, values.stop + 1):
                if found[1].upper() not in self._parameters:
                    constants.append((*found.span(1), found[2]))
        for start, end, written in constants:
            if not _DIGITS.fullmatch(digits := written.replace(" ", "")):
                continue
            if not any(start in values for values in lists):
                if int(digits, 16) >> 15 == 1 and self._goes_to_halfword(mask, start, end):
                    yield Edit(start, end, f"INT(Z'{digits}',2)")  # as a word, it would overflow
                elif mask[start] not in "Zz" or not _CONVERSION.search(mask, 0, start):
                    yield Edit(start, end, f"INT(Z'{digits}')")
            elif declaration:  # gfortran takes no hexadecimal constant there
                yield Edit(start, end, str(_signed(int(digits, 16), 8 * min(int(declaration[1] or 4) or 4, 8))))
            else:
                yield Edit(start, end, f"Z'{digits}'")

    def _goes_to_halfword(self, mask: str, start: int, end: int) -> bool:
        target = _TARGET.search(mask, 0, start)
        return bool(target and target[1].upper() in self._halfwords and mask[end:].lstrip()[:1] in ",)")


def _widened_operands(statement: Statement) -> Iterator[Edit]:
    """gfortran wants both operands of IAND in one size, so a halfword beside a constant is widened, as on OS/32."""
    mask = statement.mask
    for call in _BITWISE_CALL.finditer(mask):
        ends = (at for at, character in _outside_parentheses(mask, call.end()) if character in ",)")
        comma, close = next(ends, 0), next(ends, 0)
        if close and mask[comma] + mask[close] == ",)":
            operands = [(call.end(), comma), (comma + 1, close)]
            others = [(start, end) for start, end in operands if not _WHOLE_CONSTANT.fullmatch(mask, start, end)]
            if len(others) == 1:
                start, end = others[0]
                yield from (Edit(start, start, "INT("), Edit(end, end, ")"))


def _outside_parentheses(mask: str, start: int = 0) -> Iterator[tuple[int, str]]:
    depth = 0
    for found in re.compile(r"[()/,=]").finditer(mask, start):
        if depth <= 0 and found[0] != "(":
            yield found.start(), found[0]
        depth += (found[0] == "(") - (found[0] == ")")


def _assigns(mask: str) -> bool:
    return any(character == "=" for _, character in _outside_parentheses(mask))


def _signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) == 1 else value
