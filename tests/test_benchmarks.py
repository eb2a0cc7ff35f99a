from importlib.metadata import entry_points

import click
import pytest

from benchmarks.cases import FAMILIES
from benchmarks.harness import Case, Cost, Result, Workshop, run
from benchmarks.inputs import READ, READINGS
from benchmarks.peers import loop
from benchmarks.report import growth
from flowlang.cli import main
from flowlang_processors.files.formats import FileFormat
from flowlang_processors.opendcs.formats import OutputFormat

CASES = [case for cases in FAMILIES.values() for case in cases]


def test_every_processor_format_and_verb_has_a_case():
    points = entry_points(group="flowlang.processors")
    wanted = {point.name for point in points if point.module.startswith(("flowlang.", "flowlang_processors."))}
    wanted |= {f"flow {verb}" for verb in main.list_commands(click.Context(main))}
    wanted |= {f"readFiles {each.name}" for each in FileFormat}
    wanted |= {f"writeFiles {each.name}" for each in FileFormat if "reading only" not in each.value}
    wanted |= {f"outputFormat {each.name}" for each in OutputFormat}
    assert wanted - {name for case in CASES for name in case.covers} == set()


def test_no_two_cases_share_a_name():
    assert len({case.name for case in CASES}) == len(CASES)


def test_a_peer_that_does_another_job_is_found_out():
    with Workshop() as workshop, pytest.raises(AssertionError, match="but the peer"):
        run(Case("copy", 3, READ, READINGS, loop('del m["unit"]')), workshop, [3])


@pytest.mark.parametrize(
    ("seconds", "megabytes", "holds", "flag"),
    [(3.2, 55, False, ""), (30.2, 55, False, "time x100"), (3.2, 150, False, "memory +100 MB"), (3.2, 150, True, "")],
)
def test_growth_is_judged_beyond_start_up(seconds, megabytes, holds, flag):
    costs = [Cost(0.2, 0, 40), Cost(0.5, 0, 50), Cost(seconds, 0, megabytes)]
    assert growth(Result(Case("job", 1000, "", {}, "none", holds=holds), costs, []), "wall") == flag
