"""Run a batch through each kind of step."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import filterfalse
from typing import Any, Protocol, TypeVar

from flowlang.runtime import fusion
from flowlang.runtime.lineage import Resume
from flowlang.runtime.node import Node, unexpected
from flowlang.runtime.passage import Failure, Passage
from flowlang.sdk import (
    DROP,
    Batch,
    Message,
    NotYet,
    PermanentError,
    Request,
    Stateful,
    Step,
    Transform,
    TransientError,
)
from flowlang.store.interface import StoreError

T = TypeVar("T")

# Requests that were answered are committed at least this often, which bounds what a crash repeats.
_REQUEST_SLICE_SECONDS = 1.0


class Stage(Protocol):
    def run(self, batch: Batch, passage: Passage) -> Batch:
        """The messages that go on. `batch` is not empty."""


def verdict(error: Exception) -> PermanentError | TransientError:
    """A fault in a step that only computes belongs to the message that it was given."""
    if isinstance(error, StoreError | MemoryError):
        raise error
    return error if isinstance(error, PermanentError | TransientError) else PermanentError(unexpected(error))


class FusedStage:
    for_json = False

    def __init__(self, nodes: Sequence[Node], resume: Resume, inline: bool, ahead: Sequence[Step] = ()) -> None:
        steps = [node.processor for node in nodes]
        keep_inputs = any(getattr(node.spec, "retain_payload_on_failure", False) for node in nodes[1:])
        self.nodes = nodes
        self._function = fusion.fuse(steps, ahead, inline=inline, keep_inputs=keep_inputs, for_json=self.for_json)
        self._reads_envelopes = fusion.reads_envelopes(steps)
        self._changes_envelopes = fusion.changes_envelopes(steps)
        self._splits = not isinstance(steps[-1], Transform)
        self.is_stateful = isinstance(steps[-1], Stateful)
        self._absorbs = self.is_stateful and steps[-1].absorbs
        self._shares_values = self.is_stateful and steps[-1].leaves_values_intact
        self._resume = resume._replace(only_if_split=not self.is_stateful) if self._splits else None

    def run(self, batch: Batch, passage: Passage) -> Batch:
        nodes, count = self.nodes, len(batch.payloads)
        dropped, failed = [0] * len(nodes), [0] * len(nodes)

        def fail(index: int, number: int, failing_input: Any, error: Exception) -> bool:
            nonlocal count
            failure = Failure(nodes[number], verdict(error), batch, index, failing_input)
            passage.fail(failure)
            if isinstance(failure.error, PermanentError):
                failed[number] += 1
                return False
            passage.hold(batch, range(index, count))
            count = index
            return True

        with nodes[-1].context.state.sharing_values() if self._shares_values else nullcontext():
            output = self._compute(batch, fail, dropped)
        if self.is_stateful:
            passage.succeeded.add(nodes[-1])
            dropped[-1] *= not self._absorbs
        for node, drops, failures in zip(nodes, dropped, failed, strict=True):
            node.counts.received += count
            node.counts.filtered += drops
            count -= drops + failures
        return output

    def _compute(self, batch: Batch, fail: fusion.Fail, dropped: list[int]) -> Batch:
        given = batch.envelopes if self._reads_envelopes else None
        payloads, indexes, envelopes = self._function(batch.payloads, given, fail, dropped)
        output = batch.derive(payloads, indexes, envelopes if self._changes_envelopes else None, splits=self._splits)
        output.resume = self._resume
        return output


def narrow_down(node: Node, batch: Batch, passage: Passage, attempt: Callable[[Batch], T]) -> Iterator[tuple[range, T]]:
    """Try the whole batch, and halve what is refused until the bad messages stand alone. Yields what succeeded."""
    parts = [range(len(batch))]
    while parts:
        part = parts.pop()
        try:
            result = attempt(batch if len(part) == len(batch) else batch.select(part))
        except PermanentError as error:
            if len(part) > 1:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                node.counts.received += 1
                passage.fail(Failure(node, error, batch, part.start, batch.payloads[part.start]))
        except TransientError as error:
            passage.fail(Failure(node, error, batch, part.start, batch.payloads[part.start]))
            passage.hold(batch, range(part.start, len(batch)))
            return
        else:
            node.counts.received += len(part)
            yield part, result


def passed_on(batch: Batch, indexes: Sequence[int], resume: Resume) -> Batch:
    output = batch.whole() if len(indexes) == len(batch) else batch.select(indexes)
    output.resume = resume
    return output


class SinkStage:
    def __init__(self, node: Node, resume: Resume) -> None:
        self._node = node
        self._resume = resume

    def run(self, batch: Batch, passage: Passage) -> Batch:
        node, delivered = self._node, list[int]()

        def write(part: Batch) -> Any:
            if not passage.interruptions.may_deliver():
                raise NotYet(0)
            call = partial(node.guarded, partial(node.processor.write, part))
            return passage.interruptions.result(node.calls.submit(call), node) if node.processor.remote else call()

        for part, refusals in narrow_down(node, batch, passage, write):
            passage.succeeded.add(node)
            for offset, error in sorted((refusals or {}).items()):
                passage.fail(Failure(node, error, batch, part[offset], batch.payloads[part[offset]]))
            if len(part) == len(batch) and not refusals:
                return passed_on(batch, part, self._resume)
            delivered += [index for offset, index in enumerate(part) if offset not in refusals] if refusals else part
        return passed_on(batch, delivered, self._resume)


class RequestStage:
    """Calls in turn: a `Request`, or a `Transform` that asks another system."""

    def __init__(self, node: Node, resume: Resume) -> None:
        is_request = isinstance(node.processor, Request)
        self._node = node
        self._ask = self._send_one if is_request else node.processor.apply_from
        self._concurrency = node.processor.concurrency if is_request else 1
        self._resume = resume if is_request else None

    def run(self, batch: Batch, passage: Passage) -> Batch:
        node, answers = self._node, self._send_all(batch, passage)
        payloads, indexes, envelopes = [], [], []
        for index, answer in sorted(answers.items()):
            if isinstance(answer, PermanentError | TransientError):
                passage.fail(Failure(node, answer, batch, index, batch.payloads[index]))
                continue
            passage.succeeded.add(node)
            if passage.blocked and passage.blocked[-1].node is node:
                passage.overtook.add(node)
            if answer is DROP:
                node.counts.filtered += 1
                continue
            payload, envelope = answer if type(answer) is Message else (answer, batch.envelopes[index])
            payloads.append(payload)
            indexes.append(index)
            envelopes.append(envelope)
        unsent = [index for index in range(len(batch)) if isinstance(answers.get(index, _UNSENT), TransientError)]
        passage.hold(batch, unsent)
        node.counts.received += len(batch) - len(unsent)
        output = batch.derive(payloads, indexes, envelopes)
        output.resume = self._resume
        return output

    def _send_one(self, batch: Batch, index: int) -> list[Any]:
        return [self._node.processor.send(batch.payloads[index], batch.envelopes[index])]

    def _send_all(self, batch: Batch, passage: Passage) -> dict[int, Any]:
        node, interruptions = self._node, passage.interruptions
        answers: dict[int, Any] = {}
        turns, deadline = iter(range(len(batch.envelopes))), time.monotonic() + _REQUEST_SLICE_SECONDS

        def send_in_turn() -> None:
            nonlocal deadline
            while time.monotonic() < deadline and not interruptions.pause() and interruptions.may_deliver():
                if (index := next(filterfalse(answers.__contains__, turns), None)) is None:
                    return
                try:
                    answers.update(enumerate(node.guarded(partial(self._ask, batch, index)), index))
                except PermanentError as error:
                    answers[index] = error
                except TransientError as error:
                    answers[index], deadline = error, 0

        senders = [node.calls.submit(send_in_turn) for _ in range(min(self._concurrency, len(batch)))]
        try:
            for sender in senders:
                interruptions.result(sender, node)
        except NotYet:
            deadline = 0
        return dict(answers)


_UNSENT = NotYet(0)
