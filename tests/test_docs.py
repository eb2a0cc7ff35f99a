"""The manual stays true: its flows are valid, and its links lead somewhere."""

import re
import tomllib

import pytest

from flowlang.plan.catalog import Catalog
from flowlang.plan.loader import load
from support.command import EXAMPLES, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# A snippet may name parameters, files, secrets and flows of the reader's.
THE_READERS_OWN = ("E013", "E014", "E016", "E032")


def snippets():
    for page in PAGES:
        text = page.read_text()
        for found in re.finditer(r"^```(?:flow|kotlin)\n(.*?)^```", text, re.M | re.S):
            line = text.count("\n", 0, found.start()) + 1
            yield pytest.param(found[1], id=f"{page.name}:{line}")


@pytest.mark.parametrize("snippet", list(snippets()))
def test_a_flow_in_the_docs_is_valid(snippet):
    path = EXAMPLES / "snippet.flow"

    def mistakes(text):
        found = load([path], unsaved={path: text}).diagnostics
        return [each for each in found if each.is_error and each.code.id not in THE_READERS_OWN]

    found = mistakes(snippet)
    if any(each.message == "this flow has no source" for each in found):  # it shows steps alone
        found = mistakes('handoff { id = "snippet" }\n' + snippet)
    assert [each.message for each in found] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_flow_escapes_checking_in_a_block_of_another_language(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    others = [text for language, text in found if language not in ("flow", "kotlin")]
    assert [name for text in others for name in re.findall(r"^(\w+) \{", text, re.M) if name in Catalog()] == []


def test_the_page_on_installing_lists_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    table = (ROOT / "docs" / "tools.md").read_text().partition("| Extra |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == set(extras) - {"dev"}
