import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flowlang.plan.loader import load
from flowlang_processors.habitat.simulator.cells import reader_for
from flowlang_processors.habitat.transport import FieldType, Query, QueryField
from support.habitat import query, receiver, simulator

HEADER = ["id", "fields", "database", "application", "family", "key", "options", "processingHints"]
ROWS = [
    ["one", "DIS_A/DEADBAND=5%, FLAG_A,TG_A", "DB", "APP", "EMS", "n.*", "/RATE=1", "BIT_CONTAINER: FLAG_A, TG"],
    ["two", "DIS_A", "DB", "APP", "EMS", "*", "", ""],
]
FIELDS = (QueryField("DIS_A", "/DEADBAND=5%"), QueryField("FLAG_A"), QueryField("TG_A"))
QUERIES = [
    (Query("one", "DB", "APP", "EMS", "n.*", FIELDS, "/RATE=1/TIME=UTC"), {"FLAG_A", "TG_A"}),
    (Query("two", "DB", "APP", "EMS", "*", (QueryField("DIS_A"),), "/TIME=UTC"), set()),
]
FROM_CSV = receiver(1, queries="", more='loadQueries(File("rows.csv").reader())')


@pytest.fixture
def check(tmp_path):
    def check(flow, rows=""):
        (tmp_path / "a.flow").write_text(flow)
        (tmp_path / "rows.csv").write_bytes(rows.encode())
        return load([tmp_path / "a.flow"])

    return check


def found(loaded):
    return [(each.code.id, each.span.text) for each in loaded.diagnostics]


def queries_of(loaded):
    return list(loaded.plan.flows["a"].spec.written[0].queries())


def table(rows, separator=";", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("settings", "code", "text"),
    [
        ({"options": "/RATE=1/permanent=x"}, "H003", "/permanent=x"),
        ({"options": "/NoPermFile /RATE=1"}, "H003", "/NoPermFile"),
        ({"options": "/time = local"}, "H004", "/time = local"),
        ({"options": "/TIME=UTC/TIME"}, "H004", "/TIME"),
        ({"options": "RATE=1"}, "H002", "RATE=1"),
        ({"options": "/RATE=-1"}, "H002", "/RATE=-1"),
        ({"options": "/RATE=1/RATE=2"}, "H002", "/RATE=2"),
        ({"options": "/PERIODIC,/CIRCULAR"}, "H002", "/PERIODIC,"),
        ({"options": "/PERIODC"}, "H022", "/PERIODC"),
        ({"fields": "DIS_A, ID_A/DEADBAND=five"}, "H002", "/DEADBAND=five"),
        ({"fields": "DIS_A/PERMANENT=x"}, "H003", "/PERMANENT=x"),
        ({"fields": "DIS_A,ID"}, "H001", "ID"),
        ({"fields": "DIS_A ID_A"}, "H001", "DIS_A ID_A"),
        ({"fields": "DIS_A,dis_a"}, "H001", "dis_a"),
        ({"fields": " , "}, "H001", " , "),
        ({"more": 'processingHint(BIT_CONTAINER, "DIS_ANALOG, FLAG")'}, "H021", "FLAG"),
        ({"more": 'processingHint(BIT_CONTAINER, "DIS_ANALOG FLAG")'}, "H005", "DIS_ANALOG FLAG"),
    ],
)
def test_a_mistake_is_placed_inside_its_string(check, settings, code, text):
    assert found(check(receiver(1, queries=query(**settings)))) == [(code, text)]


@pytest.mark.parametrize(
    ("written", "sent"),
    [("", "/TIME=UTC"), ("/time=utc/RATE=.5", "/time=utc/RATE=.5"), ("/CIRCULAR/SITE=7", "/CIRCULAR/SITE=7/TIME=UTC")],
)
def test_options_are_forwarded_with_utc(check, written, sent):
    loaded = check(receiver(1, queries=query(options=written)))
    assert (found(loaded), queries_of(loaded)[0].query.options) == ([], sent)


def test_hints_take_comma_lists_and_repeated_calls(check):
    hints = 'processingHint(BIT_CONTAINER, "a_r, B"); processingHint(ProcessingHint.BIT_CONTAINER, "D_R")'
    [hinted] = queries_of(check(receiver(1, queries=query(fields="A_R,B_R,C_R,D_R", more=hints))))
    assert hinted.bit_containers == {"A_R", "B_R", "D_R"}


def test_a_source_without_queries_is_valid_with_a_warning(check):
    loaded = check(receiver(1, queries=""))
    assert loaded.plan
    assert found(loaded) == [("H020", "receiveFromHabitat")]


def test_all_mistakes_come_in_one_pass(check):
    blocks = query("one", options="/NOPERMFILE") + 'query { fields = "X"; key = "*" }\n' + query("one")
    flow = receiver(1, queries=blocks, more='loadQueries(File("rows.csv")); transport = "htp"')
    loaded = check(flow, table(ROWS) + "\nshort;DIS_A\nlast;DIS_A;DB;;EMS;*;/TIME=CET;BITS: DIS_A\n")
    assert [(each.span.file.path.name, each.span.line, each.code.id) for each in loaded.diagnostics] == [
        *[("a.flow", line, code) for line, code in [(4, "H003"), (5, "E022"), (5, "H001"), (6, "E030"), (8, "E023")]],
        *[("rows.csv", line, code) for line, code in [(1, "E030"), (4, "E018"), (5, "E022"), (5, "H004"), (5, "H005")]],
    ]


@pytest.mark.parametrize("separator", ";,\t|")
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [[""] * 8, [name.upper() for name in HEADER], ROWS[0], [], HEADER, ROWS[1], [""] * 8],
        [["Queries", "2026"], [], HEADER, ["# not now", "X_Y"], *ROWS],
        [["", "Notes", *HEADER[::-1]], *(["", "why", *row[::-1]] for row in ROWS)],
        [[*row, "", ""] for row in ROWS],
    ],
    ids=["bare", "header", "title", "reordered", "wide"],
)
def test_queries_as_spreadsheets_save_them(check, rows, separator):
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
        loaded = check(FROM_CSV, "\ufeff" + table(rows, separator, quoting=quoting))
        assert (found(loaded), queries_of(loaded)) == ([], QUERIES)


def test_a_title_with_no_header_is_passed_over_aloud(check):
    loaded = check(FROM_CSV, "sep=;\nOur queries\n" + table(ROWS))
    assert (found(loaded), queries_of(loaded)) == ([("H023", "Our queries")], QUERIES)


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ("a;DIS_A;DB;APP;EMS;*\n", "keep their separators"),
        ('"a;DIS_A;DB;APP;EMS;*;;"\n', "saved it as one cell"),
        ("a,DIS_A,ID_A,DB,APP,EMS,*,/RATE=1,BIT_CONTAINER: ID_A\n", "put quotes around"),
        ('a;"DIS_A;DB;APP;EMS;*;;\n', "not closed"),
        ("a;DIS_A;DB;APP;EMS;*;;DIS_A\n", "<hint>: <field>"),
        (table([HEADER]).replace("options", "optoins"), "is `optoins` meant to be `options`"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(check, rows, says):
    [error] = [each for each in check(FROM_CSV, rows).diagnostics if each.is_error]
    assert says in f"{error.message} {error.help}"
    assert (error.span.file.path.name, error.span.line) == ("rows.csv", 1)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 120), st.integers(0, 5), st.text(';,"/=:% _#\n\0é', max_size=4))
def test_a_damaged_table_is_explained_within_its_file(check, place, length, text):
    rows = table(ROWS, lineterminator="\n")
    for each in check(FROM_CSV, rows[:place] + text + rows[place + length :]).diagnostics:
        assert each.code.id != "E028"
        assert 0 <= each.span.start <= each.span.end <= len(each.span.file.text)


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("INTEGER1", "256"),
        ("INTEGER2", "1.5"),
        ("INTEGER4", "1e999"),
        ("INTEGER4", "12.000"),
        ("FLOAT4", "1e39"),
        ("FLOAT8", "nan"),
        ("FLOAT8", "1,234"),
        ("BOOLEAN", "maybe"),
        ("TIME", "01/02/2024 10:00"),
        ("TIME", "0001-01-01T00:00+05:00"),
        ("UUID", "1234"),
    ],
)
def test_a_simulators_bad_cell_is_placed_on_its_line(check, kind, cell):
    loaded = check(simulator(1, fields=f'field("DIS", {kind})'), f"key;DIS\na;\nb;{cell}\n")
    assert found(loaded) == [("H006", f"b;{cell}")]


def test_a_column_has_one_decimal_mark(check):
    rows = "key;DIS\na;17,125\nb;0,5\n"
    [database] = check(simulator(1), rows).plan.services["sampler"].served().values()
    assert database["DIS_ANALOG"].values == [17.125, 0.5]
    assert found(check(simulator(1), rows + "c;1.234\n")) == [("H006", "c;1.234")]


def test_a_simulators_keys_and_drift_are_checked(check):
    loaded = check(simulator(1, fields='field("ID", STRING); drift("ID")'), "key,id\na,1\nA,2\n,3\n")
    assert found(loaded) == [("E023", '"ID"'), ("E030", "A,2"), ("H006", ",3")]


def test_a_table_whose_only_row_is_broken_is_not_also_called_empty(check):
    assert [code for code, _ in found(check(FROM_CSV, "one;DIS_A;DB;APP;EMS;*\n"))] == ["E018"]


def test_an_empty_file_of_queries_is_noticed_beside_other_queries(check):
    (warning,) = check(receiver(1, more='loadQueries(File("rows.csv").reader())')).diagnostics
    assert (warning.code.id, warning.span.file.path.name) == ("H020", "rows.csv")


@pytest.mark.parametrize("kind", [FieldType.FLOAT4, FieldType.INTEGER2])
def test_a_simulators_cell_may_have_a_typographic_minus_sign(kind):
    assert reader_for(kind, []).read("\N{MINUS SIGN}41") == -41
