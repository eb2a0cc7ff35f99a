"""`flow dead-letters`"""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from flowlang.cli.cluster_options import cluster_option
from flowlang.cli.options import existing_store, seconds_in, state_option
from flowlang.console.letters import details, summary
from flowlang.console.showing import indented, json_text, print_json
from flowlang.sdk import iso_time
from flowlang.sdk.verbs import json_option
from flowlang.store.interface import LetterFilter, Store


@click.group("dead-letters")
def command() -> None:
    """List, show, replay or purge the messages that failed. The flow may be running or not."""


def _parse_time(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if (ago := seconds_in(text)) is None:
            raise click.BadParameter(
                f"`{text}` is neither a time such as 2026-07-19T09:00Z nor an age such as 2h"
            ) from None
        return time.time() - ago
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _parse_ids(context: click.Context, argument: click.Parameter, given: tuple[str, ...]) -> tuple[int, ...]:
    for text in given:
        if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
            help = "a flow is chosen with --flow ID, and the folder of its state with --state DIR"
            raise click.UsageError(f"`{text}` is not the number of a dead letter; {help}")
    return tuple(map(int, given))


def _choosing_letters(*, must_choose: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a verb the options that choose letters. It is called with the store and the filter."""

    def decorate(verb: Callable[..., None]) -> Callable[..., None]:
        @click.argument("ids", metavar="[ID]...", nargs=-1, callback=_parse_ids)
        @click.option("--all", "everything", is_flag=True, help="Choose every dead letter.")
        @click.option("--flow", metavar="ID", help="Only this flow's.")
        @click.option("--processor", metavar="ID", help="Only those that failed at this processor.")
        @click.option("--error", metavar="TEXT", help="Only those whose error holds this text.")
        @click.option("--since", metavar="TIME", callback=_parse_time, help="A time (UTC by default), or an age: 2h.")
        @click.option("--until", metavar="TIME", callback=_parse_time, help="A time (UTC by default), or an age: 2h.")
        @state_option("./.flow")
        @cluster_option
        @wraps(verb)
        def with_letters(state: Path | None, cluster: str | None, everything: bool, **options: Any) -> None:
            which = LetterFilter(**{name: options.pop(name) for name in LetterFilter.__dataclass_fields__})
            if which.error is not None and not which.error.strip():
                raise click.UsageError("--error is empty, so every dead letter would fit it; for that, give --all")
            if must_choose and not everything and which == LetterFilter():
                raise click.UsageError("choose dead letters by id, with a filter such as --flow, or with --all")
            with existing_store(state, cluster) as store:
                known = {letter.id for letter in store.letters(LetterFilter(which.ids))} if which.ids else set()
                if unknown := set(which.ids) - known:
                    raise click.ClickException(f"there is no dead letter {min(unknown)}; see `flow dead-letters list`")
                verb(store, which, **options)

        return with_letters

    return decorate


@command.command("list")
@_choosing_letters(must_choose=False)
@json_option
def list_letters(store: Store, which: LetterFilter, as_json: bool) -> None:
    """One line for each dead letter, oldest first."""
    letter = None
    for letter in store.letters(which):
        if as_json:
            click.echo(json_text(summary(letter)))
        else:
            mark = " (to be replayed)" * letter.replaying
            where = click.style(f"{letter.flow}/{letter.processor}", fg="cyan")
            click.echo(f"{letter.id:>5}  {iso_time(letter.time, 'seconds')}  {where}{mark}  {letter.error}")
    if letter is None and not as_json:
        click.echo("no dead letters", err=True)


@command.command()
@_choosing_letters(must_choose=True)
@json_option
def show(store: Store, which: LetterFilter, as_json: bool) -> None:
    """Dead letters in full, with their payloads."""
    for letter in store.letters(which):
        text = json_text(details(letter))
        if as_json:
            click.echo(text)
        else:
            print_json(indented(text))


@command.command()
@_choosing_letters(must_choose=True)
def replay(store: Store, which: LetterFilter) -> None:
    """Send dead letters through their flow again, from the last harmless point."""
    marked = store.mark_for_replay(which)
    click.echo(
        f"{marked:,} dead letter(s) will be replayed: now if their flow is running, or else at its next run", err=True
    )
    if left := sum(not letter.replayable for letter in store.letters(which)):
        click.echo(
            f"{left:,} could not be read as messages, so they stay: mend the input and deliver it again", err=True
        )


@command.command()
@_choosing_letters(must_choose=True)
def purge(store: Store, which: LetterFilter) -> None:
    """Delete dead letters for good."""
    click.echo(f"purged {store.purge(which):,} dead letter(s)", err=True)
