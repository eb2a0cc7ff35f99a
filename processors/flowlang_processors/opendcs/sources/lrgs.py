"""A running `receiveFromLrgs`."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from zlib import crc32

from flowlang.sdk import Batch, Context, Fetched, Idle, Source, StartError, TransientError
from flowlang_processors.core.tcp import hang_up, network_failures
from flowlang_processors.opendcs.framer import Framer
from flowlang_processors.opendcs.framing import Framing
from flowlang_processors.opendcs.headers import GOES, HEADER_PROPERTY, Header
from flowlang_processors.opendcs.sources import dds
from flowlang_processors.opendcs.sources.dds import DdsClient, Refusal, dds_time
from flowlang_processors.opendcs.sources.delivered import Delivered
from flowlang_processors.opendcs.sources.receive_from_lrgs import Encryption, ReceiveFromLrgs
from flowlang_processors.opendcs.sources.rehearsal import framed
from flowlang_processors.opendcs.sources.runs import report_repeats, runs

_REST_AFTER_REFUSAL_SECONDS = 60.0  # servers suspend an account after a few failed logins
_MAX_LIST_BYTES = dds.MAX_BODY_BYTES - 64


class LrgsSource(Source):
    def __init__(self, spec: ReceiveFromLrgs, context: Context) -> None:
        self._spec = spec
        self._context = context
        wanted, criteria = spec.retrieval, spec.criteria
        self._retrieval = replace(wanted, since=wanted.since or criteria.since, until=wanted.until or criteria.until)
        self._framer = Framer(Framing(spec.span))
        self._single = spec.single or criteria.single
        self._client: DdsClient | None = None

    def open(self) -> None:
        self._spec.load_certificates()

    def interrupt(self) -> None:
        if client := self._client:
            hang_up(client.connection)

    def rehearse(self, data: bytes, properties: dict[str, str]) -> list[Fetched]:
        return framed(data, self._spec.retrieval.framing)

    def read(self) -> Iterator[Fetched | Idle]:
        return runs(self._context, self._run, self._retrieval.schedule)

    def _run(self) -> Iterator[Fetched | Idle]:
        spec, context = self._spec, self._context
        if self._retrieval.medium_ids == () and not spec.criteria.lines:
            context.log.warning("the network lists are empty, so there is nothing to ask for")
            return
        delivered = Delivered(context, self._retrieval, spec.overlap_seconds)
        encryption = spec.encryption or (Encryption.TLS if spec.tls else Encryption.NONE)
        self._client = client = DdsClient(spec.connect(encrypted=encryption is Encryption.TLS))
        try:
            with network_failures(f"lost the LRGS at {spec.address}"):
                client.connection.settimeout(spec.receive_timeout_millis / 1000)
                if encryption is Encryption.START_TLS:
                    client.start_tls(spec.encrypt)
                self._log_in(client)
                context.set_status(f"connected to {spec.address}")
                while not (yield from self._search(client, delivered)):
                    context.log.info("not all its messages have GOES headers, so it is asked for one at a time")
                    self._single = True
            client.goodbye()
        except Refusal as refusal:
            raise self._explained(refusal) from None
        finally:
            self._client = None
            client.connection.close()

    def _log_in(self, client: DdsClient) -> None:
        spec = self._spec
        password = spec.credentials.reveal("password") if spec.credentials else None
        assert spec.user
        if password:
            client.log_in(spec.user, password, self._context.clock.now())
        else:
            client.hello(spec.user)

    def _search(self, client: DdsClient, delivered: Delivered) -> Generator[Fetched | Idle, None, bool]:
        """Gives false if a block could not be divided into messages."""
        context, repeats = self._context, 0
        lists = [f"NETWORKLIST: {name}" for name in _put_lists(client, self._retrieval.medium_ids or ())]
        times = [f"DRS_SINCE: {dds_time(delivered.since)}", *self._until()]
        client.search([*times, *lists, *self._spec.criteria.lines, "ASCENDING_TIME: true"])
        while not context.stopping.is_set():
            try:
                found = self._next(client)
            except Refusal as refusal:
                if refusal.code not in (dds.NOTHING_NOW, *dds.UNTIL_REACHED):
                    raise
                if checkpoint := delivered.checkpoint():
                    yield Fetched(Batch.of([], context.clock.now()), checkpoint)
                if refusal.code != dds.NOTHING_NOW:
                    break
                yield Idle(self._spec.polling_frequency_seconds)
                continue
            if found is None:
                return False
            messages, kind = found
            new = delivered.admit(messages, kind, in_order=True)
            repeats += len(messages) - len(new)
            if new:
                properties = self._retrieval.framing.properties() | {HEADER_PROPERTY: kind.name}
                batch = Batch.of(new, context.clock.now(), properties, lambda _: f"the LRGS at {self._spec.address}")
                yield Fetched(batch, delivered.checkpoint(), partial=True)
            elif not messages:
                yield Idle(self._spec.polling_frequency_seconds)
        report_repeats(context, repeats)
        return True

    def _until(self) -> list[str]:
        context, retrieval = self._context, self._retrieval
        now = context.clock.now()
        until = retrieval.until.at(now) if retrieval.until else None
        if context.once or retrieval.schedule:
            until = min(until or now, now)
        # The server's own `now` spares waiting for a clock that is behind ours.
        return [] if until is None else [f"DRS_UNTIL: {'now' if until == now else dds_time(until)}"]

    def _next(self, client: DdsClient) -> tuple[list[bytes], Header] | None:
        if not self._single:
            cut = self._framer.cut(client.next_block(), last=True)
            return None if cut.unreadable else (cut.messages, Header.GOES)
        message = client.next_message()
        if GOES.match(message) or not message:
            return [message] if message else [], Header.GOES
        return [message], Header.IRIDIUM if message.startswith(b"ID=") else self._retrieval.framing.header

    def _explained(self, refusal: Refusal) -> Exception:
        message = f"the LRGS at {self._spec.address} {refusal}"
        if refusal.code not in dds.OUR_FAULTS:
            return TransientError(message)
        if refusal.code in dds.LOGIN_REFUSED:
            message += "; check `authenticationConfigKey`, and that both clocks agree within 20 minutes"
        if self._context.once:
            return StartError(message)
        return TransientError(message, retry_after=_REST_AFTER_REFUSAL_SECONDS)


def _put_lists(client: DdsClient, medium_ids: Sequence[str]) -> Iterator[str]:
    """A server keeps a user's lists by name, so each is named for its content: two flows cannot mix theirs up."""
    text = "".join(f"{each}:{each}\n" for each in map(str.upper, medium_ids)).encode()
    while text:
        end = text.rfind(b"\n", 0, _MAX_LIST_BYTES) + 1 or len(text)
        part, text = text[:end], text[end:]
        client.put_list(name := f"flowlang-{crc32(part):08x}.nl", part)
        yield name
