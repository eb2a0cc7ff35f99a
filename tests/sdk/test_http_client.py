import pytest

from flowlang.sdk import Secret, Tls, TransientError
from flowlang.sdk.http_client import excerpt, open_session, transient_failures
from support.command import free_port
from support.http import Backend
from support.secrets import Authority


def fetch(address, method="GET", tls=None, **options):
    with open_session(tls) as session, transient_failures(address):
        return session.request(method, address, **{"timeout": 20, **options})


def failure(*arguments, **options):
    with pytest.raises(TransientError) as raised:
        fetch(*arguments, **options)
    return str(raised.value), raised.value.answered


def redirecting(status, location):
    return lambda request: (status, {"Location": location}, b"") if request.target == "/old" else 200


def test_connections_are_reused_and_cookies_are_not():
    with Backend(lambda request: (200, {"Set-Cookie": "a=b"}, b"")) as backend, open_session() as session:
        for _ in range(3):
            session.get(backend.address)
    assert len({request.client_port for request in backend.requests}) == 1
    assert not any("Cookie" in request.headers for request in backend.requests)


def test_a_refused_connection_names_the_masked_address():
    port = free_port()
    message = f"cannot connect to http://me:***@127.0.0.1:{port}/: Connection refused"
    assert failure(f"http://me:marker-pw@127.0.0.1:{port}/") == (message, False)


@pytest.mark.parametrize("raw", [b"", b"SSH-2.0\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort"])
def test_a_broken_answer_says_that_the_server_was_reached(raw):
    with Backend(lambda request: raw) as backend:
        message, answered = failure(backend.address)
    assert answered
    assert message.endswith(": the connection closed early, or the answer is not HTTP")


@pytest.mark.parametrize("status", [301, 302, 303])
def test_a_redirect_never_turns_a_post_into_a_get(status):
    with Backend(redirecting(status, "/new")) as backend:
        assert fetch(f"{backend.address}/old", "POST", data=b"x").status_code == status
        assert fetch(f"{backend.address}/old").status_code == 200
    assert [(each.method, each.target) for each in backend.requests] == [
        ("POST", "/old"),
        ("GET", "/old"),
        ("GET", "/new"),
    ]


def test_credentials_follow_a_redirect_only_on_the_same_server():
    options = {"data": b"x", "auth": ("me", "pw"), "headers": {"X-Key": "k"}}
    with Backend(redirecting(308, "/new")) as same, Backend(redirecting(307, f"{same.address}/new")) as other:
        fetch(f"{same.address}/old", "POST", **options)
        fetch(f"{other.address}/old", "POST", **options)
    seen = [(each.body, "Authorization" in each.headers, "X-Key" in each.headers) for each in same.requests[1:]]
    assert seen == [(b"x", True, True), (b"x", False, False)]


def test_endless_redirects_end():
    with Backend(redirecting(302, "/old")) as backend:
        assert "redirected more than 5 times" in failure(f"{backend.address}/old")[0]


def test_tls_is_verified_and_never_given_up(tmp_path):
    ours, other = Authority(tmp_path), Authority(tmp_path, "other")
    with Backend() as plain, Backend(redirecting(302, plain.address), tls=ours.server()) as backend:
        assert fetch(f"{backend.address}/old", tls=Tls(ca_file=ours.ca_file)).status_code == 302
        for tls in (None, Tls(ca_file=other.ca_file)):
            message, answered = failure(backend.address, tls=tls)
            assert "its certificate is not trusted" in message
            assert not answered
        assert "not trusted" in failure(f"https://localhost:{backend.port}", tls=Tls(ca_file=ours.ca_file))[0]
    assert not plain.requests


def test_a_client_certificate_is_shown(tmp_path):
    authority = Authority(tmp_path)
    with Backend(tls=authority.server(demands_certificate=True)) as backend:
        assert fetch(backend.address, tls=Tls(authority.certificate_file, ca_file=authority.ca_file)).status_code == 200
        assert failure(backend.address, tls=Tls(ca_file=authority.ca_file))


def test_a_proxy_gets_all_but_loopback_traffic(monkeypatch):
    with Backend() as proxy, Backend() as backend:
        monkeypatch.setenv("http_proxy", proxy.address)
        monkeypatch.setenv("no_proxy", "")
        fetch(backend.address)
        fetch("http://historian.invalid/x")  # only the proxy ever sees this name
    assert [request.target for request in proxy.requests] == ["http://historian.invalid/x"]
    assert len(backend.requests) == 1


def test_an_excerpt_is_one_line_and_cuts_no_secret_in_half():
    Secret("excerpt-marker")
    assert excerpt("a\r\n\x1b b excerpt-marker and more", 10) == "a b *** an..."
