"""The headers that say which platform sent a message, and when."""

import re
from calendar import isleap
from datetime import UTC, date, tzinfo
from enum import Enum
from functools import lru_cache

from msgspec import Struct

from flowlang.sdk import PermanentError
from flowlang_processors.opendcs.dates import date_of, day_number, full_year
from flowlang_processors.opendcs.zones import DAY, find_zone, to_instant

HEADER_PROPERTY = "messageHeader"
MEDIUM_ID_PROPERTY = "mediumId"
TIME_PROPERTY = "messageTime"
MAX_MESSAGE_BYTES = 200_000

GOES_LENGTH = 37
# The channel and the length may have blanks before their digits, but not among them.
GOES = re.compile(
    rb"([0-9A-Fa-f]{8})(\d{5})([0-2]\d[0-5]\d[0-6]\d).{7}((?:\d\d| [ \d])\d).{3}(\d{5}| \d{4}|  (?:\d\d| [ \d])\d)",
    re.DOTALL,
)
SHEF_LINE = re.compile(
    rb"^\.([AE])R?[ \t]+(\w+)[ \t]+(\d{8}|\d{6}|\d{4})(?![^\s/:])(?:[ \t]+(Z|J|[NAECMPYHLB][SD]?)(?![^\s/:]))?",
    re.MULTILINE | re.IGNORECASE,
)
_IRIDIUM = re.compile(rb"ID=(\d{15}),TIME=(\d{5})([0-2]\d[0-5]\d[0-6]\d)(?:,[^\s,]*)*(?:(?= IE:02)| |$)")
_SHORTEST_IRIDIUM = 75
_EDL = re.compile(rb"(?:\s*//[^\n]*(?:\n|$))+")
_EDL_LINE = re.compile(r"//\s*(STATION|DEVICE END TIME|DEVICE|BEGIN DATE|BEGIN TIME|ACTUAL END TIME)[ \t]+(.*\S)")
_SHEF_ZONES = {
    "N": ("America/St_Johns", -210),
    "A": ("America/Halifax", -240),
    "E": ("America/New_York", -300),
    "C": ("America/Chicago", -360),
    "M": ("America/Denver", -420),
    "P": ("America/Los_Angeles", -480),
    "Y": ("America/Whitehorse", -480),
    "L": ("America/Anchorage", -540),
    "H": ("Pacific/Honolulu", -600),
    "B": ("America/Adak", -600),
    "J": ("Asia/Shanghai", 480),
}
_GOES_PARTS = {
    "FailureCode": slice(19, 20),
    "SignalStrength": slice(20, 22),
    "FrequencyOffset": slice(22, 24),
    "ModulationIndex": slice(24, 25),
    "Quality": slice(25, 26),
    "Channel": slice(26, 29),
    "Spacecraft": slice(29, 30),
    "UplinkCarrier": slice(30, 32),
    "Length": slice(32, 37),
}


class Header(Enum):
    GOES = "the 37 bytes that a GOES receiver puts first"
    IRIDIUM = "`ID=...,TIME=...`, as an LRGS writes it"
    SHEF = "a SHEF `.A` or `.E` line"
    EDL = "the `//` lines of a USGS data-logger file"
    NONE = "all of the message is data"


_GOES_KIND = Header.GOES  # looking a member up takes as long as a call


class MessageHeader(Struct, gc=False):
    kind: Header
    message: bytes
    length: int
    """Where the data starts."""
    medium_id: str | None
    time: int
    channel: int | None = None
    failure_code: bytes = b"G"
    begins: int | None = None
    """What the timer starts at, on the platform's own clock unless `zone` is set."""
    zone: tzinfo | None = None

    def measurements(self) -> dict[str, str | float]:
        """What the receiver says of the transmission, under OpenDCS's names."""
        text = self.message[: self.length].decode("latin-1")
        parts = {"Length": str(len(self.message) - self.length)}
        if self.kind is Header.GOES:
            parts = {name: text[place] for name, place in _GOES_PARTS.items()}
            parts["FrequencyOffset"] = parts["FrequencyOffset"].replace("A", "10")
        elif self.kind is Header.IRIDIUM:
            parts |= dict(re.findall(r",(STAT|MO|MT|CDR|LAT|LON|RAD)=([^,\s]*)", text))
        return {name: part if name in ("UplinkCarrier", "CDR") else _number(part) for name, part in parts.items()}


def read_header(kind: Header, message: bytes, received: float) -> MessageHeader:
    """`received` is the time of a message that does not give its own."""
    if kind is _GOES_KIND:
        if not (found := GOES.match(message)):
            raise PermanentError(why_not_goes(message))
        address, day, clock, channel, _ = found.groups()
        time = _start_of_day(day) + _second_of_day(clock)
        return MessageHeader(kind, message, GOES_LENGTH, address.decode().upper(), time, int(channel), message[19:20])
    if kind is Header.IRIDIUM:
        if not (found := _IRIDIUM.match(message)):
            raise PermanentError("the Iridium header must start `ID=` and 15 digits, then `,TIME=` and YYDDDHHMMSS")
        if len(message) < _SHORTEST_IRIDIUM:
            raise PermanentError(
                f"an Iridium message has at least {_SHORTEST_IRIDIUM} bytes, but this has {len(message)}"
            )
        status = re.search(rb",STAT=(\d{1,9})", found[0])
        failure_code = b"?" if status and int(status[1]) > 2 else b"G"
        time = _start_of_day(found[2]) + _second_of_day(found[3])
        return MessageHeader(kind, message, found.end(), found[1].decode(), time, None, failure_code)
    if kind is Header.SHEF:
        if not (found := SHEF_LINE.search(message)):
            raise PermanentError("there is no SHEF line here that starts `.A` or `.E`, a station and a date")
        local_day, zone = shef_day(found[3], received), shef_zone(found[4])
        return MessageHeader(kind, message, found.end(), found[2].decode().upper(), to_instant(local_day * DAY, zone))
    if kind is Header.EDL:
        return _read_edl(message, int(received))
    return MessageHeader(kind, message, 0, None, int(received))


def why_not_goes(message: bytes) -> str:
    if len(message) < GOES_LENGTH:
        return f"a GOES header has {GOES_LENGTH} bytes, but this message has only {len(message)}"
    parts = (("address", 0, 8, rb"[0-9A-Fa-f]+"), ("channel", 26, 29, rb" *\d+"), ("length", 32, 37, rb" *\d+"))
    name, start, end = next(
        ((name, start, end) for name, start, end, form in parts if not re.fullmatch(form, message[start:end])),
        ("time", 8, 19),
    )
    return f"{shown(message[start:end])} is not the {name} of a GOES header"


def shown(data: bytes) -> str:
    """Bytes from a message, as words in an error."""
    return f"`{data[:40].decode('latin-1').encode('unicode_escape').decode()}`"


def shef_day(digits: bytes, near: float) -> int:
    """A date without a year is the nearest such date."""
    month, day, today = int(digits[-4:-2]), int(digits[-2:]), int(near // DAY)
    this_year = date_of(today)[0]
    years = [full_year(int(digits[:-4]))] if len(digits) > 4 else range(this_year - 4, this_year + 2)
    days = [day_number(year, month, day) for year in years if _exists(year, month, day)]
    if not days:
        raise PermanentError(f"{shown(digits)} is not a date")
    return min(days, key=lambda each: abs(each - today))


def shef_zone(code: bytes | None) -> tzinfo:
    name = (code or b"Z").decode().upper()
    if name == "Z":
        return UTC
    region, standard = _SHEF_ZONES[name[0]]
    minutes = standard + 60 * name.endswith("D")
    return find_zone(region if len(name) == 1 else f"-{-minutes // 60}:{-minutes % 60:02}") or UTC


def _exists(year: int, month: int, day: int) -> bool:
    try:
        return bool(date(year, month, day))
    except ValueError:
        return False


@lru_cache(maxsize=1024)
def _start_of_day(digits: bytes) -> int:
    year, day = full_year(int(digits[:2])), int(digits[2:])
    if not 1 <= day <= 365 + isleap(year):
        raise PermanentError(f"the header's date is day {day} of {year}, which does not exist")
    return day_number(year, 1, day) * DAY


def _second_of_day(digits: bytes) -> int:
    clock = int(digits)
    return clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100


def _read_edl(message: bytes, received: int) -> MessageHeader:
    found = _EDL.match(message)
    lines = dict(_EDL_LINE.findall(found[0].decode("latin-1").upper())) if found else {}
    medium_id = lines.get("STATION")
    if medium_id and "DEVICE" in lines:
        model, *number = lines["DEVICE"].split()
        medium_id += f"-{model}-{number[0]}" if number else f"-{model}"
    header = MessageHeader(Header.EDL, message, found.end() if found else 0, medium_id, received)
    if "BEGIN DATE" in lines:
        header.begins, header.zone = _edl_time(f"{lines['BEGIN DATE']} {lines.get('BEGIN TIME', '0000')}")
    if end := lines.get("ACTUAL END TIME") or lines.get("DEVICE END TIME"):
        local, zone = _edl_time(end)
        header.time = to_instant(local, zone or header.zone or UTC)
    return header


def _edl_time(text: str) -> tuple[int, tzinfo | None]:
    found = re.fullmatch(r"(\d{4}|\d\d)[/-]?(\d\d)[/-]?(\d\d)\s+(\d\d):?(\d\d)(?::?(\d\d))?\s*(\S*)", text)
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6]) if found else (0,) * 6
    if not found or not _exists(full_year(year), month, day):
        raise PermanentError(f"`{text[:40]}`, in the data-logger header, is not a time such as 240615 1200")
    return day_number(full_year(year), month, day) * DAY + hour * 3600 + minute * 60 + second, find_zone(found[7])


def _number(text: str) -> str | float:
    if not re.fullmatch(r" *[+-]?\d{1,15}(\.\d+)?", text):
        return text
    return float(text) if "." in text else int(text)
