import pytest

from flowlang.expressions.faults import Fault, InvalidExpression
from flowlang.expressions.program import STANDALONE
from flowlang.expressions.spel import compile_spel
from flowlang.sdk import Envelope

PAYLOAD = {"name": " Pump 7 ", "n": 7, "x": 2.5, "ok": True, "tags": ["a", "b"], "rows": [{"v": 1}, {"v": 5}, {"v": 9}]}
ENVELOPE = Envelope(bytes(16), 1, 86400.5, {"fileName": "a.csv"}, {"kept": [1]})


def run(text):
    return compile_spel(text.replace("@", "envelope.payload")).function(STANDALONE)(PAYLOAD, ENVELOPE)


CASES = {
    "{@.n, @['n'], @[n], @.tags[1], @.name[1]}": [7, 7, 7, "b", "P"],
    "{@.none, @.none.deeper, @.n.deeper, @.tags[5], @.none?.length(), @.none[0]}": [None] * 6,
    "{exchangePropertiesMap['fileName'], envelope.stash.kept[0], envelope.receivedAt}": [
        "a.csv",
        1,
        "1970-01-02T00:00:00.500Z",
    ],
    "envelope.messageId == envelope.originalMessageId and envelope.getPayload().ok": True,
    "{7 / 2, -7 / 2, -7 % 2, 7 / 2.0, 2 ^ 10, @.n * @.x, 0x10 + 1L, 7 DIV 2}": [3, -3, -1, 3.5, 1024, 17.5, 17, 3],
    "'it''s ' + @.n + 1.0 + null + true + 1e7": "it's 71.0nulltrue1.0E7",
    "{@.n == 7.0, @.ok == 1, @.n != '7', @.tags == {'a', 'b'}, @.none == null}": [True, False, True, True, True],
    "{@.n gt 6, 'a' < 'b', @.none < 0, @.none > 0, @.n between {1, 7}}": [True, True, True, False, True],
    "{not @.ok, !false && 'yes', true or 1 / 0 == 1}": [False, True, True],
    "{@.n > 9 ? 'high' : @.n > 5 ? 'mid' : 'low', @.none ?: 'a', '' ?: 'b', 0 ?: 'c'}": ["mid", "a", "b", 0],
    r"{@.name matches '.*\d.', @.name matches '\d', @.none matches '.*', '٣' matches '[\d]'}": [True] + [False] * 3,
    "{a: 1, 'b c': {:}, @.tags[0] + 'x': {}}": {"a": 1, "b c": {}, "ax": []},
    "{@.rows.?[v > 1].![v * 2], @.rows.^[v > 1].v, @.rows.$[v > 1].v, @.rows.^[v > 9]}": [[10, 18], 5, 9, None],
    "{@.tags.![#this + #root.envelope.payload.n], {a: 1, b: 2}.?[value > 1]}": [["a7", "b7"], {"b": 2}],
    "@.name.trim().toUpperCase().replace('P', 'p').substring(0, 4).concat(1)": "pUMp1",
    "{'a,b,,'.split(','), 'a1b22'.replaceAll('(\\d+)', '<$1>'), 'ab'.indexOf('b')}": [["a", "b"], "a<1>b<22>", 1],
    "{'a,b'.replaceAll(',', '\\.\\$'), 'ab'.replaceFirst('(?<one>a)', '${one}!')}": ["a.$b", "a!b"],
    "{@.tags.size, @.name.length, @.tags.empty, 'a,b'.split(',').length, {size: 9}.size, @.size}": [
        2,
        8,
        False,
        2,
        9,
        None,
    ],
    "{'a,b,,'.split(',', -1), 'a,b,c'.split(',', 2), 'a,b'.split(',', 1)}": [["a", "b", "", ""], ["a", "b,c"], ["a,b"]],
    "{@.tags.size(), @.tags.contains('a'), {1}.contains(true), @.containsKey('n'), @.x.intValue()}": [
        2,
        True,
        False,
        True,
        2,
    ],
}


@pytest.mark.parametrize(("text", "value"), CASES.items())
def test_value(text, value):
    assert repr(run(text)) == repr(value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("@.name > 1", '`>` cannot compare the text " Pump 7 " with the number 1'),
        ("@.none + 1", "`+` cannot take null and the number 1"),
        ("@.none.trim()", "null has no method `trim`: write `?.trim`"),
        ("@.n / 0", "division by zero"),
        ("@.n ? 1 : 2", "expected true or false, but got the number 7"),
        ("@.name.substring(99)", "whose length is 8"),
        ("'ab' * 999999999", "more than 100,000,000 characters"),
        ("9 ^ 99999999", "too large"),
    ],
)
def test_fault(text, words):
    with pytest.raises(Fault) as raised:
        run(text)
    assert words in raised.value.message


@pytest.mark.parametrize(
    "text", ["T(java.lang.Runtime).getRuntime()", "new java.io.File('a')", "'a'.getClass()", "1 = 1", "'a' matches '['"]
)
def test_refused_before_running(text):
    with pytest.raises(InvalidExpression):
        compile_spel(text)


def test_python_attributes_are_only_missing_fields():
    assert run("{@.__class__, @.name.__len__, @.items}") == [None, None, None]


def test_further_roots_follow_the_envelope():
    function = compile_spel("target + '.tmp'", extras=["target"]).function(STANDALONE)
    assert function(None, None, "a.csv") == "a.csv.tmp"
