"""Transient and permanent failures: holding, retrying, dead letters and their replay."""

import itertools

import pytest

from flowlang.sdk import Batch, Idle, PermanentError, Source, SourceSpec, TransientError
from flowlang.store import interface
from flowlang.store.codec import unpack


def down(payload):
    raise TransientError("127.0.0.1:9 refuses connections")


def failing_on(*bad, error=PermanentError, **details):
    def fault(payload):
        if not bad or payload in bad:
            raise error(f"cannot take {payload}", **details)

    return fault


def counting(calls, clock, fault):
    def count(payload):
        calls.append(clock.now())
        fault(payload)

    return count


def flow_with(settings, steps=""):
    return f'flowConfig {{ id = "test"; {settings}; given {{ id = "input" }}\n{steps}\ncollect {{ id = "output" }} }}'


def test_an_outage_holds_everything_in_order_and_acknowledges_nothing(bench):
    bench.run_steps('collect { id = "first" }').faults["output"] = down
    bench.send(1, 2, 3)
    bench.send(4, 5)
    bench.advance(3600)
    assert (bench.payloads(), bench.settled["input"], bench.letters()) == ([], 0, [])
    del bench.faults["output"]
    bench.advance(6)
    assert bench.payloads() == bench.payloads("first") == [1, 2, 3, 4, 5]
    assert bench.settled["input"] == 2


def test_the_wait_doubles_with_jitter_up_to_its_limit(bench):
    calls = []
    bench.start(flow_with("redeliveryStrategy { initialDelayMillis = 1000; maxDelayMillis = 8000 }"))
    bench.faults["output"] = counting(calls, bench.clock, down)
    bench.send(1)
    for _ in range(40):
        bench.advance(1)
    waits = [later - earlier for earlier, later in itertools.pairwise(calls)]
    for wait, longest in zip(waits, [1, 2, 4, 8, 8, 8], strict=False):
        assert 0.75 * longest <= wait <= longest + 0.01
    assert len(set(waits)) == len(waits) >= 6


def test_an_outage_is_reported_once_then_each_minute_then_its_end(bench, caplog):
    bench.run_steps("").faults["output"] = down
    bench.send(1)
    bench.advance(150)
    del bench.faults["output"]
    bench.advance(6)
    first, second, _, last = caplog.messages
    assert first.startswith("127.0.0.1:9 refuses connections; trying again (")
    assert first.endswith("test.flow:3:1)")
    assert "still failing after 6" in second
    assert last.startswith("works again")


def test_what_is_held_survives_a_crash_and_repeats_no_earlier_sink(bench):
    bench.run_steps('collect { id = "first" }').faults["output"] = down
    bench.send(1, 2)
    del bench.faults["output"]
    bench.restart(crash=True)
    assert bench.payloads() == bench.payloads("first") == [1, 2]


def test_a_refused_message_is_found_among_its_neighbours(bench):
    bench.run_steps("").faults["output"] = failing_on(3, 70)
    assert bench.send(*range(100)) == [n for n in range(100) if n not in (3, 70)]
    assert bench.errors() == ["cannot take 3", "cannot take 70"]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("bad", [(2,), (1,), (2, 3), (1, 2, 3, 4)])
def test_a_message_that_keeps_failing_while_a_later_one_succeeds_is_a_dead_letter(bench, bad, together):
    bench.run_steps("").faults["output"] = failing_on(*bad, error=TransientError, answered=True)
    for batch in [(1, 2, 3, 4, 5)] if together else [(1,), (2,), (3,), (4,), (5,)]:
        bench.send(*batch)
    bench.advance(60)
    assert bench.payloads() == [n for n in range(1, 6) if n not in bad]
    assert bench.errors() == [f"cannot take {n}; it kept failing while a later message got through" for n in bad]


def test_a_destination_that_refuses_everything_is_an_outage(bench):
    bench.run_steps("").faults["output"] = failing_on(error=TransientError, answered=True)
    for number in range(20):
        bench.send(number)
    bench.advance(600)
    del bench.faults["output"]
    bench.advance(6)
    assert (bench.payloads(), bench.letters()) == (list(range(20)), [])


@pytest.mark.parametrize(("limit", "words"), [("maxAttempts = 3", "3 tries"), ("timeoutMillis = 2000", " s")])
def test_a_flow_can_limit_the_tries(bench, limit, words):
    bench.start(flow_with(f"redeliveryStrategy {{ {limit} }}")).faults["output"] = down
    bench.send(1, 2)
    bench.advance(10)
    assert [error.endswith(words) for error in bench.errors()] == [True, True]
    del bench.faults["output"]
    bench.replay()
    assert bench.payloads() == [1, 2]


def test_an_open_breaker_rests_the_destination(bench):
    breaker = """circuitBreakerStrategy {
        failureThresholdMinimum = 2; failureThresholdMessageTotal = 3; halfOpenDelayMillis = 60_000
        successThresholdMinimum = 1; successThresholdMessageTotal = 1
    }"""
    calls = []
    bench.start(f'given {{ id = "input" }} collect {{ id = "output"; {breaker} }}')
    bench.faults["output"] = counting(calls, bench.clock, down)
    bench.send(1)
    bench.advance(100)
    assert len(calls) == 3, "two that open it, and one trial after a minute"
    del bench.faults["output"]
    bench.advance(30)
    assert bench.payloads() == [1]


def test_a_once_run_gives_up_and_keeps_what_it_held(bench):
    bench.run_steps("", once=True, give_up_seconds=10).faults["output"] = down
    bench.send(1)
    bench.restart()
    bench.advance(20)
    assert bench.deployment.flows["test"].gave_up
    del bench.faults["output"]
    assert bench.restart().payloads() == [1]


def test_a_replay_starts_after_the_last_sink_and_runs_the_current_flow(bench):
    steps = 'collect {{ id = "first" }} map {{ id = "scale"; mapSpec = "{}" }}'
    bench.run_steps(steps.format("10 idiv #input.payload"))
    assert bench.send(5, 0) == [2]
    (letter,) = bench.letters()
    assert (letter.flow, letter.processor, letter.place.rpartition("/")[2]) == ("test", "scale", "test.flow:2:26")
    bench.reload(bench.between_ends(steps.format("#input.payload + 100")))
    bench.replay()
    assert (bench.payloads(), bench.payloads("first"), bench.letters()) == ([2, 100], [5, 0], [])


def test_a_replay_of_one_fragment_repeats_none_of_its_siblings(bench):
    bench.run_steps('split { id = "pieces" }').faults["output"] = failing_on("b")
    assert bench.send(["a", "b", "c"]) == ["a", "c"]
    del bench.faults["output"]
    bench.replay()
    envelopes = [message.envelope for message in bench.collected["output"]]
    assert bench.payloads() == ["a", "c", "b"]
    assert (len({each.id for each in envelopes}), len({each.original_id for each in envelopes})) == (3, 1)


def test_a_replay_survives_the_renaming_of_the_step_before_it(bench):
    bench.run_steps('collect { id = "first" }').faults["output"] = failing_on()
    bench.send(1)
    del bench.faults["output"]
    bench.reload(bench.between_ends('collect { id = "renamed" }'))
    bench.replay()
    assert (bench.payloads(), bench.payloads("renamed")) == ([1], [])


def test_a_replay_with_nowhere_to_resume_stays_a_dead_letter(bench):
    bench.run_steps('collect { id = "first" }').faults["output"] = failing_on()
    bench.send(1)
    bench.reload('given { id = "input" } collect { id = "other" }')
    bench.replay()
    assert bench.errors() == ["the message waits at `output`, which is no longer in the flow"]


def test_the_failing_input_is_kept_on_request(bench):
    double = 'map { id = "double"; mapSpec = "#input.payload * 2" }'
    bench.run_steps(double + 'map { id = "fail"; mapSpec = "#input.payload idiv 0"; retainPayloadOnFailure = true }')
    bench.send(21)
    (letter,) = bench.letters()
    assert (unpack(letter.message)[2][0], unpack(letter.failing_input)) == ([21], 42)


def test_another_flow_can_be_told_of_dead_letters(bench):
    alerts = 'flowConfig { id = "alerts"; handoff { id = "intake" } collect { id = "told" } }'
    bench.start(flow_with('deadLetterStrategy { flowId = "alerts" }') + alerts).faults["output"] = failing_on(2)
    bench.send(1, 2)
    (notice,) = bench.payloads("told")
    assert notice.items() >= {"flow": "test", "processor": "output", "error": "cannot take 2", "payload": 2}.items()
    assert len(bench.letters()) == 1


def test_filtered_messages_are_acknowledged_and_hold_nobody_up(bench):
    bench.start(
        flow_with("maxNumberOfInFlightMessages = 10", 'filter { id = "good"; expression = "envelope.payload" }')
    )
    for _ in range(5):
        bench.send(*[False] * 10)
    assert (bench.send(True), bench.settled["input"]) == ([True], 6)


def test_a_fault_in_a_sink_is_no_loss(bench):
    bench.run_steps("").faults["output"] = failing_on(1, error=ZeroDivisionError)
    bench.send(1, 2)
    bench.advance(30)
    assert bench.payloads() == [2]
    assert bench.errors()[0].startswith("unexpected ZeroDivisionError")


def test_a_flow_waits_when_there_is_no_room_for_dead_letters(bench, monkeypatch):
    monkeypatch.setattr(interface, "MAX_DEAD_LETTERS", 1)
    bench.run_steps("").faults["output"] = failing_on()
    bench.send(1)
    store, waits = bench.deployment.engine.store, []
    monkeypatch.setattr(bench.clock, "wait", lambda *_: waits.append(store.purge(interface.LetterFilter())))
    bench.send(2)
    assert (waits, bench.errors()) == ([1], ["cannot take 2"])


def test_a_timeout_starts_afresh_for_a_message_that_comes_later(bench):
    bench.start(flow_with("redeliveryStrategy { timeoutMillis = 2000 }")).faults["output"] = down
    bench.send(1)
    bench.advance(60)
    bench.send(2)
    bench.faults.clear()
    bench.advance(1)
    assert (bench.payloads(), len(bench.letters())) == ([2], 1)


def test_an_outage_does_not_make_duplicates_of_messages_that_came_far_apart(bench):
    steps = 'deduplicate { id = "once"; rememberSeconds = 10 } collect { id = "output" }'
    bench.start('given { id = "input"; canReread = false }' + steps).faults["output"] = down
    for _ in range(3):
        bench.send("alarm")
        bench.advance(20)
    bench.faults.clear()
    bench.advance(6)
    assert bench.payloads() == ["alarm"] * 3


def test_a_once_run_gives_up_when_the_flow_for_its_dead_letters_is_full(bench):
    alerts = 'flowConfig { id = "alerts"; maxBufferSize = 1; handoff { id = "intake" } collect { id = "told" } }'
    bench.given["input"] += [Batch.of([number], 0) for number in range(5)]
    bench.faults |= {"output": failing_on(), "told": down}
    bench.start(flow_with('deadLetterStrategy { flowId = "alerts" }') + alerts, once=True, give_up_seconds=5).advance(
        20
    )
    assert bench.deployment.flows["test"].gave_up


def test_a_long_run_of_bad_messages_is_got_past(bench):
    bench.run_steps("").faults["output"] = failing_on(*range(12), error=TransientError, answered=True)
    bench.send(*range(20))
    bench.advance(30)
    assert (bench.payloads(), len(bench.letters())) == (list(range(12, 20)), 12)


def test_trials_during_an_outage_let_no_message_overtake_by_another_branch(bench):
    bench.run_steps(
        'route { id = "parity"; case { expression = "envelope.payload % 2 == 0"; collect { id = "even" } } }'
    )
    bench.faults["even"] = failing_on(error=TransientError, answered=True)
    bench.send(*range(6))
    bench.advance(120)
    bench.faults.clear()
    bench.advance(6)
    assert bench.payloads() == list(range(6))


def test_held_messages_outlast_a_change_of_source(bench):
    (bench.folder / "in.jsonl").write_text('{"n": 1}\n')
    steps = 'setPayload { id = "number"; source = "envelope.payload.n" } collect { id = "output" }'
    bench.faults["output"] = down
    bench.start('readFiles { id = "input"; path = "in.jsonl"; format = JSON_LINES; settleSeconds = 0 }' + steps)
    bench.faults.clear()
    bench.reload('given { id = "input" }' + steps)
    assert bench.payloads() == [1]


def test_a_stumble_at_the_end_of_an_outage_lets_no_message_overtake(bench):
    def stumble(payload):
        del bench.faults["output"]
        raise TransientError("it closed the connection", answered=True)

    bench.run_steps("").faults["output"] = down
    bench.send(1, 2, 3)
    bench.advance(60)
    bench.faults["output"] = stumble
    bench.advance(30)
    assert bench.payloads() == [1, 2, 3]


def test_a_source_that_fails_just_after_each_connection_is_not_hammered(bench):
    connections = []

    class Flapping(Source):
        def read(self):
            connections.append(bench.clock.now())
            yield Idle(0)
            raise TransientError("it closed the connection")

    class Spec(SourceSpec):
        def build(self, context):
            return Flapping()

    bench.specs["flapping"] = Spec
    bench.start('flapping { id = "input" }').until(lambda: len(connections) == 3)
    assert all(later - earlier >= 1 for earlier, later in itertools.pairwise(connections))
