"""Where brokers are, as flow files write it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self
from urllib.parse import unquote

from flowlang.sdk import Checker, Mistake, Secret, SettingValue, Span, Text, Url, suggest
from flowlang.sdk.network import host_and_port
from flowlang_processors.brokers.codes import BAD_BROKER

_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|([0-9a-f]*:){2}[0-9a-f:.]*")


class Login(NamedTuple):
    user: str
    password: Secret


@dataclass(frozen=True)
class Address:
    host: str
    port: int | None
    encrypted: bool | None = None
    """What the scheme says, if there is one."""
    login: Login | None = None
    path: str = ""

    def __str__(self) -> str:
        return host_and_port(self.host, self.port)


@dataclass(frozen=True)
class Brokers(SettingValue):
    """One or more of `host:port` or `scheme://user:password@host:port`, in a list or separated by commas."""

    schema: ClassVar[Mapping[str, Any]] = {"type": ["string", "array"], "items": {"type": "string"}}
    schemes: ClassVar[Mapping[str, bool]]
    """Whether each means TLS."""
    ports: ClassVar[tuple[int, int]]
    """The usual port without TLS, and with it."""
    takes_path: ClassVar[bool] = False

    addresses: tuple[Address, ...]

    @classmethod
    def from_flow(cls, value: Text | list[Text], span: Span, checker: Checker) -> Self:
        entries = [entry.strip() for text in ([value] if isinstance(value, str) else value) for entry in _split(text)]
        if not any(entries):
            raise Mistake(BAD_BROKER, "this names no broker", span, f"expected {cls.expects}")
        return cls(tuple(cls._read(entry, span, checker) for entry in entries if entry))

    @classmethod
    def _read(cls, entry: str, span: Span, checker: Checker) -> Address:
        has_scheme = "://" in entry
        url = Url.from_flow(Text.written(entry if has_scheme else f"tcp://{entry}", span), span, checker)
        parts, shown = url.parts, str(url) if has_scheme else str(url).removeprefix("tcp://")
        if has_scheme and parts.scheme not in cls.schemes:
            raise Mistake(BAD_BROKER, f"unknown scheme `{parts.scheme}`", span, suggest(parts.scheme, cls.schemes))
        path = parts.path.removeprefix("/")
        if not _HOST.fullmatch(parts.hostname or "") or parts.port == 0:
            raise Mistake(BAD_BROKER, f"`{shown}` has no usable host and port", span, f"expected {cls.expects}")
        if parts.query or parts.fragment or (path and not cls.takes_path):
            raise Mistake(BAD_BROKER, f"`{shown}` has more than a broker's address", span, f"expected {cls.expects}")
        login = Login(unquote(parts.username), Secret(unquote(parts.password or ""))) if parts.username else None
        encrypted = cls.schemes[parts.scheme] if has_scheme else None
        return Address(parts.hostname or "", parts.port, encrypted, login, unquote(path))


def _split(text: str) -> list[str]:
    """A comma may also stand in a password, which runs from a scheme to an `@`."""
    return re.findall(r"(?:[^,]*://(?:(?!://).)*@)?[^,]+", text)
