import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowlang.sdk import StepSpec, TransientError
from flowlang.store.table import Table
from flowlang_processors.core.aggregator import Aggregator, Window
from support.bench import NOW, Bench
from support.command import EXAMPLES, Runner, flow
from support.steps import only_error, run_step, step_mistakes

BY_KEY = 'keyExpr = "envelope.payload[0]"; '
HOURLY = BY_KEY + 'timeExpr = "envelope.payload[1]"; windowSeconds = 3600; '


def start(bench, settings):
    return run_step(bench, "aggregate", settings)


def members(groups):
    return [group["messages"] for group in groups]


def test_groups_by_key_and_window(bench):
    start(bench, HOURLY + "completionSize = 2")
    first, last = [7, "2026-01-05T11:00:00+01:00"], ["7", 1767610799.9]
    assert bench.send(first, [8, "2026-01-05T10:30Z"], [7, "2026-01-05T11:00Z"], last) == [
        {
            "key": 7,
            "windowStart": "2026-01-05T10:00:00Z",
            "windowEnd": "2026-01-05T11:00:00Z",
            "count": 2,
            "completedBy": "complete",
            "late": False,
            "messages": [first, last],
        }
    ]


def test_a_completion_test_sees_the_newest_message_and_the_size(bench):
    start(bench, """completionExpr = "envelope.payload == 'end' or groupSize == 3"; timeoutSeconds = 60""")
    assert members(bench.send("a", "end", "b", "c", "d", "e")) == [["a", "end"], ["b", "c", "d"]]


def test_the_timeout_runs_from_the_first_member(bench):
    start(bench, "timeoutSeconds = 60").send("a")
    bench.advance(59)
    assert bench.send("b") == []
    bench.advance(1)
    assert [(group["completedBy"], group["messages"]) for group in bench.payloads()] == [("timeout", ["a", "b"])]


def test_a_window_of_receipt_ends_after_its_grace(bench):
    start(bench, "windowSeconds = 60; graceSeconds = 10").send("a")
    bench.advance(65)
    bench.send("b")
    assert bench.payloads() == []
    bench.advance(5)
    assert members(bench.payloads()) == [["a"]]


def test_in_a_window_of_receipt_nothing_is_late(bench):
    assert members(start(bench, "windowSeconds = 60; completionSize = 2").send(*"abcde")) == [["a", "b"], ["c", "d"]]
    bench.advance(61)
    assert members(bench.payloads()[2:]) == [["e"]]


def test_an_old_window_stays_open_while_members_keep_coming(bench):
    start(bench, HOURLY)
    for second in range(5):
        bench.send(["k", second])
        bench.advance(59)
    bench.advance(1)
    assert [group["count"] for group in bench.payloads()] == [5]


def test_the_next_window_can_end_a_group(bench):
    start(bench, HOURLY + "completeOnNextWindow = true")
    (group,) = bench.send(["a", 0], ["b", 0], ["a", 1], ["a", 3600], ["a", 3601])
    assert (group["completedBy"], group["messages"]) == ("nextWindow", [["a", 0], ["a", 1]])


def test_a_late_member_is_a_dead_letter_even_after_a_restart_and_can_be_replayed(bench):
    start(bench, HOURLY + "completionSize = 1").send(["k", 0])
    assert bench.restart().send(["k", 1]) == []
    assert "late: the group for `k` from 1970-01-01T00:00:00Z was already sent" in only_error(bench)
    bench.reload(bench.path.read_text().replace("completionSize", "onLate = NEW_GROUP; completionSize"))
    bench.replay()
    assert [(group["late"], group["messages"]) for group in bench.payloads()] == [
        (False, [["k", 0]]),
        (True, [["k", 1]]),
    ]


def test_a_late_member_is_dropped_only_while_the_window_is_remembered(bench):
    start(bench, HOURLY + "completionSize = 1; onLate = DROP; rememberSeconds = 100")
    assert members(bench.send(["k", 0], ["k", 1])) == [[["k", 0]]]
    bench.advance(100)
    assert members(bench.send(["k", 2])) == [[["k", 2]]]


@pytest.mark.parametrize("limit", ["maxGroupMessages = 2", "maxGroupBytes = 10"])
def test_a_group_at_its_limit_is_sent_and_the_rest_is_not_late(bench, limit):
    start(bench, HOURLY + limit).send(*(["k", n] for n in range(5)))
    bench.advance(60)
    sent = [(group["count"], group["completedBy"], group["late"]) for group in bench.payloads()]
    assert sent == [(2, "limit", False), (2, "limit", False), (1, "timeout", False)]


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        ([None, 0], "gives null"),
        (["k", None], "this is null"),
        (["k", "noon"], "not a time"),
        (["k", NOW * 1000], "must be in seconds"),
        (["k", float("nan")], "must be in seconds"),
        (["k", "2099-01-01"], "over a day ahead"),
    ],
)
def test_a_message_with_no_place_is_a_dead_letter(bench, payload, words):
    start(bench, HOURLY).send(payload)
    assert words in only_error(bench)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("completionSize = 2", "would wait for ever"),
        ('timeoutSeconds = 1; timeExpr = "1"', "`timeExpr` has no effect without `windowSeconds`"),
        ("timeoutSeconds = 1; onLate = DROP", "`onLate` has no effect"),
        ("timeoutSeconds = 1; completionSize = 200_000", "more than `maxGroupMessages`"),
    ],
)
def test_settings_that_cannot_work_are_reported(bench, settings, words):
    assert words in step_mistakes(bench, "aggregate", settings)


def test_a_reload_neither_waits_for_a_group_nor_sends_it(bench):
    start(bench, "timeoutSeconds = 3600; completionSize = 9").send(b"\xff", {"big": 2**70}, None)
    bench.reload(bench.path.read_text().replace("= 9", "= 4"))
    assert (bench.clock.now(), bench.payloads()) == (NOW, [])
    assert members(bench.send(4)) == [[b"\xff", {"big": 2**70}, None, 4]]


def test_a_stop_does_not_wait_for_a_group_which_the_next_run_completes(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a").write_text("1\n2\n3\n")
    (path := tmp_path / "batch.flow").write_text("""
        readFiles { id = "files"; path = "in"; format = JSON_LINES; settleSeconds = 0 }
        log { id = "seen"; messageExpr = "'seen ' + envelope.payload" }
        aggregate { id = "batch"; completionSize = 4; timeoutSeconds = 3600 }""")
    with Runner(path) as runner:
        runner.wait_for_log("seen 3")
        assert (runner.stop(), runner.payloads()) == (0, [])
    (tmp_path / "in" / "b").write_text("4\n")
    assert members(flow("run", path, "--once").payloads) == [[1, 2, 3, 4]]


def test_a_full_state_makes_the_source_wait_for_the_timers(bench):
    start(bench, BY_KEY + "timeoutSeconds = 60; maxStateEntries = 2").send(["a"], ["b"], ["c"])
    bench.send(["d"])
    assert (bench.settled["input"], bench.errors()) == (0, [])
    bench.advance(140)
    assert [group["key"] for group in bench.payloads()] == ["a", "b", "c", "d"]


def test_adding_a_member_costs_the_same_in_a_large_group(bench, monkeypatch):
    touched, change = [], Table._set

    def measured(table, key, value, bounded):
        touched.append(len(value.data) if value else 0)
        change(table, key, value, bounded)

    start(bench, "timeoutSeconds = 60")
    monkeypatch.setattr(Table, "_set", measured)
    bench.send(*range(1000, 2000))
    early = sum(touched)
    bench.send(*range(2000, 10_000))
    touched.clear()
    bench.send(*range(10_000, 11_000))
    assert 0 < sum(touched) < 1.2 * early
    bench.advance(60)
    assert members(bench.payloads()) == [list(range(1000, 11_000))]


def test_many_keys_and_a_stalled_sink_keep_memory_level_and_pause_the_source(bench):
    def stall(payload):
        raise TransientError("stalled")

    def send_keys(start, stop):
        for first in range(start, stop, 2000):
            bench.send(*([n] for n in range(first, first + 2000)))
            bench.given["input"][-1] = None  # the bench would keep it

    bench.faults["output"] = stall
    start(bench, BY_KEY + "timeoutSeconds = 60")
    send_keys(0, 90_000)
    tracemalloc.start()
    send_keys(90_000, 100_000)
    bench.clock.advance(60)
    bench.advance(1)
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 3_000_000
    bench.send(["one more"])
    assert bench.settled["input"] == 50


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["crash", "reload", 1, 30]) | st.text("abc", min_size=1, max_size=80), max_size=12))
def test_every_message_is_in_exactly_one_group_in_order(events):
    with tempfile.TemporaryDirectory() as folder:
        bench, sent = start(Bench(Path(folder)), BY_KEY + "completionSize = 70; timeoutSeconds = 31.0"), []
        for event in events:
            if event == "crash":
                bench.restart(crash=True)
            elif event == "reload":
                bench.reload(bench.path.read_text().replace("Seconds = 31.", "Seconds = 31.1"))
            elif isinstance(event, int):
                bench.clock.advance(event)
            else:
                sent += (batch := [[key, len(sent) + n] for n, key in enumerate(event)])
                bench.send(*batch)
        bench.clock.advance(40)
        bench.settle()
        bench.stop()
    received = [member for group in bench.payloads() for member in group["messages"]]
    assert sorted(received, key=lambda member: member[0]) == sorted(sent)


def test_a_subclass_can_learn_from_the_window_before(bench):
    class AsLastTime(Aggregator):
        def window(self, payload, envelope):
            return Window.around(payload[1], 60)

        def note(self, group, payload, envelope):
            return [*(group.notes or []), payload[0]]

        def is_complete(self, group, payload, envelope):
            before = self.find(group.key, group.window.previous)
            return bool(before) and set(group.notes) >= set(before.notes)

        def deadline(self, group, now):
            return group.opened + 5

        def result(self, group, members, reason):
            return [f"{reason}: {''.join(group.notes)}"]

    class Rule(StepSpec):
        def build(self, context):
            return AsLastTime(context, remember_seconds=600)

    bench.specs["rule"] = Rule
    run_step(bench, "rule").send(["a", 0], ["b", 1])
    bench.advance(5)
    bench.restart().send(["b", 60], ["a", 61])
    assert bench.payloads() == ["timeout: ab", "complete: ba"]


def start_batching(bench, settings=""):
    return bench.start(f"""
        flowConfig {{ id = "main"; given {{ id = "input" }}; distribute {{ id = "send"; flowId("bulk") }} }}
        flowConfig {{
            id = "bulk"
            windowedAggregationHandoff {{ id = "lists"; numberOfMessages = 3; periodInSeconds = 60; {settings} }}
            collect {{ id = "output" }}
        }}""")


@pytest.mark.parametrize(("settings", "wait"), [("", 15), ("timeWindowStartOnFirstMessage = true", 60)])
def test_a_windowed_handoff_sends_by_number_or_period(bench, settings, wait):
    start_batching(bench, settings).advance(45)
    assert bench.send(*range(7)) == [[0, 1, 2], [3, 4, 5]]
    bench.restart(crash=True).advance(wait - 1)
    assert len(bench.payloads()) == 2
    bench.advance(1.01)
    assert bench.payloads()[2:] == [[6]]


def test_the_windows_example(tmp_path):
    hours = flow("run", EXAMPLES / "windows.flow", "--once", "--state", tmp_path).payloads
    assert [(each["meter"], each["hour"][11:16], each["wh"]) for each in hours] == [
        ("M-1", "10:00", 460),
        ("M-2", "10:00", 1060),
        ("M-1", "11:00", 620),
    ]
