import base64
import gzip
import threading
from email.utils import formatdate
from urllib.parse import quote

import pytest

from support.bench import NOW
from support.command import free_port
from support.http import JSON, Backend
from support.secrets import Authority, write_secret

BY_ID = 'pathParameterExpr("id", "envelope.payload.id")'


@pytest.fixture
def backend():
    with Backend() as backend:
        yield backend


def request(address, more="", method="POST"):
    return f'restRequest {{ id = "call"; defaultMethod = {method}; address = URL("{address}")\n{more} }}'


def test_the_payload_is_the_body_and_the_response_replaces_it(bench, backend):
    headers = {**JSON, "ETag": "v1", "Set-Cookie": "a=b", "Content-Encoding": "gzip"}
    backend.answer = lambda seen: (201, headers, gzip.compress(b'{"stored": true}'))
    bench.run_steps(request(f"{backend.address}/in put?a=1", 'responseHeadersToForward = "etag, set-cookie"'))
    assert bench.send({"n": 1}, "text", b"\x00") == [{"stored": True}] * 3
    assert [(each.headers["Content-Type"], each.body) for each in backend.requests] == [
        ("application/json", b'{"n":1}'),
        ("text/plain; charset=utf-8", b"text"),
        ("application/octet-stream", b"\x00"),
    ]
    assert len({(each.target, each.client_port) for each in backend.requests}) == 1
    assert backend.requests[0].target == "/in%20put?a=1"
    properties = bench.collected["output"][0].envelope.properties
    assert properties == {"httpStatus": "201", "contentType": "application/json", "responseHeader.ETag": "v1"}


@pytest.mark.parametrize(
    ("content_type", "payload", "body"),
    [
        ("application/x-www-form-urlencoded", {"a": "x&y", "b": [1, True], "c": None}, b"a=x%26y&b=1&b=true"),
        ("application/x-ndjson", [1, {}], b"1\n{}\n"),
        ("text/csv; charset=windows-1252", "€", b"\x80"),
    ],
)
def test_a_stated_content_type_decides_the_encoding(bench, backend, content_type, payload, body):
    bench.run_steps(request(backend.address, f'defaultEntityContentType = "{content_type}"'))
    bench.send(payload)
    assert [(each.headers["Content-Type"], each.body) for each in backend.requests] == [(content_type, body)]


@pytest.mark.parametrize("status", [302, 401, 403, 404, 405, 408, 429, 500, 503])
def test_a_server_that_refuses_everything_is_waited_for(bench, backend, status):
    backend.answer = lambda seen: (status, {"Location": "/login"}, b"")
    bench.run_steps(request(backend.address))
    bench.send(1, 2, 3)
    bench.advance(20)
    assert {each.method for each in backend.requests} == {"POST"}
    backend.requests.clear()
    backend.answer = lambda seen: 200
    bench.advance(20)
    assert sorted(each.json for each in backend.requests) == [1, 2, 3]
    assert not bench.letters()


@pytest.mark.parametrize("status", [400, 409, 413, 422, 500])
def test_a_message_that_is_always_refused_blocks_nobody(bench, backend, status):
    backend.answer = lambda seen: (status, {}, b"bad\nreading") if seen.json == 2 else (200, JSON, seen.body)
    bench.run_steps(request(backend.address))
    bench.send(1, 2, 3, 4, 5)
    bench.advance(60)
    assert bench.payloads() == [1, 3, 4, 5]
    (error,) = bench.errors()
    assert f"answered {status}" in error
    assert ": bad reading" in error


def test_not_found_at_a_computed_address_is_about_the_message(bench, backend):
    backend.answer = lambda seen: 404
    bench.run_steps(request(backend.address + "/{id}", BY_ID, "GET"))
    bench.send({"id": 7})
    assert bench.errors() == [f"{backend.address}/7 answered 404 Not Found: {{}}"]
    assert backend.requests[0].body == b""


def test_statuses_can_be_moved(bench, backend):
    backend.answer = lambda seen: seen.json
    lists = 'acceptedStatusCodes = 409; permanentStatusCodes = "500-501, 403"; transientStatusCodes = "400"'
    bench.run_steps(request(backend.address, lists))
    assert bench.send(409, 501, 403) == [{}]
    bench.send(400)
    assert len(bench.letters()) == 2


@pytest.mark.parametrize("header", ["90", formatdate(NOW + 90, usegmt=True)])
def test_retry_after_is_honoured(bench, backend, header):
    backend.answer = lambda seen: (429, {"Retry-After": header}, b"") if len(backend.requests) == 1 else 200
    bench.run_steps(request(backend.address))
    bench.send(1, 2)
    bench.advance(89)
    assert len(backend.requests) == 1
    bench.advance(2)
    assert [each.json for each in backend.requests] == [1, 1, 2]


def test_computed_values_stay_values(bench, backend):
    more = """queryParameter("k", "a b"); queryParameterExpr("q", "envelope.payload.q")
        header("X-Fixed", "1"); headerExpr("X-Id", "envelope.payload.id")"""
    bench.run_steps(request(backend.address + "/s/{id}/x", f"{BY_ID}\n{more}"))
    bench.send({"id": "../a?b#\r\nC: ö", "q": ["&z=1", 2]}, {"id": "..", "q": None}, {"id": None, "q": None})
    (seen,) = backend.requests
    assert seen.target == "/s/..%2Fa%3Fb%23%0D%0AC%3A%20%C3%B6/x?k=a%20b&q=%26z%3D1&q=2"
    assert (seen.headers["X-Id"], seen.headers["X-Fixed"]) == ("../a?b#%0D%0AC: %C3%B6", "1")
    dots, null = bench.errors()
    assert "`..`" in dots
    assert "`{id}` needs text or a number, but its expression gave null" in null


def test_a_link_is_called_only_on_the_same_server(bench, backend):
    with Backend() as other:
        bench.run_steps(request(f"{backend.address}/api/first", 'addressExpr = "envelope.payload"', "GET"))
        bench.send(
            None, "next?page=2", f"{backend.address}/a b", other.address, f"//127.0.0.1:{other.port}", "http://["
        )
    assert [each.target for each in backend.requests] == ["/api/first", "/api/next?page=2", "/a%20b"]
    assert (len(bench.letters()), other.requests) == (3, [])


def test_credentials_are_sent_and_never_shown(bench, backend):
    write_secret(bench.folder, "basic", userName="me", password="b4sic-marker")
    write_secret(bench.folder, "head", apiKeyName="X-Key", apiKeyValue="he4d-marker")
    write_secret(bench.folder, "query", apiKeyName="k", apiKeyValue="qu3ry marker", apiKeyLocation="Query")
    backend.answer = lambda seen: (
        400,
        {},
        f"{seen.target} {seen.headers['Authorization']} {seen.headers['X-Key']}".encode(),
    )
    bench.run_steps(request(backend.address, 'authenticationConfigKey = "basic, head, query"'))
    bench.send(1)
    (seen,), basic = backend.requests, base64.b64encode(b"me:b4sic-marker").decode()
    assert (seen.headers["Authorization"], seen.headers["X-Key"]) == (f"Basic {basic}", "he4d-marker")
    assert seen.target == "/?k=qu3ry%20marker"
    assert bench.errors()[0].endswith("/?k=*** Basic *** ***")


def test_a_password_in_the_address_is_sent_and_never_shown(bench, caplog):
    port, password = free_port(), "p@ss/marker"
    bench.run_steps(request(f"http://me:{quote(password, safe='')}@127.0.0.1:{port}/in?token=t0ken-marker"))
    bench.send(1)
    assert f"cannot connect to http://127.0.0.1:{port}/in: Connection refused" in caplog.text
    with Backend(lambda seen: 400, port) as backend:
        bench.advance(10)
    assert backend.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss/marker").decode()
    assert "marker" not in caplog.text + repr(bench.letters())


def test_tls_with_a_client_certificate(bench):
    authority = Authority(bench.folder)
    write_secret(bench.folder, "tls", certificateFile=authority.certificate_file, caFile=authority.ca_file)
    with Backend(tls=authority.server(demands_certificate=True)) as backend:
        bench.run_steps(request(backend.address, 'sslAuthenticationConfigKey = "tls"'))
        assert bench.send(1) == [{}]


def test_a_silent_server_times_out_and_is_tried_again(bench, backend, caplog):
    awake = threading.Event()
    backend.answer = lambda seen: awake.wait(20) and 200
    bench.run_steps(request(backend.address, "receiveTimeoutMillis = 50"))
    bench.send(1)
    assert "timed out" in caplog.text
    awake.set()
    assert bench.until(bench.payloads) == [{}]


def test_a_response_that_unpacks_past_the_limit_is_refused(bench, backend):
    backend.answer = lambda seen: (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**7)))
    bench.run_steps(request(backend.address, "maxResponseBytes = 100_000"))
    bench.send(1)
    assert "larger than `maxResponseBytes` (100,000)" in bench.errors()[0]


@pytest.mark.parametrize(
    ("method", "more", "passed"),
    [("POST", "", [b"OK"]), ("GET", "", []), ("GET", "processResponseBodyAsText = true", ["OK"])],
)
def test_a_malformed_response_does_not_undo_a_delivery(bench, backend, method, more, passed):
    backend.answer = lambda seen: (200, JSON, b"OK")
    bench.run_steps(request(backend.address, more, method))
    assert bench.send(1) == passed
    assert len(bench.letters()) == 1 - len(passed)


@pytest.mark.parametrize(
    ("address", "more", "words"),
    [
        ("ftp://host/", "", "`ftp` is not HTTP"),
        ("http:///path", "", "names no server"),
        ("http://{host}/", "", "only the path and the query can be computed"),
        ("http://host/{id}", "", "nothing fills in `{id}`"),
        ("http://host/", BY_ID, "has no `{id}`"),
        ("http://host/?a={id}", "", "use `queryParameterExpr`"),
        ("http://host/", "addressExpr = \"'/a/' + envelope.payload\"", "would not be escaped"),
        ("http://host/", 'header("Content-Length", "1")', "set by the connection"),
        ("http://host/", 'header("X Y", "1")', "not the name of a header"),
        ("http://me:pass@host/", 'header("authorization", "1")', "already set"),
        ("http://host/", 'acceptedStatusCodes = "404, 4xx"', "`4xx` is not a status"),
        ("http://host/", 'acceptedStatusCodes = "404"; permanentStatusCodes = "400-410"', "404 is in two lists"),
        ("http://host/", 'authenticationConfigKey = "odd"', "holds no HTTP credential"),
    ],
)
def test_mistakes_are_found_before_running(bench, address, more, words):
    write_secret(bench.folder, "odd", accessKeyId="a")
    (mistake,) = bench.mistakes(bench.between_ends(request(address, more)))
    assert words in mistake
