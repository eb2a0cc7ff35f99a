"""`flow validate`"""

import json
import sys
from pathlib import Path

import click

from flowlang.cli.options import paths_argument
from flowlang.sdk.verbs import json_option, parameters_option


@click.command("validate")
@paths_argument
@parameters_option
@json_option
def command(paths: tuple[Path, ...], parameters: dict[str, str], as_json: bool) -> None:
    """Report every mistake in flow files, without connecting to anything."""
    from flowlang.diagnostics import render
    from flowlang.plan.loader import load

    loaded = load(paths, parameters)
    if as_json:
        for diagnostic in loaded.diagnostics:
            click.echo(json.dumps(render.as_json(diagnostic)))
    else:
        render.print_diagnostics(loaded.diagnostics)
        names = [*loaded.plan.services, *loaded.plan.flows] if loaded.plan else []
        verdict = f"valid: {', '.join(names) or 'definitions only'}"
        click.echo(verdict if loaded.plan else f"not valid: {render.count_errors(loaded.diagnostics)}", err=True)
    sys.exit(loaded.plan is None)
