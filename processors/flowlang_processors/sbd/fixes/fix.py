"""The fields of a fix, and what each may hold."""

import re
from typing import Any

from flowlang.sdk import PermanentError, describe, iso_time
from flowlang_processors.core.time_reader import TimeReader
from flowlang_processors.core.values import excerpt

_MAX_NAME_LENGTH = 100
_YEAR_10000 = 253_402_300_800
_DECIMAL = re.compile(r"[+-]?(?:[0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)")
_BARE_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DEGREES_AND_MINUTES = re.compile(r"([+-]?)([0-9]{1,3}) ?([0-9]{2}(?:\.[0-9]*)?)")
_DECIMAL_PLACES = 7  # about a centimetre

Fix = dict[str, Any]


class Axis:
    def __init__(self, name: str, limit: int, positive: str, negative: str) -> None:
        self._name, self._limit = name, limit
        self._positive, self._negative = positive, negative

    def degrees(self, value: Any, hemisphere: str = "") -> float:
        """From a number or its text, with a sign or a hemisphere's letter."""
        if isinstance(value, str):
            digits, letter = self._apart(value, hemisphere)
            if _DECIMAL.fullmatch(digits):
                return self._checked(float(digits), letter, value)
        elif type(value) in (int, float):
            return self._checked(value, "", value)
        raise self._fault(value, "is not a number")

    def degrees_and_minutes(self, text: str, hemisphere: str = "") -> float:
        """From NMEA's form, in which `3654.01485` is 36 degrees and 54.01485 minutes."""
        digits, letter = self._apart(text, hemisphere)
        if (found := _DEGREES_AND_MINUTES.fullmatch(digits)) is None:
            raise self._fault(text, "is not degrees and minutes, such as 3654.01485")
        sign, degrees, minutes = found[1], int(found[2]), float(found[3])
        if minutes >= 60:
            raise self._fault(text, "has 60 minutes or more")
        if not (sign or letter):
            raise self._fault(text, f"has no {self._positive} or {self._negative}")
        return self._checked((degrees + minutes / 60) * (-1 if sign == "-" else 1), letter, text)

    def _apart(self, text: str, hemisphere: str) -> tuple[str, str]:
        text = text.strip().upper()
        if text.endswith((self._positive, self._negative)):
            return text[:-1].rstrip(), text[-1]
        return text, hemisphere.strip().upper()

    def _checked(self, degrees: float, letter: str, written: Any) -> float:
        if letter not in ("", self._positive, self._negative):
            raise self._fault(written, f"is followed by `{excerpt(letter)}`, not {self._positive} or {self._negative}")
        if letter and degrees < 0:
            raise self._fault(written, "has both a minus sign and a hemisphere")
        if not abs(degrees) <= self._limit:
            raise self._fault(written, f"is outside -{self._limit} to {self._limit} degrees")
        return round(-degrees if letter == self._negative else degrees, _DECIMAL_PLACES) + 0.0

    def _fault(self, value: Any, fault: str) -> PermanentError:
        if value is None or value == "":
            return PermanentError(f"the {self._name} is missing")
        return PermanentError(f"the {self._name} `{excerpt(str(value))}` {fault}")


LATITUDE, LONGITUDE = Axis("latitude", 90, "N", "S"), Axis("longitude", 180, "E", "W")
ISO_READER = TimeReader()


def time_fields(value: Any, received: float, reader: TimeReader = ISO_READER) -> Fix:
    """From what `reader` takes or, with the default reader, seconds since 1970."""
    written = value.strip() if isinstance(value, str) else value
    if written is None or written == "":
        raise PermanentError("the time is missing")
    if type(written) in (int, float) or (reader is ISO_READER and _DECIMAL.fullmatch(str(written))):
        seconds = float(str(written))
    elif _BARE_DATE.fullmatch(str(written)):
        raise PermanentError(f"the time `{written}` is only a date")
    else:
        try:
            seconds = reader.read(written, received).timestamp()
        except PermanentError as error:
            raise PermanentError(f"cannot read the time: {error}") from None
    # Smaller numbers are from a clock that was never set, or are counters or dates in the wrong column.
    if not 10**8 <= seconds < _YEAR_10000:
        raise PermanentError(f"the time `{excerpt(str(written))}` is not between March 1973 and the year 9999")
    return {"time": iso_time(int(seconds), "seconds"), "epoch_seconds": int(seconds)}


def platform_name(value: Any) -> str:
    name = str(value) if type(value) is int else value
    if not isinstance(name, str) or not name.strip():
        raise PermanentError("the fix has no `platform` that names it")
    if len(name) > _MAX_NAME_LENGTH:
        raise PermanentError(f"the platform's name `{excerpt(name, 40)}` has more than {_MAX_NAME_LENGTH} characters")
    return name.strip()


def checked_fix(payload: Any, received: float) -> Fix:
    """The payload, with each of a fix's fields in its one form."""
    if not isinstance(payload, dict):
        raise PermanentError(f"a fix is an object with `platform`, `time`, `lat` and `lon`, not {describe(payload)}")
    imei = payload.get("imei")
    return {
        **payload,
        "platform": platform_name(payload.get("platform")),
        **time_fields(payload.get("time") or payload.get("epoch_seconds"), received),
        "lat": LATITUDE.degrees(payload.get("lat")),
        "lon": LONGITUDE.degrees(payload.get("lon")),
        "imei": str(imei) if imei else None,
    }


def with_line(fix: Fix) -> Fix:
    """Give a fix that did not come as a line of text one to be archived by."""
    return fix if fix.get("line") else {**fix, "line": f"{fix['time']},{decimal(fix['lat'])},{decimal(fix['lon'])}"}


def decimal(degrees: float) -> str:
    """Never with an exponent."""
    digits = f"{degrees:.{_DECIMAL_PLACES}f}".rstrip("0")
    return digits + "0" * digits.endswith(".")
