"""`flow top`"""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from rich.console import Console
from rich.live import Live

from flowlang.cli.options import nothing_runs, parse_duration, state_folder, state_option
from flowlang.console.client import answers
from flowlang.console.figures import Data, with_rates
from flowlang.console.showing import json_text, print_json
from flowlang.console.table import table
from flowlang.diagnostics import suggest
from flowlang.sdk.verbs import json_option


@click.command("top")
@click.argument("only", metavar="[FLOW]...", nargs=-1)
@state_option("./.flow")
@click.option(
    "--interval",
    metavar="DURATION",
    default="1s",
    show_default=True,
    callback=parse_duration,
    help="How often to look, and the time over which rates are taken.",
)
@click.option("--once", is_flag=True, help="Print the table once, as when the output is no terminal.")
@json_option
def command(only: tuple[str, ...], state: Path | None, interval: float, once: bool, as_json: bool) -> None:
    """Show the rates, backlog and troubles of running flows. Press q to leave.

    With --json it prints one object for each flow, and exits.
    """
    if not 0.1 <= interval <= 3600:
        raise click.BadParameter("expected a duration from 100ms to 1h", param_hint="--interval")
    folder, console = state_folder(state), Console()
    if not (runs := _look(folder)):
        raise nothing_runs(folder)
    running = [flow["id"] for run in runs for flow in run["flows"]]
    for name in only:
        if name not in running:
            raise click.ClickException(f"no flow `{name}` is running; {suggest(name, running) or 'check its id'}")
    if sys.stdout.isatty() and not (once or as_json):
        _show_live(folder, runs, only, interval)
        return
    time.sleep(interval)
    if not (runs := with_rates(_look(folder), runs, only)):
        raise nothing_runs(folder)
    if as_json:
        for run in runs:
            for flow in run["flows"]:
                print_json(json_text({"pid": run["pid"], **flow}))
    else:
        console.width = console.width if sys.stdout.isatty() else 200
        console.print(table(runs))


def _look(folder: Path) -> list[Data]:
    return [run for _, run in answers(folder, {"type": "state"})]


def _show_live(folder: Path, runs: list[Data], only: tuple[str, ...], interval: float) -> None:
    with suppress(KeyboardInterrupt), _single_keys(), Live(screen=True, auto_refresh=False) as live:
        earlier: list[Data] = []
        while True:
            shown = table(with_rates(runs, earlier, only)) if runs else "The runner has stopped. Waiting for another."
            live.update(shown, refresh=True)
            if _is_told_to_leave(interval):
                return
            earlier, runs = runs, _look(folder)


@contextmanager
def _single_keys() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


def _is_told_to_leave(seconds: float) -> bool:
    deadline, keyboard = time.monotonic() + seconds, [sys.stdin] * sys.stdin.isatty()
    while (left := deadline - time.monotonic()) > 0:
        if select.select(keyboard, [], [], left)[0] and os.read(sys.stdin.fileno(), 1).lower() in (b"q", b""):
            return True
    return False
