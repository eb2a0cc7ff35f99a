"""Fill in a page's address, and fetch it."""

import re
from http.client import responses
from urllib.parse import quote, unquote

from flowlang.sdk import Context, TransientError
from flowlang.sdk.http_client import excerpt, open_session, read_body, transient_failures
from flowlang_processors.http.caller import retry_after
from flowlang_processors.http.values import Login
from flowlang_processors.opendcs.java_time import formatter
from flowlang_processors.opendcs.sources.read_from_web import VARIABLE, ReadFromWeb, name_of

_CONNECT_SECONDS = 10.0
_REST_WHEN_BUSY_SECONDS = 60.0


class PageFault(Exception):
    """The server was reached, but did not give this page."""

    def __init__(self, message: str, *, lasting: bool) -> None:
        super().__init__(message)
        self.lasting = lasting


class Pages:
    def __init__(self, spec: ReadFromWeb, context: Context) -> None:
        self._spec = spec
        self._context = context
        parts, logins = spec.url.parts, list(spec.logins.logins)
        if parts.username is not None:
            logins.append(Login.basic(unquote(parts.username), unquote(parts.password or "")))
        self._template = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
        self._query = {login.name: login.reveal() for login in logins if login.in_query}
        self._session = open_session(spec.tls)
        self._session.headers.update({login.name: login.reveal() for login in logins if not login.in_query})
        self._next_request = 0.0

    def close(self) -> None:
        self._session.close()

    def fetch(self, medium_id: str, since: float, until: float) -> tuple[bytes, str]:
        """A whole page, and its name for messages. Raises `PageFault` or `TransientError`."""
        spec, clock = self._spec, self._context.clock
        address = self._address(medium_id, since, until)
        name = excerpt(address.partition("?")[0]) + (
            f" for `{medium_id}`" if medium_id else ""
        )  # a query may hold a key
        if not medium_id.strip(".") and medium_id:
            raise PageFault(f"the medium id `{medium_id}` would lead to another address", lasting=True)
        if spec.max_requests_per_minute:
            clock.wait(self._context.stopping, max(0.0, self._next_request - clock.monotonic()))
            self._next_request = clock.monotonic() + 60 / spec.max_requests_per_minute
        try:
            with transient_failures(name):
                return self._get(address, name), name
        except TransientError as error:
            if error.answered:
                raise PageFault(str(error), lasting=False) from None
            raise

    def _address(self, medium_id: str, since: float, until: float) -> str:
        spec, times = self._spec, {"SINCE": since, "UNTIL": until, "DATE": self._context.clock.now()}

        def fill(variable: re.Match[str]) -> str:
            if (name := name_of(variable)) == "MEDIUMID":
                return quote(medium_id, safe="")
            write = formatter(variable["pattern"] or spec.since_format.text, spec.since_time_zone.tzinfo)
            return quote(write(times[name]), safe="/:%,&=")  # the flow's own pattern may spell a path or a query

        return VARIABLE.sub(fill, self._template)

    def _get(self, address: str, name: str) -> bytes:
        clock, limit, seconds = (
            self._context.clock,
            self._spec.max_response_bytes,
            self._spec.receive_timeout_millis / 1000,
        )
        timeouts = (min(seconds, _CONNECT_SECONDS), seconds)
        with self._session.get(address, params=self._query, stream=True, timeout=timeouts) as response:
            status = response.status_code
            answer = f"{name} answered {status} {responses.get(status, '')}".rstrip()
            if status == 429:
                raise TransientError(answer, retry_after=retry_after(response, clock) or _REST_WHEN_BUSY_SECONDS)
            if not 200 <= status < 300:
                raise PageFault(answer, lasting=status < 500 and status != 408)
            if len(page := read_body(response, limit, seconds, clock)) > limit:
                raise PageFault(f"{name} is larger than `maxResponseBytes` ({limit:,})", lasting=True)
            return page
