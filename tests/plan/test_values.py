"""The values of the language, seen through a setting that takes any."""

from pathlib import Path
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowlang.plan.catalog import Catalog
from flowlang.plan.loader import load
from flowlang.sdk import DefinitionSpec, Secret, Text, call, setting


class Probe(DefinitionSpec):
    value: Any = setting("Any value.", default=None)
    text: Text | None = setting("Text that knows its place.", default=None)
    path: Path | None = setting("A path.", default=None)
    port: int | None = setting("A number.", default=None)
    password: Secret | None = setting("A secret.", default=None)
    items: tuple[Any, ...] = call("item", "Repeated values.")


def loaded(text, path=Path("/flows/test.flow"), **parameters):
    return load([path], parameters, catalog=Catalog({"probe": Probe}), unsaved={path: text})


def probe(text, *arguments, **parameters):
    result = loaded(text, *arguments, **parameters)
    assert result.plan, [each.message for each in result.diagnostics]
    return result.plan.definitions[-1]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1_000", 1000),
        ("-1e-05", -1e-05),
        ("0xFF + 0b11 + 5L", 263),
        ("2.5f", 2.5),
        ("2 + 3 * 4 - -1", 15),
        ("(2 + 3) * 4", 20),
        ("listOf(-7 / 2, -7 % 2, 7 / 2.0)", [-3, -1, 3.5]),
        ("listOf(true, null, !true)", [True, None, False]),
        ('mapOf("a" to 1, "b" to listOf("c"))', {"a": 1, "b": ["c"]}),
        ('"n" + 1 + true', "n1true"),
        (r'"\t\"\\\$x\u00e9\ud83c\udf0a"', '\t"\\$xé🌊'),
        ('"${1 + 1} ${"in${"ner"}"} $ ${\'$\'}x"', "2 inner $ $x"),
        ('"""a\\n"b"${2}""""', 'a\\n"b"2"'),
        ('"""\n    a\n      b\n\n    c\n  """.trimIndent()', "a\n  b\n\nc"),
        ('"""\n  |a\n  | b""".trimMargin()', "a\n b"),
        ('if (2 >= 3 || "a" in listOf("a")) "yes" else "no"', "yes"),
        ("(false && 1 / 0 == 1)", False),
        ('mapOf("a" to 1)["b"] ?: 5', 5),
        ('FILE_NAME + " $COUNTER_PREFIX"', "fileName counter."),
        ('"a".reader(Charsets.UTF_8).readText()', "a"),
        ("(1..7 step 3)", [1, 4, 7]),
        ("(0 until 2).joinToString()", "0, 1"),
        ('7.toString().padStart(3, \'0\') + "a,b".split(",")[1].uppercase()', "007B"),
    ],
)
def test_a_value_is_what_kotlin_would_give(written, value):
    result = probe(f"probe {{ value = {written} }}").value
    assert (result, type(result)) == (value, type(value))


@given(st.text(st.characters(codec="utf-8")))
def test_any_text_can_be_written(text):
    escaped = "".join(f"\\u{ord(each):04x}" if each in '"\\$\n\r' else each for each in text)
    assert probe(f'probe {{ value = "{escaped}" }}').value == text


def test_a_position_inside_a_string_survives_templates_and_trimming():
    text = probe('val unit = "a\\tmetre"\nprobe { text = """\n    first\n      $unit second\n""".trimIndent() }').text
    assert [str(text.span(text.index(word))) for word in ("first", "metre", "second")] == [
        "/flows/test.flow:3:5",
        "/flows/test.flow:1:16",
        "/flows/test.flow:4:13",
    ]


def test_an_empty_value_does_not_swallow_the_call_on_the_next_line():
    assert [(each.span.line, each.code.id) for each in loaded("probe {\nvalue =\nitem(1)\n}").diagnostics] == [
        (2, "E005")
    ]
    assert probe("probe {\nvalue =\nlistOf(1)\n}").value == [1]


def test_loops_and_conditions_make_statements():
    text = """probe {
        for (n in 1..4) { if (n == 1) item("one") else if (n % 2 == 0) { val twice = n * 2; item(twice) } }
        for ((key, value) in mapOf("a" to 1)) item("$key=$value")
    }"""
    assert probe(text).items == ("one", 4, 8, "a=1")


def test_connects_wrapping_is_accepted():
    text = """
        package com.example.flows
        import com.example.Other.NAME as ALIAS
        import com.example.*
        object Flows {
            private const val OWNER = "utility"
            val first = probe { value = Flows.OWNER }
        }
        probe { value = listOf(Flows.OWNER, Flows.first.value) }
    """
    assert probe(text).value == ["utility", "utility"]


def test_a_parameter_is_typed_like_its_default():
    text = 'probe { value = listOf(param("a", 1), param("b", 1.5), param("c", false), param("d", "x"), param("e", 7)) }'
    assert probe(text, a="2", b="3", c="TRUE", d="007").value == [2, 3.0, True, "007", 7]


def test_a_parameter_with_no_default_is_typed_by_its_setting(monkeypatch):
    monkeypatch.setenv("SAMPLER_PORT", "8041")
    assert probe('probe { port = param("port") }', port="8040").port == 8040
    assert probe('probe { port = env("SAMPLER_PORT") }').port == 8041


def test_a_path_is_relative_to_where_it_was_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flows/common").mkdir(parents=True)
    (tmp_path / "flows/common/folders.flow").write_text('val shared = "data"')
    main, include = tmp_path / "flows/main.flow", 'include("common/folders.flow")\n'
    assert probe('probe { path = param("in", "here") }', main).path == tmp_path / "flows/here"
    assert probe('probe { path = "${param("in", "here")}/x" }', main, **{"in": "there"}).path == tmp_path / "there/x"
    assert probe(include + 'probe { path = File("$shared/x") }', main).path == tmp_path / "flows/common/data/x"


def test_a_secret_comes_from_a_file_or_the_environment_and_is_never_shown(tmp_path, monkeypatch):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/login.properties").write_bytes(b"\xef\xbb\xbfuserName = op\r\npassword = from-the-file\r\n")
    text, path = 'probe { password = secret("login") }', tmp_path / "test.flow"
    assert probe(text, path).password.reveal() == "from-the-file"
    monkeypatch.setenv("FLOW_SECRET_LOGIN__PASSWORD", "from-the-environment")
    secret = probe(text, path).password
    assert (secret.reveal(), f"{secret} {secret!r}") == ("from-the-environment", "*** ***")
    for use in ('secret("login")', '"a" + secret("login")', 'secret("login").toString()', 'listOf(secret("login"))'):
        assert [each.code.id for each in loaded(f"probe {{ value = {use} }}", path).diagnostics] == ["E017"]


@pytest.mark.parametrize(
    "text",
    [
        "for (a in 1..1000) { for (b in 1..1000) { } }",
        "val a = (1..9_000_000_000)",
        "val a = " + "1" * 101,
        "val a = " + '"${' * 9 + "1" + '}"' * 9,
        'val s0 = "' + "x" * 1000 + '"\n' + "".join(f"val s{n + 1} = s{n} + s{n}\n" for n in range(40)),
    ],
)
def test_growth_past_a_limit_is_refused(text):
    assert [each.code.id for each in loaded(text).diagnostics] == ["E004"]
