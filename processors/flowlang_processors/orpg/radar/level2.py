"""Read NEXRAD Level II: a header, bzip2 records, and in those the messages of type 5 (angles) and 31 (radials)."""

import bz2
import math
import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

from flowlang.sdk import PermanentError

MAX_RECORD_BYTES = 16 * 2**20
MAX_VOLUME_BYTES = 256 * 2**20

VOLUME_HEADER = struct.Struct(">12sII4s")
MESSAGE_HEADER = struct.Struct(">12xHxB12x")
RADIAL_HEADER = struct.Struct(">4sIHHf5xBBxf2xH")
MOMENT_HEADER = struct.Struct(">4s4xHHH5xBff")
SITE_BLOCK = struct.Struct(">4s4xffhH20xH2x")
PATTERN_HEADER = struct.Struct(">4xHH14x")
CUT = struct.Struct(">h44x")
DEGREES_IN_A_CUT_STEP = 180 / 2**15
FIXED_MESSAGE_BYTES = 2432
PADDING_BYTES = 12
OLD_RADIAL, PATTERN, MODEL_DATA, RADIAL = 1, 5, 29, 31
STARTS_ELEVATION, MIDDLE, ENDS_ELEVATION, STARTS_VOLUME, ENDS_VOLUME = range(5)
_SIZE_IS_ELSEWHERE = 0xFFFF
_MOST_BLOCKS = 32
_LAST_DAY = 2**16


class Header(NamedTuple):
    site: str
    time: float


class Pattern(NamedTuple):
    vcp: int
    angles: list[float]


class Site(NamedTuple):
    latitude: float
    longitude: float
    antenna_meters: int
    vcp: int


class Geometry(NamedTuple):
    gates: int
    first_gate_meters: int
    gate_meters: int
    bits: int
    scale: float
    offset: float


class Radial(NamedTuple):
    site_name: str
    time: float
    elevation: int
    number: int
    status: int
    azimuth: float
    angle: float
    site: Site | None
    geometry: dict[str, Geometry]
    codes: dict[str, bytes]


def read_header(data: bytes) -> Header | None:
    """None for a chunk from the middle of a volume."""
    if not data.startswith((b"AR2V", b"ARCHIVE2")):
        return None
    if len(data) < VOLUME_HEADER.size:
        raise PermanentError("this Level II volume ends inside its header")
    _, day, milliseconds, site = VOLUME_HEADER.unpack_from(data)
    if not 0 < day < _LAST_DAY:
        raise PermanentError("this Level II volume has no valid date in its header")
    return Header(_name(site), _seconds(day, milliseconds))


def read_records(data: bytes, moments: Collection[str] | None) -> Iterator[list[Pattern | Radial]]:
    """The messages of each record, with only these `moments`, or else all."""
    for number, record in enumerate(_unpacked_records(data), 1):
        try:
            yield list(_messages(record, moments))
        except (struct.error, ValueError):
            raise PermanentError(f"record {number} of this Level II data holds a malformed message") from None


def _unpacked_records(data: bytes) -> Iterator[bytes]:
    at, total = VOLUME_HEADER.size if read_header(data) else 0, 0
    if data[at + 4 : at + 7] != b"BZh":
        if not at:
            hint = "; unpack it with `gzip = true` in `readFiles`" if data.startswith(b"\x1f\x8b") else ""
            raise PermanentError(f"this is neither a NEXRAD Level II volume nor a chunk of one{hint}")
        yield data[at:]  # older archives are packed as a whole, or not at all
        return
    while at < len(data):
        size = abs(int.from_bytes(data[at : at + 4], signed=True))
        if at + 4 + size > len(data):
            raise PermanentError(f"this Level II data is cut short: the record at byte {at:,} is not complete")
        unpacker = bz2.BZ2Decompressor()
        try:
            record = unpacker.decompress(data[at + 4 : at + 4 + size], MAX_RECORD_BYTES + 1)
        except OSError:
            record = b""
        total += len(record)
        if len(record) > MAX_RECORD_BYTES or total > MAX_VOLUME_BYTES:
            limits = f"{MAX_RECORD_BYTES >> 20} MiB in a record, or {MAX_VOLUME_BYTES >> 20} MiB in all"
            raise PermanentError(f"this Level II data unpacks to more than {limits}")
        if not unpacker.eof:
            raise PermanentError(f"the record at byte {at:,} of this Level II data is damaged")
        yield record
        at += 4 + size


def _messages(record: bytes, moments: Collection[str] | None) -> Iterator[Pattern | Radial]:
    at = 0
    while at + MESSAGE_HEADER.size <= len(record):
        halfwords, kind = MESSAGE_HEADER.unpack_from(record, at)
        end = at + (PADDING_BYTES + 2 * halfwords if kind in (MODEL_DATA, RADIAL) else FIXED_MESSAGE_BYTES)
        if halfwords == _SIZE_IS_ELSEWHERE:  # in bytes, in the header's last word
            end = at + PADDING_BYTES + int.from_bytes(record[at + MESSAGE_HEADER.size - 4 : at + MESSAGE_HEADER.size])
        if kind == RADIAL:
            yield _radial(record[at + MESSAGE_HEADER.size : end], moments)
        elif kind == PATTERN:
            yield _pattern(record[at + MESSAGE_HEADER.size : end])
        elif kind == OLD_RADIAL:
            raise PermanentError("this volume has the radials of before 2008 (message type 1), which are not read")
        at = end


def _pattern(body: bytes) -> Pattern:
    vcp, cuts = PATTERN_HEADER.unpack_from(body)
    steps = (CUT.unpack_from(body, PATTERN_HEADER.size + CUT.size * index)[0] for index in range(cuts))
    return Pattern(vcp, [step * DEGREES_IN_A_CUT_STEP for step in steps])


def _radial(body: bytes, moments: Collection[str] | None) -> Radial:
    name, milliseconds, day, number, azimuth, status, elevation, angle, blocks = RADIAL_HEADER.unpack_from(body)
    if not (number and elevation and day and blocks <= _MOST_BLOCKS and math.isfinite(azimuth + angle)):
        raise ValueError
    site, geometry, codes = None, {}, {}
    for pointer in filter(None, struct.unpack_from(f">{blocks}I", body, RADIAL_HEADER.size)):
        tag = body[pointer : pointer + 4]
        if tag == b"RVOL":
            _, latitude, longitude, ground, feedhorn, vcp = SITE_BLOCK.unpack_from(body, pointer)
            site = Site(latitude, longitude, ground + feedhorn, vcp)
        elif tag.startswith(b"D") and (moment := _name(tag[1:])) and (moments is None or moment in moments):
            geometry[moment] = shape = Geometry(*MOMENT_HEADER.unpack_from(body, pointer)[1:])
            start, size = pointer + MOMENT_HEADER.size, shape.gates * shape.bits // 8
            if shape.bits not in (8, 16) or start + size > len(body):
                raise ValueError
            codes[moment] = body[start : start + size]
    time = _seconds(day, milliseconds)
    return Radial(_name(name), time, elevation, number, status & 0x0F, azimuth, angle, site, geometry, codes)


def _name(text: bytes) -> str:
    return text.decode("ascii", "replace").strip(" \0")


def _seconds(day: int, milliseconds: int) -> float:
    return (day - 1) * 86_400 + milliseconds / 1000
