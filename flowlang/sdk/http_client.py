"""The one HTTP client: a `requests` session with safe defaults, and its failures in the engine's terms."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3.exceptions
from requests.adapters import HTTPAdapter

from flowlang import redaction
from flowlang.sdk.clock import Clock
from flowlang.sdk.errors import TransientError, root_cause
from flowlang.sdk.network import Tls, is_loopback

MAX_REDIRECTS = 5
_CHUNK_BYTES = 65_536
_HEADERS_FOR_ANYONE = {"accept", "accept-encoding", "content-length", "content-type", "user-agent"}
_NOT_CONNECTED = (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError, urllib3.exceptions.SSLError)


def open_session(tls: Tls | None = None, *, connections: int = 1) -> requests.Session:
    """A session that keeps up to `connections` open to each host. Raises `StartError` if TLS files are unusable.

    It follows a redirect only if that keeps the method and the encryption, so treat a 3xx answer as a failure.
    """
    session = _Session()
    adapter = _Adapter(tls, connections)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


@contextmanager
def transient_failures(address: object) -> Iterator[None]:
    """Turn the failure of a call, or of reading its answer, into a `TransientError` that names the masked address."""
    try:
        yield
    except (OSError, urllib3.exceptions.HTTPError) as error:  # requests' own are OSErrors
        cause = getattr(error.args[0], "reason", None) if error.args else None
        answered = not isinstance(cause, _NOT_CONNECTED)
        what = "no complete answer from" if answered else "cannot connect to"
        raise TransientError(redaction.redact(f"{what} {address}: {_reason(error)}"), answered=answered) from None


def read_body(response: requests.Response, limit: int, seconds: float, clock: Clock) -> bytes:
    """A streamed body, or its beginning once that is longer than `limit`. Raises `TimeoutError` after `seconds`."""
    body, deadline = bytearray(), clock.monotonic() + seconds
    while len(body) <= limit and (chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True)):
        body += chunk
        if clock.monotonic() > deadline:
            raise TimeoutError
    return bytes(body)


def excerpt(text: str, length: int = 300) -> str:
    """The beginning of what a server said, on one line. Secrets are masked first, so that no half of one is left."""
    line = " ".join("".join(each if each.isprintable() else " " for each in redaction.redact(text)[:4096]).split())
    return line if len(line) <= length else f"{line[:length]}..."


def _reason(error: BaseException) -> str:
    if isinstance(error, requests.TooManyRedirects):
        return f"it redirected more than {MAX_REDIRECTS} times"
    if isinstance(error, requests.exceptions.ContentDecodingError | urllib3.exceptions.DecodeError):
        return "its compressed body is damaged"
    through = " (through the proxy)" if isinstance(error, requests.exceptions.ProxyError) else ""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLError):
        return root_cause(error)
    if isinstance(error, TimeoutError) or (isinstance(error, OSError) and error.strerror):
        return root_cause(error) + through
    return f"the connection closed early, or the answer is not HTTP{through}"


class _Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False  # it would read the environment and ~/.netrc for each call
        self.max_redirects = MAX_REDIRECTS
        self.headers["User-Agent"] = "flowlang"
        self.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        if not resp.is_redirect or (resp.status_code not in (307, 308) and resp.request.method not in ("GET", "HEAD")):
            return None
        try:
            target = super().get_redirect_target(resp)
            parts = urlsplit(urljoin(resp.url, target))
            _ = parts.port
        except ValueError:
            return None
        if parts.scheme not in ("https", urlsplit(resp.url).scheme):
            return None
        resp.close()  # requests would read the body, however long
        return target

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(response.url, prepared_request.url):  # type: ignore[no-untyped-call]
            for name in list(prepared_request.headers):
                if name.lower() not in _HEADERS_FOR_ANYONE:
                    del prepared_request.headers[name]


class _Adapter(HTTPAdapter):
    def __init__(self, tls: Tls | None, connections: int) -> None:
        super().__init__(pool_maxsize=connections)
        self._tls = tls or Tls()
        self._proxies: dict[str, dict[str, str]] = {}
        if tls:
            _ = self._ssl_context

    @cached_property
    def _ssl_context(self) -> ssl.SSLContext:
        return self._tls.client_context()

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        options["proxies"] = self._proxies_for(request.url or "")
        return super().send(request, *arguments, **options)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, True)
        return host, ({**pool, "ssl_context": self._ssl_context} if host["scheme"] == "https" else pool)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The context verifies. requests would add its own authorities to those that the flow names."""

    def _proxies_for(self, url: str) -> dict[str, str]:
        parts = urlsplit(url)
        if parts.netloc not in self._proxies:
            if len(self._proxies) > 1000:
                self._proxies.clear()
            host = parts.hostname or ""
            proxies = (
                {} if is_loopback(host) or host.endswith(".localhost") else requests.utils.get_environ_proxies(url)
            )
            self._proxies[parts.netloc] = proxies
            return proxies
        return self._proxies.get(parts.netloc, {})
