"""`flow deliver`"""

import os
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from flowlang.cli.options import parse_duration, state_folder, state_option
from flowlang.sdk import StartError, TransientError
from flowlang.sdk.verbs import parameters_option

TRY_LATER = 75
"""EX_TEMPFAIL. On any other failure's code, a mail server bounces the mail."""
MAX_MESSAGE_BYTES = 256 * 2**20
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _NeverBounces(click.Command):
    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        try:
            return super().make_context(*arguments, **options)
        except click.UsageError as error:
            with suppress(OSError):
                error.show()
            sys.exit(TRY_LATER)


@click.command("deliver", cls=_NeverBounces)
@click.argument("path", metavar="FILE|DIR", type=click.Path(path_type=Path))
@click.option("--flow", "flow_id", metavar="ID", help="The flow to give it to, if several have a source of their own.")
@parameters_option
@state_option(".flow in the flow file's folder")
@click.option(
    "--give-up-after",
    metavar="DURATION",
    default="1s",
    show_default=True,
    callback=parse_duration,
    help="Leave the rest for the next delivery once a destination has failed for this long.",
)
@click.option("--log-file", metavar="FILE", help="Append the log to this file too. Mail servers discard the output.")
def command(
    path: Path,
    flow_id: str | None,
    parameters: dict[str, str],
    state: Path | None,
    give_up_after: float,
    log_file: str | None,
) -> None:
    """Store the message on standard input, as from a `.forward` file, and process it unless a runner will.

    Exits with 0 once the message is safe, whatever becomes of it then. Until that, any failure exits with 75, on which
    a mail server tries again.
    """
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    stored = False
    try:
        from flowlang.diagnostics.render import count_errors, print_diagnostics
        from flowlang.plan.loader import load
        from flowlang.runtime.engine import Engine, Options
        from flowlang.runtime.single_delivery import choose_flow, store_message, work_off

        _start_logging(log_file)
        message, loaded = _read_message(), load([path], parameters)
        with suppress(OSError):
            print_diagnostics(loaded.diagnostics)
        if loaded.plan is None:
            raise StartError(f"{path} has {count_errors(loaded.diagnostics)}; see `flow validate`")
        flow = choose_flow(loaded.plan, flow_id)
        options = Options(state_folder(state, [path]), once=True, only=(flow.id,), give_up_seconds=give_up_after)
        with closing(Engine(options)) as engine:
            store_message(engine, flow, message)
            stored = True
            for number in _STOP_SIGNALS:
                signal.signal(number, lambda *_: engine.stop())
            work_off(engine, loaded, flow)
    except BaseException as error:  # noqa: BLE001 (whatever it is, the exit code must say only whether it is stored)
        _report(error, stored)
    finally:
        _leave(0 if stored else TRY_LATER)


def _start_logging(file: str | None) -> None:
    from flowlang.runtime.logs import log, start_logging

    try:
        start_logging(file=file)
    except OSError as error:
        start_logging()
        log.warning("cannot write %s: %s", file, error.strerror)


def _read_message() -> bytes:
    if sys.stdin is None:
        raise StartError("standard input is closed")
    message = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
    if len(message) > MAX_MESSAGE_BYTES:
        raise StartError(f"the message is larger than {MAX_MESSAGE_BYTES // 2**20} MiB")
    return message


def _report(error: BaseException, stored: bool) -> None:
    from flowlang.runtime.logs import log
    from flowlang.runtime.node import unexpected
    from flowlang.store.interface import StoreError

    if isinstance(error, StartError | StoreError | TransientError | OSError):
        reason = str(error)
    else:
        reason = "it was interrupted" if isinstance(error, KeyboardInterrupt) else unexpected(error)
    log.error("%s: %s", "stored, and left for the next run" if stored else "not stored, so send it again", reason)


def _leave(code: int) -> NoReturn:
    """Python's own exit changes the code if it cannot flush an output."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
