"""`flow docs`"""

import json
import re
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import RenderableType

    from flowlang.sdk.specs import Spec

_WIDEST = 110


def _complete(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from flowlang.plan.catalog import Catalog
    from flowlang.reference.guides import guides
    from flowlang.reference.pages import COMMON

    return [name for name in dict.fromkeys((*Catalog(), COMMON, *guides())) if name.startswith(start)]


@click.command("docs")
@click.argument("name", metavar="[PROCESSOR|PAGE]", required=False, shell_complete=_complete)
@click.option("--markdown", is_flag=True, help="Print Markdown. With no name, the whole reference.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of its settings. With no name, those of all.")
def command(name: str | None, markdown: bool, schema: bool) -> None:
    """List the processors, or show one's settings, or a page of the manual."""
    from flowlang.plan.schema import block_schema
    from flowlang.reference import terminal
    from flowlang.reference.markdown import as_markdown, manual
    from flowlang.reference.pages import doc_of, page_of

    if markdown and schema:
        raise click.UsageError("give --markdown or --schema, not both")
    if name and not schema and (guide := _guide(name)):
        text = guide.read_text(encoding="utf-8")
        if markdown or not sys.stdout.isatty():  # without styles, Markdown's own marks read best
            click.echo(text, nl=False)
        else:
            _print([terminal.guide(text)])
        return
    specs = _specs(name)
    pages = [page_of(*each) for each in specs.items()]
    if schema:
        schemas = {
            key: {"title": key, "description": doc_of(spec), **block_schema(spec)} for key, spec in specs.items()
        }
        document = schemas[pages[0].name] if name else {"$defs": schemas}
        click.echo(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **document}, indent=2))
    elif markdown:
        click.echo(as_markdown(pages[0]) if name else manual(pages))
    else:
        _print(terminal.as_text(pages[0]) if name else terminal.index(pages))
        if name and pages[0].example:  # never wrapped, so that it can be pasted
            click.echo(f"{click.style('Example', bold=True)}\n{textwrap.indent(pages[0].example, '  ')}")


def _print(parts: "Iterable[RenderableType]") -> None:
    from rich.console import Console

    console = Console()
    console.width = min(console.width, _WIDEST)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _guide(name: str) -> Path | None:
    """A processor comes before a page of its name."""
    from flowlang.plan.catalog import Catalog
    from flowlang.reference.guides import guide_named

    return None if name.lower() in map(str.lower, Catalog()) else guide_named(name)


def _specs(wanted: str | None) -> "dict[str, type[Spec]]":
    from flowlang.plan.catalog import Catalog, PluginError
    from flowlang.reference.pages import COMMON
    from flowlang.sdk import ProcessorSpec

    catalog, specs = Catalog({COMMON: ProcessorSpec} if wanted else {}), {}
    for name in catalog:
        try:
            if wanted is None or wanted.lower() == name.lower():
                specs[name] = catalog[name]
        except PluginError as error:
            if wanted:
                raise click.ClickException(f"`{name}` cannot be loaded: {error}") from None
            click.echo(f"warning: `{name}` cannot be loaded: {error}", err=True)
    if wanted and not specs:
        raise click.ClickException(f"there is no processor `{wanted}`; {_likely(wanted)}")
    return specs


def _likely(wanted: str) -> str:
    from flowlang.diagnostics import nearest
    from flowlang.reference.guides import guides
    from flowlang.reference.pages import COMMON, common_page, page_of

    pages = [common_page(), *(page_of(*each) for each in _specs(None).items())]
    setting = re.compile(rf"`{re.escape(wanted)}\b", re.IGNORECASE)
    owners = [page.name for page in pages if any(setting.match(r.written) for s in page.sections for r in s.rows)]
    if owners:
        return f"it is a setting of `{'`, `'.join(owners)}`"
    names = [*(page.name for page in pages if page.name != COMMON), *guides()]
    matches = [name for name in names if wanted.lower() in name.lower()] or [nearest(wanted, names) or ""]
    return f"did you mean `{'` or `'.join(matches)}`?" if matches[0] else "`flow docs` lists them"
