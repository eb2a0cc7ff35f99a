from pathlib import Path
from types import SimpleNamespace

import pytest

from flowlang.sdk import Mistake, SourceFile
from flowlang.sdk.tables import read_number, read_table


def read(text, needed=("site", "stage")):
    reports = []
    checker = SimpleNamespace(report=lambda code, message, span, help=None: reports.append((span.line, message)))
    return read_table(SourceFile(Path("/table.csv"), text), needed, checker), reports


@pytest.mark.parametrize(
    "text",
    [
        "site,stage\n007,1.5\n",
        "Site;STAGE\n007;1.5",
        'Gauges, north basin\n\n"site"\t"stage"\n\t\n"007"\t1.5\n',
        "site , stage,,\n 007 , 1.5,,\n,,,\nsite,stage,,\n",
        "sep=;\nsite;stage\n007;1.5\n",
    ],
)
def test_a_table_is_read_however_it_was_saved(text):
    table, reports = read(text)
    assert (table.columns, [row.cells for row in table.rows], reports) == (["site", "stage"], [["007", "1.5"]], [])


def test_each_row_of_the_wrong_width_is_placed():
    assert [line for line, _ in read('site,stage\n"two\nlines",1\nshort\n1,2,3\n')[1]] == [4, 5]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "empty"),
        ("site,stag\n", "no column `stage`"),
        ("site,stage,Site\n", "two columns"),
        ('site,stage\n"a,1', "quote"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(text, says):
    with pytest.raises(Mistake, match=says):
        read(text)


def test_a_number_in_a_cell_keeps_its_value():
    assert read_number("8944500102198304826", ".") == 8944500102198304826
    assert read_number("\N{MINUS SIGN}1,5", ",") == -1.5


@pytest.mark.parametrize("heading", ["Flood Level", "flood_level", "FLOOD-LEVEL", "Flood\xa0level"])
def test_a_heading_may_be_written_as_words(heading):
    assert read(f"site;{heading}\n007;1\n", ("site", "floodLevel"))[0].columns == ["site", "floodLevel"]


def test_the_closer_of_two_headings_is_taken():
    assert read("flood_level,FloodLevel\n1,2\n", ("floodLevel",))[0].columns == ["flood_level", "floodLevel"]
