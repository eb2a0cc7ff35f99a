import time
import xmlrpc.client
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection
from xmlrpc.client import Fault, ProtocolError, ServerProxy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowlang_processors.baltrad import xml_rpc
from support.baltrad import Generator, alert, scan
from support.command import free_port, wait_for_port
from support.contract import SinkContract, SourceContract, System
from support.http import Backend
from support.secrets import write_secret
from support.steps import last_envelope, only_error, run_step, step_mistakes

GENERATE = {"type": "generate", "algorithm": "g", "files": ["a.h5"], "arguments": ["--x=1", 2, 0.5, True]}
TRIGGER = {"type": "triggerjob", "id": "7", "name": "acc", "arguments": []}
COMMAND = {"type": "command", "command": "clean"}


def call(method, *values):
    parameters = "".join(f"<param><value>{value}</value></param>" for value in values)
    return f"<methodCall><methodName>{method}</methodName><params>{parameters}</params></methodCall>".encode()


class Node:
    def __init__(self, bench, settings="", more=""):
        self.port = free_port()
        source = f'receiveFromBaltrad {{ id = "node"; port = {self.port}; {settings} }}'
        bench.start(f'flowConfig {{ id = "calls"; {more}\n{source}\ncollect {{ id = "output" }} }}')

    def proxy(self, path="/xmlrpc", login=""):
        return ServerProxy(f"http://{login}127.0.0.1:{self.port}{path}")

    def post(self, body, method="POST", path="/"):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body)
        response = connection.getresponse()
        return response.status, response.read()


def test_calls_on_any_path_become_messages(bench):
    node = Node(bench)
    assert node.proxy("/RAVE").alert("E1", "Förbindelse <&>") == 0
    assert node.proxy("/").generate("g", ["a.h5"], GENERATE["arguments"]) == 0
    assert node.proxy("/a/b").triggerjob("7", "acc", []) == 0
    assert xmlrpc.client.loads(node.post(call("alert", " bare ", ""))[1])[0] == (0,)
    bench.restart(crash=True)
    assert bench.payloads() == [alert("E1", "Förbindelse <&>"), GENERATE, TRIGGER, alert(" bare ", "")]


BAD_CALLS = {
    "ends too soon": b"",
    "not a `<methodCall>`": b"<bltalert/>",
    "never expanded": b'<!DOCTYPE a [<!ENTITY e "x">]>' + call("alert", "&e;", "b"),
    "nested more than": call("alert", "<array><data><value>" * 100),
    "larger than the limit": call("alert", "a", "b" * 6000),
    "no method `get_areas`": call("get_areas"),
    "takes (code, message)": call("alert", "a"),
    "`code` must be text": call("alert", "<nil/>", "b"),
    "`files` must be a list": call("generate", "a", "b", "<array/>"),
    "holds bytes": call("alert", "<base64>YQ==</base64>", "b"),
    "not a valid `<int>`": call("alert", "<int>x</int>", "b"),
    "no type `<float>`": call("alert", "<float>1</float>", "b"),
    "more than one value": call("alert", "<string>a</string><string>b</string>", "b"),
    "needs one `<name>`": call("alert", "<struct><member/></struct>", "b"),
    "not among the flow's `allowedPrograms`": call("execute", "true"),
}


def test_a_bad_call_gets_a_fault_that_says_why(bench):
    node = Node(bench, "maxRequestBytes = 5000")
    for reason, body in BAD_CALLS.items():
        with pytest.raises(Fault) as fault:
            xmlrpc.client.loads(node.post(body)[1])
        assert reason in fault.value.faultString
    assert node.post(None, "GET")[0] == 405
    assert node.proxy().alert("E1", "down") == 0
    bench.settle()
    assert bench.payloads() == [alert()]


TAGS = ["value", "array", "data", "struct", "member", "name", "int", "double", "boolean", "base64", "nil", "string"]
TREES = st.recursive(
    st.sampled_from(["", "1", "x", "nan", "é"]),
    lambda inner: st.lists(st.tuples(st.sampled_from(TAGS), inner), max_size=2).map(
        lambda items: "".join(f"<{tag}>{content}</{tag}>" for tag, content in items)
    ),
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(TREES)
def test_any_tree_is_a_message_or_a_fault(tree):
    with suppress(xml_rpc.Fault):
        assert xml_rpc.read_call(call("generate", "g", "<array/>", tree))["type"] == "generate"


def test_only_allowed_programs_run_and_with_no_shell(bench):
    node = Node(bench, 'allowedPrograms = listOf("printf", "ls", "sleep"); commandTimeoutMillis = 1000').proxy()
    assert node.execute("printf '%s\\033\\r' $HOME;") == [0, "$HOME;\\x1b\r", ""]
    code, _, errors = node.command("ls no-such-file")
    assert (code, "no-such-file" in errors) == (2, True)
    with pytest.raises(Fault, match="`touch` is not among"):
        node.execute("touch made")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(node.execute, "sleep 20")
        bench.until(lambda: bench.advance(1) or slow.done())
    assert slow.result() == [-1, "", "`sleep` did not end within 1 s, and was killed"]
    assert not bench.payloads()
    assert not (bench.folder / "made").exists()


def test_a_full_buffer_is_no_fault_of_the_call(bench):
    node = Node(bench, more="maxBufferSize = 1").proxy()
    node.alert("a", "b")
    with pytest.raises(ProtocolError, match="503"):
        node.alert("c", "d")


def test_a_login_is_asked_for_and_sent(bench):
    write_secret(bench.folder, "node", userName="beast", password="swordfish9")
    node = Node(bench, 'authenticationConfigKey = "node"')
    with pytest.raises(ProtocolError, match="401"):
        node.proxy().alert("a", "b")
    address = f'address = URL("http://127.0.0.1:{node.port}/")'
    sink = f'sendToBaltrad {{ id = "send"; {address}; authenticationConfigKey = "node" }}'
    bench.reload(bench.path.read_text() + f'\nflowConfig {{ id = "sender"; given {{ id = "input" }}\n{sink} }}')
    assert bench.send(alert()) == [alert()]
    assert last_envelope(bench).properties["principal"] == "beast"


def test_it_shares_a_port_with_rest_api(bench):
    node = Node(bench)
    api = f'restApi {{ id = "api"; port = {node.port}; path = "/readings" }}'
    bench.reload(bench.path.read_text() + f'\nflowConfig {{ id = "rest"; {api} }}')
    assert node.post(b"{}", path="/readings")[0] == 202
    assert node.proxy().alert("a", "b") == 0


@pytest.mark.parametrize(
    ("settings", "other", "code"),
    [
        ("", 'receiveFromBaltrad { id = "two" }', "R002"),
        ("", 'restApi { id = "two"; port = 56565; path = "/*" }', "R002"),
        ('host = "127.0.0.2"', 'restApi { id = "two"; port = 56565 }', "R003"),
        ('host = "0.0.0.0"', 'handoff { id = "two" }', "E029"),
        ('allowedPrograms = listOf("sh")', 'handoff { id = "two" }', "C004"),
    ],
)
def test_listener_mistakes(bench, settings, other, code):
    flows = f'flowConfig {{ id = "a"; receiveFromBaltrad {{ id = "one"; {settings} }} }}\n'
    (mistake,) = bench.mistakes(flows + f'flowConfig {{ id = "b"; {other} }}')
    assert code in mistake


def send_to(bench, address, settings=""):
    return run_step(bench, "sendToBaltrad", f'address = URL("{address}"); {settings}')


def test_each_message_is_its_call_and_passes_on(bench):
    messages = [alert("E1", "Förbindelse\r\n<&>"), COMMAND, GENERATE, TRIGGER]
    with Generator() as server:
        assert send_to(bench, server.address).send(*messages) == messages
    assert server.calls == [
        ("alert", "E1", "Förbindelse\r\n<&>"),
        ("execute", "clean"),
        ("generate", "g", ["a.h5"], GENERATE["arguments"]),
        ("triggerjob", "7", "acc", []),
    ]


def test_an_answer_can_be_kept(bench):
    areas = {"north": {"xsize": 10, "extent": [0.5, 1.5], "pcs": None}}
    with Generator(lambda *_: areas) as server:
        send_to(bench, server.address, 'targetField = "answer"')
        assert bench.send({"type": "get_areas"}) == [{"type": "get_areas", "answer": areas}]


def refuse(*_):
    raise Fault(4, "no such method")


@pytest.mark.parametrize(
    ("message", "answer", "reason"),
    [
        (alert(), refuse, "answered `alert` with fault 4: no such method"),
        (GENERATE, lambda *_: -1, "with -1"),
        (COMMAND, lambda *_: [3, "", "disk full"], "exit code 3"),
        (scan(1), refuse, "no call stands for a `data` message"),
        (alert("\x1b"), refuse, "U+001B"),
        (GENERATE | {"arguments": [2**40]}, refuse, "send it as text"),
    ],
)
def test_a_refusal_is_a_dead_letter(bench, message, answer, reason):
    with Generator(answer) as server:
        send_to(bench, server.address).send(message)
    assert reason in only_error(bench)


@pytest.mark.parametrize("trouble", [lambda: 503, lambda: (200, {}, b"<html/>"), lambda: time.sleep(0.3) or 200])
def test_an_outage_another_server_and_a_timeout_are_tried_again(bench, trouble):
    with Backend(lambda _: trouble()) as server:
        assert not send_to(bench, server.address, "receiveTimeoutMillis = 200").send(alert())
        server.answer = lambda _: (200, {}, xmlrpc.client.dumps((0,), methodresponse=True).encode())
        assert bench.until(bench.payloads) == [alert()]
    assert not bench.errors()


def test_an_address_must_be_http(bench):
    assert "`ftp` is not HTTP" in step_mistakes(bench, "sendToBaltrad", 'address = URL("ftp://127.0.0.1/")')


class Calls(System):
    def __init__(self):
        self.port = free_port()
        self.block = f"""
            receiveFromBaltrad {{ id = "node"; port = {self.port} }}
            map {{ id = "number"; mapSpec = "{{\\"n\\": integer(#input.payload.code)}}" }}
        """

    def wait_until_read(self):
        wait_for_port(self.port)

    def put(self, numbers):
        with ServerProxy(f"http://127.0.0.1:{self.port}/") as node:
            assert not any(node.alert(str(number), "") for number in numbers)


class Rave(System):
    refused = {"n": "refused"}  # noqa: RUF012

    def __init__(self, server):
        self.kill, self.revive, self.address, self._server = server.stop, server.start, server.address, server
        self.block = f"""
            setPayload {{ id = "alert"; source = "{{type: 'alert', code: '' + envelope.payload.n, message: ''}}" }}
            sendToBaltrad {{ id = "rave"; address = URL("{server.address}") }}
        """

    def numbers(self):
        return [int(code) for _, code, _ in self._server.calls]


class TestReceiving(SourceContract):
    @pytest.fixture
    def system(self):
        return Calls()


class TestSending(SinkContract):
    @pytest.fixture
    def system(self):
        with Generator(lambda method, parameters: int(parameters[0]) * 0) as server:
            yield Rave(server)
