"""Types of setting that many processors share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import SplitResult, urlsplit

from flowlang import redaction
from flowlang.diagnostics import Mistake, Span, Text, codes, nearest
from flowlang.sdk.checker import Checker
from flowlang.sdk.settings import SettingValue


@dataclass(frozen=True, repr=False)
class Url(SettingValue):
    """An address. As text it is masked; `reveal()` gives what a driver needs."""

    expects = 'an address such as `URL("https://host/path")`'

    _address: str
    folder: Path
    """What a file's path inside the address, as in `sqlite:///readings.db`, is relative to."""

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        redaction.remember_from_address(value)
        url = cls(str(value).strip(), value.folder)
        try:
            _ = url.parts.port
        except ValueError:
            help = "a port is a number up to 65535, and `/`, `?` or `#` in a password is written %2F, %3F or %23"
            raise Mistake(codes.BAD_VALUE, f"`{url}` has a malformed host or port", span, help) from None
        if "://" not in value:
            raise Mistake(
                codes.BAD_VALUE, f"`{url}` is not an address", span, "start with a scheme, such as `https://`"
            )
        return url

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self._address)

    def reveal(self) -> str:
        return self._address

    def __repr__(self) -> str:
        return redaction.redact(self._address)


@dataclass(frozen=True)
class Zone(SettingValue):
    expects = 'a time zone such as "Europe/Berlin", "UTC" or "+01:00"'

    tzinfo: tzinfo = UTC

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        name = str(value).strip()
        if zone := utc_offset(name) or region(name):
            return cls(zone)
        from zoneinfo import available_timezones

        match = nearest(name, available_timezones())
        help = f"did you mean `{match}`?" if match else f"expected {cls.expects}"
        raise Mistake(codes.BAD_VALUE, f"unknown time zone `{name}`", span, help)


def utc_offset(name: str) -> tzinfo | None:
    """The zone of `Z`, `UTC`, `+01:00` or `GMT-7`."""
    if not (offset := re.fullmatch(r"(?i)(?:Z|UTC?|GMT)?(?:([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?)?", name)):
        return None
    sign, hours, minutes = offset.groups("0")
    return timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))


def region(name: str) -> tzinfo | None:
    """The zone of a name such as `Europe/Berlin`."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ValueError, OSError, RecursionError, ZoneInfoNotFoundError):  # each `/` is a package to import
        return None


@dataclass(frozen=True)
class Charset(SettingValue):
    expects = 'a character set such as "UTF-8" or "windows-1252"'

    name: str = "utf-8"

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        import codecs

        try:
            "a".encode(value)
        except (LookupError, ValueError):
            raise Mistake(
                codes.BAD_VALUE, f"unknown character set `{value}`", span, f"expected {cls.expects}"
            ) from None
        return cls(codecs.lookup(value).name)

    @property
    def for_reading(self) -> str:
        """The codec that also drops a byte-order mark."""
        return "utf-8-sig" if self.name == "utf-8" else self.name


@dataclass(frozen=True)
class Properties(SettingValue):
    """Names and values, as the lines of a Java `.properties` file or as a `mapOf`."""

    schema: ClassVar[Mapping[str, Any]] = {"type": ["string", "object"], "additionalProperties": {"type": "string"}}
    expects = "lines of `name=value`, or a `mapOf` of texts"

    values: dict[str, str]

    @classmethod
    def from_flow(cls, value: Text | dict[str, Text], span: Span, checker: Checker) -> Self:
        if isinstance(value, dict):
            return cls({str(name): str(text) for name, text in value.items()})
        return cls(parse_properties(value, span))


def parse_properties(text: str, span: Span) -> dict[str, str]:
    import javaproperties

    try:
        return javaproperties.loads(str(text))
    except ValueError:
        help = "write a backslash as `\\\\`"
        raise Mistake(codes.BAD_VALUE, "these properties have a malformed `\\u` escape", span, help) from None


@dataclass(frozen=True)
class FlowRef(SettingValue):
    """The id of a flow that messages are sent to: one that starts with a hand-off, or a Headless one."""

    expects = "a flow's id"

    id: str
    span: Span = field(compare=False)

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        return cls(str(value), span)
