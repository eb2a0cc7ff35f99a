"""The closing account of a run."""

from collections.abc import Iterator

from flowlang.runtime.deployment import Deployment
from flowlang.sdk import TransientError
from flowlang.store.interface import StoreError


def account(deployment: Deployment) -> Iterator[str]:
    """A line for each flow."""
    try:
        stored = deployment.engine.store.flows() if deployment.tallies else []
    except (StoreError, TransientError) as error:
        stored = []
        yield f"what is kept for the next run cannot be counted: {error}"
    kept = {flow.id: flow.undelivered + sum(flow.unread.values()) for flow in stored}
    for flow_id, tally in deployment.tallies.items():
        filtered = sum(counts.filtered for counts in tally.by_step.values())
        parts = [f"{tally.read:,} read", f"{tally.delivered:,} delivered", f"{filtered:,} filtered out"]
        parts.append(f"{tally.dead:,} dead-lettered")
        extras = {"replayed": tally.replayed, **tally.figures, "kept for the next run": kept.get(flow_id, 0)}
        parts += [f"{count:,} {what.replace('(s)', 's' * (count != 1))}" for what, count in extras.items() if count]
        yield f"{flow_id}: {', '.join(parts)}"
