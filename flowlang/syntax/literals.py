"""Read numbers and strings as Kotlin does."""

import math
import re
from collections.abc import Callable

from flowlang.diagnostics import Mistake, Span, Text, codes
from flowlang.syntax import tree
from flowlang.syntax.masking import end_of_template

_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f", **{mark: mark for mark in "'\"\\$/"}}
_TEMPLATE = r"\$\{|\$[^\W\d]\w*"
_IN_RAW_STRING = re.compile(_TEMPLATE)
_IN_STRING = re.compile(_TEMPLATE + r"|(?:\\u[0-9a-fA-F]{4})+|\\.")
_MAX_DIGITS = 100


def read_number(span: Span) -> tree.Literal:
    text = span.text
    if len(text) > _MAX_DIGITS:
        raise Mistake(codes.TOO_LARGE, f"this number has more than {_MAX_DIGITS} characters", span)
    try:
        if text.isascii():
            if text[:2].lower() in ("0x", "0b"):
                return tree.Literal(span, int(text.removesuffix("L"), 0))
            if re.fullmatch(r"[\d_]+L?", text):
                return tree.Literal(span, int(text.removesuffix("L")))
            if math.isfinite(value := float(re.sub("[fF]$", "", text))):
                return tree.Literal(span, value)
    except ValueError:
        pass
    help = "write a number such as `1_000`, `2.5` or `1e-05`; a unit is part of the setting's name"
    raise Mistake(codes.BAD_LITERAL, f"`{text}` is not a number", span, help)


def read_string(span: Span, parse_expression: Callable[[Span], tree.Node]) -> tree.Template:
    file, raw = span.file, span.text.startswith('"""')
    quote_length = 3 if raw else 1
    position, end = span.start + quote_length, span.end - quote_length
    parts: list[Text | tree.Node] = []
    while found := (_IN_RAW_STRING if raw else _IN_STRING).search(file.text, position, end):
        parts.append(_verbatim(Span(file, position, found.start())))
        position = found.end()
        if found[0] == "${":
            position = end_of_template(file, found.start())
            parts.append(parse_expression(Span(file, found.end(), position - 1)))
        elif found[0][0] == "$":
            parts.append(tree.Name(Span(file, *found.span()), found[0][1:]))
        else:
            parts.append(_unescape(Span(file, *found.span())))
    parts.append(_verbatim(Span(file, position, end)))
    return tree.Template(span, parts)


def _verbatim(span: Span) -> Text:
    return Text.written(span.text, span)


def _unescape(span: Span) -> Text:
    escape = span.text
    try:
        if len(escape) == 2:
            return Text.written(_ESCAPES[escape[1]], span)
        return Text.written(bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be"), span)
    except (KeyError, UnicodeError):
        help = 'write a backslash as `\\\\`, or use a raw string: `"""..."""`'
        raise Mistake(codes.BAD_LITERAL, f"`{escape}` is not an escape", span, help) from None
