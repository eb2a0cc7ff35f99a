"""The safe defaults of every connection: where a listener binds, who may reach it, and TLS."""

import ipaddress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self
from weakref import WeakValueDictionary

from flowlang.diagnostics import Mistake, Span, Text, codes
from flowlang.sdk.checker import Checker
from flowlang.sdk.errors import StartError, root_cause
from flowlang.sdk.secret import Credentials, Secret
from flowlang.sdk.settings import Settings, SettingValue, call, setting

if TYPE_CHECKING:
    import socket
    import ssl

bound: "WeakValueDictionary[tuple[str, int], socket.socket]" = WeakValueDictionary()
"""This process's listening sockets, for the engine to share with worker processes."""
inherited: dict[tuple[str, int], int] = {}
"""In a worker process, their descriptors."""


@dataclass(frozen=True)
class Tls(SettingValue):
    """The type of `sslAuthenticationConfigKey`: a secret with `certificateFile`, `keyFile`, `keyPassword`, `caFile`."""

    expects = "the key of a secret that names certificate files"

    certificate_file: Path | None = None
    key_file: Path | None = None
    key_password: Secret | None = None
    ca_file: Path | None = None
    _contents: tuple[int, ...] = ()  # so that a renewed certificate counts as a change

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        tls = cls.of(Credentials.from_flow(value, span, checker))
        if not tls.certificate_file and not tls.ca_file:
            message = f"the secret `{value}` has no `certificateFile` or `caFile`"
            raise Mistake(codes.MISSING_SECRET, message, span, "name PEM files, relative to the secret's file")
        return replace(tls, _contents=tuple(hash(checker.read(path, span).text) for path in tls._files))

    @classmethod
    def of(cls, secret: Credentials) -> Self:
        certificate, key, authority = map(secret.path, ("certificateFile", "keyFile", "caFile"))
        password = secret.reveal("keyPassword")
        return cls(certificate, key, Secret(password) if password else None, authority)

    @property
    def _files(self) -> list[Path]:
        return [path for path in (self.certificate_file, self.key_file, self.ca_file) if path]

    def client_context(self) -> "ssl.SSLContext":
        """Verifies the server, against `caFile` if there is one, and shows our certificate if there is one."""
        import ssl

        return self._loaded(ssl.Purpose.SERVER_AUTH)

    def server_context(self) -> "ssl.SSLContext":
        """With a `caFile`, admits only clients whose certificate it signed."""
        import ssl

        context = self._loaded(ssl.Purpose.CLIENT_AUTH)
        if self.ca_file:
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def _loaded(self, purpose: "ssl.Purpose") -> "ssl.SSLContext":
        import ssl

        try:
            context = ssl.create_default_context(purpose, cafile=self.ca_file)
            if self.certificate_file:
                password = self.key_password.reveal() if self.key_password else ""
                context.load_cert_chain(self.certificate_file, self.key_file, password)
        except OSError as error:
            files = ", ".join(map(str, self._files))
            raise StartError(f"cannot load the TLS files {files}: {root_cause(error)}") from error
        return context


@dataclass(frozen=True)
class Network(SettingValue):
    expects = 'an IP address or a network such as "10.1.0.0/16"'

    addresses: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        try:
            return cls(ipaddress.ip_network(str(value).strip(), strict=False))
        except ValueError:
            raise Mistake(codes.BAD_VALUE, f"`{value}` is not a network", span, f"expected {cls.expects}") from None


def host_and_port(host: str, port: int | None) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class ListenerSettings(Settings):
    """Mixed into each spec that opens a port. A spec may declare `port` again, to give it a default."""

    host: str = setting("The address to listen on. Any but a loopback one needs a guard.", default="127.0.0.1")
    port: int = setting("The port to listen on.", minimum=1, maximum=65535)
    allowed_senders: tuple[Network, ...] = call("allowFrom", "Admit only senders from this address or network.")
    tls: Tls | None = setting(
        "Serve TLS with this secret's `certificateFile` and `keyFile`. Its `caFile` demands client certificates.",
        default=None,
        name="sslAuthenticationConfigKey",
    )

    def authenticates(self) -> bool:
        """Whether each sender must prove who it is. A spec with a login of its own extends this."""
        return self.tls is not None and self.tls.ca_file is not None

    def check(self, checker: Checker) -> None:
        if self.tls and not self.tls.certificate_file:
            checker.report(
                codes.MISSING_SECRET, "a listener's TLS secret needs a `certificateFile`", self.span_of("tls")
            )
        if not (self.is_loopback or self.allowed_senders or self.authenticates()):
            help = 'add authentication, or name the senders: `allowFrom("10.1.0.0/16")`'
            message = f"anyone who can reach {self.host or 'this machine'} could use this listener"
            checker.report(codes.OPEN_LISTENER, message, self.span_of("host"), help)
        super().check(checker)

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    def admits(self, sender: str) -> bool:
        """Whether the allow-list lets this IP address in."""
        if not self.allowed_senders:
            return True
        address = ipaddress.ip_address(sender)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network.addresses for network in self.allowed_senders)

    def bind(self) -> "socket.socket":
        import os
        import socket

        address = self.host, self.port
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            if address in inherited:
                return socket.socket(fileno=inherited.pop(address))
            bound[address] = listening = socket.create_server(address, family=family, backlog=1024)
            return listening
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
            raise StartError(f"cannot listen on {self.host}:{self.port}: {reason}") from error
