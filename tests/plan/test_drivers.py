import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from flowlang.plan import checking, drivers
from flowlang.plan.loader import load
from support.command import EXAMPLES, ROOT

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", sorted(set(EXTRAS) - {"all", "dev"}))
def test_the_command_needs_neither_the_source_nor_an_index_that_has_flowlang(extra):
    words = shlex.split(drivers.how_to_install(extra).split("`")[-2])
    assert set(map(Requirement, words[words.index("install") + 1 :])) == set(map(Requirement, EXTRAS[extra]))


@pytest.mark.parametrize(
    ("programs", "has_pip", "start"),
    [
        ({"pip": Path(sys.executable).with_name("pip")}, True, "pip install"),
        ({"pip": "/elsewhere/pip"}, True, f"{sys.executable} -m pip install"),
        ({"uv": "/elsewhere/uv"}, False, f"uv pip install --python {sys.executable}"),
        ({}, False, f"pip --python {sys.executable} install"),
    ],
    ids=["active", "not-active", "made-by-uv", "made-without-pip"],
)
def test_it_installs_into_this_environment(programs, has_pip, start, monkeypatch):
    monkeypatch.setattr(drivers.shutil, "which", programs.get)
    monkeypatch.setattr(drivers, "is_installed", lambda _: has_pip)
    assert drivers.how_to_install("a-plugins-driver") == f"install it with `{start} a-plugins-driver`"


def test_a_missing_extra_is_reported_once(monkeypatch):
    monkeypatch.setattr(checking, "is_installed", lambda _: False)
    assert [each.code.id for each in load([EXAMPLES / "radar.flow"]).diagnostics] == ["E027"]
