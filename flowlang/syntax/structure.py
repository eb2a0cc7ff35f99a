"""Match brackets and find where statements end, before the grammar runs.

A parser generator reports a missing `}` at the end of the file, and lets an empty `x =` swallow the next line. This
stage reports such mistakes where they are, and mends the text so that the rest of the file can still be checked.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from flowlang.diagnostics import Code, Diagnostic, Mistake, Span, codes
from flowlang.syntax.masking import MAX_NESTING

_CLOSERS = {"{": "}", "<": ">", "(": ")", "[": "]"}
_MARK = re.compile(r"\bval\s+\w+\s*:\s*[\w.]+<[\w\s,.?<>]*>|->|[<>=!]=|[{}<>()\[\];\n=]")
# A value that cannot be the start of a statement.
_BARE_VALUE = re.compile(r"""[ \t]*(?:[-\d"'(]|(?!(?:else|val|const|private|object|import)\b)\w+\b(?!\s*[=({<]))""")
_NO_VALUE = re.compile(r"\s*(?:[;}>]|\Z|\w+\s*=(?!=)|(?:val|for|const|private|object)\b)")
_BLOCK = re.compile(r"[ \t]*\n\s*\w+\s*[{<]")
_ELSE = re.compile(r"\s*else\b")
_INDENT = re.compile(r"[ \t]*")


@dataclass
class _Open:
    mark: str
    offset: int


class Structure:
    """Masked text, which is mended as mistakes are reported."""

    def __init__(self, span: Span, text: str, diagnostics: list[Diagnostic]) -> None:
        self.text = text
        self.skipped: list[Span] = []
        self._origin = span
        self._diagnostics = diagnostics
        self._boundaries: list[int] = []
        self._closer_of: dict[int, int] = {}

    def span(self, start: int, end: int) -> Span:
        origin = self._origin
        start, end = (min(origin.start + offset, len(origin.file.text)) for offset in (start, end))
        return Span(origin.file, start, end)

    def report(self, code: Code, message: str, start: int, end: int, help: str | None = None) -> None:
        self._diagnostics.append(Diagnostic(code, message, self.span(start, end), help))

    def is_sound(self) -> bool:
        """Find the first mistake, if there is one; report it and mend it."""
        stack: list[_Open] = []
        self._boundaries, self._closer_of = [-1], {}
        for found in _MARK.finditer(self.text):
            mark, offset = found[0], found.start()
            in_parentheses = bool(stack) and stack[-1].mark in "(["
            if in_parentheses and mark in "{};=" and not self._closes_on_its_line(stack[-1]):
                return self._unclosed_parenthesis(stack[-1])
            if len(mark) > 2 or mark == "->" or (in_parentheses and mark not in "()[]"):
                continue
            if mark in "\n;":
                self._boundaries.append(offset)
            elif mark == "=":
                if self._lacks_value(offset):
                    return False
            elif len(mark) == 2 or (mark in "<>" and self._compares(offset)):
                return self._bare_comparison(found)
            elif mark in _CLOSERS:
                self._open(stack, mark, offset)
            elif not self._close(stack, mark, offset):
                return False
        if stack:
            return self._unclosed_parenthesis(stack[-1]) if stack[-1].mark in "([" else self._unclosed_block(stack[-1])
        self._boundaries.append(len(self.text))
        return True

    def statement_around(self, offset: int) -> tuple[int, int]:
        """The statement that holds `offset`, with its block if it opens one. The text must be sound."""
        index = bisect_left(self._boundaries, offset)
        end = self._boundaries[index]
        return self._boundaries[index - 1] + 1, self._closer_of[end] + 1 if end in self._closer_of else end

    def sections(self) -> Iterator[tuple[int, int]]:
        """The text, cut after each outermost block that ends its statement. The text must be sound."""
        start = reached = 0
        for opener, closer in sorted(self._closer_of.items()):
            if opener >= reached:
                reached = closer + 1
                if not _ELSE.match(self.text, reached):
                    yield start, reached
                    start = reached
        yield start, len(self.text)

    def skip(self, start: int, end: int) -> None:
        self.skipped.append(self.span(start, end))
        self._put(start, re.sub(r"[^\n]", " ", self.text[start:end]))

    def _put(self, offset: int, text: str) -> None:
        self.text = self.text[:offset] + text + self.text[offset + len(text) :]

    def _open(self, stack: list[_Open], mark: str, offset: int) -> None:
        if len(stack) == MAX_NESTING:
            message = f"brackets are nested more than {MAX_NESTING} deep"
            raise Mistake(codes.TOO_LARGE, message, self.span(offset, offset + 1), "is a closing bracket missing?")
        stack.append(_Open(mark, offset))
        if mark in "{<":
            self._boundaries.append(offset)

    def _close(self, stack: list[_Open], mark: str, offset: int) -> bool:
        if not stack or (mark in ")]" and stack[-1].mark in "{<"):
            self.report(codes.WRONG_CLOSER, f"this `{mark}` closes nothing", *self._stray_closer(offset))
            self._put(offset, " ")
            return False
        opener = stack.pop()
        if mark != _CLOSERS[opener.mark]:
            if opener.mark in "{<" and stack and self._is_outdented(offset, opener.offset):
                return self._unclosed_block(opener)
            message = f"this `{mark}` does not match the `{opener.mark}` on line {self._line(opener.offset)}"
            self.report(codes.WRONG_CLOSER, message, offset, offset + 1, f"close it with `{_CLOSERS[opener.mark]}`")
            self._put(offset, _CLOSERS[opener.mark])
            return False
        if mark in "}>":
            self._boundaries.append(offset)
            self._closer_of[opener.offset] = offset
        return True

    def _stray_closer(self, offset: int) -> tuple[int, int, str]:
        return offset, offset + 1, "remove it, or add the opening bracket that it belongs to"

    def _unclosed_block(self, opener: _Open) -> bool:
        # The block that lost its bracket took its parent's, which the indentation gives away.
        for start, end in self._closer_of.items():
            if start > opener.offset and self._is_outdented(end, start):
                opener = _Open(self.text[start], start)
                break
        closer = _CLOSERS[opener.mark]
        name = re.search(r"\b(\w++)\s*+$", self.text[self._line_start(opener.offset) : opener.offset])
        message = f"this `{name[1]}` block is never closed" if name else "this block is never closed"
        if not self.text.rstrip(" }>").endswith("\0"):  # else an unclosed string or comment ran to the end
            self.report(codes.UNCLOSED, message, opener.offset, opener.offset + 1, f"add the `{closer}` that ends it")
        indent = self._indent(opener.offset)
        outdent = re.compile(rf"\n(?=[ \t]{{0,{indent}}}\S)").search(self.text, opener.offset)
        body = self.text[opener.offset + 1 : outdent.start()] if outdent else ""
        if outdent and body.strip() and body.count("(") == body.count(")"):
            self._put(outdent.start(), closer)
        else:
            self.text += closer
        self.skipped.append(self.span(opener.offset, opener.offset))
        return False

    def _closes_on_its_line(self, opener: _Open) -> bool:
        line = self.text[opener.offset : self._line_end(opener.offset)]
        return line.count(opener.mark) <= line.count(_CLOSERS[opener.mark])

    def _unclosed_parenthesis(self, opener: _Open) -> bool:
        end = self._line_end(opener.offset)
        if "\0" not in self.text[opener.offset : end]:  # else an unclosed string, already reported, is the cause
            help = f"add the `{_CLOSERS[opener.mark]}` that ends it"
            self.report(codes.UNCLOSED, f"this `{opener.mark}` is never closed", opener.offset, opener.offset + 1, help)
        self._skip_rest_of_line(opener.offset)
        return False

    def _lacks_value(self, offset: int) -> bool:
        before = self.text[self._boundaries[-1] + 1 : offset]
        swallowed = _BLOCK.match(self.text, offset + 1) and not re.search(r"\bval\s", before)
        is_empty = swallowed or _NO_VALUE.match(self.text, offset + 1)
        if not is_empty or not (name := re.search(r"\b(\w++)\s*+$", before)):
            return False
        help = "give a value after `=`"
        start = offset - len(before) + name.start()
        self.report(codes.MISSING_VALUE, f"`{name[1]}` has no value", start, offset + 1, help)
        self.skip(offset - len(before) if re.search(r"\bval\s+\w+\s*$", before) else start, offset + 1)
        return True

    def _compares(self, offset: int) -> bool:
        before = self.text[self._boundaries[-1] + 1 : offset]
        return "=" in before and bool(_BARE_VALUE.match(self.text, offset + 1))

    def _bare_comparison(self, found: re.Match[str]) -> bool:
        before = self.text[self._boundaries[-1] + 1 : found.start()]
        if found[0] == "==" and re.fullmatch(r"\s*\w+\s*", before):
            help = "a property is set with a single `=`"
        elif re.search(r"=\s*envelope\b", before):
            help = "an expression is text: put it in quotes"
        else:
            help = f"write `(a {found[0]} b)`: outside parentheses `<` and `>` are brackets"
        self.report(codes.BARE_COMPARISON, "a comparison must stand inside parentheses", *found.span(), help)
        self._skip_rest_of_line(found.start())
        return False

    def _skip_rest_of_line(self, offset: int) -> None:
        """Skip a statement that cannot be delimited, but keep the brackets that its line leaves open or closes."""
        start, end = self._boundaries[-1] + 1, self._line_end(offset)
        tail = re.search(r"[{}][{}\s]*$|<\s*$", self.text[offset + 1 : end])
        self.skip(start, offset + 1 + tail.start() if tail else end)
        if tail and tail[0][0] in "{<":
            self._put(start, "\0")  # the grammar will refuse this, and the block is skipped with it

    def _is_outdented(self, closer: int, opener: int) -> bool:
        return closer - self._line_start(closer) == self._indent(closer) < self._indent(opener)

    def _line(self, offset: int) -> int:
        return self.span(offset, offset).line

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def _indent(self, offset: int) -> int:
        found = _INDENT.match(self.text, self._line_start(offset))
        return len(found[0]) if found else 0
