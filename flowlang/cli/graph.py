"""`flow graph`"""

import sys
from pathlib import Path

import click

from flowlang.cli.options import paths_argument
from flowlang.sdk.verbs import parameters_option


@click.command("graph")
@paths_argument
@click.option("--format", type=click.Choice(["tree", "mermaid", "dot"], False), default="tree", show_default=True)
@parameters_option
def command(paths: tuple[Path, ...], format: str, parameters: dict[str, str]) -> None:
    """Show how flows, their steps and their buffers are joined."""
    from rich.console import Console

    from flowlang.diagnostics.render import print_diagnostics
    from flowlang.plan.loader import load
    from flowlang.reference import drawing
    from flowlang.reference.outline import outline_of

    loaded = load(paths, parameters)
    print_diagnostics(loaded.diagnostics)
    outline = outline_of(loaded.plan or sys.exit(1))
    if format == "tree":
        for tree in drawing.as_trees(outline):
            Console().print(tree)
    else:
        click.echo(drawing.as_mermaid(outline) if format == "mermaid" else drawing.as_dot(outline))
