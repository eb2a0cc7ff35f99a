import asyncio
import logging
import re
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ipaddress import ip_network

import pytest
import uvloop
from hypothesis import given
from hypothesis import strategies as st

from flowlang.sdk import Clock, ListenerSettings, StartError, Tls, http_connection, http_server
from flowlang.sdk.http_messages import read_body, respond
from flowlang.sdk.network import Network
from support.command import eventually, free_port, is_listening
from support.http import call, connect, read_until_closed
from support.secrets import Authority

POST = b"POST /a HTTP/1.1\r\nHost: localhost\r\n"


class Host(ExitStack):
    """The part of a processor's context that the server uses."""

    clock, log = Clock(), logging.getLogger("test")

    def __init__(self):
        super().__init__()
        self.port, self._shared, self.loop = free_port(), {}, uvloop.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.callback(self.loop.call_soon_threadsafe, self.loop.stop)

    def shared(self, key, create):
        if key not in self._shared:
            self._shared[key] = self.enter_context(create())
        return self._shared[key]

    def run_async(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def mount(self, path, app, hosts=(), **settings):
        return http_server.mount(self, ListenerSettings(None, port=self.port, **settings), path, app, hosts=hosts)

    def serve(self, *arguments, **settings):
        mount = self.mount(*arguments, **settings)
        mount.serve()
        return mount


@pytest.fixture
def host():
    with Host() as host:
        yield host


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def saying(text):
    async def app(scope, receive, send):
        await respond(send, 200, text + await read_body(scope, receive, 1000))

    return app


def test_paths_share_a_port(host):
    host.serve("/a", saying(b"a"))
    assert call(host.port, "/b").status == 404
    host.serve(None, saying(b"any"))
    assert [call(host.port, path).body for path in ("/a", "/a/", "/b", "/")] == [b"a", b"a", b"any", b"any"]


def test_a_taken_port_is_a_start_error(host):
    host.serve("/a", saying(b"a"))
    with Host() as second:
        second.port = host.port
        with pytest.raises(StartError, match=f"127.0.0.1:{host.port}: Address already in use"):
            second.mount("/a", saying(b"b"))


def test_requests_wait_for_a_mount_that_is_open_but_not_serving(host):
    first, second = host.mount("/a", saying(b"a")), host.mount("/b", saying(b"b"))
    early = [connect(host.port, b"GET /%s HTTP/1.0\r\n\r\n" % path) for path in (b"a", b"b")]
    first.serve()
    assert read_until_closed(early[0]).endswith(b"\r\n\r\na")
    second.serve()
    assert read_until_closed(early[1]).endswith(b"\r\n\r\nb")


def test_no_request_fails_while_mounts_replace_each_other(host, pool):
    current = host.serve("/a", saying(b"0"))
    statuses = pool.submit(lambda: {call(host.port, "/a").status for _ in range(150)})
    while not statuses.done():
        old, current = current, host.serve("/a", saying(b"new"))
        old.close()
    assert statuses.result() == {200}


def test_a_mount_that_never_served_leaves_the_old_one_alone(host):
    host.serve("/a", saying(b"old"))
    host.mount("/a", saying(b"new")).close()
    assert call(host.port, "/a").body == b"old"


def test_closing_finishes_requests_in_progress_and_asks_others_to_retry(host, pool):
    mount = host.serve("/a", saying(b"got "))
    slow = connect(host.port, POST + b"Connection: close\r\nContent-Length: 2\r\n\r\n1")
    eventually(lambda: mount.requests_in_progress)
    closed = pool.submit(mount.close)
    eventually(lambda: call(host.port, "/a").status == 503)
    assert not closed.done()
    slow.sendall(b"2")
    assert read_until_closed(slow).endswith(b"got 12")
    closed.result()
    host.close()
    assert not is_listening(host.port)


def test_an_offer_to_upgrade_loses_no_body(host):
    host.serve("/a", saying(b""))
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    assert call(host.port, "/a", b"reading", offer).body == b"reading"


def test_pipelined_requests_are_answered_in_order(host):
    host.serve("/a", saying(b"<"))
    request = POST + b"Content-Length: 1\r\n%s\r\n%d"
    answers = read_until_closed(connect(host.port, request % (b"", 1) + request % (b"Connection: close\r\n", 2)))
    assert [piece[:1] for piece in answers.split(b"<")[1:]] == [b"1", b"2"]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"\x16\x03\x01 not HTTP\r\n\r\n", b"400"),
        (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", b"400"),
        (POST + b"X: " + b"a" * 70_000, b"431"),
        (POST + b"X: y\r\n" * 12_000 + b"\r\n", b"431"),
        (POST + b"Expect: 100-continue\r\nContent-Length: 1001\r\n\r\n", b"413"),
        (POST + b"Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n3e9\r\n" + b"a" * 1001, b"413"),
    ],
    ids=["garbage", "two lengths", "endless header", "many headers", "announced body", "chunked body"],
)
def test_a_malformed_or_oversized_request_is_refused_at_once(host, sent, status):
    host.serve("/a", saying(b""))
    answer = read_until_closed(connect(host.port, sent))
    assert answer.split()[1] == status
    assert b'{"error":' in answer
    assert call(host.port, "/a").status == 200


def test_slow_and_silent_clients_are_dropped(host, monkeypatch):
    monkeypatch.setattr(http_server, "SWEEP_SECONDS", 0.01)
    for limit in ("STALL_SECONDS", "IDLE_SECONDS"):
        monkeypatch.setattr(http_connection, limit, 0.1)
    host.serve("/a", saying(b""))
    clients = [connect(host.port, sent) for sent in (POST, POST + b"Content-Length: 9\r\n\r\n1", b"")]
    assert [read_until_closed(client)[:12] for client in clients] == [b"HTTP/1.1 408", b"HTTP/1.1 408", b""]


def test_a_client_that_reads_nothing_is_dropped(host, monkeypatch):
    monkeypatch.setattr(http_server, "SWEEP_SECONDS", 0.01)
    monkeypatch.setattr(http_connection, "UNREAD_SECONDS", 0.05)
    dropped = threading.Event()

    async def stream(scope, receive, send):
        await read_body(scope, receive, 0)
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": bytes(2**24), "more_body": True})
        await receive()
        dropped.set()

    host.serve("/a", stream)
    with connect(host.port, POST + b"\r\n"):
        assert dropped.wait(20)


def test_a_fault_in_an_application_is_a_500_and_one_line(host, caplog):
    async def broken(scope, receive, send):
        raise KeyError("oops")

    host.serve("/a", broken)
    assert call(host.port, "/a").status == 500
    assert caplog.messages == ["a request failed unexpectedly: KeyError('oops')"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "localhost:80", "Origin": "http://localhost:80", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "[::1]:80", "Sec-Fetch-Site": "none"}, 200),
        ({"Host": "Proxy.example:443"}, 200),
    ],
)
def test_a_page_on_another_site_cannot_send(host, headers, status):
    host.serve("/a", saying(b""), ["proxy.example"])
    assert call(host.port, "/a", b"x", headers).status == status


def test_each_mount_has_its_own_allow_list(host):
    host.serve("/a", saying(b""), allowed_senders=(Network(ip_network("127.0.0.0/8")),))
    host.serve("/b", saying(b""), allowed_senders=(Network(ip_network("10.0.0.0/8")),))
    assert [call(host.port, path, headers={"X-Forwarded-For": "10.0.0.1"}).status for path in ("/a", "/b")] == [
        200,
        403,
    ]


def test_tls_starts_and_its_certificate_changes_on_an_open_port(host, tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    host.serve("/a", saying(b"plain"))
    plain = connect(host.port, POST + b"\r\n")
    assert plain.recv(12) == b"HTTP/1.1 200"
    host.serve("/a", saying(b"old"), tls=Tls(old.certificate_file))
    assert read_until_closed(plain).endswith(b"plain")
    assert call(host.port, "/a", tls=old.client()).body == b"old"
    host.serve("/a", saying(b"new"), tls=Tls(new.certificate_file))
    assert call(host.port, "/a", tls=new.client()).body == b"new"
    with pytest.raises(ssl.SSLCertVerificationError):
        call(host.port, "/a", tls=old.client())


def test_a_ca_file_demands_a_client_certificate(host, tmp_path):
    authority = Authority(tmp_path)
    host.serve("/a", saying(b"in"), tls=Tls(authority.certificate_file, ca_file=authority.ca_file))
    assert call(host.port, "/a", tls=authority.client(with_certificate=True)).body == b"in"
    with pytest.raises((ssl.SSLError, ConnectionError)):
        call(host.port, "/a", tls=authority.client())


def test_a_client_that_closes_its_own_half_is_still_answered(host):
    host.serve("/a", saying(b"got "))
    client = connect(host.port, POST + b"Content-Length: 1\r\n\r\n1")
    client.shutdown(socket.SHUT_WR)
    assert read_until_closed(client).endswith(b"got 1")


def test_a_client_that_asks_first_is_invited_to_send(host):
    host.serve("/a", saying(b"got "))
    client = connect(host.port, POST + b"Expect: 100-continue\r\nConnection: close\r\nContent-Length: 1\r\n\r\n")
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"1")
    assert read_until_closed(client).endswith(b"got 1")


def test_a_client_that_is_still_sending_hears_its_refusal(host):
    host.serve("/a", saying(b""))
    assert call(host.port, "/a", bytes(30_000_000)).status == 413


def test_a_response_can_be_streamed_and_head_gets_no_body(host):
    async def stream(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"x-kind", b"stream")]})
        for piece in (b"a", b"", bytes(3_000_000)):
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body", "body": b"z"})

    host.serve("/a", stream)
    host.serve("/b", saying(b"whole"))
    assert call(host.port, "/a").body == b"a" + bytes(3_000_000) + b"z"
    assert read_until_closed(connect(host.port, b"GET /a HTTP/1.0\r\n\r\n")).endswith(b"\x00z")
    for path in (b"/a", b"/b"):
        assert read_until_closed(connect(host.port, b"HEAD %s HTTP/1.0\r\n\r\n" % path)).endswith(b"\r\n\r\n")


def test_an_application_cannot_break_a_header_line(host):
    host.serve("/a", lambda scope, receive, send: respond(send, 200, b"", [(b"x", b"1\r\ny: 2")]))
    answer = call(host.port, "/a")
    assert (answer.status, answer.headers["y"]) == (500, None)


def test_requests_are_the_same_however_their_bytes_are_divided(host):
    async def echo(scope, receive, send):
        body = await read_body(scope, receive, 1000)
        await respond(send, 200, b"<%s%s>" % (body, scope["fields"].get(b"x-trailer", b"")))

    host.serve("/a", echo)
    forms = [
        b"Content-Length: 2\r\n\r\n%02d",
        b"Transfer-Encoding: chunked\r\n\r\n2\r\n%02d\r\n0\r\nX-Trailer: t\r\n\r\n",
        b"Connection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\n%02d",
    ]

    @given(st.lists(st.sampled_from(forms), max_size=6), st.integers(1, 200), st.sampled_from([b"", b"\x00junk"]))
    def check(chosen, size, junk):
        sent = b"".join(POST + form % n for n, form in enumerate(chosen)) + junk
        client = connect(host.port)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for start in range(0, len(sent), size):
            client.sendall(sent[start : start + size])
        client.shutdown(socket.SHUT_WR)
        assert re.findall(rb"<(.*?)>", read_until_closed(client)) == [b"%02d" % n for n in range(len(chosen))]

    check()
