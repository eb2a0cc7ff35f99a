import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowlang.diagnostics import SourceFile, Span
from flowlang.plan.loader import load
from flowlang.syntax import tree
from flowlang.syntax.formatter import format_file
from flowlang.syntax.parser import parse
from flowlang.syntax.tokens import Kind, tokenize
from support.command import EXAMPLES

STYLED = '''\
package com.example.flows
import com.example.Limits.*

/*
 * A header.
 */
private const val limit: Int = -5 + 2 * (3 - -1)
val names: Map<String, List<Int>>? = null
val chosen =
    if (limit >= 3 && !(limit in 1..<4)) "a"
    else "b"
val mapping = """
  not   {  touched
      $limit ${ limit+1 }
""".trimIndent()
    .trim()


object Shared {
    val pairs = mapOf(
        "a" to listOf(1, 2)[0],
        // before an item
        "b" to (0 until 9 step 3).size +
            1,
    )
}
query <
    step = 3; id = "x" // after a statement
    inner < key = '$' >
    empty { }
    endpoint("a very long name",
        8040 /* the port */)
    for ((key, value) in Shared.pairs) {
        if (value < 1 ||
            value > 2) {
            a = 1
        } else if (true) {
            a = 2
        }
        else {
            // alone
        }
    }
    if (false)
        for (n in 1..2)
            b = n
    else
        b = .5
    late
    {
        c = limit ?: 1e-05
    }
    // before the end
>
// the last line
'''


def formatted(text):
    return format_file(SourceFile(Path("a.flow"), text), [])


def shape(node):
    """A tree without its places."""
    if isinstance(node, tree.Node):
        fields = (getattr(node, name) for name in node.__struct_fields__)
        return type(node).__name__, [shape(each) for each in fields if not isinstance(each, Span)]
    return list(map(shape, node)) if isinstance(node, list) else node


def respaced(text, random, gaps):
    """The same tokens on the same lines, with other space around them."""
    pieces, end = [], 0
    for token in tokenize(SourceFile(Path("a.flow"), text)):
        between = text[end : token.start]
        gap = random.choice(gaps if between else ["", *gaps])
        pieces += [re.sub(r"[^\n]", "", between), gap, token.text]
        end = token.end
    return "".join(pieces)


def test_the_style_is_left_as_it_is():
    assert formatted(STYLED) == STYLED


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('a{b=1;c( 1 ,"x" )}', 'a { b = 1; c(1, "x") }'),
        ("a<b=-1>", "a < b = -1 >"),
        ("for(n in 1 .. 3){x=n*2}", "for (n in 1..3) { x = n * 2 }"),
        ("if(a<b){}else{}", "if (a < b) { } else { }"),
        ('val a :List< String >=listOf ("a"to 1)', 'val a: List<String> = listOf("a" to 1)'),
        ("\n\n\ta = 1   // why  \n\n\n", "a = 1 // why"),
        ("a {\n/*\n* one\n      */\n}", "a {\n    /*\n     * one\n     */\n}"),
        ("a {\n/* kept\n  as it is */\n}", "a {\n    /* kept\n  as it is */\n}"),
        ("val\na =\n   listOf(1)", "val\n    a =\n        listOf(1)"),
        ("a(1, // one\n2)", "a(1, // one\n    2)"),
        ("a( // none\n)", "a( // none\n)"),
    ],
)
def test_spacing(written, expected):
    assert formatted(written) == expected + "\n"


def test_nothing_stays_nothing():
    assert formatted(" \n") == ""


def test_a_syntax_error_is_reported_and_nothing_is_given():
    diagnostics = []
    assert format_file(SourceFile(Path("a.flow"), "a {\n b =\n}"), diagnostics) is None
    assert [each.code.id for each in diagnostics] == ["E005"]


@given(st.randoms(use_true_random=True))
@settings(max_examples=60)
def test_any_spacing_gives_the_one_style(random):
    # The grammar wants a path in one piece.
    text = STYLED.partition("*/\n")[2].replace("chosen =\n    ", "chosen = ")
    assert formatted(respaced(text, random, [" ", "   ", "\t"])) == text


@given(st.randoms(use_true_random=True))
@settings(max_examples=80)
def test_breaks_and_comments_anywhere_keep_the_tree_and_settle_at_once(random):
    tokens = tokenize(SourceFile(Path("a.flow"), STYLED))
    text = STYLED
    for token in sorted(random.sample(tokens[12:], 6), key=lambda each: -each.start):
        extra = random.choice(["\n", "\n\n" + " " * 30, " /* c */ ", " // c\n" + " " * 30, "/* a\n b */"])
        text = text[: token.start] + extra + text[token.start :]
    file, mistakes = SourceFile(Path("a.flow"), text), []
    before, result = parse(file, mistakes), formatted(text)
    assert (result is None) == bool(mistakes)
    if result is not None:
        after = SourceFile(file.path, result)
        assert shape(parse(after, mistakes).body) == shape(before.body)
        assert mistakes == []
        assert formatted(result) == result
        comments = [["".join(t.text.split()) for t in tokenize(f) if t.kind is Kind.COMMENT] for f in (file, after)]
        assert comments[0] == comments[1]


@given(st.sampled_from(["etl", "routing", "habitat", "windows", "forward"]), st.randoms(use_true_random=True))
@settings(max_examples=15)
def test_formatting_never_changes_the_plan(name, random):
    path = EXAMPLES / f"{name}.flow"
    messy = respaced(path.read_text(), random, [" ", "\t ", " /* c */ "])
    plans = [load([path], unsaved={path: text}).plan for text in (messy, formatted(messy))]
    assert plans[0] is not None
    assert plans[0] == plans[1]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("?*.flow")), ids=lambda path: path.name)
def test_an_example_is_in_the_style(path):
    assert formatted(path.read_text()) == path.read_text(), f"run `flow fmt {path}`"
