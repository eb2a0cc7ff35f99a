import csv
import gzip
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flowlang.sdk import Charset
from flowlang_processors.files.formats import ColumnType
from flowlang_processors.files.formats.reader import Format, Reader, Records
from flowlang_processors.files.read_files import ReadFiles
from flowlang_processors.files.reading import file_run
from support.files import Reading, read, spec_of

ROWS = [{"site": "007", "stage": "1.25"}, {"site": "Tromsø", "stage": "-3"}]
TABLE = "site,stage\n007,1.25\nTromsø,-3\n"
reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE,
        TABLE.rstrip(),
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ", "),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("\n", "\n\n,\n"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "River levels\n\n" + TABLE,
        "River levels,\n,\n" + TABLE,
        "# logger 12, firmware 3, site A\n" + TABLE,
        "River levels, March\n\n" + TABLE,
        "River levels, north, March\n" + TABLE,
        "Station:,north\n\n" + TABLE,
        "\ufeffsite,stage\n007,1.25\n\ufeffsite,stage\nTromsø,-3\n",
        '"site","stage"\n"007","1.25"\nsite,stage\n"Tromsø","-3"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text, "CSV") == (ROWS, [])


def test_the_header_obeys_the_separator_and_a_decimal_comma_must_be_declared(tmp_path):
    text, types = "site;stage\n007;1,25\n", {"stage": ColumnType.NUMBER}
    assert read(tmp_path, text, "CSV", separator=";") == read(tmp_path, text, "CSV")
    assert read(tmp_path, text, "CSV") == ([{"site": "007", "stage": "1,25"}], [])
    assert read(tmp_path, text, "CSV", column_types=types, decimal_separator=",")[0] == [{"site": "007", "stage": 1.25}]
    (reason,) = read(tmp_path, text, "CSV", column_types=types)[1]
    assert reason.startswith("input line 2: column `stage` has '1,25'")
    assert 'decimalSeparator = ","' in reason


def test_typed_cells_keep_their_value(tmp_path):
    types = {"n": ColumnType.NUMBER, "i": ColumnType.INTEGER, "b": ColumnType.BOOLEAN}
    text = "N,i,b\n12345678901234567890123,7.0,YES\n\u22121e-05,n/a,0\ninf,1,1\n1,1.5,1\n1_0,1,1\n1e999,1,1\n"
    rows, refused = read(tmp_path, text, "CSV", column_types=types)
    assert rows == [{"n": 12345678901234567890123, "i": 7, "b": True}, {"n": -1e-05, "i": None, "b": False}]
    assert len(refused) == 4


def test_a_typed_column_that_is_missing_refuses_the_file_once(tmp_path):
    rows, (reason,) = read(tmp_path, TABLE, "CSV", column_types={"stages": ColumnType.NUMBER})
    assert not rows
    assert "did you mean `stage`?" in reason


def test_a_bad_row_costs_only_itself(tmp_path):
    rows, refused = read(tmp_path, b'a,b\n1,2\n3\n"4,5\n6,7\n8,9,10\n\xe9,1\n11,12\n', "CSV")
    assert [row["a"] for row in rows] == ["1", "6", "11"]
    assert [reason.split(":")[0] for reason in refused] == [f"input line {line}" for line in (3, 4, 6, 7)]
    assert "characterSet" in refused[3]


def test_an_open_quote_in_the_header_is_reported(tmp_path):
    assert "in the header, a quoted cell is not closed" in read(tmp_path, '"a,b\n1,2\n', "CSV")[1][0]


def test_columns_with_no_name_or_the_same_name_lose_nothing(tmp_path):
    assert read(tmp_path, ",v,v\n0,1,2\n", "CSV")[0] == [{"column1": "0", "v": "1", "v_3": "2"}]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (",unit,limit\nnorth,m,none\nsouth,m,4\n", ["column1", "unit", "limit"]),
        ("site,,note\nnorth,m,none\nsouth,m,4\nwest,m,dry\n", ["site", "column2", "note"]),
        ("site,stage\n\nnorth,n/a\nsouth,4\n", ["site", "stage"]),
        ("site,stage\n\nnorth,dry\n\nsouth,4\n", ["site", "stage"]),
        ("#site,unit\nnorth,m\nsouth,m\n", ["#site", "unit"]),
        ("site,unit\n\nnorth,m\nsouth,m\n", ["site", "unit"]),
    ],
)
def test_a_first_row_of_text_is_not_taken_for_the_header(tmp_path, text, columns):
    rows, refused = read(tmp_path, text, "CSV")
    assert (list(rows[0]), rows[0][columns[0]], refused) == (columns, "north", [])


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"PK\x03\x04\x14\x00\x06\x00", "workbook"), ('{"a":1,"b":2}\n', "is JSON"), ("[\n  1\n]\n", "is JSON")],
)
def test_a_file_that_is_no_table_is_named_for_what_it_is(tmp_path, data, words):
    rows, (reason,) = read(tmp_path, data, "CSV")
    assert not rows
    assert words in reason


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"a": NaN}', "column 7: NaN and Infinity are not JSON"),
        ('{"a": -Infinity}', "NaN and Infinity are not JSON"),
        ("{'a': 1}", "double quotes"),
        ('{"a": None}', "`null`"),
        ('{"a": 1},', "something follows the value at column 9"),
    ],
)
def test_what_only_looks_like_json_is_explained(tmp_path, line, words):
    assert words in read(tmp_path, line, "JSON_LINES")[1][0]


def test_json_lines_that_were_joined_with_their_marks(tmp_path):
    assert read(tmp_path, "\ufeff1\n\ufeff2\n", "JSON_LINES") == ([1, 2], [])


def test_a_table_with_no_header_below_a_preamble(tmp_path):
    rows, _ = read(tmp_path, "a,b\nc,d\n007;1.25\nTromsø;-3", "CSV", columns=("site", "stage"), skip_lines=2)
    assert rows == ROWS


@pytest.mark.parametrize("charset", ["utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [("CSV", TABLE, ROWS), ("LINES", "ø\nå", ["ø", "å"]), ("TEXT", "ø\n", ["ø\n"]), ("JSON", '["ø"]', ["ø"])],
)
def test_another_character_set_must_be_declared(tmp_path, charset, format, text, expected):
    assert read(tmp_path, text.encode(charset), format, character_set=Charset(charset)) == (expected, [])
    assert "UTF-" in read(tmp_path, text.encode(charset), format)[1][0]


def test_json_lines_name_the_bad_line_and_pass_over_blank_ones(tmp_path):
    payloads, (reason,) = read(tmp_path, '\ufeff{"a": 1}\r\n\r\n  \n{"a": \n[2]', "JSON_LINES")
    assert payloads == [{"a": 1}, [2]]
    assert reason.startswith("input line 4: not valid JSON")


def test_an_indented_document_is_not_taken_for_json_lines(tmp_path):
    payloads, (reason,) = read(tmp_path, json.dumps([1, 2], indent=2), "JSON_LINES")
    assert payloads == []
    assert "FileFormat.JSON" in reason


def test_blank_lines_of_text_are_kept_on_request(tmp_path):
    assert read(tmp_path, "a\r\n\r\nb", "LINES")[0] == ["a", "b"]
    assert read(tmp_path, "a\r\n\r\nb", "LINES", keep_blank_lines=True)[0] == ["a", "", "b"]


@pytest.mark.parametrize(
    ("text", "expected", "words"),
    [
        (' {"a": [1]} ', [{"a": [1]}], None),
        ("\ufeff[]", [], None),
        ('[1,\n{"a": nope}, 3]', [1, 3], "element 2 (from line 2): not valid JSON"),
        ("[1, 2,]", [1, 2], "a comma has nothing after it"),
        ("[1,,2]", [1], "a comma has nothing before it"),
        ("[{} {}]", [{}], "a comma is missing"),
        ('[{}, {"a": ', [{}], "not closed"),
        ("[1]\n[2]\n", [1], "JSON_LINES"),
        ("", [], "it is empty"),
    ],
)
def test_json_documents(tmp_path, text, expected, words):
    payloads, refused = read(tmp_path, text, "JSON")
    assert payloads == expected
    assert [words in reason for reason in refused] == ([True] if words else [])


def test_xml_whole_or_by_element(tmp_path):
    text = "<all><r>1</r><r>2</r></all>"
    assert read(tmp_path, text, "XML")[0] == [{"all": {"r": [{"_text": "1"}, {"_text": "2"}]}}]
    records, (reason,) = read(tmp_path, text[:-3], "XML", record_element="r")
    assert records == [{"r": {"_text": "1"}}, {"r": {"_text": "2"}}]
    assert "ends inside a tag" in reason


@pytest.mark.parametrize(
    ("delimiters", "data", "strays"),
    [
        ({"start_delimiter": "\x01", "end_delimiter": "\x02"}, b"\x01a\x02\nnoise\x01b\x02\x01torn", 2),
        ({"start_delimiter": "$$"}, b"$$a$$b", 0),
        ({"end_delimiter": ";"}, b"a;b", 0),
    ],
)
def test_delimited_frames(tmp_path, delimiters, data, strays):
    frames, refused = read(tmp_path, data, "DELIMITED", **delimiters)
    assert (frames, len(refused)) == ([b"a", b"b"], strays)


def test_bytes_stay_packed_and_a_path_is_not_opened(tmp_path):
    packed = gzip.compress(TABLE.encode())
    assert read(tmp_path, packed, "CSV")[0] == ROWS
    assert read(tmp_path, packed, "BYTES")[0] == [packed]
    assert read(tmp_path, packed, "BYTES", gzip=True)[0] == [TABLE.encode()]
    assert read(tmp_path, packed, "PATH", max_message_bytes=1)[0] == [str(tmp_path / "input")]


def test_a_cut_gzip_file_gives_what_it_has_and_says_so(tmp_path):
    lines, (reason,) = read(tmp_path, gzip.compress(b"a\nb\n")[:-6], "LINES")
    assert lines == ["a", "b"]
    assert "ends too soon" in reason


def test_a_message_past_the_limit_is_refused(tmp_path):
    lines, (reason,) = read(tmp_path, gzip.compress(b"a\n" + b"x" * 2**22 + b"\nb\n"), "LINES", max_message_bytes=2**20)
    assert lines == ["a", "b"]
    assert "line 2 is longer than 1 MiB" in reason
    assert read(tmp_path, "a\n" + "x" * 11 + "\nb", "LINES", max_message_bytes=10)[0] == ["a", "b"]
    assert read(tmp_path, 'a,b\n"1,2\n' + "3,4\n" * 50, "CSV", max_message_bytes=40)[0] == [{"a": "3", "b": "4"}] * 50
    assert "larger than 10 bytes" in read(tmp_path, "x" * 11, "BYTES", max_message_bytes=10)[1][0]


texts = st.text('ab ø,;"\\[]{}\n\r<&', max_size=8)
values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def files(draw):
    format = draw(st.sampled_from(["JSON", "JSON_LINES", "CSV", "XML"]))
    if format == "CSV":
        rows = [{"a": f"x{a}", "b": b} for a, b in draw(st.lists(st.tuples(texts, texts)))]
        writer = csv.DictWriter(text := io.StringIO(), ["a", "b"])
        writer.writeheader()
        writer.writerows(rows)
        return format, text.getvalue(), rows, {"separator": ",", "skip_lines": 0}
    if format == "XML":
        numbers = range(draw(st.integers(1, 20)))
        text = f"<all>{''.join(f'<r>{n}</r>' for n in numbers)}</all>"
        return format, text, [{"r": {"_text": str(n)}} for n in numbers], {"record_element": "r"}
    items = draw(st.lists(values))
    text = (
        json.dumps(items, indent=draw(st.none() | st.just(1)))
        if format == "JSON"
        else "\n".join(map(json.dumps, items))
    )
    return format, text, items, {}


@reusing_the_folder
@given(file=files(), block=st.integers(1, 40), packed=st.booleans(), restart_every=st.integers(3, 9))
def test_neither_blocks_nor_restarts_change_the_records(tmp_path, monkeypatch, file, block, packed, restart_every):
    format, text, expected, options = file
    monkeypatch.setattr(file_run, "BLOCK_BYTES", block)
    (tmp_path / "input").write_bytes(gzip.compress(text.encode()) if packed else text.encode())
    reading = Reading(tmp_path / "input", format, once=True, **options)
    for step in range(1, 100_000):
        if reading.step() is None:
            break
        if step % restart_every == 0 and step < 60:
            reading.restart()
    assert (reading.payloads, reading.refused) == (expected, [])


def test_another_family_can_bring_a_reader_of_its_own(tmp_path):
    class LengthPrefixed(Reader):
        def cut(self, data, last):
            return Records([data[1 : 1 + data[0]]], 1 + data[0]) if data and len(data) > data[0] else Records()

    class ReadFrames(ReadFiles):
        def record_format(self):
            return Format("FRAMES", LengthPrefixed)

    (tmp_path / "input").write_bytes(b"\x02ab\x01c")
    reading = Reading(tmp_path / "input", once=True)
    reading.restart(spec_of(ReadFrames, tmp_path / "input", "BYTES", {}))
    assert reading.look() == [b"ab", b"c"]


def test_an_empty_row_of_spaced_quotes_is_no_header(tmp_path):
    assert read(tmp_path, ', ""', "CSV") == ([], [])
