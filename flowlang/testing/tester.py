"""What a test can do and expect. Each call in a `flowTest` block is one method here."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from flowlang.diagnostics import suggest
from flowlang.diagnostics.render import render
from flowlang.plan.files import MAX_FILE_BYTES
from flowlang.plan.model import Plan
from flowlang.runtime.backlog import resumable_from_data
from flowlang.sdk import to_bytes
from flowlang.store.codec import unpack
from flowlang.store.interface import LetterFilter
from flowlang.testing.comparison import FlowTestFailure, difference, listed
from flowlang.testing.simulation import Simulation, as_payload
from flowlang.testing.spec import ANYTHING, START_TIME
from flowlang.testing.stand_ins import Destination, load_for_test

Properties = Mapping[str, str] | None


class Letter(NamedTuple):
    id: int
    flow: str
    processor: str
    error: str
    payload: Any


class FlowTester:
    """Runs a plan's flows on stand-ins until `close`. An expectation that is not met raises `FlowTestFailure`."""

    def __init__(self, plan: Plan, flow_id: str | None = None, start_time: datetime = START_TIME) -> None:
        self._flow_id = flow_id
        self._simulation = Simulation(plan, start_time.replace(tzinfo=start_time.tzinfo or UTC).timestamp())
        self._expected: dict[Destination, int] = {}
        """How many of its messages have been expected, for each destination that an expectation has named."""
        self._expected_letters: set[int] = set()

    @classmethod
    def of_files(
        cls,
        *paths: Path | str,
        flow_id: str | None = None,
        parameters: Mapping[str, object] | None = None,
        start_time: datetime = START_TIME,
    ) -> Self:
        loaded = load_for_test(list(map(Path, paths)), {name: str(value) for name, value in (parameters or {}).items()})
        if loaded.plan is None:
            report = "\n".join(render(diagnostic).plain for diagnostic in loaded.diagnostics)
            raise FlowTestFailure("the flow is not valid", [f"  {line}" for line in report.splitlines()])
        return cls(loaded.plan, flow_id, start_time)

    def close(self) -> None:
        self._simulation.close()

    @property
    def log(self) -> Sequence[str]:
        """The last lines that the flows logged."""
        return self._simulation.log.lines

    def send(self, payload: Any, properties: Properties = None) -> None:
        self.send_to(self._flow_id, payload, properties)

    def send_to(self, flow_id: str | None, payload: Any, properties: Properties = None) -> None:
        flows = list(self._simulation.workers)
        if flow_id is None and len(flows) > 1:
            raise FlowTestFailure(f"there are several flows, so the test needs `flowId`: one of {', '.join(flows)}")
        if flow_id is not None and flow_id not in flows:
            raise FlowTestFailure(f"there is no flow `{flow_id}` with a source; {suggest(flow_id, flows)}")
        self._simulation.send(flow_id or flows[0], to_bytes(payload), dict(properties or {}))

    def send_file(self, file: Path | str, properties: Properties = None) -> None:
        try:
            with (file := Path(file)).open("rb") as opened:
                data = opened.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise FlowTestFailure(f"cannot read {file}: {error.strerror}") from None
        if len(data) > MAX_FILE_BYTES:
            raise FlowTestFailure(f"{file} is larger than {MAX_FILE_BYTES >> 20} MiB")
        self.send(data, {"fileName": file.name, **(properties or {})})

    def advance_seconds(self, seconds: float) -> None:
        self._simulation.advance(seconds)

    def fail(self, step: str, tries: int | None = None) -> None:
        self._destination(step).failures = math.inf if tries is None else tries

    def recover(self, step: str) -> None:
        self._destination(step).failures = 0

    def refuse(self, step: str, reason: str = "refused") -> None:
        self._destination(step).refusals.append(reason)

    def reply(self, step: str, payload: Any, properties: Properties = None) -> None:
        if not (destination := self._destination(step)).answers:
            raise FlowTestFailure(f"`{step}` gets no replies: it passes its input on")
        answer = as_payload(to_bytes(payload)) if isinstance(payload, str) else payload
        destination.replies.append((answer, dict(properties or {})))

    def replay_dead_letters(self) -> None:
        self._simulation.replay()

    def received(self, step: str) -> list[Any]:
        """Every payload that has reached a sink."""
        return [message.payload for message in self._destination(step).received]

    def dead_letters(self) -> list[Letter]:
        return [
            Letter(
                each.id, each.flow, each.processor, each.error, resumable_from_data(unpack(each.message)).payloads[0]
            )
            for each in self._simulation.engine.store.letters(LetterFilter())
        ]

    def expect(self, step: str, payload: Any, properties: Properties = None) -> None:
        self._expect(step, payload, properties, only_given_fields=False)

    def expect_fields(self, step: str, payload: Any, properties: Properties = None) -> None:
        self._expect(step, payload, properties, only_given_fields=True)

    def expect_nothing(self, step: str) -> None:
        self._expect_no_more(self._destination(step))

    def expect_dead_letter(self, step: str, words: str = "", payload: Any = ANYTHING) -> None:
        letters = self._unexpected_letters()
        letter = next((each for each in letters if _is_from(each, step)), None)
        if letter is None:
            raise FlowTestFailure(f"`{step}` made no dead letter", _described(letters))
        _require_words(words, letter.error, f"`{step}` made a dead letter for another reason")
        if payload is not ANYTHING and (lines := difference(payload, letter.payload)):
            raise FlowTestFailure(f"the dead letter of `{step}` keeps another payload", lines)
        self._expected_letters.add(letter.id)

    def expect_refusal(self, words: str = "") -> None:
        if not self._simulation.refusals:
            raise FlowTestFailure("no sender was refused")
        _require_words(words, self._simulation.refusals.pop(0), "the sender was refused for another reason")

    def expect_nothing_else(self) -> None:
        """No further dead letter or refusal, and no further message at a sink that an expectation has named."""
        if troubles := self._troubles():
            raise FlowTestFailure("a message failed, which the test does not expect", troubles)
        for destination in self._expected:
            self._expect_no_more(destination)

    def _expect(self, step: str, payload: Any, properties: Properties, *, only_given_fields: bool) -> None:
        destination = self._destination(step)
        number = self._expected.setdefault(destination, 0)
        if number == len(destination.received):
            what = f"no more than {number} message{'s' * (number != 1)}" if number else "no message"
            raise FlowTestFailure(f"`{step}` got {what}", [*listed("-", [payload]), *self._troubles()])
        actual, envelope = destination.received[number]
        if lines := difference(payload, actual, only_given_fields=only_given_fields):
            raise FlowTestFailure(f"message {number + 1} at `{step}` is not as expected", lines)
        if lines := difference(dict(properties or {}), envelope.properties, only_given_fields=True):
            raise FlowTestFailure(f"message {number + 1} at `{step}` has other properties", lines)
        self._expected[destination] += 1

    def _expect_no_more(self, destination: Destination) -> None:
        if extra := [each.payload for each in destination.received[self._expected.setdefault(destination, 0) :]]:
            message = f"`{_name_of(destination)}` got {len(extra):,} message{'s' * (len(extra) != 1)} too many"
            raise FlowTestFailure(message, listed("+", extra[:100]))

    def _unexpected_letters(self) -> list[Letter]:
        return [letter for letter in self.dead_letters() if letter.id not in self._expected_letters]

    def _troubles(self) -> list[str]:
        refusals = [f"+ the sender was refused: {reason}" for reason in self._simulation.refusals]
        return [*_described(self._unexpected_letters()), *refusals]

    def _destination(self, name: str) -> Destination:
        """By `flow/step`; by a step's id, in the tested flow first; or by a flow's id, for its output."""
        known = self._simulation.engine.destinations.values()
        found = [each for each in known if name in (each.step, _name_of(each), f"{each.flow}/{each.step}")]
        found = [each for each in found if each.flow == self._flow_id] or found
        found = [each for each in found if each.step == name] or found
        if len(found) > 1:
            raise FlowTestFailure(f"`{name}` could be {' or '.join(f'`{each.flow}/{each.step}`' for each in found)}")
        if not found:
            help = suggest(name, map(_name_of, known)) or "these flows have none"
            raise FlowTestFailure(f"`{name}` is not a sink, a request or a flow that prints; {help}")
        return found[0]


def _name_of(destination: Destination) -> str:
    """A sink that the flow does not write, such as its standard output, has an id in parentheses."""
    return destination.flow if destination.step.startswith("(") else destination.step


def _is_from(letter: Letter, step: str) -> bool:
    """The steps that a shorthand stands for have its id, a colon and more."""
    written = letter.processor.partition(":")[0]
    return step in (written, f"{letter.flow}/{written}") or (written.startswith("(") and step == letter.flow)


def _described(letters: Sequence[Letter]) -> list[str]:
    return [f"+ a dead letter from `{letter.processor.partition(':')[0]}`: {letter.error}" for letter in letters]


def _require_words(words: str, reason: str, message: str) -> None:
    if words.casefold() not in reason.casefold():
        raise FlowTestFailure(message, [f"- {words}", f"+ {reason}"])
