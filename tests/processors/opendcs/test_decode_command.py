import pytest

from support.command import flow
from support.opendcs import GAUGE, goes

LOGGER = """
platformConfig {
    id = "logger"
    sensor { number = 1; name = "Level"; mode = VARIABLE }
    sensor { number = 2; name = "Note"; mode = VARIABLE }
    decodingScript { id = "rows"; statement("row", "f(t,a,5),x,f(s,s,4,2),x,f(s,a,3,1),/,>row") }
}
platform { site = "WELL"; config = "logger"; transportMedium { type = OTHER; mediumId = "well" } }
"""


@pytest.fixture
def decode(tmp_path):
    (tmp_path / "gauges.flow").write_text(GAUGE + LOGGER)
    return lambda message, *options, code=0: flow("decode", tmp_path, "-", *options, stdin=message, code=code)


def test_json_has_the_samples_in_decoding_order(decode):
    samples = decode(b"08:00 open 1.5\n09:00 shut ///", "--site", "well", "--received", "2025-05-08T09:30Z", "--json")
    assert [list(each.values()) for each in samples.payloads] == [
        ["WELL", 2, "2025-05-08T08:00:00Z", "open", "unknown", "ok"],
        ["WELL", 1, "2025-05-08T08:00:00Z", 1.5, "unknown", "ok"],
        ["WELL", 2, "2025-05-08T09:00:00Z", "shut", "unknown", "ok"],
        ["WELL", 1, "2025-05-08T09:00:00Z", None, "unknown", "missing"],
    ]


def test_the_table_shows_the_bytes_of_each_sample(decode):
    printed = decode(goes("\x1b7.50 [red]", channel=129) + b"\r\n", "--site", "ALDW4").output.decode()
    assert "by the script `random`" in printed
    assert "EXE00011\\x1b7.50 [red]\n" in printed
    assert printed.splitlines()[-3].split() == [
        "1",
        "Stage",
        "2025-05-08T09:15:00Z",
        "7.5",
        "unknown",
        "ok",
        "2",
        "7.50",
    ]


def test_the_trace_leads_up_to_a_failure(decode):
    done = decode(b"08:00 open 1.5\n9h:00", "--site", "WELL", "--trace", code=1)
    steps = [line.split(None, 1)[1].split() for line in done.output.decode().splitlines()[1:] if line]
    assert steps[0] == ["f(t,a,5)", "1", "08:00", "the", "timer", "is", "08:00:00Z"]
    assert steps[-2:] == [[">row", "16", "jumps", "to", "`row`"], ["f(t,a,5)", "16", "fails"]]
    assert "expects a time of day, but found `9h:00` at byte 16" in done.log


def test_an_unknown_site_is_explained(decode):
    assert "did you mean `ALDW4`?" in decode(goes("1"), "--site", "ALDW5", code=1).log


def test_another_platforms_message_gets_a_warning(decode):
    assert "from `DD000002`, which is no medium at `ALDW4`" in decode(goes("4.25", "DD000002"), "--site", "ALDW4").log


def test_the_header_says_whose_message_it_is(decode):
    assert [each["site"] for each in decode(goes(" 7.50", channel=129), "--json").payloads] == ["ALDW4"]
    assert "no platform has the medium id `EE000009`" in decode(goes("1", "EE000009"), code=1).log
    assert "say with --site" in decode(b"08:00 open 1.5", code=1).log


def test_of_several_messages_it_takes_the_first_from_the_site(decode):
    messages = b"\n".join([goes("4.25", "DD000002"), goes(" 7.50", channel=129), goes(" 8.50", channel=129)])
    done = decode(messages, "--site", "ALDW4", "--json")
    assert ([each["value"] for each in done.payloads], done.log) == ([7.5], "")
