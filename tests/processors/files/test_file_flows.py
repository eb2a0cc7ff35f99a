"""`readFiles` and `writeFiles` in the engine."""

import json
import os
import signal

import pytest

from support.command import EXAMPLES, Runner, eventually, flow, read_json_lines
from support.files import contents

SOURCE = 'readFiles { id = "input"; path = "in"; settleSeconds = 0; %s }\n'
SINK = 'writeFiles { id = "files"; path = "out"; %s }\n'


def reading(n, **changes):
    return json.dumps({"id": n, "station": "a", "ts": "t", "value": 10, "unit": "C", "quality": "good", **changes})


def test_bad_lines_cost_only_themselves_and_a_second_run_says_what_it_skips(tmp_path):
    (source := tmp_path / "in.jsonl").write_text("\n".join([reading(1), '{"id": 2, "st', "", reading(4)]))
    arguments = ("run", EXAMPLES / "etl.flow", "--once", "--state", tmp_path / "state")
    assert "in.jsonl line 2" in flow(*arguments, code=3, in_=source, out=tmp_path).log
    assert "--from-start" in flow(*arguments, in_=source, out=tmp_path).log
    flow(*arguments, "--from-start", code=3, in_=source, out=tmp_path)
    assert [each["id"] for each in read_json_lines(tmp_path / "results.jsonl")] == [1, 4, 1, 4]
    assert "no such file" in flow(*arguments, code=1, in_=tmp_path / "typo", out=tmp_path).log


def test_output_counts_as_delivered_in_the_run_that_puts_it_in_its_file(tmp_path):
    (source := tmp_path / "in.jsonl").write_text(reading(1))
    (tmp_path / "results.jsonl").symlink_to("/dev/full")
    arguments = ("run", EXAMPLES / "etl.flow", "--once", "--give-up-after=0.1s", "--state", tmp_path / "state")
    log = flow(*arguments, code=1, in_=source, out=tmp_path).log
    assert "1 read, 0 delivered, 0 filtered out, 0 dead-lettered, 1 kept" in log
    (tmp_path / "results.jsonl").unlink()
    assert "0 read, 1 delivered" in flow(*arguments, in_=source, out=tmp_path).log


def test_a_byte_order_mark_in_mid_file_costs_no_field_when_only_some_are_decoded(tmp_path):
    (source := tmp_path / "in.jsonl").write_text("".join(f"\ufeff{reading(n)}\n" for n in (1, 2)))
    flow("run", EXAMPLES / "etl.flow", "--once", "--state", tmp_path / "state", in_=source, out=tmp_path)
    assert [each["id"] for each in read_json_lines(tmp_path / "results.jsonl")] == [1, 2]


@pytest.mark.parametrize("append", ["true", "false"])
def test_a_killed_job_ends_with_the_same_output(tmp_path, append):
    text = "n,square\n" + "".join(f"{n},{n * n}\n" for n in range(300_000))
    (tmp_path / "in").write_text(text)
    (path := tmp_path / "copy.flow").write_text(SOURCE % "format = CSV" + SINK % f"format = CSV; append = {append}")
    seen = set()

    def has_moved_on():
        return (now := {file.name for file in tmp_path.glob(".flow/**/*.segment")}) - seen and (seen.update(now), 1)

    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        with Runner(path, "--once") as run:
            for _ in range(2):
                eventually(lambda: has_moved_on() or run.process.poll() is not None)
            run.stop(number)
    flow("run", path, "--once")
    assert contents(tmp_path / "out") == {"in": text}


@pytest.mark.parametrize("format", ["JSON", "JSON_LINES", "CSV"])
def test_numbers_keep_their_value_through_each_format(bench, tmp_path, format):
    numbers = [0, -5, 0.1, -1e-07, 1.7976931348623157e308, 2**63 + 1, -(10**30)]
    bench.run_steps(SINK % f'format = {format}; outputFileName = "n"; append = true')
    bench.send(*({"n": number} for number in numbers))
    bench.stop()
    types = '; columnTypes = mapOf("n" to NUMBER)' if format == "CSV" else ""
    bench.start(
        f'readFiles {{ id = "back"; path = "out/n"; format = {format}{types} }}\ncollect {{ id = "again" }}', once=True
    )
    assert repr([each["n"] for each in bench.payloads("again")]) == repr(numbers)


def test_each_input_becomes_one_output_though_its_last_records_are_filtered_out(bench, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        (tmp_path / "in" / name).write_text("".join(f"{n}\n" for n in range(100_000)))
    keep = 'filter { id = "few"; expression = "envelope.payload < 2" }\n'
    bench.start(SOURCE % "format = JSON_LINES" + keep + SINK % "format = JSON")
    assert contents(tmp_path / "out") == dict.fromkeys("ab", "[\n0,\n1\n]\n")


def test_a_computed_name_gives_each_record_a_document_or_a_dead_letter(bench, tmp_path):
    (tmp_path / "in").write_text('{"id": "a"}\n{"id": "../b"}\n{}\n')
    bench.start(SOURCE % "format = JSON_LINES" + SINK % 'format = JSON; outputFileNameExpr = "envelope.payload.id"')
    assert contents(tmp_path / "out") == {"%2E.%2Fb": '{"id":"../b"}\n', "a": '{"id":"a"}\n'}
    assert "the file's name is null" in bench.errors()[0]


def test_many_names_keep_no_file_open(bench, tmp_path):
    bench.run_steps(SINK % 'format = LINES; outputFileNameExpr = "envelope.payload"; append = true')
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    bench.send(*list(range(2000)) * 2)
    assert len(os.listdir("/proc/self/fd")) <= before + 2  # noqa: PTH208
    assert contents(tmp_path / "out") == {str(n): f"{n}\n{n}\n" for n in range(2000)}


def test_what_is_held_goes_to_the_corrected_folder_and_only_then_is_the_input_deleted(bench, tmp_path, caplog):
    (tmp_path / "in").write_text("held")
    (tmp_path / "out").write_text("a file is in the way")
    text = SOURCE % "deleteAfterReading = true" + SINK % ""
    bench.start(text)
    bench.advance(5)
    assert "is not a folder" in caplog.text
    assert (tmp_path / "in").exists()
    bench.reload(text.replace('"out"', '"mended"'))
    bench.advance(2)
    assert contents(tmp_path / "mended") == {"in": "held"}
    assert not (tmp_path / "in").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SOURCE % 'separator = ";"', "`separator` does not go with the format BYTES"),
        (SOURCE % 'host = "a"', "`host` does not go with the protocol FILE"),
        (SOURCE % "tail = true", "it is for LINES, JSON_LINES, CSV or DELIMITED"),
        (SOURCE % "tail = true; format = LINES; deleteAfterReading = true", "never finished"),
        (SOURCE % "format = DELIMITED", "needs `startDelimiter`"),
        (SOURCE % 'moveToFolder = "in"', "would be read again"),
        (SOURCE % "protocol = S3", "S3 needs `bucketName`"),
        ('readFiles { id = "input"; path = "sftp://host/in" }', "not an address"),
        (SOURCE % "" + SINK % 'outputFileName = "../x"', "cannot be a file's name"),
        (SOURCE % "" + SINK % "append = true; overwrite = true", "does not go with `append`"),
        (SOURCE % "" + SINK % "format = PATH", "only for reading"),
        (SOURCE % "" + SINK.replace('"out"', '"in"') % "", "over and over"),
    ],
)
def test_settings_that_cannot_work_are_reported(bench, text, words):
    assert words in "\n".join(bench.mistakes(text))


def test_output_may_share_the_folder_if_it_is_not_read(bench):
    sink = SINK.replace('"out"', '"in"') % 'outputFileName = "all.json"'
    assert bench.mistakes(SOURCE % 'includeFiles("*.csv")' + sink) == []
