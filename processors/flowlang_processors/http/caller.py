"""A running `restRequest`: makes one call, and says what its answer means."""

from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import Any
from urllib.parse import urlencode

import requests

from flowlang.sdk import Clock, Context, Envelope, Message, PermanentError, Request, TransientError, describe, to_json
from flowlang.sdk.http_client import excerpt, open_session, read_body, transient_failures
from flowlang_processors.http import bodies
from flowlang_processors.http.request_settings import RequestSettings
from flowlang_processors.http.target import Target
from flowlang_processors.http.values import BODY_METHODS

MAX_RETRY_AFTER_SECONDS = 3600.0
_ABOUT_THE_CALLER = frozenset({401, 407, 429})
"""These say nothing about the message, so the one behind it is not tried instead."""
_TRANSIENT = _ABOUT_THE_CALLER | {403, 408, 425}
_NOT_FORWARDED = bodies.FRAMING_HEADERS | {"content-encoding", "set-cookie", "www-authenticate", "proxy-authenticate"}


class Caller(Request):
    def __init__(self, spec: RequestSettings, context: Context) -> None:
        self.concurrency = spec.concurrency
        self._spec = spec
        self._clock = context.clock
        self._target = Target(spec, context)
        self._method = spec.default_method.name
        self._timeouts = (spec.connection_timeout_millis / 1000, spec.receive_timeout_millis / 1000)
        self._transient = _TRANSIENT | spec.transient_status_codes.codes
        if not self._target.is_computed:
            self._transient |= {404, 405}
        written = [each.value for each in spec.headers if each.name.lower() == "content-type"]
        self._content_type = written[0] if written else spec.default_entity_content_type

    def open(self) -> None:
        self._session = open_session(self._spec.tls, connections=self.concurrency)
        if self._spec.default_accepted_content_type:
            self._session.headers["Accept"] = self._spec.default_accepted_content_type

    def close(self) -> None:
        self._session.close()

    def send(self, payload: Any, envelope: Envelope) -> Message:
        request = self._prepare(payload, envelope)
        where = str(request.url).partition("?")[0]  # a query may hold a key
        with (
            transient_failures(where),
            self._session.send(request, stream=True, timeout=self._timeouts, proxies={}) as response,
        ):
            status = response.status_code
            if self._is_failure(status):
                raise self._failure(response, where)
            body = self._read(response, self._spec.max_response_bytes)
        if len(body) > self._spec.max_response_bytes:
            limit = f"`maxResponseBytes` ({self._spec.max_response_bytes:,})"
            raise PermanentError(f"{where} answered {status}, but with a response larger than {limit}")

        content_type = response.headers.get("Content-Type", "")
        properties = {"httpStatus": str(status), "contentType": content_type}
        if (wanted := self._spec.response_headers_to_forward).names:
            for name, value in response.headers.items():
                if name in wanted and name.lower() not in _NOT_FORWARDED:
                    properties[bodies.RESPONSE_HEADER + name] = value
        return Message(
            self._payload(body, bodies.media_type(content_type), where), envelope.with_properties(properties)
        )

    def _prepare(self, payload: Any, envelope: Envelope) -> requests.PreparedRequest:
        """`Session.request` would parse the address and merge its settings again for each message."""
        request = requests.PreparedRequest()
        request.method, request.url = self._method, self._target.address(payload, envelope)
        request.prepare_headers(self._session.headers)
        if self._method in BODY_METHODS:
            request.body, content_type = self._body(payload, envelope)
            request.headers["Content-Type"] = bodies.header_value(content_type)
            request.headers["Content-Length"] = str(len(request.body))
        request.headers.update(self._target.headers(payload, envelope))
        request.prepare_cookies(self._session.cookies)
        return request

    def _body(self, payload: Any, envelope: Envelope) -> tuple[bytes, str]:
        if not self._content_type:
            return bodies.encode_body(payload, envelope.properties)
        media = bodies.media_type(self._content_type)
        if isinstance(payload, bytes):
            return payload, self._content_type
        if isinstance(payload, str):
            return bodies.encode_text(payload, media.charset or "utf-8"), self._content_type
        if media.name == bodies.FORM and isinstance(payload, dict):
            return _form(payload), self._content_type
        if media.is_json or media.name == "text/plain":
            return to_json(payload), self._content_type
        if media.name in bodies.JSON_LINES:
            records = payload if isinstance(payload, list) else [payload]
            return b"".join(to_json(record) + b"\n" for record in records), self._content_type
        raise PermanentError(f"the payload is {describe(payload)}; turn it into {media.name} text before it is sent")

    def _read(self, response: requests.Response, limit: int) -> bytes:
        return read_body(response, limit, self._timeouts[1], self._clock)

    def _payload(self, body: bytes, media: bodies.MediaType, where: str) -> Any:
        try:
            if self._spec.process_response_body_as_text:
                return bodies.decode_text(body, media)
            return bodies.decode_body(body, media) if body else None
        except PermanentError as error:
            if self._method == "GET":
                raise PermanentError(f"the response of {where} cannot be read: {error}") from None
            return body  # the message was delivered, and a dead letter would have it delivered again

    def _is_failure(self, status: int) -> bool:
        spec = self._spec
        if status in spec.transient_status_codes.codes or status in spec.permanent_status_codes.codes:
            return True
        return not 200 <= status < 300 and status not in spec.accepted_status_codes.codes

    def _failure(self, response: requests.Response, where: str) -> Exception:
        status = response.status_code
        message = f"{where} answered {status} {responses.get(status, '')}".rstrip()
        if response.is_redirect:
            elsewhere = excerpt(response.headers["Location"].partition("?")[0])
            message += f", and its redirect to {elsewhere} is not safe to follow; correct `address`"
        else:
            try:
                with transient_failures(where):
                    said = excerpt(self._read(response, 4096).decode(errors="replace"))
            except TransientError:
                said = ""  # the status decides, even if its explanation is cut short
            message += f": {said}" if said else ""
        if status in self._spec.permanent_status_codes.codes or (400 <= status < 500 and status not in self._transient):
            return PermanentError(message)
        wait = retry_after(response, self._clock)
        return TransientError(message, answered=status not in _ABOUT_THE_CALLER, retry_after=wait)


def retry_after(response: requests.Response, clock: Clock) -> float:
    """The seconds that the server asks us to wait, or 0."""
    header = response.headers.get("Retry-After", "").strip()
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - clock.now() if date else float(header or 0)
    except (ValueError, OverflowError):
        return 0.0
    return min(seconds, MAX_RETRY_AFTER_SECONDS) if seconds > 0 else 0.0


def _form(fields: dict[str, Any]) -> bytes:
    pairs = [
        (name, value if isinstance(value, str | bytes) else to_json(value))
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]
    return urlencode(pairs, errors="replace").encode()
