"""The IMAP side of `receiveMail`. The state says what has been read, so a person may look at the mailbox too."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from imapclient import SEEN, IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from flowlang.sdk import Batch, Context, Fetched, Idle, Source, Tls, TransientError, Unreadable, root_cause
from flowlang.sdk.network import host_and_port
from flowlang_processors.core.tcp import hang_up
from flowlang_processors.sbd.mail.mime import MAX_MAIL_BYTES, too_large
from flowlang_processors.sbd.mail.parse_mail import MailDecoder
from flowlang_processors.sbd.mail.receive_mail import ImapEncryption, ReceiveMail

_POSITION = "position"
_MAILS_TOGETHER = 200
_BYTES_TOGETHER = 8 * 2**20


class MailboxReader(Source):
    def __init__(self, spec: ReceiveMail, context: Context) -> None:
        assert spec.credentials
        self.decoder = MailDecoder(spec)
        self._spec, self._context = spec, context
        self._user, self._password = spec.credentials.reveal("userName"), spec.credentials.reveal("password")
        self._tls = None if spec.encryption is ImapEncryption.NONE else (spec.tls or Tls()).client_context()
        self._address = host_and_port(spec.host, spec.imap_port)
        self._client: Any = None
        self._mailbox = ""
        """Names the folder and its generation. A mail's number means nothing outside them."""
        self._unmarked = set[int]()

    def read(self) -> Iterator[Fetched | Idle]:
        context = self._context
        with self._failures_explained():
            self._connect()
            position, is_resumed = context.state.get(_POSITION), False
            while True:
                next_uid = self._select()
                if not position or position["mailbox"] != self._mailbox:
                    # What had been seen before the first visit is not ours. After it, everything is.
                    first_new, is_resumed = 1 if context.from_start else next_uid, False
                    position = {"mailbox": self._mailbox, "firstNew": first_new, "last": 0, "unmarked": []}
                if not is_resumed:
                    self._unmarked, is_resumed = set(position["unmarked"]), True
                    yield Fetched(Batch.of([], 0), {_POSITION: position}, self._marker(position["unmarked"]))
                for sizes in self._groups(self._waiting(position["last"], position["firstNew"])):
                    mails = self._fetch(sizes)
                    self._unmarked.update(mails)
                    position = {**position, "last": max(sizes), "unmarked": sorted(self._unmarked)}
                    unreadable = self._too_large(sizes)
                    yield Fetched(self._batch(mails), {_POSITION: position}, self._marker(list(mails)), unreadable)
                if context.once:
                    return
                yield Idle(self._spec.polling_frequency_seconds)

    def interrupt(self) -> None:
        # An idle connection stays, since marks may still be due on it.
        if (client := self._client) and not self._unmarked:
            hang_up(client.socket())

    def close(self) -> None:
        if client := self._client:
            self._client = None
            with suppress(OSError):
                client.shutdown()

    def _connect(self) -> None:
        spec = self._spec
        self.close()
        self._client = client = IMAPClient(
            spec.host,
            spec.imap_port,
            ssl=spec.encryption is ImapEncryption.TLS,
            ssl_context=self._tls,
            timeout=spec.receive_timeout_millis / 1000,
        )
        if spec.encryption is ImapEncryption.STARTTLS:
            client.starttls(self._tls)
        if f"{self._user}{self._password}".isascii():
            client.login(self._user, self._password)
        else:
            client.plain_login(self._user, self._password)
        if not client.folder_exists(spec.folder):
            raise TransientError(f"the mailbox at {self._address} has no folder `{spec.folder}`")
        if spec.move_to_folder and not client.folder_exists(spec.move_to_folder):
            client.create_folder(spec.move_to_folder)
        self._context.set_status(f"reading {spec.folder} at {self._address}")

    def _select(self) -> int:
        """Open the folder afresh, since it may have been replaced. Gives the number that its next mail will have."""
        selected = self._client.select_folder(self._spec.folder)
        self._mailbox = f"{self._spec.host}/{self._user}/{self._spec.folder}/{selected[b'UIDVALIDITY']}"
        return int(selected.get(b"UIDNEXT") or max(self._client.search(), default=0) + 1)

    def _waiting(self, last: int, first_new: int) -> list[int]:
        old_and_seen = f" NOT (SEEN UID 1:{first_new - 1})" if first_new > last + 1 else ""
        found = self._client.search(f"UNDELETED UID {last + 1}:*{old_and_seen}")
        return sorted(uid for uid in found if uid > last)  # `n:*` always holds the newest mail

    def _groups(self, uids: list[int]) -> Iterator[dict[int, int]]:
        """Sizes by number, for as many mails as are to be fetched together."""
        for start in range(0, len(uids), _MAILS_TOGETHER):
            group: dict[int, int] = {}
            for uid, size in self._items(uids[start : start + _MAILS_TOGETHER], "RFC822.SIZE").items():
                if group and sum(group.values()) + size > _BYTES_TOGETHER:
                    yield group
                    group = {}
                group[uid] = size
            if group:
                yield group

    def _fetch(self, sizes: dict[int, int]) -> dict[int, bytes]:
        return self._items([uid for uid, size in sizes.items() if size <= MAX_MAIL_BYTES], "BODY.PEEK[]")

    def _items(self, uids: list[int], item: str) -> dict[int, Any]:
        """In order, and without the mails that someone has deleted meanwhile."""
        answers, key = self._client.fetch(uids, [item]), item.replace(".PEEK", "").encode()
        return {uid: value for uid in uids if (value := answers.get(uid, {}).get(key)) is not None}

    def _too_large(self, sizes: dict[int, int]) -> list[Unreadable]:
        return [
            Unreadable(b"", f"{self._place(uid)}: {too_large(size)}; it stays in the mailbox")
            for uid, size in sizes.items()
            if size > MAX_MAIL_BYTES
        ]

    def _batch(self, mails: dict[int, bytes]) -> Batch:
        uids = list(mails)
        properties = [{"mailFolder": self._spec.folder, "mailUid": str(uid)} for uid in uids]
        return Batch.of(list(mails.values()), self._context.clock.now(), properties, lambda at: self._place(uids[at]))

    def _place(self, uid: int) -> str:
        return f"{self._spec.folder} UID {uid}"

    def _marker(self, uids: list[int]) -> partial[None] | None:
        return partial(self._mark, self._mailbox, uids) if uids else None

    def _mark(self, mailbox: str, uids: list[int]) -> None:
        if self._client is None or mailbox != self._mailbox:
            return  # the next connection finds them in the state
        with self._failures_explained():
            self._client.add_flags(uids, [SEEN], silent=True)
            if self._spec.move_to_folder:
                self._client.move(uids, self._spec.move_to_folder)
        self._unmarked.difference_update(uids)

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except LoginError:
            raise TransientError(f"the mailbox at {self._address} refused the login of `{self._user}`") from None
        except IMAPClient.AbortError:
            raise TransientError(f"lost the connection to the mailbox at {self._address}") from None
        except (IMAPClientError, OSError) as error:
            raise TransientError(f"cannot use the mailbox at {self._address}: {root_cause(error)}") from error
