import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowlang.sdk import PermanentError, iso_time
from flowlang_processors.opendcs.framer import Framer
from flowlang_processors.opendcs.framing import Framing, ParityCheck
from flowlang_processors.opendcs.headers import Header, read_header
from support.opendcs import NOWHERE, goes

FIRST, SECOND = goes("one\ntwo "), goes("three", address="DD000002")
IRIDIUM = b"ID=300234010000017,TIME=25128092140,STAT=00,MO=00412,MT=00000,CDR=1A2B3C4D,RAD=4"


def cut(data, size=10**6, more_follows=False, **settings):
    """The messages and the reasons, when the data comes in pieces."""
    framer, waiting, messages, reasons, position = Framer(Framing(NOWHERE, **settings)), b"", [], [], 0
    for start in [*range(0, len(data), size), len(data)]:
        waiting += data[start : start + size]
        found = framer.cut(waiting, start == len(data), position, more_follows=more_follows)
        waiting, position = waiting[found.used :], position + found.used
        messages += found.messages
        reasons += [each.reason for each in found.unreadable]
    return messages, reasons


@given(
    st.lists(st.text("AB \n\x01\x02", max_size=60).map(goes), max_size=5),
    st.sampled_from([(None, None, b""), (None, None, b"\r\n"), (None, "\n", b""), ("\x01", "\x02\n", b"noise")]),
    st.integers(1, 120),
)
def test_goes_messages_come_out_whole_however_they_are_cut(messages, delimiters, size):
    before, after, between = delimiters
    data = b"".join((before or "").encode() + each + (after or "").encode() + between for each in messages)
    assert cut(data, size, before=before, after=after) == (messages, [])


@given(
    st.lists(st.sampled_from([FIRST, FIRST[:40], FIRST[:20], b"\n", b"\x01", b"junk"])).map(b"".join),
    st.integers(1, 99),
)
def test_damage_never_costs_a_whole_message(data, size):
    assert cut(data, size, more_follows=True)[0].count(FIRST) == data.count(FIRST)


@pytest.mark.parametrize("size", [1, 50, 1000])
def test_data_that_is_all_digits_is_no_header(size):
    assert cut(goes("0" * 80) + b"\n", size) == ([goes("0" * 80)], [])


def test_what_is_no_message_is_reported_and_the_hunt_goes_on():
    messages, reasons = cut(b"\xef\xbb\xbf" + FIRST + b"\nsome noise\n" + FIRST[:-3] + SECOND + b"\n" + SECOND[:-1])
    assert messages == [FIRST, SECOND]
    assert reasons == [
        "byte 50 starts 10 bytes that are no message: a GOES header has 37 bytes, but this message has only 10",
        "byte 61 starts a message that is shorter than the 45 bytes that its header gives",
        "byte 146 starts a message that is shorter than the 42 bytes that its header gives",
    ]


@pytest.mark.parametrize("after", [None, "\n"])
@pytest.mark.parametrize("size", [1, 1000])
def test_a_length_can_be_adjusted(after, size):
    assert cut(FIRST + b"\n" + SECOND + b"\n", size, length_adjustment=-1, after=after) == (
        [FIRST[:-1], SECOND[:-1]],
        [],
    )


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(
    ("settings", "data", "expected"),
    [
        ({"header": Header.NONE}, b"a\nb\n", [b"a\nb\n"]),
        ({"header": Header.NONE, "after": "\n"}, b"a\n\nb", [b"a", b"b"]),
        ({"header": Header.NONE, "before": "##"}, b"title##a##b", [b"a", b"b"]),
        ({"header": Header.NONE, "before": "<", "after": ">"}, b"x<a>y<b>z", [b"a", b"b"]),
        ({"header": Header.IRIDIUM}, IRIDIUM + b" a\n" + IRIDIUM + b" b", [IRIDIUM + b" a\n", IRIDIUM + b" b"]),
        ({"header": Header.SHEF}, b": note\n.E A 0501\n.E1 1\n.AR B 0501\n", [b".E A 0501\n.E1 1\n", b".AR B 0501\n"]),
        ({"header": Header.NONE, "parity_check": ParityCheck.ODD}, b"\xc1A1", [b"A$1"]),
    ],
)
def test_messages_without_a_length(settings, data, expected, size):
    assert cut(data, size, **settings) == (expected, [])


def test_a_message_past_the_limit_is_refused_whole():
    messages, reasons = cut(b"a" * 300_000 + b"\nb\n", 2**17, header=Header.NONE, after="\n")
    assert messages == [b"b"]
    assert reasons[0] == "byte 1 starts a message of more than 200,000 bytes"


@pytest.mark.parametrize(
    ("kind", "message", "medium_id", "time", "data"),
    [
        (Header.GOES, goes("x", address="ce10a0f2"), "CE10A0F2", "2025-05-08T09:21:40Z", b"x"),
        (Header.IRIDIUM, IRIDIUM + b" x", "300234010000017", "2025-05-08T09:21:40Z", b"x"),
        (Header.IRIDIUM, IRIDIUM + b" IE:020001 x", "300234010000017", "2025-05-08T09:21:40Z", b" IE:020001 x"),
        (Header.SHEF, b":c\n.A rivr1 20250508 MD DH1", "RIVR1", "2025-05-08T06:00:00Z", b" DH1"),
        (
            Header.EDL,
            b"//STATION 0712\n//DEVICE CR10 1\n//ACTUAL END TIME 250508 0900\n1",
            "0712-CR10-1",
            "2025-05-08T09:00:00Z",
            b"1",
        ),
    ],
)
def test_headers(kind, message, medium_id, time, data):
    header = read_header(kind, message, 0)
    assert (header.medium_id, iso_time(header.time, "seconds"), message[header.length :]) == (medium_id, time, data)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (goes("", address="CE10A0FZ"), "`CE10A0FZ` is not the address"),
        (goes("", time="25128096140"), "`25128096140` is not the time"),
        (goes("", time="25366092140"), "day 366 of 2025"),
    ],
)
def test_a_bad_goes_header_names_its_fault(message, reason):
    with pytest.raises(PermanentError, match=reason):
        read_header(Header.GOES, message, 0)


@pytest.mark.parametrize(("place", "part"), [(27, "channel"), (33, "length"), (35, "length")])
def test_a_blank_among_a_headers_digits_costs_only_that_message(place, part):
    damaged = FIRST[:place] + b" " + FIRST[place + 1 :]
    messages, (reason,) = cut(damaged + SECOND)
    assert messages == [SECOND]
    assert f"is not the {part} of a GOES header" in reason


@pytest.mark.parametrize("data", ["1", "1" * 12, "1" * 123, "1" * 1234])
def test_a_headers_numbers_may_be_padded_with_blanks(data):
    whole = goes(data)
    padded = whole[:26] + b" 49EXE" + b"%5d" % len(data) + whole[37:]
    assert cut(padded) == ([padded], [])
