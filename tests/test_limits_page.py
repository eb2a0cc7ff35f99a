"""docs/limits.md gives the values that the source has."""

import pkgutil
import re

import pytest

from flowlang.plan.catalog import Catalog
from support.command import ROOT

UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "s": 1, "hour": 3600, "day": 86_400, "days": 86_400}
PAGE = (ROOT / "docs/limits.md").read_text()
STATED = re.findall(r"(\d[\d,.]*) ?(\w*)<!-- (\S+) -->", PAGE)


def value_of(name):
    """A constant's value, or a setting's default with milliseconds as seconds."""
    first, *rest = name.split(".")
    if (ROOT / "flowlang" / first).is_dir():
        return pkgutil.resolve_name(f"flowlang.{name}")
    if (ROOT / "processors/flowlang_processors" / first).is_dir():
        return pkgutil.resolve_name(f"flowlang_processors.{name}")
    block = Catalog()[first]
    for inner in rest[:-1]:
        block = block.declared()[inner].type
    return block.declared()[rest[-1]].default / (1000 if name.endswith(("Millis", "Ms")) else 1)


@pytest.mark.parametrize(("number", "unit", "name"), STATED, ids=[name for _, _, name in STATED])
def test_a_stated_limit_is_the_one_in_force(number, unit, name):
    assert float(number.replace(",", "")) * UNITS[unit] == value_of(name)


def test_every_named_constant_follows_a_value():
    assert [name for _, _, name in STATED] == re.findall(r"<!-- (\S+) -->", PAGE)
