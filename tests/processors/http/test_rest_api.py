import base64
import gzip
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.command import EXAMPLES, Runner, eventually, free_port, read_json_lines, replace_file
from support.http import JSON, Backend, call, connect, read_until_closed
from support.secrets import Authority, write_secret

PORT = free_port()
PROPERTIES = 'setPayload { id = "show"; source = "exchangePropertiesMap" }'


def flow(name="api", more="", steps="", pattern="RequestResponse", port=PORT):
    api = f'restApi {{ id = "intake"; port = {port}; {more} }}'
    return f'flowConfig {{ id = "{name}"; exchangePattern = {pattern}\n{api}\n{steps} }}\n'


def one_way(more="", steps=""):
    return flow(more=more, steps=f'{steps}\ncollect {{ id = "output" }}', pattern="OneWay")


def sets(name, source):
    return f'setExchangeProperty {{ id = "set-{len(name)}"; propertyName = "{name}"; source = "{source}" }}\n'


def test_an_accepted_message_survives_a_crash(bench):
    bench.start(one_way())
    assert call(PORT, "/api", {"n": 1}).status == 202
    bench.restart(crash=True)
    assert bench.payloads() == [{"n": 1}]


def test_a_full_buffer_asks_the_sender_to_come_back(bench):
    bench.start(one_way(steps="maxBufferSize = 2"))
    answers = [call(PORT, "/api", {"n": n}) for n in range(3)]
    assert [(each.status, each.headers["Retry-After"]) for each in answers] == [(202, None), (202, None), (503, "1")]
    bench.advance(1)
    assert call(PORT, "/api", {"n": 2}).status == 202


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ({"body": b'{"a": }', "headers": JSON}, 400, "not valid JSON: invalid character at column 7"),
        ({"body": b"", "headers": JSON}, 400, "it is empty"),
        ({"body": b"1" * 1001}, 413, "limit of 1,000 bytes"),
        ({"body": gzip.compress(bytes(10**5)), "headers": {"Content-Encoding": "gzip"}}, 413, "unpacked body"),
        ({"body": gzip.compress(b"1")[:-1], "headers": {"Content-Encoding": "gzip"}}, 400, "not one complete"),
        ({"body": b"1", "headers": {"Content-Encoding": "br"}}, 415, "gzip and deflate"),
        ({}, 405, "GET is not allowed here; use PATCH, POST, PUT"),
        ({"body": b"1", "headers": {"Origin": "https://elsewhere.example"}}, 403, "other sites"),
    ],
)
def test_a_bad_request_is_explained_and_not_stored(bench, arguments, status, words):
    bench.start(one_way("maxRequestBytes = 1000"))
    answer = call(PORT, "/api", **arguments)
    assert answer.status == status
    assert words in answer.error
    bench.settle()
    assert not bench.payloads()


def test_only_whole_bodies_become_messages(bench):
    bench.start(one_way())
    head = b"POST /api HTTP/1.1\r\nConnection: close\r\nContent-Type: text/plain\r\n"
    connect(PORT, head + b"Content-Length: 9\r\n\r\nhalf").close()
    chunked = connect(PORT, head + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n")
    assert read_until_closed(chunked).startswith(b"HTTP/1.1 202")
    call(PORT, "/api", gzip.compress(b'["%s"]' % (b"c" * 10**6)), {"Content-Encoding": "gzip"})
    call(PORT, "/api", "d" * 10**6)
    bench.settle()
    assert bench.payloads() == ["ab", ["c" * 10**6], "d" * 10**6]


def test_the_request_becomes_properties_without_its_credentials(bench):
    bench.start(flow(more='path = "/s/{id}"; requestHeadersToForward = "X-Site, Cookie"', steps=PROPERTIES))
    headers = {"X-Site": "a", "X-Request-Id": "r", "X-Other": "o", "Cookie": "c=1", "Authorization": "Bearer b"}
    assert call(PORT, "/s/a%20b?q=1&q=%C3%B6&api_key=k&access_token=t&pageToken=p", headers=headers).json == {
        "httpMethod": "GET",
        "httpPath": "/s/a b",
        "pathParameter.id": "a b",
        "queryParameter.q": "1,ö",
        "queryParameter.pageToken": "p",
        "requestHeader.x-site": "a",
        "requestHeader.x-request-id": "r",
    }


def test_properties_set_the_status_and_headers_but_cannot_inject_any(bench):
    steps = sets("responseHeader.X-Id", "envelope.payload.id") + sets("responseStatus", "envelope.payload.status")
    bench.start(flow(steps=steps + sets("responseHeader.Content-Length", "'1'")))
    payload = {"id": "1\r\nSet-Cookie: a=b", "status": 201}
    answer = call(PORT, "/api", payload)
    assert (answer.status, answer.json, answer.headers["X-Id"]) == (201, payload, "1%0D%0ASet-Cookie: a=b")
    assert call(PORT, "/api", {"id": "1", "status": 99}).status == 500


def test_text_none_and_several_results(bench):
    text = flow("text", 'responseConversionCharacterSet = "latin-1"')
    bench.start(text + flow("many", steps='split { id = "each" }'))
    answer = call(PORT, "/text", "ö".encode(), {"Content-Type": "text/csv"})
    assert (answer.body, answer.headers["Content-Type"]) == (b"\xf6", "text/csv; charset=iso-8859-1")
    assert call(PORT, "/many", [1, 2]).json == [1, 2]
    assert call(PORT, "/many", []).status == 204


def test_a_step_that_refuses_the_message_is_explained(bench):
    bench.start((EXAMPLES / "reply.flow").read_text(), {"port": PORT})
    assert call(PORT, "/map", {"station": "a", "value": 20}).json["fahrenheit"] == 68
    answer = call(PORT, "/map", {"station": "a", "value": "warm"})
    assert answer.status == 422
    assert "warm" in answer.error
    assert ".flow" not in answer.error


def test_any_of_its_credentials_admits_a_caller(bench):
    write_secret(bench.folder, "basic", userName="me", password="pässword")
    write_secret(bench.folder, "head", apiKeyName="X-Pass", apiKeyValue="key-one")
    write_secret(bench.folder, "query", apiKeyName="k", apiKeyValue="key-two", apiKeyLocation="Query")
    write_secret(bench.folder, "bearer", token="key-three")
    more = 'authenticationConfigKey = "basic, head, query, bearer"; requestHeadersToForward = "*"'
    bench.start(flow(more=more, steps=PROPERTIES))
    basic = base64.b64encode("me:pässword".encode()).decode()
    proofs = [("", {"Authorization": f"basic {basic}"}), ("", {"X-Pass": "key-one"}), ("?k=key-two", {})]
    proofs.append(("", {"Authorization": "Bearer key-three"}))
    answers = [call(PORT, f"/api{query}", headers=headers) for query, headers in proofs]
    assert [each.json["principal"] for each in answers] == ["me", "head", "query", "bearer"]
    assert not any(secret in each.body.decode() for each in answers for secret in ("key-", basic))
    for headers in ({}, {"X-Pass": "key-two"}, {"Authorization": f"Bearer {basic}"}, {"Authorization": "Basic ÿ"}):
        answer = call(PORT, "/api?k=", b"{", headers)
        assert answer.status == 401
        assert 'Basic realm="flowlang"' in answer.headers.get_all("WWW-Authenticate")


def test_a_renewed_certificate_is_served_after_a_reload(bench):
    authority = Authority(bench.folder)
    write_secret(bench.folder, "tls", certificateFile=authority.certificate_file)
    bench.start(flow(more='sslAuthenticationConfigKey = "tls"'))
    assert call(PORT, "/api", [1], tls=authority.client()).json == [1]
    renewed = Authority(bench.folder)
    bench.reload()
    assert call(PORT, "/api", [2], tls=renewed.client()).json == [2]


def test_the_host_can_change_on_the_same_port(bench):
    bench.start(flow())
    for more in ('host = "0.0.0.0"; allowFrom("127.0.0.1")', 'host = "localhost"'):
        bench.reload(flow(more=more))
        assert call(PORT, "/api", [1]).json == [1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (flow("a", 'path = "/s/{a}"') + flow("b", 'path = "/s/{b}/"'), "the flow `a` already serves"),
        (flow("a") + flow("b", 'host = "::1"'), "with a different `host`"),
        (flow(more='host = "0.0.0.0"'), "anyone who can reach"),
        (flow(more='path = "readings"'), 'a path such as "/readings"'),
        (flow(more='path = "/a?b=1"'), "with no query"),
        (flow(more="validateResponse = true"), "needs `apiSpecId`"),
    ],
    ids=range(6),
)
def test_mistakes_are_found_before_running(bench, text, words):
    (mistake,) = bench.mistakes(text)
    assert words in mistake


def test_a_caller_hears_of_a_backend_that_is_slow_down_or_refusing(tmp_path):
    awake, path = threading.Event(), tmp_path / "proxy.flow"
    answers = {
        "slow": lambda: awake.wait(20) and 200,
        "down": lambda: (503, {"Retry-After": "7"}, b""),
        "bad": lambda: 400,
    }
    with Backend(lambda seen: answers[seen.json[0]]()) as backend:
        step = f'restRequest {{ id = "call"; defaultMethod = POST; address = URL("{backend.address}/inner") }}'
        path.write_text(flow("fast", "timeoutMillis = 100", step) + flow("api", steps=step))
        with Runner(path) as runner:
            runner.started()
            assert call(PORT, "/fast", ["slow"]).status == 504
            awake.set()
            bad, down = call(PORT, "/api", ["bad"]), call(PORT, "/api", ["down"])
    assert (bad.status, down.status, down.headers["Retry-After"]) == (422, 503, "7")
    assert str(backend.port) not in bad.error + down.error


def test_reloads_and_a_stop_under_load_lose_nothing(tmp_path):
    path, text = tmp_path / "record.flow", (EXAMPLES / "record.flow").read_text()
    path.write_text(text)
    journal, accepted, statuses = tmp_path / "out/journal.jsonl", [], set()

    def send(first):
        for n in range(first, 10**6, 2):
            try:
                status = call(PORT, "/readings", {"n": n}).status
            except ConnectionError:
                return
            statuses.add(status)
            accepted.extend([n] * (status == 202))

    with ThreadPoolExecutor() as pool, Runner(path, port=PORT) as runner:
        runner.started()
        senders = [pool.submit(send, first) for first in (0, 1)]
        for version in (2, 3):
            edited = text.replace('"version": 1', f'"version": {version}').replace('"intake"', f'"intake{version}"')
            replace_file(path, edited)
            eventually(lambda v=version: any(line["version"] == v for line in read_json_lines(journal)))
        assert statuses == {202}
        assert not any(sender.done() for sender in senders)
        assert runner.stop() == 0
    assert statuses <= {202, 503}
    assert sorted(line["n"] for line in read_json_lines(journal)) == sorted(accepted)


def test_calls_run_at_once_when_asked(tmp_path):
    together, path = threading.Barrier(3), tmp_path / "fan.flow"
    with Backend(lambda seen: together.wait(20) * 0 + 200) as backend:
        step = f'restRequest {{ id = "call"; address = URL("{backend.address}"); concurrency = 3 }}'
        path.write_text(flow(steps=f'split {{ id = "each" }}\n{step}'))
        with Runner(path) as runner:
            runner.started()
            assert call(PORT, "/api", [1, 2, 3]).json == [{}, {}, {}]
