"""For a plugin that adds a verb to `flow`: a click command, under the entry-point group `flowlang.commands`."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import click

from flowlang.diagnostics import Diagnostic, Mistake
from flowlang.diagnostics.render import print_diagnostics
from flowlang.sdk.specs import DefinitionSpec, FlowSpec


class Declarations(NamedTuple):
    definitions: Sequence[DefinitionSpec]
    flows: Sequence[FlowSpec]


def _load(paths: Sequence[Path], parameters: Mapping[str, str]) -> Any:
    return click.get_current_context().find_root().obj(paths, parameters)


def diagnostics_of(paths: Sequence[Path], parameters: Mapping[str, str]) -> Sequence[Diagnostic]:
    """What `flow validate` would report. Nothing is printed."""
    return list(_load(paths, parameters).diagnostics)


def load_or_exit(paths: Sequence[Path], parameters: Mapping[str, str]) -> Declarations:
    """Check flow files as `flow validate` does. After a mistake, print the diagnostics and exit with 1."""
    loaded = _load(paths, parameters)
    print_diagnostics(loaded.diagnostics)
    plan = loaded.plan or sys.exit(1)
    return Declarations(plan.definitions, [flow.spec for flow in plan.flows.values()])


def exit_with(mistake: Mistake) -> NoReturn:
    """Print a mistake in a file as `flow validate` does, and exit with 1."""
    print_diagnostics([mistake.diagnostic])
    sys.exit(1)


def _parse_parameters(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if any("=" not in each or each.startswith("=") for each in given):
        raise click.BadParameter("a parameter is written -D name=value")
    return dict(each.split("=", 1) for each in given)


parameters_option = click.option(
    "-D", "parameters", metavar="NAME=VALUE", multiple=True, callback=_parse_parameters, help='Set a `param("NAME")`.'
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
