from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.steps import only_error, run_step, step_mistakes

BERLIN = 'timeZone = "Europe/Berlin"; '


def start(bench, pattern, others="", received=None):
    if received:
        bench.clock.advance(datetime.fromisoformat(received).timestamp() - bench.clock.now())
    return run_step(bench, "parseTime", (f'pattern = "{pattern}"; ' if pattern else "") + others)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (None, "2026-07-01 12:00", "2026-07-01T10:00:00Z"),
        (None, b"2026-07-01t12:00:00.5z\r\n", "2026-07-01T12:00:00.500Z"),
        ("dd.MM.yyyy HH:mm[:ss]", "1.7.2026  9:05", "2026-07-01T07:05:00Z"),
        ("dd.MM.yyyy HH:mm[:ss]", "01.07.2026 09:05:59", "2026-07-01T07:05:59Z"),
        ("yyyyMMddHHmm", 202601051000, "2026-01-05T09:00:00Z"),
        ("yyDDDHHmmssX", "24060235959Z", "2024-02-29T23:59:59Z"),
        ("M/d/yy h:mm a", "12/31/99 12:30 am", "1999-12-30T23:30:00Z"),
        ("EEE MMM d HH:mm:ss yyyy", "Mon Mar  4 00:50:00 2024", "2024-03-03T23:50:00Z"),
        ("d MMMM yyyy", "5 SEPTEMBER 2026", "2026-09-04T22:00:00Z"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2026-01-05T10:00:00.123456789-03:30", "2026-01-05T13:30:00.123456Z"),
        ("yyyy-MM-dd HH:mm z", "2026-01-05 10:00 GMT+2", "2026-01-05T08:00:00Z"),
        ("yyyy-MM-dd HH:mm VV", "2026-01-05 10:00 America/New_York", "2026-01-05T15:00:00Z"),
        ("yyyy-MM-dd HH:mm z", "2026-10-25 02:30 CEST", "2026-10-25T00:30:00Z"),
        ("yyyy-MM-dd HH:mm z", "2026-10-25 02:30 CET", "2026-10-25T01:30:00Z"),
        ("yyyy-MM-dd HH:mm", "2026-12-31 24:00", "2026-12-31T23:00:00Z"),
    ],
)
def test_reads_times_as_devices_write_them(bench, pattern, text, expected):
    assert start(bench, pattern, BERLIN).send(text) == [expected]


@pytest.mark.parametrize(
    ("pattern", "text", "words"),
    [
        (None, "05/01/2026", "`05/01/2026` is not a time in ISO 8601"),
        (None, None, "this is null"),
        (None, "0001-01-01T00:00+02:00", "outside the years"),
        ("yyyy-MM-dd", "2026-01-05 10:00", "does not fit the pattern `yyyy-MM-dd`"),
        ("yyyyMMdd", "2026111", "does not fit"),
        ("yyyy-MM-dd", "2026-02-29", "calendar does not have"),
        ("yyyy DDD", "2026 366", "calendar does not have"),
        ("yyyy-MM-dd HH:mm", "2026-02-01 24:01", "no day has"),
        ("EEE yyyy-MM-dd", "Tue 2026-01-05", "is a Mon"),
        ("yyyy-MM-dd h a", "2026-01-05 13 PM", "from 1 to 12"),
        ("yyyy-MM-dd z", "2026-01-05 CST", "is in CST, but `timeZone` was then in CET"),
        ("yyyy-MM-dd VV", "2026-01-05 Mars/Olympus", "unknown time zone"),
        ("yyyy-MM-dd HH:mm", "2026-03-29 02:30", "does not exist in Europe/Berlin: it is in the gap"),
        ("yyyy-MM-dd HH:mm", "2026-10-25 02:30", "came twice in Europe/Berlin"),
    ],
)
def test_a_bad_time_is_a_dead_letter_that_says_why(bench, pattern, text, words):
    assert start(bench, pattern, BERLIN).send(text) == []
    assert words in only_error(bench)


@pytest.mark.parametrize(
    ("text", "received", "expected"),
    [
        ("Dec 31 23:58", "2027-01-01T00:01Z", "2026-12-31T23:58:00Z"),
        ("Jan 1 00:01", "2026-12-31T23:59Z", "2027-01-01T00:01:00Z"),
        ("Feb 29 06:46", "2028-02-29T07:00Z", "2028-02-29T06:46:00Z"),
        ("Feb 29 06:46", "2029-01-10T00:00Z", "2028-02-29T06:46:00Z"),
        ("Mar 1 00:00", "2027-11-20T00:00Z", "2027-03-01T00:00:00Z"),
    ],
)
def test_a_missing_year_comes_from_the_receipt(bench, text, received, expected):
    assert start(bench, "MMM d HH:mm", received=received).send(text) == [expected]


def test_a_replay_a_year_later_gives_the_same_year(bench):
    assert start(bench, "d MMM HH:mm", received="2027-01-01T00:01Z").send("Dec 31 23:58") == []
    bench.clock.advance(366 * 86_400)
    bench.reload(bench.path.read_text().replace("d MMM", "MMM d"))
    bench.replay()
    assert bench.payloads() == ["2026-12-31T23:58:00Z"]


def test_a_fixed_offset_has_no_gap(bench):
    assert start(bench, None, 'timeZone = "+01:00"').send("2026-03-29 02:30") == ["2026-03-29T01:30:00Z"]


@pytest.mark.parametrize(("rule", "hour"), [("EARLIER", "00"), ("LATER", "01"), ("NEAREST_TO_RECEIPT", "00")])
def test_the_repeated_hour_follows_the_stated_rule(bench, rule, hour):
    start(bench, None, f"{BERLIN} repeatedHour = {rule}", received="2026-10-25T00:31Z")
    assert bench.send("2026-10-25 02:30") == [f"2026-10-25T{hour}:30:00Z"]


@pytest.mark.parametrize(
    ("format", "expected"), [("EPOCH_SECONDS", [86400, 1.25]), ("EPOCH_MILLIS", [86_400_000, 1250])]
)
def test_other_patterns_and_formats(bench, format, expected):
    others = f'otherPatterns = listOf("yyyy-MM-dd ss.S"); outputFormat = {format}'
    start(bench, "d.M.yyyy", f'source = "envelope.payload.t"; targetField = "at"; {others}')
    assert [payload["at"] for payload in bench.send({"t": "2.1.1970"}, {"t": "1970-01-01 01.25"})] == expected


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("YYYY-MM-dd", "the year is `yyyy`"),
        ("yyyy-MM-DD", "day of the year"),
        ("yyyy-MM-dd hh:mm", "need each other"),
        ("yyyy-MM-dd[ HH", "never closed"),
        ("yyyy-MM-dd]", "no partner"),
        ("yyyy-MM-dd'T", "quote is never closed"),
    ],
)
def test_the_usual_slips_in_a_pattern_are_caught(bench, pattern, words):
    assert words in step_mistakes(bench, "parseTime", f'pattern = "{pattern}"')


def test_any_instant_written_in_local_time_reads_back(bench):
    start(bench, "EEE d MMM yyyy hh:mm:ss a z", BERLIN)

    @given(st.integers(0, 4_000_000_000))
    def check(seconds):
        text = datetime.fromtimestamp(seconds, ZoneInfo("Europe/Berlin")).strftime("%a %d %b %Y %I:%M:%S %p %Z")
        assert bench.send(text) == [datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")]

    check()


def test_a_zone_of_endless_parts_is_unknown(bench):
    start(bench, "yyyy-MM-dd V").send("2026-01-05 " + "a/" * 5000 + "a")
    assert "unknown time zone" in bench.errors()[0]
