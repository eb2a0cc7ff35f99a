from pathlib import Path

import pytest

from flowlang.sdk import iso_time
from flowlang_processors.opendcs.moments import Interval, Moment, RunSchedule, parse_iso
from flowlang_processors.opendcs.zones import JavaZone, find_zone
from support.opendcs import GAUGE, NOWHERE, goes

SOURCE = 'given { id = "input" }'
TABLE = GAUGE + 'loadPlatforms { file = File("platforms.csv"); config = "gauge"; script = "timed" }\n'


def platform(settings="", medium='mediumId = "DD000002"; script = "timed"', config="gauge"):
    return f'platform {{ site = "B"; config = "{config}"; transportMedium {{ type = GOES; {medium} }}\n{settings} }}'


def routing(settings, source=SOURCE):
    return f'routingSpec {{ id = "spec"; {settings}\n{source} }}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (platform(config="gage"), "there is no platform config `gage`"),
        (platform(medium='mediumId = "DD000002"; script = "time"'), "did you mean `timed`?"),
        (platform(medium='mediumId = "DD000002"'), "this medium needs `script`"),
        (platform(medium='mediumId = "ce10a0f2"; script = "timed"'), "already belongs to `ALDW4`"),
        (platform(medium='mediumId = "DD02"; script = "timed"'), "a GOES address has 8 hexadecimal digits"),
        (platform("sensor { number = 7 }"), "the config `gauge` has no sensor 7"),
        (platform('sensor { number = 1; property("offset", "1,5") }'), "`offset` must be a number"),
        (platform('property("ignoreSeason", "ice")'), "there is no season `ice`"),
        ('networkList { id = "l"; site("ALDW5") }', "no platform is at the site `ALDW5`"),
        ('presentationGroup { id = "a"; inheritsFrom = "a" }', "inherit from each other: a -> a"),
        (routing('networkList("basin")'), "there is no network list `basin`"),
        (routing('presentationGroup = "metric"'), "there is no presentation group `metric`"),
        (routing('since = "yesterday"'), "`yesterday` is not a time"),
        (routing('since = "now"; until = "now - 1 day"'), "`until` is earlier than `since`"),
        (routing("formatOptions { dotAOnly = true }"), "`dotAOnly` does not apply to the format JSON"),
        (routing('formatOptions { fileName = "{station}" }'), "a name cannot have `{station}`"),
        (routing('runSchedule { every = "1 hour" }'), "`given` cannot be run on a schedule"),
        (routing('framing { after = "x" }'), "`after` does not apply"),
        (routing("", source=""), "this flow has no source"),
    ],
)
def test_each_mistake_is_one_diagnostic(bench, text, expected):
    (mistake,) = bench.mistakes(GAUGE + text)
    assert expected in mistake


def test_a_broken_platform_does_not_hide_the_mistakes_of_others(bench):
    assert len(bench.mistakes("platform { site = 1 }\n" + GAUGE + platform(config="gage") + routing(""))) == 3


@pytest.mark.parametrize(
    "table",
    [
        b"site,mediumId,timeAdjustmentSeconds,latitude,cwmsName\nB,DD000002,900,41.5,Birch\n",
        b"\xef\xbb\xbfOur gauges;;\r\n\r\nCWMS name;MEDIUMID;Site;Latitude;time adjustment seconds\r\n"
        b"Birch;dd000002; B ;41,5;900.0\r\n;;;;\r\n",
    ],
)
def test_platforms_come_from_a_table_as_people_save_it(bench, tmp_path, table):
    (tmp_path / "platforms.csv").write_bytes(table)
    (decoded,) = bench.start(TABLE + bench.between_ends('decodeMessages { id = "decode" }')).send(goes("1", "DD000002"))
    assert decoded["series"][0]["samples"][0]["time"] == "2025-05-08T09:30:00Z"
    site = decoded["platform"]["site"]
    assert (site["id"], site["latitude"], site["names"]) == ("B", 41.5, {"cwms": "Birch"})


def test_a_tables_mistakes_name_their_lines(bench, tmp_path):
    rows = ["site,mediumId,type,channel,timezon", "A,DD000002,,,", "B,DD000002,,,", "C,1.2E+07,,,", "D,,,,"]
    (tmp_path / "platforms.csv").write_text("\n".join([*rows, "E,DD000003,radio,,", "F,DD000004,,x,"]))
    mistakes = bench.mistakes(TABLE)
    assert [f"platforms.csv:{line}:" in text for line, text in enumerate(mistakes[:5], start=3)] == [True] * 5
    assert "did you mean `timeZone`?" in mistakes[5]


def test_editing_the_table_reloads_the_decoder(bench, tmp_path):
    (tmp_path / "platforms.csv").write_text("site,mediumId\nB,DD000002")
    bench.start(TABLE + routing("", SOURCE + '\ncollect { id = "output" }'))
    (tmp_path / "platforms.csv").write_text("site,mediumId\nRENAMED,DD000002")
    bench.reload()
    assert bench.send(goes("1", "DD000002"))[0]["site"] == "RENAMED"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "2025-05-08T09:00"),
        ("Now - 1 day 6 hours", "2025-05-07T03:00"),
        ("now+1 month 90secs", "2025-06-07T09:01"),
        ("2024/060 12:30", "2024-02-29T12:30"),
        ("32 00:00:59", "2025-02-01T00:00"),
        ("06:15", "2025-05-08T06:15"),
        ("2025-01-02T03:00+01:00", "2025-01-02T02:00"),
    ],
)
def test_since_and_until(text, expected):
    assert iso_time(Moment.parse(text, Path()).at(parse_iso("2025-05-08T09:00")), "minutes") == expected + "Z"


@pytest.mark.parametrize(
    "text", ["now - 2", "now - 1 day + 1 hour", "2025/366 00:00", "25:00", "05/08/2025", "filetime(\0)"]
)
def test_what_is_no_time(text):
    assert Moment.parse(text, Path()) is None


@pytest.mark.parametrize(
    ("every", "after", "expected"),
    [
        ("1 hour", "2025-03-09T10:30Z", "2025-03-09T11:00Z"),
        ("1 day", "2025-03-08T12:00Z", "2025-03-09T11:00Z"),
        ("1 month", "2025-02-01T00:00Z", "2025-02-28T12:00Z"),
        ("1 day", "2019-01-01T00:00Z", "2020-01-31T12:00Z"),
    ],
)
def test_a_schedule_steps_by_the_calendar_of_its_zone(every, after, expected):
    zone = JavaZone("CST", find_zone("CST"))
    schedule = RunSchedule(NOWHERE, every=Interval.parse(every), start_time="2020-01-31T06:00", time_zone=zone)
    assert iso_time(schedule.next_after(parse_iso(after)), "minutes") == expected


def test_any_of_a_sites_rows_may_describe_it(bench, tmp_path):
    rows = "site,mediumId,channel,cwmsName,latitude\nB,DD000002,49,Birch,\nb,DD000002,129,,41.5"
    (tmp_path / "platforms.csv").write_text(rows)
    (decoded,) = bench.start(TABLE + bench.between_ends('decodeMessages { id = "decode" }')).send(goes("1", "DD000002"))
    site = decoded["platform"]["site"]
    assert (site["latitude"], site["names"]) == (41.5, {"cwms": "Birch"})


@pytest.mark.parametrize(
    ("row", "expected"),
    [("B,DD000003,,PST", "an earlier row gives `B` another `siteTimeZone`"), ("C,DD000003,-1,", "cannot be `-1`")],
)
def test_a_row_that_cannot_be_followed_is_a_mistake(bench, tmp_path, row, expected):
    (tmp_path / "platforms.csv").write_text(f"site,mediumId,channel,siteTimeZone\nB,DD000002,,EST\n{row}")
    (mistake,) = bench.mistakes(TABLE)
    assert expected in mistake


def test_a_table_may_have_worded_headings_and_typographic_minus_signs(bench, tmp_path):
    (tmp_path / "platforms.csv").write_text("Site,Medium Id,Longitude\nB,DD000002,\N{MINUS SIGN}108.5\n")
    table = bench.load(TABLE).plan.definitions[-1]
    assert (table.platforms()[0].media[0].medium_id, table.sites()[0].longitude) == ("DD000002", -108.5)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("B,3.00234E+14,", "8 hexadecimal digits"), ("B,DD000002,n/a", "not a whole number")],
)
def test_a_bad_row_is_one_mistake_though_a_list_names_its_site(bench, tmp_path, rows, expected):
    (tmp_path / "platforms.csv").write_text(f"site,mediumId,channel\n{rows}\n")
    (mistake,) = bench.mistakes(TABLE + 'networkList { id = "basin"; site("B") }')
    assert expected in mistake


LIST = 'networkList { id = "basin"; file = File("basin.nl") }'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "this list is empty"),
        ('"CE10A0F2:ALDW4 Alder, Mill"\n', "is not a medium id"),
        ("CE10A0F2\0\n", "is not a medium id"),
        ("3.00234E+14\n", "a spreadsheet has rounded"),
    ],
)
def test_a_network_list_that_would_silently_match_nothing_is_a_mistake(bench, tmp_path, text, expected):
    (tmp_path / "basin.nl").write_text(text)
    (mistake,) = bench.mistakes(LIST)
    assert expected in mistake


def test_network_lists_can_be_joined_with_their_byte_order_marks(bench, tmp_path):
    (tmp_path / "basin.nl").write_text("\ufeffCE10A0F2:A\n\ufeffDD000002:B\n")
    assert bench.load(LIST).plan.definitions[0].ids_in_file() == [(1, "CE10A0F2"), (2, "DD000002")]


@pytest.mark.parametrize("text", ["0001-01-01T00:00+02:00", "9999-12-31T23:00-05:00"])
def test_a_time_whose_offset_takes_it_off_the_calendar_is_no_time(text):
    assert parse_iso(text) is None
