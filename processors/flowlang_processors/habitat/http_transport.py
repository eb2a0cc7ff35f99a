"""The built-in transport: one HTTP request, answered by an endless stream of JSON lines."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial

import msgspec
import requests

from flowlang.sdk import TransientError, to_json
from flowlang.sdk.calls import CallThreads
from flowlang.sdk.http_client import excerpt, open_session, transient_failures
from flowlang.sdk.network import host_and_port
from flowlang_processors.habitat import wire
from flowlang_processors.habitat.transport import Frame, MalformedFrame, Subscription

_READ_BYTES = 2**18
_HEARTBEATS_IN_A_TIMEOUT = 4
_HEADERS = {"Content-Type": "application/json", "Accept": wire.CONTENT_TYPE, "Accept-Encoding": "identity"}
_decoder: msgspec.json.Decoder[Frame | wire.Heartbeat] = msgspec.json.Decoder(Frame | wire.Heartbeat)


class HttpTransport:
    def __init__(self) -> None:
        self._interrupted: Future[requests.Response] = Future()
        self._response: requests.Response | None = None

    def stream(self, subscription: Subscription) -> Iterator[Sequence[Frame]]:
        with open_session(subscription.tls) as session, self._connect(session, subscription) as response:
            self._response = response
            if not self._interrupted.done():
                _check_head(response)
                yield from read_frames(_chunks(response))

    def interrupt(self) -> None:
        self._interrupted.set_exception(TransientError("interrupted"))
        if self._response is not None:
            with suppress(OSError, RuntimeError, ValueError):  # it has closed already
                self._response.raw.shutdown()

    def _connect(self, session: requests.Session, subscription: Subscription) -> requests.Response:
        """Until the head arrives requests offers no socket to shut, so that part runs where it can be abandoned."""
        calls = CallThreads("habitat", 1)
        answer = calls.submit(partial(_post, session, subscription))
        calls.finish()
        wait((answer, self._interrupted), return_when=FIRST_COMPLETED)
        if answer.done():
            return answer.result()
        answer.add_done_callback(lambda late: None if late.exception() else late.result().close())
        return self._interrupted.result()


def _post(session: requests.Session, subscription: Subscription) -> requests.Response:
    address = host_and_port(subscription.host, subscription.port)
    heartbeat_millis = max(1, int(subscription.receive_timeout_seconds * 1000 / _HEARTBEATS_IN_A_TIMEOUT))
    with transient_failures("it"):
        return session.post(
            f"{'https' if subscription.encrypted else 'http'}://{address}{wire.PATH}",
            data=to_json(wire.StreamRequest(subscription.username, heartbeat_millis, list(subscription.queries))),
            headers=_HEADERS,
            timeout=(subscription.connection_timeout_seconds, subscription.receive_timeout_seconds),
            stream=True,
            allow_redirects=False,
        )


def _check_head(response: requests.Response) -> None:
    if response.status_code != requests.codes.ok:
        said = excerpt(next(_chunks(response), b"").decode(errors="replace"))
        raise TransientError(f"it answered with HTTP status {response.status_code} {said}".rstrip())
    if not response.headers.get("Content-Type", "").lower().startswith(wire.CONTENT_TYPE):
        raise TransientError(f"it is not a Sampler gateway: its answer is not {wire.CONTENT_TYPE}")


def _chunks(response: requests.Response) -> Iterator[bytes]:
    with transient_failures("it"):
        while chunk := response.raw.read1(_READ_BYTES, decode_content=False):
            yield chunk


def read_frames(chunks: Iterator[bytes]) -> Iterator[list[Frame]]:
    """The frames in each chunk, from the first heartbeat of a primary until the stream ends or goes wrong."""
    is_primary = False
    for lines in _whole_lines(chunks):
        frames, fault = [], None
        try:
            for frame in map(_decode, lines):
                if isinstance(frame, wire.Heartbeat):
                    if frame.role != wire.Role.PRIMARY.value:
                        raise TransientError(f"its role is {excerpt(frame.role, 40)}, not PRIMARY")
                    is_primary = True
                elif not is_primary:
                    raise MalformedFrame("it sent data before a heartbeat with its role")
                else:
                    frames.append(frame)
        except TransientError as error:
            fault = error
        if frames or not fault:
            yield frames
        if fault:
            raise fault


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    unfinished = bytearray()
    for chunk in chunks:
        first, *others = chunk.split(b"\n")
        unfinished += first
        if len(unfinished) > wire.MAX_FRAME_BYTES:
            limit = f"{wire.MAX_FRAME_BYTES // 2**20} MiB"
            raise MalformedFrame(f"it sent a frame of more than {limit}: divide the query into smaller ones")
        if others:
            lines = [line for line in (bytes(unfinished), *others[:-1]) if line and not line.isspace()]
            unfinished = bytearray(others[-1])
            if lines:
                yield lines


def _decode(line: bytes) -> Frame | wire.Heartbeat:
    try:
        return _decoder.decode(line)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise MalformedFrame(f"it sent a line that {wire.explain(error)}: {_beginning(line)}") from None


def _beginning(line: bytes) -> str:
    return excerpt(line[:1000].decode(errors="replace"), 100)
