"""`flow eval`"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from flowlang.diagnostics import Code, Diagnostic, SourceFile, Span
from flowlang.diagnostics.render import print_diagnostics
from flowlang.expressions.faults import Fault, InvalidExpression, Problem
from flowlang.expressions.program import STANDALONE, Program
from flowlang.sdk import Envelope, PermanentError, parse_json, to_json_lines

_MAX_CHARACTERS = 64_000_000


@click.command("eval", context_settings={"ignore_unknown_options": True})
@click.argument("expression")
@click.argument("sample", type=click.Path(exists=True, dir_okay=False, allow_dash=True), default="-")
@click.option("--spel", is_flag=True, help="The expression is SpEL, as in `filter`, rather than JSONiq.")
@click.option("--text", is_flag=True, help="Each line of the sample is a text payload.")
@click.option("-p", "--property", "properties", multiple=True, metavar="NAME=VALUE", help="An exchange property.")
@click.option("--stash", default="{}", metavar="JSON", help="The stash, as a JSON object.")
def command(expression: str, sample: str, spel: bool, text: bool, properties: tuple[str, ...], stash: str) -> None:
    """Try an expression on a sample, and print each result as a line of JSON.

    EXPRESSION is a JSONiq mapping, or @FILE for a file that holds one. SAMPLE has one JSON payload, or one on each
    line. Without it, an expression that reads the payload takes it from standard input.
    """
    source = _source(expression)
    program = _compile(source, spel=spel)
    run, shared = program.function(STANDALONE, as_list=True), (_properties(properties), _stash(stash))
    needs_sample = program.payload_fields != frozenset() or sample != "-"
    name = "standard input" if sample == "-" else sample
    seed, failed = os.urandom(16), False
    for line, written in _records(sample, name, whole_lines=text) if needs_sample else [(0, "null")]:
        where = f"{name} line {line}" if line else name
        try:
            payload = written.removesuffix("\n") if text else parse_json(written)
            sys.stdout.buffer.write(to_json_lines(run(payload, Envelope(seed, line, time.time(), *shared))))
            continue
        except PermanentError as error:
            click.echo(f"error: {where}: {error}", err=True)
        except Fault as fault:
            span = Span(source, *fault.place or (0, len(source.text)))
            help = f"the payload is in {where}" if needs_sample else None
            print_diagnostics([Diagnostic(Code(fault.code or "SpEL", "a fault"), fault.message, span, help)])
        failed = True
    sys.exit(failed)


def _refuse(message: str) -> NoReturn:
    click.echo(f"error: {message}", err=True)
    sys.exit(1)


def _source(expression: str) -> SourceFile:
    if not expression.startswith("@"):
        return SourceFile(Path("expression"), expression.encode(errors="replace").decode())
    try:
        return SourceFile(path := Path(expression[1:]), path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        _refuse(f"{expression[1:]} cannot be read: {getattr(error, 'strerror', 'it is not UTF-8 text')}")


def _compile(source: SourceFile, *, spel: bool) -> Program:
    from flowlang.expressions.jsoniq import compile_jsoniq
    from flowlang.expressions.spel import compile_spel

    def show(problems: list[Problem]) -> None:
        print_diagnostics([Diagnostic(it.kind, it.message, Span(source, *it.place), it.help) for it in problems])

    try:
        program = compile_spel(source.text) if spel else compile_jsoniq(source.text)
    except InvalidExpression as invalid:
        show(invalid.problems)
        with suppress(InvalidExpression):
            compile_jsoniq(source.text) if spel else compile_spel(source.text)
            click.echo("this is JSONiq: leave out --spel" if spel else "this is SpEL: add --spel", err=True)
        sys.exit(1)
    show(program.warnings)
    return program


def _properties(written: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in each for each in written):
        raise click.BadParameter("expected NAME=VALUE", param_hint="--property")
    return dict(each.partition("=")[::2] for each in written)


def _stash(written: str) -> dict[str, Any]:
    try:
        stash = parse_json(written)
    except PermanentError as error:
        raise click.BadParameter(str(error), param_hint="--stash") from None
    if not isinstance(stash, dict):
        raise click.BadParameter("expected a JSON object", param_hint="--stash")
    return stash


def _records(sample: str, name: str, *, whole_lines: bool) -> Iterator[tuple[int, str]]:
    """Each payload's line and text. If the first line is not JSON by itself, the file is one payload, at line 0."""
    started = False
    try:
        with click.open_file(sample, encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_MAX_CHARACTERS), ""), 1):
                if line.isspace():
                    continue
                if not started and not whole_lines and not _is_json(line):
                    number, line = 0, "\n" * (number - 1) + line + file.read(_MAX_CHARACTERS - len(line))
                if len(line) >= _MAX_CHARACTERS:
                    _refuse(f"{name}: a payload has more than {_MAX_CHARACTERS:,} characters")
                started = True
                yield number, line
    except UnicodeError:
        _refuse(f"{name} is not UTF-8 text: save it as UTF-8")
    if not started:
        _refuse(f"{name} holds no payload")


def _is_json(line: str) -> bool:
    try:
        parse_json(line)
    except PermanentError:
        return False
    return True
