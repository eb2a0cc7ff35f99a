"""Show diagnostics as rustc does, or as JSON."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from flowlang.diagnostics.diagnostic import Diagnostic
from flowlang.redaction import redact

if TYPE_CHECKING:
    import rich.text

_WIDEST_EXCERPT = 140
_MOST_SHOWN = 100


def print_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    """Print to standard error, in colour on a terminal."""
    if diagnostics:
        from rich.console import Console

        console = Console(stderr=True, soft_wrap=True)
        for diagnostic in diagnostics[:_MOST_SHOWN]:
            console.print(render(diagnostic))
        if len(diagnostics) > _MOST_SHOWN:
            console.out(f"... and {len(diagnostics) - _MOST_SHOWN:,} more; `flow validate --json` lists them all")


def render(diagnostic: Diagnostic) -> "rich.text.Text":
    from rich.cells import cell_len
    from rich.text import Text

    span, colour = diagnostic.span, "bold red" if diagnostic.is_error else "bold yellow"
    line = redact(span.file.line_span(span.line).text, keep_width=True)
    start = span.column - 1
    if len(line) > _WIDEST_EXCERPT:
        first = max(0, start - _WIDEST_EXCERPT // 2)
        rest = "..." if first + _WIDEST_EXCERPT < len(line) else ""
        line = ("..." if first else "") + line[first : first + _WIDEST_EXCERPT] + rest
        start -= first - (3 if first else 0)
    before, marked = _printable(line[:start]), _printable(line[start : start + span.end - span.start])
    margin = " " * len(str(span.line))
    text = Text.assemble(
        (f"{diagnostic.code.severity}[{diagnostic.code.id}]", colour),
        (f": {_printable(redact(diagnostic.message))}\n", "bold"),
        (f"{margin}--> ", "blue"),
        f"{span}\n",
    )
    if span.file.text:  # a folder, or a file that is missing or empty, has nothing to show
        text.append(f"{margin} |\n{span.line} | ", "blue").append(f"{_printable(line)}\n")
        text.append(f"{margin} | ", "blue")
        text.append(" " * cell_len(before) + "^" * max(1, cell_len(marked)) + "\n", colour)
    if diagnostic.help:
        text.append(f"{margin} = ", "blue").append("help", "bold").append(f": {_printable(redact(diagnostic.help))}\n")
    return text


def as_json(diagnostic: Diagnostic) -> dict[str, object]:
    span = diagnostic.span
    end_line, end_column = span.file.position(span.end)
    return {
        "severity": diagnostic.code.severity.value,
        "code": diagnostic.code.id,
        "message": redact(diagnostic.message),
        "file": span.file.name,
        "line": span.line,
        "column": span.column,
        "endLine": end_line,
        "endColumn": end_column,
        "help": diagnostic.help and redact(diagnostic.help),
    }


def count_errors(diagnostics: Iterable[Diagnostic]) -> str:
    errors = sum(diagnostic.is_error for diagnostic in diagnostics)
    return f"{errors:,} error{'s' * (errors != 1)}"


def _printable(text: str) -> str:
    """A file's control characters must not reach the terminal."""
    return "".join(
        each if each.isprintable() else " " if each.isspace() else "?" for each in text.replace("\t", "    ")
    )
