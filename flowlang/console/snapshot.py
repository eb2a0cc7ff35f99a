"""How a run stands, as JSON data. The page, `flow top` and the metrics are all drawn from this.

It is read from other threads than the flows', without stopping them, so two figures may be a batch apart.
"""

import os
from typing import TYPE_CHECKING

from flowlang.console.figures import Data
from flowlang.console.health import Trouble, is_stale, troubles
from flowlang.console.outline import Step, outline
from flowlang.runtime.logs import one_line
from flowlang.runtime.printer import Printer
from flowlang.runtime.runner import Runner
from flowlang.runtime.running_flow import RunningFlow
from flowlang.sdk import Stateful
from flowlang.store.interface import Store, inbox_of

if TYPE_CHECKING:
    from flowlang.runtime.cluster import Member

_RUN = os.urandom(6).hex()  # process ids repeat, above all in containers


def snapshot(runner: Runner) -> Data:
    engine, deployment = runner.engine, runner.deployment
    now = engine.clock.now()
    flows = [_flow(flow, engine.store, now) for flow in deployment.flows.values() if flow.worker]
    return {
        "run": _RUN,
        "pid": os.getpid(),
        "time": now,
        "monotonic": engine.clock.monotonic(),
        "flows": flows,
        "services": [
            {"id": service_id, "kind": node.spec.span.text, "status": one_line(node.context.status)}
            for service_id, node in deployment.services.items()
        ],
        "reloads": [
            {"time": each.time, "applied": each.applied, "summary": one_line(each.summary)}
            for each in list(runner.reloads)
        ],
        "deadLetters": engine.store.letter_count() if deployment.tallies else 0,
        "cluster": engine.cluster and [_member(member) for member in engine.cluster.members()],
    }


def _member(member: "Member") -> Data:
    holds, differs = ([one_line(name) for name in names] for names in (member.holds, member.differs))
    return {"name": one_line(member.name), "isSelf": member.is_self, "holds": holds, "differs": differs}


def _flow(flow: RunningFlow, store: Store, now: float) -> Data:
    assert flow.worker
    graph, tally, failing = flow.worker.newest, flow.tally, troubles(flow)
    spec, inbox = graph.flow.spec, store.buffer_usage(inbox_of(graph.flow.id))
    steps = _steps(outline(graph), failing, store)
    steps[0]["received"] = tally.read
    return {
        "id": spec.id,
        "description": one_line(spec.description or ""),
        "read": tally.read,
        "delivered": tally.delivered,
        "filtered": sum(counts.filtered for counts in list(tally.by_step.values())),
        "dead": tally.dead,
        "replayed": tally.replayed,
        "figures": {what.replace("(s)", "s"): count for what, count in dict(tally.figures).items()},
        "backlog": inbox.items + len(flow.worker.backlog),
        "bufferBytes": inbox.bytes,
        "lastReceived": tally.last_received,
        "maxSilence": spec.max_silence_seconds,
        "leads": flow.leads,
        "isStale": is_stale(flow, now),
        "steps": steps,
    }


def _steps(steps: list[Step], failing: list[Trouble], store: Store) -> list[Data]:
    return [_step(step, failing, store) for step in steps]


def _step(step: Step, failing: list[Trouble], store: Store) -> Data:
    node, context, nodes = step.node, step.node.context, [*step.nodes, *step.inner]
    trouble = next((each for each in failing if each.node.key in {own.key for own in nodes}), None)
    gathers = isinstance(node.processor, Stateful)
    return {
        "name": step.name,
        "id": node.spec.id,
        "kind": "standard output" if isinstance(node.processor, Printer) else node.spec.span.text,
        "role": step.role,
        "place": one_line(str(node.spec.span)),
        "status": one_line(context.status),
        "received": node.counts.received + sum(own.counts.dead for own in step.nodes if own is not node),
        "filtered": sum(own.counts.filtered for own in nodes),
        "dead": sum(own.counts.dead for own in nodes),
        "waiting": store.table_usage(context.table)[1] if gathers else 0,
        "buffers": {reader.buffer: store.buffer_usage(reader.buffer).items for reader in list(context.readers)},
        "trouble": trouble and {"reason": trouble.reason, "seconds": trouble.seconds},
        "targets": step.targets,
        "branches": [_steps(branch, failing, store) for branch in step.branches],
        "headless": {target: _steps(branch, failing, store) for target, branch in step.headless.items()},
    }
