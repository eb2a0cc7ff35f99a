from types import SimpleNamespace

import pytest

from flowlang.console.figures import steps_of
from flowlang.console.snapshot import snapshot
from flowlang.sdk import TransientError
from support.baltrad import alert, files, scan
from support.steps import only_error

ROUTES = """
    route { name = "all"; recipient("one"); recipient("two") }
    route { name = "volumes"; volumeRule { id = "volume"; timeoutSeconds = 60 }; recipient("two") }
    route { name = "off"; active = false; recipient("one") }
    destination("three")
"""
RECIPIENTS = """
    flowConfig { id = "one"; handoff { id = "queue" }; collect { id = "one" } }
    flowConfig { id = "two"; handoff { id = "queue" }; collect { id = "two" } }
    flowConfig { id = "three"; exchangePattern = Headless; collect { id = "three" } }
"""


def node(routes=ROUTES, start='given { id = "input" }'):
    return f'flowConfig {{ id = "node"\n{start}\nbaltradRouter {{ id = "router"\n{routes} }} }}{RECIPIENTS}'


def received(bench):
    return [bench.payloads(name) for name in ("one", "two", "three")]


def trigger(name):
    return {"type": "triggerjob", "name": name}


def test_a_message_visits_every_active_route(bench):
    bench.start(node()).send(alert(), scan(45))
    one, (*first, call), three = received(bench)
    assert (one, first, three) == ([alert(), scan(45)], one, [])
    assert call["type"] == "generate"
    assert bench.collected["two"][-1].envelope.properties["baltradRoute"] == "volumes"


def test_watchers_see_the_router_as_it_is_written(bench):
    bench.start(node()).send(alert(), trigger("off"), trigger("al"))
    runner = SimpleNamespace(engine=bench.deployment.engine, deployment=bench.deployment, reloads=[])
    steps = steps_of(snapshot(runner)["flows"][0])
    assert [(step["id"], step["depth"]) for step in steps] == [("input", 0), ("router", 0), ("volume", 1), ("three", 1)]
    assert [steps[1][each] for each in ("received", "filtered", "dead", "targets")] == [3, 1, 1, ["one", "two"]]


def test_a_trigger_visits_only_its_route(bench):
    bench.start(node()).send(trigger("volumes"), trigger("off"), trigger("al"), trigger("all"))
    assert received(bench) == [[trigger("all")], [trigger("all")], []]
    assert "the trigger names no route: `al`" in only_error(bench)


def test_routed_messages_skip_the_routes(bench):
    routed = {"type": "routed", "destination": "three", "message": alert("A")}
    multirouted = {"type": "multirouted", "destinations": ["one", "three", "one"], "message": alert("B")}
    bench.start(node()).send(routed, multirouted)
    assert received(bench) == [[alert("B")], [], [alert("A"), alert("B")]]


def test_an_unknown_destination_costs_the_others_nothing_and_is_replayed_alone(bench):
    bench.start(node(ROUTES.replace('destination("three")', "")))
    bench.send({"type": "multirouted", "destinations": ["one", "three", "two"], "message": alert()})
    assert "unknown recipient `three`" in only_error(bench)
    bench.reload(node())
    bench.replay()
    assert received(bench) == [[alert()]] * 3


def test_a_result_that_names_its_destination_goes_there(bench):
    rule = (
        """setPayload { id = "rule"; source = "{type: 'routed', destination: 'three', message: envelope.payload}" }"""
    )
    bench.start(node(f'route {{ name = "r"; {rule}; recipient("one") }}; destination("three")')).send(alert())
    assert received(bench) == [[], [], [alert()]]


def test_a_failing_rule_does_not_stop_the_others_and_is_replayed_alone(bench):
    routes = """
        route { name = "first"; filter { id = "test"; expression = "envelope.payload.x.isEmpty()" }; recipient("one") }
        route { name = "second"; recipient("two") }
    """
    bench.start(node(routes)).send(alert())
    assert received(bench) == [[], [alert()], []]
    bench.reload(node(routes.replace("x.isEmpty()", "x == null")))
    bench.replay()
    assert received(bench) == [[alert()], [alert()], []]


def test_a_timer_reaches_the_recipients_after_edits_and_a_restart(bench):
    bench.start(node()).send(scan(1))
    edited = 'route { name = "renamed"; active = false; volumeRule { id = "volume"; timeoutSeconds = 60 }; %s }'
    bench.reload(node(edited % 'recipient("three")'))
    bench.send(scan(2))
    bench.restart().advance(61)
    assert files(bench.payloads("three")) == [["xxone-080010-1"]]


def test_a_recipient_that_is_down_holds_up_nobody_and_misses_nothing(bench):
    def down(_):
        raise TransientError("down")

    bench.faults["one"] = down
    alerts = [alert(code) for code in "ABC"]
    bench.start(node()).send(*alerts)
    assert received(bench) == [[], alerts, []]
    del bench.faults["one"]
    bench.advance(10)
    assert received(bench) == [alerts, alerts, []]


def test_what_is_no_message_is_one_dead_letter(bench):
    bench.start(node()).send({"type": "alert"})
    assert 'lacks the field "code"' in only_error(bench)


SCHEDULE = 'schedule { id = "clock"; scheduleExpression = "0 0/5 * * * ?"; %s }\n'
FIRE = SCHEDULE % "" + 'baltradTrigger { id = "fire"; route = "%s"; arguments = listOf("a") }\n'


def test_a_schedule_fires_triggers_with_their_times(bench):
    bench.start(node(start=FIRE % "all")).advance(601)
    _, second = bench.payloads("one")
    assert second.items() >= {"type": "triggerjob", "id": "clock", "name": "all", "arguments": ["a"]}.items()
    assert second["schedule"]["prevFireTime"] == "2027-01-15T08:05:00Z"
    assert second["schedule"]["scheduledFireTime"] == "2027-01-15T08:10:00Z"


def sender(steps):
    sending = f'flowConfig {{ id = "sender"\n{steps}distribute {{ id = "send"; flowId("node") }} }}'
    return node(start='handoff { id = "queue" }') + sending


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (node(ROUTES.replace('recipient("two") }', 'recipient("too") }', 1)), "there is no flow `too`"),
        (node(ROUTES.replace('"off"', '"all"')), "two routes are named `all`"),
        (node('route { name = "idle" }'), "has no rule and no recipient"),
        (node('route { recipient("one") }'), "needs `name`"),
        (node(""), "has no `route`"),
        (node(start=FIRE % "volume"), "did you mean `volumes`"),
        (sender(FIRE % "volume" + 'log { id = "note" }\n'), "has no route `volume`"),
        (sender(SCHEDULE % 'payload = mapOf("type" to "triggerjob", "name" to "x")'), "has no route `x`"),
    ],
)
def test_mistakes(bench, text, words):
    (mistake,) = bench.mistakes(text)
    assert words in mistake


def test_a_trigger_that_may_be_changed_on_its_way_is_no_mistake(bench):
    assert not bench.mistakes(sender(FIRE % "other" + 'setPayload { id = "change"; source = "1" }\n'))
