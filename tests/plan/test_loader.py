import os
import subprocess
import sys
from textwrap import dedent

import pytest
from jsonschema import Draft202012Validator

from flowlang.plan.catalog import Catalog
from flowlang.plan.loader import load
from flowlang.plan.schema import block_schema
from support.command import EXAMPLES, FLOW

SPECS = sorted(Catalog())


def flow_named(name, steps=""):
    return f'flowConfig {{ id = "{name}"; handoff {{ id = "intake" }} {steps} }}\n'


def codes_of(loaded):
    return [(each.span.line, each.code.id) for each in loaded.diagnostics]


def test_bare_processors_form_a_flow_named_after_the_file(bench):
    flow = bench.load('handoff { id = "intake" }\nlog { id = "shown" }').plan.flows["test"]
    assert (flow.source.id, [step.id for step in flow.steps], flow.replies) == ("intake", ["shown"], False)


def test_a_folder_shares_definitions_but_not_values_and_loads_each_file_once(tmp_path):
    (tmp_path / "a.flow").write_text(
        'include("b.flow")\n' + flow_named("a", 'distribute { id = "out"; flowId(target) }')
    )
    (tmp_path / "b.flow").write_text('val target = "b"\n' + flow_named("b"))
    (tmp_path / ".#a.flow").write_text("an editor's lock")
    (tmp_path / "link").symlink_to(tmp_path)
    assert sorted(load([tmp_path, tmp_path / "link/b.flow"]).plan.flows) == ["a", "b"]
    (tmp_path / "c.flow").write_text("val copy = target")
    assert [each.message for each in load([tmp_path]).diagnostics] == ["unknown name `target`"]


def test_an_include_inside_a_block_adds_its_statements_there(bench):
    (bench.folder / "steps.part").write_text('log { id = "shown" }')
    assert [step.id for step in bench.load(flow_named("a", 'include("steps.part")')).plan.flows["a"].steps] == ["shown"]


def test_every_kind_of_mistake_is_found_in_one_pass_and_none_twice(bench):
    text = """flowConfig {
        id = "readings"
        descripton = "typo"
        maxBufferSize = 10 10
        handof { id = "9" }
        log { id = unknown }
        distribute { id = "onward"; flowId("nowhere") }
        for (n in 1..50) { log { id = "same"; colour = n } }
    }"""
    expected = [(3, "E021"), (4, "E001"), (5, "E020"), (5, "E023"), (6, "E010"), (7, "E032"), (8, "E030"), (8, "E021")]
    assert codes_of(bench.load(text)) == expected


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends_change_nothing(bench, line_end):
    text = 'flowConfig {\n id = "a" // comment\n description = """one\ntwo"""\n handoff { id = "intake" }\n}\n'
    bench.path.write_bytes(("\ufeff" + text.replace("\n", line_end)).encode())
    assert bench.load().plan.flows["a"].spec.description == "one\ntwo"


def test_a_file_that_is_not_utf8_is_placed(bench):
    bench.path.write_bytes('// first\nval town = "Malmö"'.encode("latin-1"))
    assert codes_of(bench.load()) == [(2, "E014")]


def test_a_password_in_an_address_is_masked_in_a_diagnostic(bench):
    (report,) = bench.mistakes('handoff { id = "https://operator:p%40ss-w0rd@127.0.0.1/" }')
    assert "w0rd" not in report
    assert "https://operator:***@127.0.0.1/" in report


def test_a_plugin_is_found_by_its_entry_point(tmp_path):
    (tmp_path / "shout.py").write_text(
        dedent("""
            from flowlang.sdk import StepSpec, setting

            class Shout(StepSpec):
                marks: int = setting("How many.", default=1, maximum=3)
        """)
    )
    (information := tmp_path / "shout-1.dist-info").mkdir()
    (information / "METADATA").write_text("Name: shout\nVersion: 1\n")
    (information / "entry_points.txt").write_text("[flowlang.processors]\nshout = shout:Shout\nlost = gone:Lost\n")
    (path := tmp_path / "a.flow").write_text(flow_named("a", 'shout { id = "loud"; marks = 4 } lost { id = "lost" }'))
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    report = subprocess.run([FLOW, "validate", path], env=environment, capture_output=True, text=True).stderr
    assert "`marks` must be a whole number of at most 3" in report
    assert "`lost` cannot be loaded: gone:Lost: No module named 'gone'" in report


def test_no_spec_imports_a_driver():
    drivers = (
        "requests uvicorn asyncio paho pika confluent_kafka psycopg asyncua paramiko fsspec numpy h5py aiosmtpd lark"
    )
    script = "import sys; from flowlang.plan.catalog import Catalog; dict(Catalog()); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(imported) & set(drivers.split()) == set()


@pytest.mark.parametrize("name", SPECS)
def test_a_spec_has_a_reference_text_a_schema_and_a_valid_example(name, bench):
    spec = Catalog()[name]
    Draft202012Validator.check_schema(block_schema(spec))
    assert spec.__doc__
    assert name in spec.example
    # An example may name files and secrets of the user's.
    assert [each.message for each in bench.load(spec.example).diagnostics if each.code.id not in ("E014", "E016")] == []


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("?*.flow")), ids=lambda path: path.name)
def test_an_example_flow_is_valid(path):
    assert [each.message for each in load([path]).diagnostics] == []
