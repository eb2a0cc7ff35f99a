import gzip
import json
import os
import sqlite3
from contextlib import closing

import pytest

from support.command import EXAMPLES, flow
from support.opendcs import GAUGE, goes
from support.postgresql import PostgresqlServer

MESSAGE = goes("4.25 31.5 4.20 12.8")


def spec(settings="", steps="", source='given { id = "input" }', definitions=GAUGE):
    return f'{definitions}\nroutingSpec {{ id = "spec"\n{settings}\n{source}\n{steps}\ncollect {{ id = "output" }} }}'


def readings(samples):
    return [(each["time"][11:16], each["value"], each["flag"]) for each in samples]


def figures(bench):
    return dict(bench.deployment.flows["spec"].tally.figures)


def test_the_example_runs_offline(tmp_path):
    printed = flow("run", EXAMPLES / "gauges.flow", "--once", "--state", tmp_path).output.decode().splitlines()
    assert len(printed) == 6
    assert printed[4] == ".E ALDW4 250508 Z DH061500 /DUE /HG/ DIN+15 /6.16/6.20/+/6.31 : Stage ft"


def test_by_default_each_sample_is_an_object(bench):
    samples = bench.start(spec()).send(MESSAGE)
    assert samples[0] == {
        "site": "ALDW4",
        "sensor": 1,
        "name": "Stage",
        "time": "2025-05-08T09:15:00Z",
        "value": 4.25,
        "units": "ft",
        "flag": "ok",
    }
    assert readings(samples[1:]) == [("09:00", None, "limit"), ("08:45", 4.2, "ok"), ("09:21", 12.8, "ok")]
    assert bench.collected["output"][0].envelope.properties["messageTime"] == "2025-05-08T09:21:40Z"


def test_the_channel_chooses_the_script(bench):
    assert readings(bench.start(spec()).send(goes(" 7.50", channel=129))) == [("09:15", 7.5, "ok")]


def test_what_cannot_be_decoded_is_a_dead_letter_that_can_be_replayed(bench):
    bench.start(spec()).send(goes("1", address="DD000002"), goes("1", channel=3), b"short", {"a": 1}, MESSAGE)
    assert bench.errors() == [
        "no platform has the GOES medium id `DD000002`",
        "`ALDW4` has no medium on channel 3, only on 49 and 129",
        "a GOES header has 37 bytes, but this message has only 5",
        "a message must be bytes or text, but this is an object",
    ]
    new = 'platform { site = "NEW"; config = "gauge"'
    new += '; transportMedium { type = GOES; mediumId = "dd000002"; script = "timed" } }'
    bench.reload(spec(definitions=GAUGE + new))
    bench.replay()
    assert [each["site"] for each in bench.payloads()] == ["ALDW4"] * 4 + ["NEW"]


@pytest.mark.parametrize(("policy", "samples", "letters"), [("DECODE", 8, 0), ("DROP", 4, 0), ("DEAD_LETTER", 4, 1)])
def test_a_message_with_parity_errors_is_counted_and_handled_as_the_flow_says(bench, policy, samples, letters):
    bench.start(spec(f"parityErrors = {policy}"))
    sent = bench.send(goes("4.25 4.$5 4.20 12.8", code="?"), MESSAGE, goes("LATE", code="T"))
    assert (len(sent), len(bench.letters())) == (samples, letters)
    assert figures(bench) == {"parity error(s)": 1, "status notice(s)": 1}


def test_only_listed_platforms_pass(bench, tmp_path):
    (tmp_path / "basin.nl").write_bytes(b"\xef\xbb\xbf# basin\r\n\r\nce10a0f2:ALDW4 Alder Creek:u\r\n")
    bench.start(
        spec('networkList("Basin")', definitions=GAUGE + 'networkList { id = "basin"; file = File("basin.nl") }')
    )
    assert len(bench.send(goes("1", address="DD000002"), MESSAGE)) == 4
    assert not bench.letters()


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"noLimits": "true"}, [4.25, 31.5, 4.2, 12.8]),
        ({"removeRedundantData": "true"}, [4.25, None, 12.8]),
        ({"script": "random"}, [None]),
        ({"since": "2025/128 09:22"}, []),
        ({"since": "2025-05-08", "until": "now - 1 hour 5 minutes"}, [4.25, None, 4.2, 12.8]),
        ({"until": "2025-05-08T10:00+02:00"}, []),
        ({"networkList": "none"}, []),
    ],
)
def test_the_options_of_rs_are_parameters(bench, parameters, expected):
    bench.start(spec(definitions=GAUGE + 'networkList { id = "none" }'), parameters)
    assert [each["value"] for each in bench.send(MESSAGE)] == expected


def test_steps_can_stand_between_decoding_and_formatting(bench):
    steps = """
        map { id = "rename"; mapSpec = "{| { \\"site\\": \\"OTHER\\" }, remove-keys(#input.payload, \\"site\\") |}" }
        formatSamples { id = "format" }"""
    assert bench.start(spec("outputFormat = SHEF", steps)).send(MESSAGE) == [
        ".E OTHER 250508 Z DH084500 /DUE /HG/ DIN+15 /4.20/+/4.25 : Stage ft\n"
        ".A OTHER 250508 Z DH092140 /DUS /VB 12.80 : Battery V\n"
    ]


def test_any_flow_can_decode_and_format(bench):
    bench.start(GAUGE + bench.between_ends('decodeMessages { id = "decode" }'))
    (decoded,) = bench.send(MESSAGE)
    assert (decoded["site"], decoded["header"]["measurements"]["SignalStrength"]) == ("ALDW4", 46)
    assert readings(decoded["series"][1]["samples"]) == [("09:21", 12.8, "ok")]
    bench.reload(GAUGE + bench.between_ends('formatSamples { id = "format"; outputFormat = RAW }'))
    assert bench.send(decoded, decoded | {"series": [{"sensor": 1}]}) == [MESSAGE + b"\n"]
    assert bench.errors() == [
        "expected a message as `decodeMessages` gives it, but its `series[0].name` is missing or wrong"
    ]


def test_a_file_is_streamed_and_read_once(bench, tmp_path):
    path = tmp_path / "messages.dat.gz"
    path.write_bytes(gzip.compress((MESSAGE + b"\r\n") * 5000 + b"noise"))
    text = spec("outputFormat = RAW", source='readFiles { id = "files"; path = "messages.dat.gz" }')
    bench.start(text, once=True).restart()
    assert bench.payloads() == [MESSAGE + b"\n"] * 5000
    assert "messages.dat.gz byte 290001 starts 5 bytes that are no message" in bench.errors()[0]


LOGGER = (
    GAUGE
    + 'platform { site = "L"; config = "gauge";'
    + ' transportMedium { type = OTHER; mediumId = "well7"; script = "random" } }'
)


def drop(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize(
    ("framing", "name"),
    [
        ("mediumIdFrom = FILE_NAME", "in/Well7_05082025092140.txt"),
        ("mediumIdFrom = FOLDER_NAME", "in/well7/a_05082025092140"),
    ],
)
def test_a_files_path_can_say_whose_it_is_and_when(bench, tmp_path, framing, name):
    drop(tmp_path / name, " 2.50")
    settings = f'framing {{ header = NONE; {framing}; fileNameDelimiter = "_"; fileNameHasTime = true }}'
    bench.start(spec(settings, source='readFiles { id = "files"; path = "in"; recursive = true }', definitions=LOGGER))
    bench.advance(5)
    assert [(each["site"], each["time"]) for each in bench.payloads()] == [("L", "2025-05-08T09:15:00Z")]


def test_a_schedule_takes_what_is_new_at_each_run(bench, tmp_path):
    drop(tmp_path / "in/a", MESSAGE.decode())
    settings = 'outputFormat = RAW; runSchedule { every = "1 hour"; startTime = "2020-01-01T00:10" }'
    bench.start(spec(settings, source='readFiles { id = "files"; path = "in" }')).advance(20)
    drop(tmp_path / "in/b", goes("2").decode())
    bench.restart().advance(500)
    assert len(bench.payloads()) == 1
    bench.advance(120)
    assert bench.payloads() == [MESSAGE + b"\n", goes("2") + b"\n"]


def test_a_window_up_to_now_moves_on_while_the_flow_runs(bench):
    bench.start(spec('outputFormat = RAW; since = "now - 2 hours"; until = "now"')).advance(7200)
    old, fresh, early = (goes("1", time=f"27015{time}") for time in ("050000", "093000", "110000"))
    assert bench.send(old, fresh, early) == [fresh + b"\n"]


def test_a_replay_is_judged_by_the_window_at_its_receipt(bench):
    window = 'since = "now - 2 hours"'
    bench.start(spec(window)).send(goes(" 7.50", address="DD000002", channel=129, time="27015073000"))
    bench.advance(86_400)
    bench.restart(spec(window, definitions=GAUGE.replace("CE10A0F2", "DD000002"))).replay()
    assert readings(bench.payloads()) == [("07:15", 7.5, "ok")]


def test_each_message_can_have_a_file_of_its_own(bench, tmp_path):
    drop(tmp_path / "in.dat", (MESSAGE + goes("1.25", time="25128102140")).decode())
    settings = 'outputFormat = SHEF; formatOptions { fileName = "{site}/{time:HHmm}.shef" }'
    bench.start(
        spec(settings, 'writeFiles { id = "write"; path = "out" }', 'readFiles { id = "files"; path = "in.dat" }'),
        once=True,
    )
    bench.stop()
    assert {each.name: each.read_text().count("\n") for each in tmp_path.glob("out/ALDW4/*")} == {
        "0921.shef": 2,
        "1021.shef": 1,
    }


def test_time_series_are_upserted_and_a_gap_replaces_nothing(bench, tmp_path):
    bench.start(spec(steps='writeTimeSeries { id = "store"; url = "sqlite:///series.db" }'))
    bench.send(MESSAGE)
    bench.send(goes("4.50 4.30 4.22 ////", time="25128093640"), goes("4.50 //// 4.22", time="25128093640"))
    with closing(sqlite3.connect(tmp_path / "series.db")) as database:
        rows = database.execute("select ts_id, substr(time, 12, 5), value from time_series order by 1, 2").fetchall()
    stage = "ALDW4.Stage.Inst.15Minutes.0.raw"
    assert rows == [
        *((stage, time, value) for time, value in (("08:45", 4.2), ("09:00", 4.22), ("09:15", 4.3), ("09:30", 4.5))),
        ("ALDW4.Volt.Inst.0.0.raw", "09:21", 12.8),
    ]


def one_sensor(bench, sensor="", script="", medium="", platform="", more="", settings="", data="10"):
    definitions = f"""
        platformConfig {{
            id = "one"
            sensor {{ number = 1; name = "Stage"; dataType("HG"); mode = VARIABLE\n{sensor} }}
            sensor {{ number = 2; name = "SignalStrength"; mode = VARIABLE }}
            decodingScript {{ id = "script"; {script or 'statement("s", "f(s,a,9,1)")'} }}
        }}
        platform {{ site = "S"; config = "one"; transportMedium {{ type = GOES; mediumId = "CE10A0F2"
            {medium} }}
            {platform} }}
        {more}"""
    return bench.start(spec(settings, definitions=definitions)).send(goes(data))


def converting(text):
    return f'statement("s", "f(s,a,9,1)"); conversion {{ sensor = 1; {text} }}'


def group(text):
    parent = f'presentationGroup {{ id = "parent"; presentation {{ dataType = "HG"; {text} }} }}'
    return {
        "more": parent + '\npresentationGroup { id = "child"; inheritsFrom = "parent" }',
        "settings": 'presentationGroup = "child"',
    }


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"script": converting("algorithm = USGS_STANDARD; coefficients = listOf(2, -1, 0.5, 1)")}, [(7, "ok")]),
        ({"script": converting("algorithm = USGS_STANDARD; coefficients = listOf(2, -11, 0.5)")}, [(None, "error")]),
        ({"script": converting("algorithm = POLY_5; coefficients = listOf(1, 0, 0, 0, 2, 3)")}, [(100_023, "ok")]),
        ({"sensor": 'property("preoffset", "1"); property("Scale", "2"); property("offset", "3")'}, [(25, "ok")]),
        (
            {"sensor": 'property("offset", "3")', "platform": 'sensor { number = 1; property("OFFSET", "5") }'},
            [(15, "ok")],
        ),
        ({"sensor": "min = 10; max = 10"}, [(10, "ok")]),
        ({"sensor": 'max = 20; property("maximum", "9"); property("maxReplaceValue", "-1")'}, [(-1, "limit")]),
        ({"sensor": "min = 0", "platform": "sensor { number = 1; min = 11 }"}, [(None, "limit")]),
        ({"sensor": 'property("omit", "true")'}, []),
        (
            {
                "platform": 'property("ignoreSeason", "ice")',
                "more": 'season { id = "ice"; start = "11/1"; end = "5/9" }',
            },
            [],
        ),
        ({"settings": 'includeMeasurements = listOf("signalstrength")'}, [(10, "ok"), (46, "ok")]),
        ({"script": converting('units = "FEET"'), **group('units = "mm"; decimals = 1')}, [(3048, "ok")]),
        ({"script": converting('units = "degK"'), **group('units = "degF"; decimals = 2')}, [(-441.67, "ok")]),
        ({"script": converting('units = "ft"'), **group('units = "cfs"')}, [(10, "ok")]),
        ({"script": converting('units = "ft"'), **group('units = "in"; max = 100')}, [(None, "error")]),
        (group('units = "omit"'), []),
    ],
)
def test_conversions_limits_and_presentation(bench, settings, expected):
    assert [(each["value"], each["flag"]) for each in one_sensor(bench, **settings)] == expected


def test_a_unit_table_adds_to_the_built_in_one(bench):
    settings = group('units = "m"; decimals = 3')
    settings["more"] += (
        '\nunitTable { unit { id = "M" }'
        '; converter { from = "ft"; to = "fath"; algorithm = LINEAR; coefficients = listOf(0.5) } }'
    )
    (sample,) = one_sensor(bench, script=converting('units = "fath"'), **settings)
    assert (sample["value"], sample["units"]) == (6.096, "M")


@pytest.mark.parametrize(
    ("statement", "expected"),
    [("f(s,a,1,1)", "09:30"), ("f(moff,a,1),f(s,a,1,1)", "09:30"), ("f(t,a,3),f(s,a,1,1)", "01:09")],
)
def test_the_time_adjustment_counts_once(bench, statement, expected):
    settings = {"medium": "timeAdjustmentSeconds = 600", "sensor": 'property("TimeOffsetSec", "-60")'}
    (sample,) = one_sensor(
        bench, script=f'statement("s", "{statement}")', data="0001" if "moff" in statement else "1001", **settings
    )
    assert sample["time"][11:16] == expected


def test_an_expired_version_of_a_platform_reads_its_own_messages(bench):
    old = 'platform { site = "OLD"; config = "gauge"; expiration = "2025-01-01"'
    old += '; transportMedium { type = GOES; mediumId = "CE10A0F2"; script = "timed" } }'
    samples = bench.start(spec(definitions=GAUGE + old)).send(goes("1", time="24300000000"), goes("1"))
    assert [each["site"] for each in samples] == ["OLD", "ALDW4"]


@pytest.fixture(scope="module")
def server():
    with PostgresqlServer() as running:
        yield running


@pytest.mark.parametrize("is_made_by_hand", [False, True])
def test_time_series_in_postgresql_stay_numbers_beside_text(bench, server, is_made_by_hand):
    database = server.new_database()
    if is_made_by_hand:
        columns = "ts_id text, time timestamptz, value float8, flag text, units text, text text"
        database.sql(f"create table time_series ({columns}, primary key (ts_id, time))")
    store = f'writeTimeSeries {{ id = "store"; url = "{database.url}" }}'
    bench.start(spec(steps=store, definitions=GAUGE.replace("x,f(s,a,4,1)", "x,f(s,s,4,2)")))
    bench.send(goes(" door", channel=129, time="25128080000"))
    bench.send(MESSAGE, goes("4.50 4.30 4.22", time="25128093640"))
    clock = "to_char(time::timestamptz at time zone 'UTC', 'HH24:MI')"
    assert database.sql(f"select {clock}, (value + 0)::float8, text from time_series order by 1") == [
        ("08:00", None, "door"),
        *((*row, None) for row in (("08:45", 4.2), ("09:00", 4.22), ("09:15", 4.3), ("09:21", 12.8), ("09:30", 4.5))),
    ]


@pytest.mark.parametrize("count", [0, 2])
def test_printed_hydro_json_is_one_document(tmp_path, count):
    (tmp_path / "messages.dat").write_bytes(MESSAGE * count)
    source = 'readFiles { id = "messages"; path = "messages.dat" }'
    (tmp_path / "a.flow").write_text(f'{GAUGE}routingSpec {{ id = "spec"; outputFormat = HYDRO_JSON\n{source} }}')
    assert [list(each) for each in json.loads(flow("run", tmp_path, "--once").output)] == [["ALDW4"]] * count
