"""Several nodes on one NATS server."""

import signal
import time

import pytest

from support.command import Runner, eventually, flow, free_port, read_json_lines, replace_file
from support.http import Backend, call
from support.nats import NatsServer
from support.secrets import Authority, write_secret

TICKING = 'flowConfig {{ id = "{}"; schedule {{ id = "tick"; scheduleExpression = "* * * * * ?" }} }}\n'
FORWARD = """
    restApi {{ id = "api"; port = param("port"); path = "/in" }}
    restRequest {{ id = "out"; defaultMethod = POST; address = URL("{}"); {} }}
"""


@pytest.fixture
def server(tmp_path):
    with NatsServer(tmp_path / "nats") as server:
        yield server


@pytest.fixture
def node(server, tmp_path):
    def start(name, text=None, **parameters):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        (folder / "a.flow").write_text(text)
        return Runner(folder / "a.flow", "--cluster", server.url, **parameters).started()

    return start


def numbers(backend):
    return [request.json["n"] for request in backend.requests]


def test_singletons_are_spread_and_run_once_and_a_paused_node_stops(node):
    text = TICKING.format("first") + TICKING.format("second")
    with node("a", text) as a, node("b", text) as b:
        b.wait_for_log("this node leads it")
        a.process.send_signal(signal.SIGSTOP)
        b.wait_for_log("this node leads it", times=2)
        before = len(a.payloads())
        b.process.send_signal(signal.SIGSTOP)
        a.process.send_signal(signal.SIGCONT)
        a.wait_for_log("stopped on this node: its lease has run out")
        assert len(a.payloads()) == before
        b.process.send_signal(signal.SIGCONT)
        assert (a.stop(), b.stop()) == (0, 0)


def test_state_and_dead_letters_follow_a_flow_to_another_node(node, server, tmp_path):
    text = f"""
        restApi {{ id = "api"; port = param("port"); path = "/in" }}
        deduplicate {{ id = "once"; keyExpr = "envelope.payload.n" }}
        map {{ id = "divide"; mapSpec = "12 idiv (#input.payload.n + " + param("add", 0) + ")" }}
        writeFiles {{ id = "out"; path = "{tmp_path}"; outputFileName = "out.jsonl"
            format = JSON_LINES; append = true }}
    """
    first, second, out = free_port(), free_port(), tmp_path / "out.jsonl"
    with node("a", text, port=first) as a, node("b", text, port=second, add=1):
        for port, number in ((first, 3), (second, 0), (second, 4)):
            assert call(port, "/in", {"n": number, "pad": "x" * 1_500_000}).status == 202
        eventually(lambda: read_json_lines(out) == [4, 3])
        assert a.stop() == 0
        (letter,) = flow("dead-letters", "list", "--json", "--cluster", server.url).payloads
        flow("dead-letters", "replay", letter["id"], "--cluster", server.url)
        eventually(lambda: read_json_lines(out) == [4, 3, 12])
        for number in (3, 5):
            call(second, "/in", {"n": number})
        eventually(lambda: read_json_lines(out) == [4, 3, 12, 2])


def test_all_nodes_deliver_a_concurrent_flow_and_what_a_lost_one_had_taken(node):
    first, second = free_port(), free_port()
    with Backend(lambda request: time.sleep(0.05) or (429 if request.target == "/b" else 200)) as backend:
        texts = {name: FORWARD.format(f"{backend.address}/{name}", "concurrency = 2") for name in "ab"}
        with node("a", texts["a"], port=first), node("b", texts["b"], port=second) as b:
            for number in range(30):
                assert call(first, "/in", {"n": number}).status == 202
            eventually(lambda: any(request.target == "/b" for request in backend.requests), "the follower to help")
            b.kill()
            eventually(lambda: {each.json["n"] for each in backend.requests if each.target == "/a"} == set(range(30)))


def test_a_node_whose_flow_differs_says_so(node, tmp_path):
    with node("a", TICKING.format("first")) as a, node("b", TICKING.format("first")):
        replace_file(tmp_path / "b/a.flow", TICKING.format("first").replace("* * *", "0 * *", 1))
        a.wait_for_log("the files of the flow `first` are not the same here as on the node")


def test_the_login_and_tls_come_from_a_secret(tmp_path):
    authority = Authority(tmp_path)
    tls = ("--tls", "--tlscert", authority.certificate_file, "--tlskey", authority.certificate_file)
    with NatsServer(tmp_path / "nats", "--user", "node", "--pass", "m4rker-pw", *tls) as server:
        write_secret(tmp_path, "cluster", userName="node", password="m4rker-pw", caFile=authority.ca_file)
        assert "no dead letters" in flow("dead-letters", "list", "--cluster", server.url, cwd=tmp_path).log
        write_secret(tmp_path, "cluster", userName="node", password="wrong-m4rker", caFile=authority.ca_file)
        log = flow("dead-letters", "list", "--cluster", server.url, cwd=tmp_path, code=1).log
        assert f"cannot join the cluster at {server.url}" in log
        assert "m4rker" not in log
