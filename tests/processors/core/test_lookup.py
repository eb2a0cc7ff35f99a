import pytest

from support.command import Runner, eventually, replace_file
from support.steps import last_envelope, only_error, run_step, step_mistakes

BY_SITE = 'table = File("sites.csv"); keyColumn = "site"; keyExpr = "envelope.payload.site"; '
SITES = "site,river,datum\n007,Alder,1.25\n12,Mill,\n"


def start(bench, settings="", table=SITES):
    (bench.folder / "sites.csv").write_text(table)
    return run_step(bench, "lookup", BY_SITE + settings)


def test_the_other_columns_join_the_payload_as_text(bench):
    assert start(bench).send({"site": "007"}, {"site": 12}, {"site": 12.0}) == [
        {"site": "007", "river": "Alder", "datum": "1.25"},
        *[{"site": 12, "river": "Mill", "datum": ""}] * 2,
    ]


def test_a_missing_key_is_named_and_can_be_replayed_once_the_row_is_there(bench):
    assert start(bench, 'columns = listOf("river")').send({"site": 7}) == []
    assert "sites.csv has no row whose site is `7`" in only_error(bench)
    (bench.folder / "sites.csv").write_text(SITES + "7,Beck,0\n")
    bench.reload()
    bench.replay()
    assert bench.payloads() == [{"site": 7, "river": "Beck"}]


@pytest.mark.parametrize(("choice", "passed"), [("PASS", [{"site": "x"}, {}]), ("DROP", [])])
def test_a_missing_key_can_be_allowed(bench, choice, passed):
    assert start(bench, f"onMissingKey = {choice}").send({"site": "x"}, {}) == passed
    assert not bench.errors()


@pytest.mark.parametrize(
    ("payload", "words"),
    [({}, "gives null"), ({"site": [1]}, "a list"), ({"site": "12", "river": "Other"}, "`river` would replace")],
)
def test_a_message_that_cannot_be_enriched_says_why(bench, payload, words):
    assert start(bench).send(payload) == []
    assert words in only_error(bench)


def test_the_row_can_go_to_a_field(bench):
    start(bench, 'targetField = "at"; numberColumns = listOf("datum")')
    rows = [payload["at"] for payload in bench.send({"site": "007"}, {"site": " 12 "})]
    assert rows == [{"site": "007", "river": "Alder", "datum": 1.25}, {"site": "12", "river": "Mill", "datum": None}]


def test_the_row_can_go_to_the_stash(bench):
    start(bench, 'stashKey = "at"; ignoreCase = true', "site,river\nAb,Alder\n")
    assert bench.send({"site": "aB"}) == [{"site": "aB"}]
    assert last_envelope(bench).stash == {"at": {"site": "Ab", "river": "Alder"}}


def test_a_table_from_a_spreadsheet_reads_like_a_clean_one(bench):
    table = "\ufeffOur sites;;\r\n\r\nRIVER;Site;Datum\r\nAlder; 007 ;1,25\r\n;;\r\nAlder;007;1,25\r\n"
    start(bench, 'columns = listOf("river"); numberColumns = listOf("datum"); decimalSeparator = ","', table)
    assert bench.send({"site": "007"}) == [{"site": "007", "river": "Alder", "datum": 1.25}]


@pytest.mark.parametrize(
    ("cell", "words"), [("1,25", 'decimalSeparator = ","'), ("nan", "not a number"), ("1e999", "not")]
)
def test_a_doubtful_number_is_not_guessed(bench, cell, words):
    (bench.folder / "sites.csv").write_text(f"site;datum\n1;{cell}\n")
    mistakes = step_mistakes(bench, "lookup", BY_SITE + 'numberColumns = listOf("datum")')
    assert words in mistakes
    assert "sites.csv:2" in mistakes


def test_editing_only_the_table_reloads_it_and_a_broken_one_changes_nothing(tmp_path):
    (tmp_path / "sites.csv").write_text("site,river\n1,Alder\n")
    (incoming := tmp_path / "in").mkdir()
    (flow := tmp_path / "sites.flow").write_text(f"""
        readFiles {{ id = "files"; path = "in"; format = JSON_LINES
            pollingFrequencySeconds = 0.05; settleSeconds = 0 }}
        lookup {{ id = "site"; {BY_SITE} }}""")

    def river_now():
        count = len(runner.payloads())
        replace_file(incoming / f"{count}.jsonl", f'{{"site": 1, "n": {count}}}\n')
        return eventually(lambda: runner.payloads()[count:])[0]["river"]

    with Runner(flow) as runner:
        runner.started()
        assert river_now() == "Alder"
        replace_file(tmp_path / "sites.csv", "site,river\n1,Mill\n1,Beck\n")
        runner.wait_for_log("C002")
        assert river_now() == "Alder"
        replace_file(tmp_path / "sites.csv", "site,river\n1,Mill\n")
        eventually(lambda: river_now() == "Mill")


@pytest.mark.parametrize(
    ("cell", "key"),
    [
        ("12.0", 12),
        ("\uff11\uff12", 12),
        ("Mu\u0308hle", "Mühle"),
        ("Mühle", "Mu\u0308hle"),
        ("Mill\xa0Race", "Mill Race"),
    ],
)
def test_a_key_is_found_however_a_tool_spelled_it(bench, cell, key):
    assert start(bench, table=f"site,river\n{cell},Alder\n").send({"site": key}) == [{"site": key, "river": "Alder"}]


def test_keys_that_look_alike_keep_their_own_rows(bench):
    start(bench, table="site,river\n1.0,Alder\n1,Mill\n192.168.100.200,Pine\n")
    rows = bench.send({"site": "1.0"}, {"site": 1}, {"site": "192.168.100.200"})
    assert [row["river"] for row in rows] == ["Alder", "Mill", "Pine"]


@pytest.mark.parametrize("cell", ["300,234,010,753,370", "300.234.010.753.370", "300\xa0234\xa0010\xa0753\xa0370"])
def test_a_key_that_a_spreadsheet_grouped_is_a_mistake(bench, cell):
    (bench.folder / "sites.csv").write_text(f"site;river\n{cell};Alder\n")
    assert "a spreadsheet has grouped" in step_mistakes(bench, "lookup", BY_SITE)
