"""Snapshots as the table of `flow top`. Every cell is a `Text`, so nothing in it is read as markup."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from flowlang.console.figures import Data
from flowlang.sdk.clock import duration_in_words, iso_time

_FIGURES = ("Per s", "In", "Filtered", "Dead", "Backlog")


def table(runs: list[Data]) -> RenderableType:
    figures = (Column(name, justify="right", no_wrap=True, min_width=len(name)) for name in _FIGURES)
    rows = Table(Column("Flow", no_wrap=True), *figures, Column("State", overflow="fold"), box=None, pad_edge=False)
    notes: list[Text] = []
    for run in runs:
        for flow in run["flows"]:
            name = Text(flow["id"], "bold cyan").append(f" (pid {run['pid']})" * (len(runs) > 1), "dim not bold")
            counts = _counts(flow, flow["read"], flow["backlog"])
            rows.add_row(name, *counts, _flow_state(flow, run["time"]), style="bold")
            for step in flow["steps"]:
                name = Text("  " * (step["depth"] + 1) + step["id"])
                rows.add_row(name, *_counts(step, step["received"], step["waiting"]), _step_state(step))
        notes += _notes(run)
    return Group(rows, *([Text(), *notes] if notes else []))


def _counts(row: Data, received: int, backlog: int) -> list[Text]:
    rate = "" if row["rate"] is None else f"{row['rate']:,.{int(0 < row['rate'] < 10)}f}"
    styled = ((received, ""), (row["filtered"], ""), (row["dead"], "red"), (backlog, "yellow"))
    return [Text(rate), *(Text(f"{count:,}", style) if count else Text("-", "dim") for count, style in styled)]


def _flow_state(flow: Data, now: float) -> Text:
    heard = (
        f"last message {duration_in_words(now - flow['lastReceived'])} ago"
        if flow["lastReceived"]
        else "no message yet"
    )
    is_failing = any(step["trouble"] for step in flow["steps"])
    state = ("failing", "red") if is_failing else ("stale", "yellow") if flow["isStale"] else ("running", "green")
    if not (flow["leads"] or is_failing):
        state = ("following", "blue")
    return Text.assemble(state, (f", {heard}", "not bold"))


def _step_state(step: Data) -> Text:
    if trouble := step["trouble"]:
        return Text(f"failing for {duration_in_words(trouble['seconds'])}: {trouble['reason']}", "red")
    targets = f" → {', '.join(step['targets'])}" if step["targets"] else ""
    return Text(step["status"] or step["kind"] + targets, "" if step["status"] else "dim")


def _notes(run: Data) -> Iterator[Text]:
    for service in run["services"]:
        yield Text(f"{service['id']}: {service['status'] or service['kind']}")
    for member in run["cluster"] or ():
        holds = ", ".join(member["holds"]) or "nothing"
        note = Text(f"node {member['name']}{' (this one)' * member['isSelf']} holds {holds}")
        yield note.append(f"; it differs in {', '.join(member['differs'])}" * bool(member["differs"]), "yellow")
    for reload in run["reloads"][-1:]:
        yield Text(f"{iso_time(reload['time'], 'seconds')} {reload['summary']}", "dim" if reload["applied"] else "red")
