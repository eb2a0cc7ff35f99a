import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowlang.sdk import Charset, TransientError
from flowlang.sdk.xml_codec import parse_xml
from flowlang_processors.files.formats.csv_encoder import CsvEncoder
from flowlang_processors.files.writing.names import safe_name
from support.files import Writing, contents

RECORD = {"fileName": "a", "filePath": "/in/a", "fileRecord": "true"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def appending(out, format, name="f", **settings):
    return Writing(out, format, output_file_name=name, append=True, **settings)


def as_csv(payloads, separator=","):
    encoder = CsvEncoder("utf-8", separator, (), header=False, escape_formulas=True)
    return encoder.encode(payloads, encoder.many, as_lines=True)[0].decode()


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("JSON_LINES", '{"n":1}\n{"n":2}\n{"n":3}\n'),
        ("BYTES", '{"n":1}\n{"n":2}\n{"n":3}\n'),
        ("CSV", "n\n1\n2\n3\n"),
        ("JSON", '[\n{"n":1},\n{"n":2},\n{"n":3}\n]\n'),
        (
            "XML",
            '<?xml version="1.0" encoding="UTF-8"?>\n<records>\n'
            + "".join(f"<record><n>{n}</n></record>\n" for n in (1, 2, 3))
            + "</records>\n",
        ),
    ],
)
def test_appended_or_gathered_a_file_is_one_valid_whole(out, format, expected):
    appending(out, format).send([{"n": 1}, {"n": 2}])
    appending(out, format).send([{"n": 3}])
    gathering = Writing(out, format)
    gathering.write([{"n": 1}, {"n": 2}], **RECORD)
    gathering.commit()
    assert list(contents(out)) == ["f"]
    gathering.restart()
    gathering.send([{"n": 3}], **RECORD)
    assert contents(out) == {"a": expected, "f": expected}


def test_an_output_named_after_its_input_appears_when_the_next_input_starts(out):
    writing = Writing(out, "BYTES")
    writing.write(["one", "two"], **RECORD)
    writing.write(["three"], **RECORD | {"fileName": "b", "filePath": "/in/b"})
    writing.commit()
    assert contents(out) == {"a": "one\ntwo\n"}


def test_reading_from_the_start_does_not_add_to_what_an_interrupted_run_had_gathered(out):
    writing = Writing(out, "LINES")
    writing.write(["one"], **RECORD)
    writing.commit()
    writing.context.from_start = True
    writing.restart()
    writing.send(["one", "two"], **RECORD)
    assert sorted(contents(out).values()) == ["one\n", "one\ntwo\n"]


def test_a_name_that_is_taken_gets_a_number_unless_the_flow_overwrites(out):
    Writing(out, "TEXT", output_file_name="a.txt").send(["1", "2", "3"])
    assert contents(out) == {"a.1.txt": "2", "a.2.txt": "3", "a.txt": "1"}
    Writing(out, "LINES", output_file_name="a.txt", overwrite=True).send(["4", "5"])
    assert contents(out) == {"a.1.txt": "2", "a.2.txt": "3", "a.txt": "5\n"}


def test_generated_names_sort_in_the_order_of_the_messages(out):
    Writing(out, "JSON").send(list(range(12)))
    assert [json.loads(text) for text in contents(out).values()] == list(range(12))


def test_gzip_follows_the_name_except_for_bytes(out):
    for row in ({"a": 1, "b": 2}, {"b": 4, "a": 3}):
        appending(out, "CSV", "f.csv.gz").send([row])
    Writing(out, "BYTES").send([gzip.compress(b"x")], fileName="packed.gz")
    assert gzip.decompress((out / "f.csv.gz").read_bytes()) == b"a,b\n1,2\n3,4\n"
    assert gzip.decompress((out / "packed.gz").read_bytes()) == b"x"


def test_a_row_that_does_not_fit_the_first_columns_costs_only_itself(out):
    assert list(appending(out, "CSV").send([{"a": 1}, "stray", {"b": 2}])) == [1]
    assert contents(out) == {"f": "a,b\n1,\n,2\n"}


@pytest.mark.parametrize(
    ("xml", "table"),
    [
        ("<all><r><a>1</a><b/></r><r><a>2</a><b>x</b></r></all>", "a,b\n1,\n2,x\n"),
        ('<?xml version="1.0"?><all><r><a>1</a><b>x</b></r></all>', "a,b\n1,x\n"),
        ('<site id="7"><v id="1">0.5</v><v id="2">3</v></site>', "site.id,id,v\n7,1,0.5\n7,2,3\n"),
        ("<r><a>1</a><b><c>2</c></b></r>", 'a,b\n1,"{""c"":{""_text"":""2""}}"\n'),
        ("<a>1</a>", "a\n1\n"),
    ],
)
def test_xml_is_written_as_a_table_of_its_records(out, xml, table):
    assert not appending(out, "CSV").send([parse_xml(xml)])
    assert contents(out) == {"f": table}


def test_zero_is_not_an_empty_cell():
    assert as_csv([[0, None, 0.2]]) == "0,,0.2\n"
    assert as_csv([[False, {"a": 1}, float("nan"), 10**25, b"hi"]]) == f'false,"{{""a"":1}}",,{10**25},aGk=\n'


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-1+2", "@SUM(A1)", "\t=1", " =1", "-2,=1", "-1\n=2", "\r1"])
@pytest.mark.parametrize("separator", ",;\t")
def test_text_never_becomes_a_formula(text, separator):
    written = as_csv([[text], ["a", text]], separator)
    assert list(csv.reader(io.StringIO(written, newline=""), delimiter=separator)) == [[f"'{text}"], ["a", f"'{text}"]]


def test_numbers_keep_their_value_as_text_too():
    assert as_csv([[-5, "-5", "+1.5e-3", -1e-07, "-", "-1,25"]], ";") == "-5;-5;+1.5e-3;-1e-07;-;-1,25\n"


@given(st.lists(st.text('a1.=-+@ ,"\t\r\n\x1e\x1f', max_size=5), min_size=2, max_size=4))
def test_the_quick_way_writes_what_the_careful_way_does(cells):
    assert as_csv([cells]) + '""\n' == as_csv([cells, [None]])
    read = next(csv.reader(io.StringIO(as_csv([cells]), newline="")))
    assert [cell.removeprefix("'") for cell in read] == cells


def test_new_columns_are_never_silently_cut(out):
    writing = appending(out, "CSV")
    assert writing.send([{"a": 1}, {"=b": 2}]) == {}
    refusals = writing.send([{"=b": 3}, {"a": 4, "c": 5}])
    assert contents(out) == {"f": "a,'=b\n1,\n,2\n,3\n"}
    assert list(refusals) == [1]
    assert "no column for `c`" in refusals[1]


def test_rows_follow_the_header_of_a_file_that_someone_else_began(out):
    out.mkdir()
    (out / "f").write_text("\ufeffb;a\n1;2")
    appending(out, "CSV").send([{"a": 4, "b": 3}])
    assert contents(out) == {"f": "\ufeffb;a\n1;2\n3;4\n"}


def test_a_document_that_is_not_ours_is_not_touched(out):
    out.mkdir()
    (out / "f").write_text('{"mine": true}')
    with pytest.raises(TransientError, match="cannot add to"):
        appending(out, "JSON").send([1])
    assert contents(out) == {"f": '{"mine": true}'}


def test_a_payload_that_cannot_be_written_costs_only_itself(out):
    refusals = appending(out, "LINES", character_set=Charset("ascii")).send(["a", "ø", "b"])
    assert (list(refusals), contents(out)) == ([1], {"f": "a\nb\n"})


@given(st.text(st.sampled_from("./\\a\0\n~"), min_size=1).filter(str.strip))
def test_no_name_leads_out_of_the_folder_or_hides(name):
    assert all(step and step[0] != "." and step.isprintable() for step in safe_name(name).split("/"))


def test_names_from_messages(out, tmp_path):
    out.mkdir()
    (out / "link").symlink_to(tmp_path)
    writing = Writing(out, "LINES", append=True)
    for name in ("../x", "/abs", "=cmd", "a/b", "plain"):
        assert writing.write(["1"], fileName=name) == {}
    for name in ("", "x" * 300, "link/x", "plain/x", "a"):
        assert list(writing.write(["1"], fileName=name)) == [0]
    writing.commit()
    (out / "link").unlink()
    assert set(contents(out)) == {"%2E.%2Fx", "%2Fabs", "=cmd", "a/b", "plain"}
