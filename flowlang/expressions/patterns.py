"""Regular expressions that give up, so that no payload can hold a flow still by making one backtrack."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from flowlang.expressions.faults import LIMIT, MAX_CHARACTERS, Fault, check_length, quoted

MAX_SECONDS = 1.0
_MAX_REPEATS = 100_000


class Pattern:
    def __init__(self, written: str, translated: str, flags: str) -> None:
        import regex  # slow to load, and most flows have no pattern

        self.written = written
        repeats = 1
        for count in re.findall(r"\{(\d{1,9})", translated):  # the library unrolls these while it compiles
            repeats = repeats * max(int(count), 1) if re.search(rf"\)\{{{count}", translated) else repeats
            if max(repeats, int(count)) > _MAX_REPEATS:
                raise self._malformed(f"it repeats a part more than {_MAX_REPEATS:,} times")
        try:
            self._compiled = regex.compile(
                translated, regex.V1 | sum(getattr(regex, flag.upper()) for flag in set(flags))
            )
        except regex.error as error:
            raise self._malformed(_reason(getattr(error, "msg", ""))) from None
        except (RecursionError, OverflowError, ValueError):
            raise self._malformed("it is too large, or its flags clash") from None
        self.groups = self._compiled.groups

    def _malformed(self, reason: str) -> Fault:
        return Fault("FORX0002", f"{quoted(self.written)} is not a regular expression: {reason}")

    def _gave_up(self, text: str) -> Fault:
        doing = f"the regular expression {quoted(self.written)} took more than {_seconds(text):.0f} s"
        return Fault(LIMIT, f"{doing} on {quoted(text)}")

    def search(self, text: str) -> bool:
        try:
            return self._compiled.search(text, None, None, False, False, _seconds(text)) is not None
        except (TimeoutError, MemoryError):
            raise self._gave_up(text) from None

    def matches_all(self, text: str) -> bool:
        try:
            return self._compiled.fullmatch(text, None, None, False, False, _seconds(text)) is not None
        except (TimeoutError, MemoryError):
            raise self._gave_up(text) from None

    def split(self, text: str, most_cuts: int = 0) -> list[str]:
        try:
            return self._compiled.split(text, most_cuts, False, _seconds(text))[:: self.groups + 1]
        except (TimeoutError, MemoryError):
            raise self._gave_up(text) from None

    def replacer(self, replacement: str, *, count: int = 0) -> Callable[[str], str]:
        """`replacement` has `$1` for a group, and `\\$` and `\\\\` for those characters."""
        if re.search(r"\\|\$(?!\d)", re.sub(r"\\[\\$]", "", replacement)):
            rule = "`$` must come before a group's number, and `\\` before `$` or `\\`"
            raise Fault("FORX0004", f"{quoted(replacement)} is not a replacement: {rule}")
        template = re.sub(r"\\\$|\\\\|\$([0-9]+)", self._reference, replacement)
        substitute, growth, groups = self._compiled.sub, len(replacement), template.count("\\g<")

        def replace(text: str) -> str:
            try:
                if len(text) * growth > MAX_CHARACTERS:
                    rest, matches = self._compiled.subn("", text, count, timeout=_seconds(text))
                    check_length(len(rest) + matches * len(replacement) + (len(text) - len(rest)) * groups)
                return substitute(template, text, count, None, None, False, _seconds(text))
            except (TimeoutError, MemoryError):
                raise self._gave_up(text) from None

        return replace

    def java_replacer(self, replacement: str, *, count: int = 0) -> Callable[[str], str]:
        """In Java, a backslash may stand before any character, and `${name}` is a named group."""

        def standard(found: re.Match[str]) -> str:
            if found[1]:
                return found[0] if found[1] in "\\$" else found[1]
            if found[2] not in self._compiled.groupindex:
                raise Fault("FORX0004", f"{quoted(self.written)} has no group named `{found[2]}`")
            return f"${self._compiled.groupindex[found[2]]}"

        return self.replacer(re.sub(r"(?s)\\(.)|\$\{(\w+)\}", standard, replacement), count=count)

    def _reference(self, found: Any) -> str:
        if not (digits := found[1]):
            return "$" if found[0] == "\\$" else "\\\\"
        size = max(size for size in range(1, min(len(digits), 4) + 1) if size == 1 or int(digits[:size]) <= self.groups)
        return (f"\\g<{int(digits[:size])}>" if int(digits[:size]) <= self.groups else "") + str(digits[size:])


def _seconds(text: str) -> float:
    """Honest work on a long text gets more time."""
    return MAX_SECONDS + len(text) / 1e6


@lru_cache(maxsize=256)
def java_pattern(written: str) -> Pattern:
    """As Java reads it: `\\d` and `\\w` are ASCII, and `\\Q...\\E` quotes."""

    def translate(found: re.Match[str]) -> str:
        if found[1] is not None:
            return re.escape(found[1])
        return _JAVA_CLASSES.get(found[0], found[0])

    return Pattern(written, re.sub(r"\\Q(.*?)(?:\\E|\Z)|\\.", translate, written, flags=re.S), "")


_JAVA_CLASSES = {r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": "[0-9A-Z_a-z]", r"\W": "[^0-9A-Z_a-z]", r"\z": r"\Z"}


def _reason(message: str) -> str:
    reasons = {
        "missing )": "a `(` is never closed",
        "unbalanced": "a `)` has no `(`",
        "unterminated character set": "a `[` is never closed",
        "nothing to repeat": "a `*`, `+` or `?` has nothing to repeat",
        "multiple repeat": "one repetition follows another",
        "character range": "a range of characters runs backwards",
        "min repeat": "a repetition's least count is above its greatest",
        "escape": "a `\\` is followed by something that it cannot escape",
        "property": "it names an unknown Unicode property",
        "group": "it refers to a group that it does not have",
    }
    return next((reason for words, reason in reasons.items() if words in message), "it is malformed")
