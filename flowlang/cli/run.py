"""`flow run`"""

import gc
import signal
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from flowlang.cli.cluster_options import cluster_option, join_cluster
from flowlang.cli.options import parse_duration, paths_argument, state_folder, state_option
from flowlang.sdk.verbs import parameters_option


@click.command("run")
@paths_argument
@click.option("--once", is_flag=True, help="Deliver what each source has now, then exit.")
@click.option("--from-start", is_flag=True, help="Read input again that an earlier run has read.")
@click.option("--for", "seconds", metavar="DURATION", callback=parse_duration, help="Stop after this long, as in 30s.")
@click.option("--flow", "only", metavar="ID", multiple=True, help="Run only this flow, and those that it sends to.")
@parameters_option
@state_option(".flow in the flow file's folder")
@click.option(
    "--workers", metavar="N", type=click.IntRange(1, 256), default=1, help="Spread the work over N processes."
)
@cluster_option
@click.option("--no-watch", is_flag=True, help="Do not reload when a file is edited.")
@click.option(
    "--console",
    metavar="PORT",
    type=click.IntRange(1, 65535),
    help="Serve a live page, /healthz and /metrics on this port of 127.0.0.1.",
)
@click.option(
    "--give-up-after",
    metavar="DURATION",
    default="30s",
    show_default=True,
    callback=parse_duration,
    help="With --once, exit 1 after failing for this long.",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"], False), default="info")
@click.option("--log-file", type=click.Path(dir_okay=False), help="Append the log to this file too.")
def command(
    paths: tuple[Path, ...],
    once: bool,
    from_start: bool,
    seconds: float | None,
    only: tuple[str, ...],
    parameters: dict[str, str],
    state: Path | None,
    workers: int,
    cluster: str | None,
    no_watch: bool,
    console: int | None,
    give_up_after: float,
    log_level: str,
    log_file: str | None,
) -> None:
    """Run flows, and reload them when their files are edited.

    Exits with 0 when done, 1 on an invalid flow or a failure, and 3 if a --once run made dead letters.
    """
    if cluster and (once or from_start):
        raise click.UsageError("--cluster is for flows that keep running, so it takes neither --once nor --from-start")
    gc.disable()  # start-up makes many objects and no garbage
    from flowlang.runtime.engine import Engine, Options, tune_garbage_collector
    from flowlang.runtime.logs import log, start_logging

    try:
        start_logging(log_level, log_file)
    except OSError as error:
        raise click.BadParameter(f"cannot write {log_file}: {error.strerror}", param_hint="--log-file") from None
    engine = Engine(Options(state_folder(state, paths), once, from_start, only, give_up_after, workers=workers))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: engine.stop())
    if workers > 1:
        from flowlang.runtime.processes.pool import Pool

        engine.pool = Pool(engine, paths, parameters, log_file)
    # Only now, so that the workers start meanwhile.
    from flowlang.console import attachments
    from flowlang.diagnostics.render import count_errors, print_diagnostics
    from flowlang.plan.loader import load
    from flowlang.runtime.runner import Runner

    load_plan = partial(load, paths, parameters)
    loaded = load_plan()
    print_diagnostics(loaded.diagnostics)
    if loaded.plan is None:
        log.error("not started, because of %s", count_errors(loaded.diagnostics))
        sys.exit(1)
    if cluster:
        engine.join(join_cluster(cluster, state_folder(None, paths).parent, engine.options.state))
    tune_garbage_collector()
    with closing(engine):
        runner = Runner(engine, load_plan)
        code = runner.run(loaded, seconds=seconds, watch=not no_watch, attachments=attachments(runner, console))
    sys.exit(int(code))
