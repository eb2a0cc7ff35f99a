"""Read a secret's `.properties` file. A wrong password shows only as a refused login, so nothing doubtful passes."""

import re

from flowlang.diagnostics import Mistake, Span, codes
from flowlang.sdk.values import parse_properties

_IS_QUOTED = re.compile(r"""\s*[^\s=:]+\s*[=:]\s*(["']).*\1""").fullmatch
_LOSES_A_BACKSLASH = re.compile(r"""(?:[^\\]|\\[\\tnrfu\s=:#!"'])*+\\.""").match
_UP_TO_LAST_BLANKS = re.compile(r"(?:[ \t]*+(?:\\.?|[^ \t]))*+")


def parse_secret_file(text: str, span: Span) -> dict[str, str]:
    """As Java reads it, but for blanks at the end of a line. Raises `Mistake` at `span`, and shows none of the text."""
    lines = [found[0] for found in map(_UP_TO_LAST_BLANKS.match, text.split("\n")) if found]
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith(("#", "!")):
            continue
        if _IS_QUOTED(line):
            help = "remove the quotes; if they belong to it, put a backslash before the first"
            raise Mistake(codes.BAD_VALUE, f"the quotes on line {number} would be part of the value", span, help)
        if _LOSES_A_BACKSLASH(line):
            raise Mistake(codes.BAD_VALUE, f"a backslash on line {number} would be dropped", span, "write it as `\\\\`")
    return parse_properties("\n".join(lines), span)
