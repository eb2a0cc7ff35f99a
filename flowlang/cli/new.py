"""`flow new`

A package offers templates with an entry point in the group `flowlang.templates`. That is a dictionary from a template's
name to its files and folders. The first is a flow file, whose opening comment says what it does, and may give
a `flow run` command to try; the others are in its folder.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from pathlib import Path

import click

from flowlang.diagnostics import codes, suggest

_GROUP = "flowlang.templates"


def _templates() -> dict[str, Sequence[Path]]:
    return {name: files for point in entry_points(group=_GROUP) for name, files in point.load().items()}


def _complete(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return [name for name in _templates() if name.startswith(start)]


@click.command("new")
@click.argument("template", required=False, shell_complete=_complete)
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
def command(template: str | None, folder: Path | None) -> None:
    """Start from a working flow, with its sample data and its test.

    With no TEMPLATE, list them. DIR is by default named after the template. No file is ever overwritten.
    """
    templates = _templates()
    if template is None:
        for name, (main, *_) in templates.items():
            click.echo(f"{click.style(f'{name:10}', 'cyan')} {_summary(main)}")
        return
    if (files := templates.get(template.lower())) is None:
        raise click.UsageError(f"there is no template `{template}`; {_likely(template.lower(), templates)}")
    folder = folder or Path(template.lower())
    contents = {folder / name: data for name, data in _contents(files)}
    if taken := [str(path) for path in contents if os.path.lexists(path)]:
        raise click.ClickException(f"{taken[0]} is there already, so nothing was written; give another DIR")
    for path, data in contents.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
        except OSError as error:
            raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
        click.echo(f"created {path}")
    first = files[0].name
    given = re.search(r"^// +(flow run .*)", contents[folder / first].decode(), re.MULTILINE)
    run = given[1] if given else f"flow run {first}"
    for help in _drivers_to_install(folder / first):
        click.echo(f"\nFirst {help}")
    click.echo(f"\nTry:\n  cd {shlex.quote(str(folder))}\n  flow test\n  {run}")


def _summary(main: Path) -> str:
    line = main.read_text(encoding="utf-8").partition("\n")[0]
    return line.removeprefix("//").partition(". ")[0].strip().removesuffix(".")


def _likely(wanted: str, templates: dict[str, Sequence[Path]]) -> str:
    about = [name for name, (main, *_) in templates.items() if wanted in f"{main.stem} {_summary(main)}".lower()]
    if about and len(wanted) > 2:
        return f"did you mean `{'` or `'.join(about)}`?"
    return suggest(wanted, templates) or "`flow new` lists them"


def _drivers_to_install(flow: Path) -> list[str]:
    from flowlang.plan.loader import load

    return [each.help for each in load([flow]).diagnostics if each.code is codes.MISSING_DRIVER and each.help]


def _contents(files: Sequence[Path]) -> Iterator[tuple[Path, bytes]]:
    for given in files:
        for path in sorted(given.rglob("*")) if given.is_dir() else [given]:
            name = path.relative_to(files[0].parent)
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
                # An example's comments give commands that run from the project's root.
                data = path.read_bytes()
                yield name, data.replace(b"examples/flows/", b"") if path.suffix == ".flow" else data
