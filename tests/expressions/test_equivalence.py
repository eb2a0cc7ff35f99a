"""Random expressions on random payloads: every way of running one gives the same answer."""

import copy
import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from hypothesis import given, reject, settings
from hypothesis import strategies as st

from flowlang.diagnostics import SourceFile, Span, Text
from flowlang.expressions import calls
from flowlang.expressions.faults import InvalidExpression
from flowlang.expressions.jsoniq import JsoniqError, evaluate
from flowlang.runtime.fusion import fuse
from flowlang.sdk import Batch, FakeClock, JsonDecoder, Jsoniq, PermanentError, Spel, to_json
from flowlang_processors.core.filter import Filter
from flowlang_processors.core.map import MapToMany, MapToOne

CONTEXT = SimpleNamespace(flow_id="test", owner_id=None, clock=FakeClock())
QUICK = settings(max_examples=150, derandomize=True, deadline=None)

scalars = st.sampled_from([None, True, False, 0, 1, 2, -3, 0.5, 2.0, -1.5, "", "a", "B c", "1"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner), max_leaves=5
)
payloads = st.lists(st.dictionaries(st.sampled_from("abc"), values) | values, min_size=6, max_size=6)
EDGES = [[0.0, -0.0, 2.5, 1e308, 5e-324, 2.0**53], [0, -3, 2**53 + 1, 10**310], ["", "1", "ß"], [True, False]]
alike = st.sampled_from(EDGES).flatmap(lambda pool: st.fixed_dictionaries(dict.fromkeys("abc", st.sampled_from(pool))))


def expressions(leaves, forms):
    def build(inner):
        return st.builds(
            lambda form, *parts: f"({form % parts[: form.count('%s')]})", st.sampled_from(forms), *[inner] * 3
        )

    return st.recursive(st.sampled_from(leaves), build, max_leaves=12)


JSONIQ_FORMS = [
    *(
        f"%s {symbol} %s"
        for symbol in ["+", "-", "*", "div", "idiv", "mod", "eq", "lt", "=", "!=", ">=", "||", "and", "or", ",", "to"]
    ),
    *(
        f"{name}(%s)"
        for name in [
            "upper-case",
            "string",
            "count",
            "sum",
            "max",
            "avg",
            "round",
            "floor",
            "ceiling",
            "abs",
            "exists",
            "not",
            "number",
            "integer",
            "tail",
            "keys",
            "size",
        ]
    ),
    *("%s.a", "%s[]", "%s[[%s]]", "%s[%s]", "%s[## = %s]", "%s.%s", "[%s]", "-%s", "%s ! (##, %s)"),
    *('{"a": %s, "b": %s}', '{%s: %s, "z" ?: %s}', "substring(%s, %s, %s)", "%s instance of decimal?"),
    "if (%s) then %s else %s",
    "try { %s } catch XPTY0004 { %s }",
    "let #v := %s where %s return (#v, %s)",
    "for #v at #n in %s where %s return [#v, #n]",
    "for #v allowing empty in %s let #w := %s order by #v descending count #n return (#w, #n)",
    "for #v in %s let #w := %s group by #k := #v return [#k, #w.a, #w]",
    "some #v in %s satisfies #v = %s",
    "switch (%s) case 1 case () return %s default return %s",
    "for #v in %s return function (#w) { #v, #w }(%s)",
]
JSONIQ_LEAVES = ["#m.a", "#m.b", "#m.c", "#m.a", "#m.b[]", "#m", "1", "2", "1.5", '"a"', "null", "()", "true"]
mappings = expressions([f"({leaf})" for leaf in JSONIQ_LEAVES], JSONIQ_FORMS).map(
    "let #m := #input.payload return {}".format
)

SPEL_FORMS = [
    *(f"%s {symbol} %s" for symbol in ["+", "-", "*", "/", "mod", "==", "!=", "<", ">=", "and", "or", "?:"]),
    *("%s.a", "%s[%s]", "!%s", "-%s", "%s ? %s : %s", "{%s, %s}", "%s?.size()", "%s.contains(%s)", "%s.?[#this == 1]"),
]
SPEL_LEAVES = [*(f"envelope.payload{path}" for path in (".a", ".b", ".c", ".a", "")), "1", "1.5", "'a'", "null", "true"]
conditions = expressions(SPEL_LEAVES, SPEL_FORMS).flatmap(lambda it: st.sampled_from([it, f"{it} != 'a'", f"{it} > 0"]))


def written(text):
    return Text.written(text, Span(SourceFile(Path("test.flow"), text), 0, len(text)))


def steps(condition, mapping):
    try:
        jsoniq = Jsoniq(written(mapping))
        return [
            Filter(Spel(written(condition)), CONTEXT),
            (MapToMany if jsoniq.may_split else MapToOne)(jsoniq, CONTEXT),
        ]
    except InvalidExpression:
        reject()


def outcome(steps, inputs, **options):
    errors = []

    def fail(index, step, payload, error):
        assert isinstance(error, PermanentError), error
        errors.append((index, str(error)))

    results, indexes, _ = fuse(steps, **options)(inputs, Batch.of(inputs, 0).envelopes, fail, [0] * len(steps))
    return repr(results), indexes, errors


@QUICK
@given(st.just("true") | conditions, mappings, payloads)
def test_inlined_with_and_without_a_record_equals_called(condition, mapping, inputs):
    chain, lines, before = steps(condition, mapping), list(map(to_json, inputs)), copy.deepcopy(inputs)
    called = outcome(chain, inputs, inline=False)
    assert outcome(chain, inputs) == called
    assert outcome([JsonDecoder(), *chain], lines) == called
    assert inputs == before


@QUICK
@given(st.just("true") | conditions, mappings, payloads)
def test_shortcuts_equal_the_general_case(condition, mapping, inputs):
    quick = outcome(steps(condition, mapping), inputs)
    with patch.object(calls, "_fit", lambda *_: None):
        assert outcome(steps(condition, mapping), inputs) == quick


@QUICK
@given(st.just("true") | conditions, mappings, st.lists(alike, min_size=6, max_size=6))
def test_code_for_fields_of_the_likely_classes_equals_called(condition, mapping, inputs):
    chain = steps(condition, mapping.replace("#m.", "#input.payload."))
    assert outcome([JsonDecoder(), *chain], list(map(to_json, inputs))) == outcome(chain, inputs, inline=False)


@QUICK
@given(values)
def test_json_is_a_query_that_gives_itself(value):
    assert evaluate(json.dumps(value)) == [value]


@QUICK
@given(mappings, st.integers(0, 200), st.integers(0, 3), st.text('()[]{}#$.,:|"?! a1', max_size=2))
def test_a_damaged_query_gives_items_or_a_coded_error(mapping, at, removed, added):
    try:
        assert isinstance(evaluate(mapping[:at] + added + mapping[at + removed :], {}), list)
    except JsoniqError as error:
        assert error.code  # noqa: PT017 (either outcome is allowed)
