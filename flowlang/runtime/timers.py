"""The timers of a flow's stateful steps. What they emit enters through the backlog."""

from collections.abc import Iterator

from flowlang.runtime.backlog import Backlog
from flowlang.runtime.graph import Graph
from flowlang.runtime.node import Node
from flowlang.sdk import Batch


def dues(graph: Graph) -> Iterator[float]:
    """When each step's next timer runs out."""
    return (due for node in graph.stateful if (due := node.context.state.next_due()) is not None)


class Timers:
    def __init__(self, backlog: Backlog, touched: set[Node]) -> None:
        self._backlog = backlog
        self._touched = touched

    def expire(self, graph: Graph, now: float, *, first: bool = False) -> bool:
        """Let each step whose timer has run out emit, with `first` ahead of what is held. Tells whether any had."""
        expired = False
        for node in graph.stateful:
            if (due := node.context.state.next_due()) is not None and due <= now:
                messages = list(node.processor.expire(now))
                self._touched.add(node)
                expired |= bool(messages) or node.context.state.next_due() != due
                if messages:
                    batch = Batch([each.payload for each in messages], [each.envelope for each in messages])
                    batch.resume = graph.resume_after(node)
                    self._backlog.put_back(0 if first else len(self._backlog.batches), [batch])
        return expired
