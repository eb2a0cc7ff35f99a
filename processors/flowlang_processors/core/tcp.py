"""Outgoing TCP connections."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from flowlang.sdk import Settings, Tls, TransientError, root_cause, setting
from flowlang.sdk.network import host_and_port

if TYPE_CHECKING:
    import socket

# A peer that vanishes without a word is noticed after about a minute.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class TcpSettings(Settings):
    """Mixed into each spec that calls a host and port. A spec may declare `port` again, to give it a default."""

    host: str = setting(
        "The server's name or IP address.",
        pattern=r"^(?:[A-Za-z0-9_-]{1,63}(?:\.[A-Za-z0-9_-]{1,63})*\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$(?!\n)",
        expects="a host's name or IP address, with no scheme or port",
    )
    port: int = setting("The server's port.", minimum=1, maximum=65535)
    tls: Tls | None = setting(
        "Use TLS: trust only this secret's `caFile`, or show its `certificateFile`.",
        default=None,
        name="sslAuthenticationConfigKey",
    )
    connection_timeout_millis: int = setting("How long to wait for a connection.", default=10_000, minimum=1)

    @property
    def address(self) -> str:
        return host_and_port(self.host, self.port)

    def load_certificates(self) -> None:
        """For a processor's `open`, so that a bad file refuses the start rather than each connection."""
        if self.tls:
            self.tls.client_context()

    def connect(self, *, encrypted: bool) -> "socket.socket":
        import socket

        with network_failures(f"cannot connect to {self.address}"):
            connection = socket.create_connection((self.host, self.port), self.connection_timeout_millis / 1000)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEP_ALIVE.items():
                if hasattr(socket, option):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            return self.encrypt(connection) if encrypted else connection

    def encrypt(self, connection: "socket.socket") -> "socket.socket":
        return (self.tls or Tls()).client_context().wrap_socket(connection, server_hostname=self.host)


@contextmanager
def network_failures(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TransientError(f"{what}: {root_cause(error)}") from None


def hang_up(connection: "socket.socket | None") -> None:
    """End a call that another thread is blocked in."""
    import socket

    if connection:
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath TLS, whose state is that thread's
