"""A row of nodes, which can be entered at any of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from flowlang.runtime.branching import DispatchStage, RouterStage
from flowlang.runtime.encoding import EncodingStage
from flowlang.runtime.fusion import reads_envelopes
from flowlang.runtime.lineage import Resume
from flowlang.runtime.node import Node
from flowlang.runtime.passage import Passage
from flowlang.runtime.stages import FusedStage, RequestStage, SinkStage, Stage
from flowlang.sdk import Batch, Dispatcher, Request, Router, Sink, Stateful, Transform
from flowlang.store.transaction import Buffer


@dataclass
class Link:
    """A node, and where it sends messages."""

    node: Node
    branches: "list[Chain]" = field(default_factory=list)
    headless: "dict[str, Chain]" = field(default_factory=dict)
    inboxes: dict[str, Buffer] = field(default_factory=dict)


class Chain:
    def __init__(self, name: str, links: list[Link], fuse: bool) -> None:
        self.name = name
        """Stands for the chain's start in a `Resume`."""
        self.links = links
        self.onward: tuple[str, ...] = ()
        """For a branch, the steps after its router."""
        self._fuse = fuse
        self._stages: dict[tuple[int, bool], list[Stage]] = {}

    def run(self, batch: Batch, passage: Passage, start: int = 0, done: int = 0) -> Batch:
        """From the link at `start`, less the stages that are `done`."""
        observe, singly = passage.observe, bool(passage.observe or passage.probe)
        for index, stage in enumerate(self.stages(start, fuse=not singly)[done:], start):
            if not len(batch):
                break
            if singly and passage.is_fenced_off(self.links[index].node):
                passage.hold(batch, range(len(batch)))
                return batch.select([])
            batch = stage.run(batch, passage)
            if observe:
                observe(self.links[index].node, batch)
        return batch

    def stages(self, start: int, fuse: bool = True) -> list[Stage]:
        """Unfused, there is one for each link."""
        if (start, fuse) not in self._stages:
            self._stages[start, fuse] = list(self._build_stages(start, fuse and self._fuse))
        return self._stages[start, fuse]

    def resume_at(self, index: int) -> Resume:
        keys = (self.name, *(link.node.key for link in self.links), *self.onward)
        return Resume(keys[index], keys[index + 1 :])

    def _build_stages(self, start: int, fuse: bool) -> Iterator[Stage]:
        fusing: list[Node] = []
        for index, link in enumerate(self.links[start:], start):
            node, step, resume = link.node, link.node.processor, self.resume_at(index + 1)
            stage = _own_stage(link, resume)
            if fusing and (stage or isinstance(step, Stateful)):
                is_the_end = link is self.links[-1] and not self.onward
                encodes = fuse and is_the_end and isinstance(step, Sink) and step.takes_json_lines
                encodes = encodes and not reads_envelopes([each.processor for each in fusing])
                yield (EncodingStage if encodes else FusedStage)(fusing, self.resume_at(index), self._fuse)
                fusing = []
            if stage:
                yield stage
                continue
            fusing.append(node)
            if not (fuse and isinstance(step, Transform)) or index == len(self.links) - 1:
                yield FusedStage(fusing, resume, self._fuse, [each.node.processor for each in self.links[index + 1 :]])
                fusing = []


def _own_stage(link: Link, resume: Resume) -> Stage | None:
    node, step = link.node, link.node.processor
    if isinstance(step, Sink):
        return SinkStage(node, resume)
    if isinstance(step, Request) or (isinstance(step, Transform) and step.remote):
        return RequestStage(node, resume)
    if isinstance(step, Router):
        return RouterStage(node, [branch.run for branch in link.branches])
    if isinstance(step, Dispatcher):
        headless = {flow_id: (chain.resume_at(0), chain.run) for flow_id, chain in link.headless.items()}
        return DispatchStage(node, resume, link.inboxes, headless)
    return None
