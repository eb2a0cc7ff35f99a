"""Each diagnostic code has a flow file that causes it, beside the exact report. UPDATE_GOLDEN=1 rewrites them."""

import os
import re
from pathlib import Path

import pytest

from flowlang.diagnostics.render import render
from flowlang.plan import catalog, drivers
from flowlang.plan.loader import load
from flowlang.sdk import StepSpec
from support.command import ROOT

CASES = Path(__file__).with_name("cases")
PARAMETERS = {"W001": {"prot": "8041"}, "E013": {"port": "eighty"}}


class NeedsDriver(StepSpec):
    def check(self, checker):
        checker.require_driver("no_such_driver", "mail", self.span)


class Faulty(StepSpec):
    def check(self, checker):
        raise KeyError("oops")


def declared_codes():
    sources = [*(ROOT / "flowlang").rglob("*.py"), *(ROOT / "processors").rglob("*.py")]
    return [code for path in sources for code in re.findall(r'\bCode\(\s*"(\w+)"', path.read_text())]


@pytest.mark.parametrize("code", sorted(declared_codes()))
def test_the_report_is_as_agreed(code, monkeypatch):
    monkeypatch.chdir(CASES)
    monkeypatch.setattr(drivers, "_installer", lambda: ["pip", "install"])
    specs = catalog.Catalog({"needsDriver": NeedsDriver, "faulty": Faulty})
    diagnostics = load([Path(f"{code}.flow")], PARAMETERS.get(code), catalog=specs).diagnostics
    report = "\n".join(render(diagnostic).plain for diagnostic in diagnostics)
    if os.environ.get("UPDATE_GOLDEN"):
        Path(f"{code}.txt").write_text(report)
    assert code in {diagnostic.code.id for diagnostic in diagnostics}
    assert report == Path(f"{code}.txt").read_text()


def test_no_code_means_two_things():
    codes = declared_codes()
    assert len(codes) == len(set(codes))
