"""`flowTest`. Each of its calls has the name and the arguments of a method of `FlowTester`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Final, Self

from flowlang.sdk import (
    Checker,
    Code,
    DefinitionSpec,
    FlowExchangePattern,
    Mistake,
    ProcessorSpec,
    Settings,
    SettingValue,
    Severity,
    Span,
    Text,
    call,
    codes,
    setting,
    suggest,
)

NOTHING_EXPECTED = Code("K001", "a test that expects nothing", Severity.WARNING)

START_TIME: Final = datetime(2026, 1, 1, tzinfo=UTC)
ANYTHING: Final[Any] = ...
_LONGEST_ADVANCE_SECONDS = 10 * 366 * 86_400
_HEADLESS = FlowExchangePattern.Headless
_PROPERTIES = "Exchange properties."
_STEP = "A sink's or request's id, or `flow/id`. A flow's id stands for what it prints or answers."


@dataclass(frozen=True)
class Time(SettingValue):
    expects = 'a time such as "2026-03-29T00:30:00Z"'

    moment: datetime

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        try:
            return cls(datetime.fromisoformat(value.strip().upper()))
        except ValueError:
            raise Mistake(codes.BAD_VALUE, f"`{value}` is not a time", span, f"expected {cls.expects}") from None

    def __str__(self) -> str:
        return self.moment.isoformat().replace("+00:00", "Z")


class Action(Settings):
    _made = count()

    def __init__(self, span: Span, spans: Mapping[str, list[Span]] | None = None, /, **values: Any) -> None:
        super().__init__(span, spans, **values)
        self.number = next(self._made)
        """Gives the order in which the calls were evaluated, which in a loop is not that of their places."""

    def arguments(self) -> list[Any]:
        return [getattr(self, field.attribute) for field in self.declared().values()]


class Sending(Action):
    payload: Any = setting("What comes to the source: text, or data that is written as JSON.")
    properties: dict[str, str] | None = setting(_PROPERTIES, default=None)


class SendingTo(Action):
    flow_id: str = setting("A flow with a source.")
    payload: Any = setting("As for `send`.")
    properties: dict[str, str] | None = setting(_PROPERTIES, default=None)


class SendingFile(Action):
    file: Path = setting("Its bytes are sent, and its name is the property `fileName`.")
    properties: dict[str, str] | None = setting(_PROPERTIES, default=None)

    def check(self, checker: Checker) -> None:
        if not self.file.is_file():
            checker.read(self.file, self.span_of("file"))  # which says what is wrong


class Advancing(Action):
    seconds: float = setting("How long.", minimum=0, maximum=_LONGEST_ADVANCE_SECONDS)


class AtStep(Action):
    step: str = setting(_STEP)


class MessageAtStep(Action):
    step: str = setting(_STEP)
    payload: Any = setting("Text, or data. Text that is JSON stands for its data.")
    properties: dict[str, str] | None = setting(_PROPERTIES, default=None)


class Failing(Action):
    step: str = setting(_STEP)
    tries: int | None = setting("How many tries fail. By default, all until `recover`.", default=None, minimum=1)


class Refusing(Action):
    step: str = setting(_STEP)
    reason: str = setting("The dead letter's error.", default="refused")


class DeadLetterAt(Action):
    step: str = setting("The id of the processor that failed, or `flow/id`.")
    words: str = setting("Words that the error holds, in any letter case.", default="")
    payload: Any = setting("The message, as the dead letter keeps it.", default=ANYTHING)


class Refusal(Action):
    words: str = setting("Words that the reason holds, in any letter case.", default="")


class FlowTestSpec(DefinitionSpec):
    """A test for `flow test`, whose calls run in written order. `flow run` passes over it.

    Sources, sinks, requests and remote lookups are stood in for, and the clock moves only when it is told to. The test
    also fails on a dead letter or a refusal that it does not expect, and on a further message at a sink that it names.
    """

    example = '''
        flowConfig {
            id = "shout"
            restApi { id = "api"; port = 8080; path = "/words" }
            map { id = "upper"; mapSpec = "upper-case(#input.payload.word)" }
            restRequest { id = "backend"; address = URL("http://127.0.0.1:9000/"); defaultMethod = POST }
        }
        flowTest {
            id = "waits-out-an-outage"
            fail("backend")
            send("""{"word": "hello"}""")
            expectNothing("backend")
            recover("backend")
            advanceSeconds(5)
            expect("backend", "HELLO")
        }
    '''

    id: str = setting("What the test shows. Unique among the tests.", minLength=1, maxLength=200)
    flow_id: str | None = setting("The flow that `send` feeds. Needed if there are several.", default=None)
    start_time: Time = setting("What the clock shows at first. With no offset, it is UTC.", default=Time(START_TIME))

    send: tuple[Sending, ...] = call("send", "The source gets this, and the flows run until they must wait.")
    send_to: tuple[SendingTo, ...] = call("sendTo", "As `send`, to another flow's source.")
    send_file: tuple[SendingFile, ...] = call("sendFile", "As `send`, with a file's bytes.")
    advance_seconds: tuple[Advancing, ...] = call("advanceSeconds", "Time passes: timers, retries and schedules run.")
    fail: tuple[Failing, ...] = call("fail", "The destination is down, so the flow holds its messages.")
    recover: tuple[AtStep, ...] = call("recover", "The destination is up again, for the flow's next try.")
    refuse: tuple[Refusing, ...] = call("refuse", "The destination refuses its next message for good.")
    reply: tuple[MessageAtStep, ...] = call("reply", "The next answer to a request or a remote lookup.")
    replay_dead_letters: tuple[Action, ...] = call("replayDeadLetters", "Every dead letter is run again.")
    expect: tuple[MessageAtStep, ...] = call("expect", "The sink's next message is this.")
    expect_fields: tuple[MessageAtStep, ...] = call("expectFields", "As `expect`, but objects may have more fields.")
    expect_nothing: tuple[AtStep, ...] = call("expectNothing", "The sink has got no further message so far.")
    expect_dead_letter: tuple[DeadLetterAt, ...] = call("expectDeadLetter", "The processor has made a dead letter.")
    expect_refusal: tuple[Refusal, ...] = call("expectRefusal", "A listener's sender was turned away.")

    def actions(self) -> list[tuple[str, Action]]:
        """The calls in order, each with the name of its method."""
        calls = [field.attribute for field in self.declared().values() if field.repeats]
        found = [(method, action) for method in calls for action in getattr(self, method)]
        return sorted(found, key=lambda each: each[1].number)

    def check(self, checker: Checker) -> None:
        if not any(method.startswith("expect") for method, _ in self.actions()):
            help = 'add `expect("sink", ...)`, `expectNothing` or `expectDeadLetter`'
            checker.report(NOTHING_EXPECTED, "this test expects nothing", self.span, help)
        flows = {vars(flow).get("id"): flow for flow in checker.flows()}
        if None in flows:
            return
        senders: list[FlowTestSpec | SendingTo] = [self, *self.send_to]
        for each in senders:
            if each.flow_id is not None and each.flow_id not in flows:
                help = suggest(each.flow_id, map(str, flows)) or 'load its file with `include("name.flow")`'
                message = f"there is no flow `{each.flow_id}`"
                checker.report(codes.UNKNOWN_REFERENCE, message, each.span_of("flow_id"), help)
        # That there are several flows shows only when the test runs: its file is then loaded without its neighbours.
        if (self.send or self.send_file) and all(flow.exchange_pattern is _HEADLESS for flow in flows.values()):
            help = 'load its file with `include("name.flow")`'
            checker.report(codes.MISSING_SETTING, "`flowTest` has no flow with a source to send to", self.span, help)
        steps = {(str(name), step.id) for name, flow in flows.items() for step in flow.find(ProcessorSpec)}
        names = sorted({*map(str, flows), *(step for _, step in steps)})
        for _, action in self.actions() if flows else ():
            step = vars(action).get("step")
            # A shorthand for a flow adds steps of its own, with ids in parentheses.
            if step is not None and step not in names and tuple(step.split("/")) not in steps and "(" not in step:
                message = f"no flow has a step `{step}`"
                checker.report(codes.UNKNOWN_REFERENCE, message, action.span_of("step"), suggest(step, names))
