"""The `flow` command. Each verb is a module with a `command`, imported only when it is used."""

import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from flowlang.plan.loader import Loaded

_PLUGIN_GROUP = "flowlang.commands"
_MODULES_BY_VERB = {
    "run": "run",
    "validate": "validate",
    "test": "test",
    "fmt": "fmt",
    "eval": "evaluate",
    "deliver": "deliver",
    "dead-letters": "dead_letters",
    "state": "state",
    "top": "top",
    "tap": "tap",
    "new": "new",
    "docs": "docs",
    "graph": "graph",
    "lsp": "lsp",
    "completion": "completion",
}


class _Verbs(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] in (["help"], ["version"]) and not ctx.resilient_parsing:
            args = [*args[1:], f"--{args[0]}"]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        """What the system refuses, such as a full disk behind standard output, is no fault of the program's."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(_explained(error)) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_MODULES_BY_VERB, *sorted(entry_points(group=_PLUGIN_GROUP).names)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None
        if cmd_name in _MODULES_BY_VERB:
            command = import_module(f"flowlang.cli.{_MODULES_BY_VERB[cmd_name]}").command
        else:
            command = next((point.load() for point in entry_points(group=_PLUGIN_GROUP, name=cmd_name)), None)
        if command is None and not cmd_name.startswith("-") and not ctx.resilient_parsing:
            from flowlang.diagnostics import suggest

            is_file = cmd_name.endswith(".flow")
            hint = f"did you mean `flow run {cmd_name}`?" if is_file else suggest(cmd_name, self.list_commands(ctx))
            ctx.fail(f"there is no command `{cmd_name}`; {hint}")
        return command


def _explained(error: OSError) -> str:
    try:
        Path.cwd()
    except FileNotFoundError:
        return "the working directory has been deleted; `cd` to one that is there"
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again on its way out
    return ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)


def _load(paths: Sequence[Path], parameters: Mapping[str, str]) -> "Loaded":
    from flowlang.plan.loader import load

    return load(paths, parameters)


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="flowlang-runtime", prog_name="flowlang")
@click.pass_context
def main(context: click.Context) -> None:
    """Check and run flows that move telemetry."""
    context.obj = _load  # for plugins' verbs, which may import only the SDK
