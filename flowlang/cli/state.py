"""`flow state`"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from flowlang.cli.cluster_options import cluster_option
from flowlang.cli.options import existing_store, state_folder, state_option
from flowlang.diagnostics import suggest
from flowlang.sdk.verbs import json_option
from flowlang.store.interface import Store


@click.group("state")
def command() -> None:
    """See what flows have stored, and settle it after a rename or removal."""


@command.command("list")
@state_option("./.flow")
@cluster_option
@json_option
def list_flows(state: Path | None, cluster: str | None, as_json: bool) -> None:
    """What is stored for each flow."""
    with existing_store(state, cluster) as store:
        for flow in store.flows():
            if as_json:
                row = {"flow": flow.id, "file": str(flow.file), "undelivered": flow.undelivered}
                click.echo(
                    json.dumps(row | {"deadLetters": flow.dead_letters, "bytes": flow.bytes, "unread": flow.unread})
                )
            else:
                counts = f"{flow.undelivered:,} undelivered, {flow.dead_letters:,} dead letter(s), {flow.bytes:,} bytes"
                click.echo(f"{click.style(flow.id, fg='cyan')} ({flow.file.name}): {counts}")
                for (step, _), waiting in flow.waiting_by_step.items():
                    click.echo(f"  {flow.id}/{step}: {waiting:,} waiting")
                for buffer, unread in flow.unread.items():
                    click.echo(f"  buffer {buffer}: {unread:,} unread")


@command.command()
@click.argument("old")
@click.argument("new")
@state_option("./.flow")
@cluster_option
def move(old: str, new: str, state: Path | None, cluster: str | None) -> None:
    """Give a renamed flow, or a renamed FLOW/STEP, the state of its old name."""
    (flow, step), (to_flow, to_step) = _split(old), _split(new)
    if old == new or (step is None) != (to_step is None):
        raise click.UsageError("give two different flows, or two different FLOW/STEP names")
    with _stopped(state, cluster, flow, to_flow) as store:
        _require_step(store, flow, step)
        store.move(flow, step, to_flow, to_step)
    click.echo(f"moved the state of {old} to {new}", err=True)


@command.command()
@click.argument("name", metavar="FLOW[/STEP]")
@state_option("./.flow")
@cluster_option
def discard(name: str, state: Path | None, cluster: str | None) -> None:
    """Delete all that a flow or step has stored: undelivered messages, checkpoints and dead letters."""
    flow, step = _split(name)
    with _stopped(state, cluster, flow) as store:
        _require_step(store, flow, step)
        store.discard(flow, step)
    click.echo(f"discarded the state of {name}", err=True)


def _require_step(store: Store, flow: str, step: str | None) -> None:
    if step is not None and step not in (known := store.steps_of(flow)):
        raise click.ClickException(f"nothing is stored for `{flow}/{step}`; {suggest(step, known) or 'check its id'}")


def _split(name: str) -> tuple[str, str | None]:
    flow, slash, step = name.partition("/")
    if slash and not step:
        raise click.UsageError(f"`{name}` has no step after its `/`; for the whole flow, give `{flow}`")
    return flow, step or None


@contextmanager
def _stopped(state: Path | None, cluster: str | None, flow: str, *others: str) -> Iterator[Store]:
    with existing_store(state, cluster) as store, ExitStack() as leases:
        if not cluster:
            leases.enter_context(_as_owner_of(state_folder(state)))
        if flow not in (known := [stored.id for stored in store.flows()]):
            raise click.ClickException(
                f"nothing is stored for `{flow}`; {suggest(flow, known) or 'see `flow state list`'}"
            )
        for name in {flow, *others}:
            if (lease := store.lease(name)) is None:
                raise click.ClickException(f"the flow `{name}` is running; stop it first")
            leases.enter_context(lease)
        yield store


@contextmanager
def _as_owner_of(folder: Path) -> Iterator[None]:
    """Under sudo, since the runner's user could not open a lease or a folder that root had made."""
    owner = folder.stat()
    with ExitStack() as restore:
        if os.geteuid() == 0 and owner.st_uid != 0:
            restore.callback(os.setegid, os.getegid())
            restore.callback(os.seteuid, 0)
            os.setegid(owner.st_gid)
            os.seteuid(owner.st_uid)
        yield
