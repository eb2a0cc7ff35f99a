"""Blank out comments and the insides of strings, so that later stages see only structure."""

import re
from dataclasses import dataclass, field

from flowlang.diagnostics import Diagnostic, Mistake, SourceFile, Span, codes

MAX_NESTING = 32
MAX_TEMPLATE_NESTING = 8

_OPENING = re.compile(r'''//[^\n]*|/\*|"""|"|'(?:\\u\w{4}|\\.|[^'\\\n])'|[^\S \t\n]|\x00''')
_OPENING_IN_TEMPLATE = re.compile(_OPENING.pattern + "|[{}]")
_IN_COMMENT = re.compile(r"/\*|\*/")
_IN_STRING = re.compile(r'\\[^\n]|\$\{|"|\n')
_IN_RAW_STRING = re.compile(r'\$\{|"{3,}')


@dataclass
class Masked:
    text: str
    """As long as the original, so offsets stay valid."""
    comments: list[Span] = field(default_factory=list)
    problems: list[Diagnostic] = field(default_factory=list)


def mask(span: Span) -> Masked:
    """A NUL, or an unclosed string or comment, is reported, and masked as a character that the grammar refuses."""
    file, masked, pieces, position = span.file, Masked(""), [], span.start
    while found := _OPENING.search(file.text, position, span.end):
        start, opening = found.start(), found[0]
        pieces.append(file.text[position:start])
        try:
            position = _end_of(file, found, 0)
        except Mistake as mistake:
            masked.problems.append(mistake.diagnostic)
            line_end = file.line_span(file.position(start)[0]).end
            position = min(line_end, span.end) if opening == '"' else span.end
            pieces.append("\0".ljust(position - start))
            continue
        if opening[0] in "\"'":
            quote = opening if opening[0] == '"' else "'"
            pieces.append(quote + " " * (position - start - 2 * len(quote)) + quote)
        else:
            pieces.append(re.sub(r"[^\n]", " ", file.text[start:position]))
            if opening[0] == "/":
                masked.comments.append(Span(file, start, position))
    masked.text = "".join(pieces) + file.text[position : span.end]
    return masked


def end_of_template(file: SourceFile, start: int, depth: int = 0) -> int:
    """The offset after the `}` that closes the `${` at `start`."""
    if depth >= MAX_TEMPLATE_NESTING:
        message = f"templates are nested more than {MAX_TEMPLATE_NESTING} deep"
        raise Mistake(codes.TOO_LARGE, message, Span(file, start, start + 2), "give the inner string a `val`")
    position = start + 2
    try:
        while (found := _OPENING_IN_TEMPLATE.search(file.text, position)) and found[0] != "{":
            if found[0] == "}":
                return found.end()
            position = _end_of(file, found, depth + 1)
    except Mistake as mistake:
        if mistake.diagnostic.code is codes.TOO_LARGE:
            raise
    help = "close it with `}`, or write a plain dollar sign as `${'$'}`"
    raise Mistake(codes.UNCLOSED, "this `${` is never closed", Span(file, start, start + 2), help)


def _end_of(file: SourceFile, opening: re.Match[str], depth: int) -> int:
    if opening[0] == "\0":
        help = "save the file as UTF-8; UTF-16, and a save that was cut short, leave these"
        raise Mistake(codes.UNEXPECTED_TEXT, "there is a NUL character here", Span(file, *opening.span()), help)
    if opening[0] == "/*":
        return _end_of_comment(file, opening)
    if opening[0][0] == '"':
        return _end_of_string(file, opening, depth)
    return opening.end()


def _end_of_comment(file: SourceFile, opening: re.Match[str]) -> int:
    depth = 0
    for mark in _IN_COMMENT.finditer(file.text, opening.start()):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    help = "close it with `*/`; comments nest, so each `/*` inside needs its own"
    raise Mistake(codes.UNCLOSED, "this comment is never closed", Span(file, *opening.span()), help)


def _end_of_string(file: SourceFile, opening: re.Match[str], depth: int) -> int:
    raw, position = opening[0] == '"""', opening.end()
    while (found := (_IN_RAW_STRING if raw else _IN_STRING).search(file.text, position)) and found[0] != "\n":
        if found[0][0] == '"':
            return found.end()
        position = end_of_template(file, found.start(), depth) if found[0] == "${" else found.end()
    help = 'close it with `"""`' if raw else 'close it with `"` on this line; a string of several lines takes `"""`'
    raise Mistake(codes.UNCLOSED, "this string is never closed", Span(file, *opening.span()), help)
