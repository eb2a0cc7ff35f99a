"""A running flow as its author wrote it: each step stands for its own node, and those that its settings imply."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from flowlang.runtime.chain import Chain
from flowlang.runtime.graph import Graph
from flowlang.runtime.node import Node
from flowlang.sdk import Dispatcher, Request, Sink


@dataclass
class Step:
    name: str
    """Unique in the running flow. A Headless flow's step has the ids that lead to it in front."""
    address: str
    """`FLOW.PROCESSOR`, with the flow in which it is written."""
    role: str
    node: Node
    nodes: list[Node]
    """In the order in which a message meets them."""
    branches: "list[list[Step]]" = field(default_factory=list)
    headless: "dict[str, list[Step]]" = field(default_factory=dict)
    targets: list[str] = field(default_factory=list)
    inner: list[Node] = field(default_factory=list)
    """Those of the steps that it is shorthand for."""

    def add_branch(self, steps: "list[Step]") -> None:
        """A step that a shorthand has made, which has a colon in its id, counts as a part of this one."""
        written = [step for step in steps if ":" not in step.node.spec.id]
        if written or not steps:
            self.branches.append(written)
        for made in (step for step in steps if ":" in step.node.spec.id):
            self.inner += [*made.nodes, *made.inner]
            self.branches += made.branches
            self.headless |= made.headless
            self.targets += made.targets


def outline(graph: Graph) -> list[Step]:
    flow_id, source = graph.flow.id, graph.source
    # A source's decoder and conversions come behind it.
    own = [link for link in graph.main.links if link.node.context is source.context]
    nodes = [source, *(link.node for link in own)]
    first = Step(source.spec.id, f"{flow_id}.{source.spec.id}", "source", source, nodes)
    first.targets = [target for link in own for target in link.inboxes]
    return [first, *_steps_of(graph.main, flow_id, start=len(own))]


def every_step(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for branch in (*step.branches, *step.headless.values()):
            yield from every_step(branch)


def _steps_of(chain: Chain, flow_id: str, start: int = 0) -> list[Step]:
    steps = []
    for _, group in groupby(chain.links[start:], key=lambda link: link.node.context):
        links = list(group)
        node = links[-1].node
        role = "sink" if isinstance(node.processor, Sink | Request | Dispatcher) else "step"
        step = Step(node.key, f"{flow_id}.{node.spec.id}", role, node, [link.node for link in links])
        for link in links:
            for branch in link.branches:
                step.add_branch(_steps_of(branch, flow_id))
            step.headless |= {target: _steps_of(branch, target) for target, branch in link.headless.items()}
            step.targets += link.inboxes
        steps.append(step)
    return steps
