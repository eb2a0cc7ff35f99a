from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowlang.diagnostics import SourceFile
from flowlang.diagnostics.render import render
from flowlang.syntax import tree
from flowlang.syntax.parser import parse

SAMPLE = '''\
package org.example
val stations = listOf("north", "south") // two of them
object Limits { const val HIGH = 1_000 }
outer {
    id = "name-${stations[0]}"
    endpoint("host", 8040); flag = (Limits.HIGH > 5)
    for (station in stations) {
        inner { key = "$station.*" /* any */ }
    }
    if (stations.size == 2) last { raw = """a "quoted" word""".trimIndent() } else other = -1e-05
}
'''


def parsed(text):
    diagnostics = []
    return parse(SourceFile(Path("/test.flow"), text), diagnostics), diagnostics


def places(text):
    return sorted((each.span.line, each.code.id) for each in parsed(text)[1])


def shape(node):
    """The tree without its spans."""
    if isinstance(node, tree.Node):
        return type(node).__name__, [shape(getattr(node, name)) for name in node.__struct_fields__[1:]]
    return list(map(shape, node)) if isinstance(node, list) else node


blocks = st.recursive(
    st.sampled_from(['id = "x"', "n = -1.5", 'call("a", 2)', "on = (1 < 2)", "kind = Big.ONE", "v = a + b", "f()"]),
    lambda inner: st.tuples(st.sampled_from(["outer", "inner"]), st.lists(inner, max_size=4)),
)


def written(node, brackets, separator):
    if isinstance(node, str):
        return node
    opener, closer = brackets()
    return f"{node[0]} {opener}{separator.join(written(each, brackets, separator) for each in node[1])}{closer}"


@given(blocks, st.randoms(use_true_random=False), st.sampled_from([" ", ";", "\n", " /* } */ ", " // >\n"]))
def test_brackets_and_separators_change_nothing(block, random, separator):
    plain, _ = parsed(written(block, lambda: "{}", "\n"))
    mixed, diagnostics = parsed(written(block, lambda: random.choice(["{}", "<>"]), separator))
    assert diagnostics == []
    assert shape(mixed) == shape(plain)


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 3), st.text('{}<>()[]"$=\\\n;/*a1 ', max_size=2)))
)
def test_damage_is_reported_and_never_crashes(edits):
    text = SAMPLE
    for offset, length, replacement in edits:
        text = text[:offset] + replacement + text[offset + length :]
    document, diagnostics = parsed(text)
    assert bool(diagnostics) >= bool(document.skipped), "nothing is left out in silence"
    assert all(render(diagnostic).plain for diagnostic in diagnostics)


def test_the_sample_is_valid():
    assert places(SAMPLE) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a {\n  x = p < q\n  y = r > s\n}", [(2, "E006"), (3, "E006")]),
        ("a <\n  x = p > q\n>", [(2, "E006")]),
        ("a {\n  b =\n  c { }\n}", [(2, "E005")]),
        ("a { b = c = 1 }", [(1, "E005")]),
        ("a { b = }", [(1, "E005")]),
        ("a { f(1 2) }", [(1, "E001")]),
        ("a {\n  b {\n    c = 1\n\n  d { }\n}", [(2, "E002")]),
        ("a <\n  b <\n    c = 1\n>", [(2, "E002")]),
        ("a {\n  b <\n    c = 1\n}", [(2, "E002")]),
        ("a {\n  x = 1", [(1, "E002")]),
        ("a { }\n/* /* nested */\nb { }", [(2, "E002")]),
        ('a { b = """never\n}', [(1, "E002")]),
        ('a {\n  b = "${c"\n}', [(2, "E002")]),
        ('a {\n  b = "${1 +}"\n}', [(2, "E001")]),
        ("a {\n  b = 1 +\n}\nc {\n  d 2\n}", [(2, "E001"), (5, "E001")]),
        ("x = " + "(" * 16, [(1, "E002")]),
        ("a {" * 80 + "}" * 80, [(1, "E004")]),
        ("if (a) " * 2000 + "b = 1", [(1, "E004")]),
        ("x = " + '"${' * 40 + "1" + '}"' * 40, [(1, "E004")]),
    ],
)
def test_a_trap_is_refused_at_its_line(text, expected):
    assert places(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        'a {\n  b =\n    """text"""\n  c =\n    listOf(\n      1,\n    )\n}',
        'val a: List<String> = listOf("x")\nval b = c < d = 1 >',
        "a { if (x) < b = 1 > else if (y) < b = 2 > else < b = 3 > }",
        'a { url = "http://host/*path*/" }',
        "x = " + " + ".join(["1"] * 5000),
        "a {" * 32 + "}" * 32,
        "x = " + "listOf(" * 31 + ")" * 31,
        "valid = 1; format = 2; iffy = 3; to = 4; important = 5; objective { }",
        "größe\u00a0= 1",
    ],
)
def test_what_looks_odd_but_is_valid(text):
    assert places(text) == []


@pytest.mark.parametrize("text", ["a = 1\nb = 2\0\n", "a = 1\nb { c = \0\0\0", "a = 1\n\0b { c = 2 }\n"])
def test_a_nul_does_not_silently_remove_its_statement(text):
    assert (2, "E001") in places(text)


def test_a_very_long_name_does_not_hang_the_parser():
    assert places("a" * 300_000 + "-= 1") == [(1, "E001")]
