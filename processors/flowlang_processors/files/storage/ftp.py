"""FTP, plain or with explicit TLS, on the standard library."""

import ftplib
import posixpath
import ssl
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from flowlang.sdk import Tls
from flowlang_processors.core.tcp import hang_up
from flowlang_processors.files.storage.base import Entry, Kind, Stamp, Storage, join

if TYPE_CHECKING:
    from flowlang_processors.files.location import Location

_NOT_UNDERSTOOD = ("500", "502")
_KINDS = {"file": Kind.FILE, "dir": Kind.FOLDER}


class _SecureFtp(ftplib.FTP_TLS):
    """Transfers resume the TLS session of the control connection, as most servers demand."""

    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> Any:
        connection, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        return self.context.wrap_socket(connection, server_hostname=self.host, session=self.sock.session), size


class FtpStorage(Storage):
    driver_errors = (ftplib.Error, UnicodeError)

    def __init__(self, location: "Location") -> None:
        self._location = location
        self._is_secure = location.protocol.name == "FTPS"
        self._host, self._port = location.host or "", location.port or 21
        self.address = f"{location.protocol.name.lower()}://{self._host}:{self._port}"
        self._connection: ftplib.FTP | None = None
        self._home = "/"
        self._has_mlsd = True

    @property
    def _ftp(self) -> ftplib.FTP:
        return self._connection or self._connect()

    def _connect(self) -> ftplib.FTP:
        location, secret = self._location, self._location.credentials
        ftp = _SecureFtp(context=(location.tls or Tls()).client_context()) if self._is_secure else ftplib.FTP()
        self._connection = ftp
        ftp.connect(self._host, self._port, location.connection_timeout_millis / 1000)
        assert ftp.sock is not None
        ftp.timeout = location.receive_timeout_millis / 1000
        ftp.sock.settimeout(ftp.timeout)
        if isinstance(ftp, _SecureFtp):
            ftp.auth()
        user = (secret and secret.reveal("userName")) or "anonymous"
        try:
            ftp.login(user, (secret and secret.reveal("password")) or "")
        except ftplib.error_perm as refusal:
            raise ConnectionError(f"the server refused the login of `{user}`: {refusal}") from None
        if isinstance(ftp, _SecureFtp):
            ftp.prot_p()
        self._home = ftp.pwd()
        ftp.voidcmd("TYPE I")
        return ftp

    def stat(self, path: str) -> Entry | None:
        if self._connection:  # every job starts here, and a server drops a connection that has been idle
            try:
                return self._stat(path)
            except (EOFError, ConnectionError, ftplib.error_temp, ssl.SSLError):
                if not self._connection:
                    raise
                self.close()
        return self._stat(path)

    def _stat(self, path: str) -> Entry | None:
        ftp = self._ftp
        with suppress(ftplib.error_perm):
            size = ftp.size(path) or 0
            return Entry(path, Kind.FILE, Stamp(size, _nanoseconds(ftp.voidcmd(f"MDTM {path}").split()[-1])))
        try:
            ftp.cwd(path)
        except ftplib.error_perm:
            return None
        ftp.cwd(self._home)
        return Entry(path, Kind.FOLDER, Stamp(0, 0))

    def list(self, folder: str) -> Iterator[Entry]:
        ftp = self._ftp
        try:
            listed = dict(ftp.mlsd(folder)) if self._has_mlsd else {name: {} for name in ftp.nlst(folder)}
        except ftplib.error_perm as refusal:
            if not (self._has_mlsd and str(refusal).startswith(_NOT_UNDERSTOOD)):
                raise _refused(refusal) from None
            self._has_mlsd = False
            yield from self.list(folder)
            return
        finally:
            with suppress(OSError, EOFError, AttributeError):
                ftp.voidcmd("TYPE I")  # a listing switches to text
        for name, facts in listed.items():
            name, kind = posixpath.basename(name), facts.get("type", "").lower()
            if name in ("", ".", "..") or kind in ("cdir", "pdir"):
                continue
            if kind == "dir" or (kind == "file" and {"size", "modify"} <= facts.keys()):
                stamp = Stamp(int(facts.get("size", 0)), _nanoseconds(facts.get("modify", "")))
                yield Entry(join(folder, name), _KINDS[kind], stamp)
            elif (entry := self._stat(join(folder, name))) and (entry.kind is Kind.FILE or not kind):
                yield entry

    def read(self, path: str, offset: int, length: int) -> bytes:
        ftp = self._ftp
        try:
            connection = ftp.transfercmd(f"RETR {path}", offset or None)
        except ftplib.error_perm as refusal:
            if (entry := self._stat(path)) is None:
                raise FileNotFoundError(path) from None
            if entry.stamp.size <= offset:
                return b""
            raise _refused(refusal) from None
        with connection, connection.makefile("rb") as transfer:
            data = transfer.read(length)
            is_complete = len(data) < length
            if is_complete and isinstance(connection, ssl.SSLSocket):
                with suppress(OSError):
                    connection.unwrap()
        if is_complete:
            ftp.voidresp()
        else:
            self._abandon_transfer()
        return data

    def _abandon_transfer(self) -> None:
        try:
            self._ftp.voidresp()
        except (ftplib.Error, OSError, EOFError):
            self.close()  # servers differ in how many answers follow

    def append(self, path: str, chunks: Iterable[bytes]) -> None:
        self._upload(f"APPE {path}", chunks)

    def stage(self, temporary: str, content: Iterable[bytes]) -> None:
        self._upload(f"STOR {temporary}", content)

    def _upload(self, command: str, chunks: Iterable[bytes]) -> None:
        ftp = self._ftp
        with ftp.transfercmd(command) as connection:
            for chunk in chunks:
                connection.sendall(chunk)
            if isinstance(connection, ssl.SSLSocket):
                connection.unwrap()
        ftp.voidresp()

    def rename(self, path: str, target: str, *, overwrite: bool = False) -> None:
        if not overwrite and self.stat(target):
            raise FileExistsError(target)
        self._ftp.rename(path, target)

    def remove(self, path: str) -> None:
        if self.stat(path):
            self._ftp.delete(path)

    def make_folder(self, path: str) -> None:
        self._ftp.mkd(path)

    def close(self) -> None:
        ftp, self._connection = self._connection, None
        if ftp and ftp.sock:
            hang_up(ftp.sock)
            ftp.close()

    def explain(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({error.verify_message}); `sslAuthenticationConfigKey` names a CA"
        if isinstance(error, UnicodeError):
            return "the server has a name that is not UTF-8"
        return f"the server answered: {error}" if isinstance(error, ftplib.Error) else super().explain(error)


def _refused(refusal: ftplib.Error) -> PermissionError:
    return PermissionError(f"the server answered: {refusal}")


def _nanoseconds(time: str) -> int:
    """Whole seconds, since a listing and a question about one file may differ in the fraction."""
    try:
        return int(datetime.strptime(time[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()) * 10**9
    except ValueError:
        return 0
