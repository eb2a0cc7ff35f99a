"""`flow tap`"""

import json
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import click

from flowlang.cli.options import nothing_runs, state_folder, state_option
from flowlang.console.client import answers
from flowlang.console.showing import print_json
from flowlang.diagnostics import suggest
from flowlang.sdk import iso_time
from flowlang.sdk.verbs import json_option


@click.command("tap")
@click.argument("address", metavar="FLOW.PROCESSOR")
@state_option("./.flow")
@click.option("-n", "--count", type=click.IntRange(1, 10**18), metavar="N", help="Stop after this many messages.")
@click.option(
    "--rate",
    type=click.IntRange(1, 100_000),
    metavar="N",
    default=200,
    show_default=True,
    help="The most messages to show in a second.",
)
@json_option
def command(address: str, state: Path | None, count: int | None, rate: int, as_json: bool) -> None:
    """Print what leaves a processor of a running flow, one payload a line.

    It goes on across reloads, and never holds the flow up: of a fast flow it shows a sample. With --json, each payload
    comes with its id, time and exchange properties.
    """
    folder = state_folder(state)
    address = _existing(address.replace("/", "."), folder)  # the log writes FLOW/PROCESSOR
    with suppress(KeyboardInterrupt), closing(_messages(address, folder, rate)) as messages:
        for message in islice(messages, count):
            print_json(_with_envelope(message) if as_json else message["payload"])


def _existing(address: str, folder: Path) -> str:
    if not (replies := [answer["addresses"] for _, answer in answers(folder, {"type": "addresses"})]):
        raise nothing_runs(folder)
    known = list(dict.fromkeys(each for reply in replies for each in reply))
    if address in known:
        return address
    if of_flow := [each for each in known if each.rpartition(".")[0] == address]:
        raise click.ClickException(f"name a processor of the flow too: {', '.join(of_flow)}")
    help = suggest(address, [each for each in known if each.endswith(f".{address}")] or known)
    raise click.ClickException(f"no running flow has `{address}`; {help or '`flow top` lists the processors'}")


def _messages(address: str, folder: Path, rate: int) -> Generator[dict[str, Any], None, None]:
    having: set[int] = set()
    was_seen = False
    for runner, answer in answers(folder, {"type": "tap", "address": address, "rate": rate}, is_endless=True):
        match answer:
            case {"message": message}:
                yield message
            case {"present": True}:
                if not having:
                    _say(f"{address} is back" if was_seen else f"tapping {address}; Ctrl-C ends it")
                having.add(runner)
                was_seen = True
            case {"present": False} if runner in having:
                having.remove(runner)
                if not having:
                    _say(f"{address} has gone in a reload; waiting in case it comes back")
            case {"sampling": True}:
                _say("the flow is faster than the tap, so this is a sample")
            case None if runner in having:
                having.remove(runner)
                if not having:
                    break
    _say("the runner has stopped")


def _with_envelope(message: dict[str, Any]) -> str:
    """The payload is JSON text already, and keeps its escapes."""
    head = {"flow": message["flow"], "processor": message["step"], "messageId": message["id"]}
    head["received"] = iso_time(message["received"])
    fields = json.dumps(head, separators=(",", ":"))[1:-1]
    return f'{{{fields},"exchangeProperties":{message["properties"]},"payload":{message["payload"]}}}'


def _say(text: str) -> None:
    click.secho(text, err=True, dim=True)
