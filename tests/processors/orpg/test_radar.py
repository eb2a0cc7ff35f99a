"""Level II, and the three products of the example."""

import bz2
import contextlib
import gzip
import math
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowlang.sdk import PermanentError
from flowlang_processors.orpg.radar import level2
from flowlang_processors.orpg.radar.writing import Sweep, write_chunks
from support.command import EXAMPLES, flow, read_json_lines
from support.orpg import NOON

ANGLES = (0.0, 0.0, 5.625, 11.25)  # whole steps of the format's coding
GEOMETRY = level2.Geometry(gates=60, first_gate_meters=500, gate_meters=1000, bits=8, scale=2.0, offset=66.0)
PARSE = 'parseNexrad { id = "parse" }'


def chunks(time=NOON, dbz=(40, 70, 60, 10)):
    """A ring of echoes from 48 to 53 km, with the lowest angle scanned twice."""
    rows = [bytes(48) + bytes([2 * each + 66]) * 5 + bytes(7) for each in dbz]
    sweeps = [Sweep(angle, GEOMETRY, [row] * 360) for angle, row in zip(ANGLES, rows, strict=True)]
    return write_chunks("TEST", time, level2.Site(35.0, -100.0, 1000, 21), sweeps)


def record(data):
    return len(packed := bz2.compress(data)).to_bytes(4) + packed


def test_a_volume_and_its_chunks_give_the_same_runs_across_a_restart(bench):
    bench.run_steps(PARSE)
    whole = bench.send(b"".join(chunks()))
    first, *others = chunks()
    assert bench.send(first) == []
    bench.restart()
    assert bench.send(*others) == whole
    assert [(run["elevation"], run["angle"]) for run in whole[::3]] == list(enumerate(ANGLES, 1))
    assert whole[0]["moments"]["REF"]["codes"]["shape"] == [120, 60]
    properties = bench.collected["output"][-1].envelope.properties
    assert (properties["radial"], properties["radialCount"], properties["endsVolume"]) == ("241", "120", "true")


def test_an_archive_whose_records_are_not_packed(bench):
    first, *others = chunks()
    plain = first[:24] + b"".join(bz2.decompress(chunk[4:]) for chunk in [first[24:], *others])
    assert [run["azimuths"]["shape"] for run in bench.run_steps(PARSE).send(plain)] == [[360]] * 4


@pytest.mark.parametrize("size", [1000, 200_000])
def test_model_data_between_radials_is_passed_over(bench, size):
    halfwords, in_segments = (size // 2, 0) if size < 2**16 else (0xFFFF, size)
    model = level2.MESSAGE_HEADER.pack(halfwords, level2.MODEL_DATA)[:-4] + in_segments.to_bytes(4)
    radials = bz2.decompress(chunks()[1][4:])
    (run,) = bench.run_steps(PARSE).send(record(model.ljust(level2.PADDING_BYTES + size, b"\x01") + radials))
    assert run["azimuths"]["shape"] == [120]


def test_chunks_whose_first_was_lost_are_not_taken_for_the_last_volume(bench):
    bench.run_steps(PARSE).send(*chunks()[:6])
    assert bench.send(chunks(NOON + 300)[1])[0]["volumeTime"] == "2026-06-01T12:05:00Z"
    (run,) = bench.send(chunks(NOON + 600)[9], properties={"fileName": "20260601-121000-010-I"})
    assert run["volumeTime"] == "2026-06-01T12:10:00Z"


@pytest.mark.parametrize("name", ["", "20260601-{}-002-I"])
def test_a_late_chunk_of_the_last_volume_does_not_disturb_this_one(bench, name):
    old, new = chunks(), chunks(NOON + 301)
    bench.run_steps(PARSE).send(*old, *new[:2])
    (late,) = bench.send(old[5], properties={"fileName": name.format("120000")})
    (following,) = bench.send(new[2], properties={"fileName": name.format("120500")})
    assert (late["volumeTime"], following["volumeTime"]) == ("2026-06-01T12:00:00Z", "2026-06-01T12:05:01Z")


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (lambda: "text", "is bytes"),
        (lambda: b"", "neither a NEXRAD"),
        (lambda: gzip.compress(chunks()[0]), "gzip = true"),
        (lambda: b"AR2V00", "inside its header"),
        (lambda: b"".join(chunks())[:-9], "cut short"),
        (lambda: chunks()[1][:40] + b"x" + chunks()[1][41:], "damaged"),
        (lambda: record(bytes(level2.MAX_RECORD_BYTES + 1)), "more than 16 MiB"),
        (lambda: record(level2.MESSAGE_HEADER.pack(0, level2.RADIAL)), "malformed message"),
        (lambda: record(level2.MESSAGE_HEADER.pack(0, level2.OLD_RADIAL)), "message type 1"),
    ],
)
def test_bad_input_is_a_dead_letter_that_says_why(bench, payload, words):
    assert bench.run_steps(PARSE).send(payload()) == []
    assert [words in error for error in bench.errors()] == [True]


TWO_RADIALS = bz2.decompress(chunks()[1][4:])[:400]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, len(TWO_RADIALS) - 1), st.integers(0, 255), max_size=6))
def test_damaged_radials_are_refused_or_have_the_gates_that_they_state(changes):
    data = bytes(changes.get(at, byte) for at, byte in enumerate(TWO_RADIALS))
    with contextlib.suppress(PermanentError):
        for radial in next(level2.read_records(record(data), None)):
            for name, geometry in getattr(radial, "geometry", {}).items():
                assert len(radial.codes[name]) * 8 == geometry.gates * geometry.bits


def run_example(folder, files=None):
    pytest.importorskip("numpy")
    pytest.importorskip("PIL")
    (folder / "in").mkdir(exist_ok=True)
    for name, data in (files or {}).items():
        (folder / "in" / name).write_bytes(data)
        os.utime(folder / "in" / name, (NOON, NOON))
    source = {"in_": folder / "in"} if files else {}
    done = flow("run", EXAMPLES / "radar.flow", "--once", "--state", folder / "state", out=folder / "out", **source)
    return read_json_lines(folder / "out" / "products.jsonl"), done.log


def test_the_example_follows_the_recipe_waits_for_the_rest_of_a_volume_and_aborts_one_with_a_gap(tmp_path):
    with_gap = {f"a{n:02}": chunk for n, chunk in enumerate(chunks(NOON - 300)) if n != 5}
    whole = {f"b{n:02}": chunk for n, chunk in enumerate(chunks())}
    products, log = run_example(tmp_path, with_gap | dict(list(whole.items())[:8]))
    assert products == []
    assert "vil: aborted volume TEST 2026-06-01T11:55:00Z" in log
    assert "volume TEST 2026-06-01T12:00:00Z is not complete" in log

    products, _ = run_example(tmp_path, dict(list(whole.items())[8:]))
    rise = [math.tan(math.radians(angle)) for angle in ANGLES[1:]]
    layers = [(10**4 + 10**5.6) / 2, 10**5.6 / 2]
    vil = sum(3.44e-6 * z ** (4 / 7) * (rise[n + 1] - rise[n]) * 52_500 for n, z in enumerate(layers))
    top = 52.5 * rise[1] + 52.5**2 / (2 * 4 / 3 * 6371) + 1
    assert {each["product"]: each["max"] for each in products} == pytest.approx(
        {"composite": 60, "echo-tops": top, "vil": vil}, abs=0.001
    )
    assert {(each["site"], each["volumeTime"]) for each in products} == {("TEST", "2026-06-01T12:00:00Z")}


def test_by_default_the_example_draws_a_generated_storm(tmp_path):
    products, _ = run_example(tmp_path)
    from PIL import Image

    assert sorted(each["product"] for each in products) == ["composite", "echo-tops", "vil"]
    pictures = sorted((tmp_path / "out").glob("DEMO_*.png"))
    assert len(pictures) == 3
    for path in pictures:
        with Image.open(path) as picture:
            assert len(picture.crop((200, 300, 424, 484)).getcolors()) > 10
