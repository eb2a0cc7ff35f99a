import json
import socket
import struct
import sys
import threading

import pytest

from support.command import eventually, flow, read_json_lines
from support.contract import SinkContract, System
from support.lrgs import Stream
from support.secrets import Authority, write_secret


@pytest.fixture
def server():
    with Stream() as server:
        yield server


def send(bench, *payloads):
    before = len(bench.payloads())
    bench.send(*payloads)
    bench.until(lambda: len(bench.payloads()) == before + len(payloads))


def to_socket(server, settings=""):
    return f'sendToSocket {{ id = "tcp"; {server.settings}; {settings} }}'


def to_script(folder, code, settings=""):
    (folder / "script.py").write_text(f"import sys\ndata = sys.stdin.read()\n{code}")
    return f'sendToCommand {{ id = "script"; command = listOf("{sys.executable}", "-S", "script.py"); {settings} }}'


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", ['\x00rawé\nline\n{"n":1}\n']),
        ('terminator = ""', ['\x00rawéline\n{"n":1}']),
        ('terminator = ";"; connectPerMessage = true', ["\x00raw;", "line\n;", '{"n":1};', "é;"]),
    ],
)
def test_what_goes_on_the_wire(bench, server, settings, expected):
    bench.run_steps(to_socket(server, settings))
    send(bench, b"\x00raw", "é", "line\n", {"n": 1})
    eventually(lambda: sorted(server.received) == sorted(each.encode() for each in expected))


def test_nothing_is_written_to_a_server_that_has_left(bench, server):
    bench.run_steps(to_socket(server))
    send(bench, "a")
    eventually(lambda: server.received == [b"a\n"])
    server.hang_up()
    eventually(lambda: not server.connections)
    send(bench, "b")
    eventually(lambda: server.received == [b"a\n", b"b\n"])


def test_a_message_that_the_server_never_took_is_sent_again(bench, server, caplog):
    serve, large = server.serve, b"x" * 20_000_000

    def reset(connection):
        server.serve = serve
        connection.recv(10)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    server.serve = reset
    bench.run_steps(to_socket(server))
    send(bench, large)
    eventually(lambda: server.received == [large])
    assert f"lost {server.address}" in caplog.text


def test_a_server_that_answers_over_tls_does_not_jam(bench):
    authority, done = Authority(bench.folder), threading.Event()
    write_secret(bench.folder, "trust", caFile=authority.ca_file)

    def echo(connection):
        while piece := connection.recv(65536):
            if piece.endswith(b"!"):
                done.set()
            connection.sendall(piece)

    with Stream(authority.server()) as server:
        server.serve = echo
        bench.run_steps(to_socket(server, 'sslAuthenticationConfigKey = "trust"'))
        send(bench, b"x" * 20_000_000 + b"!")
        assert done.wait(20)
        assert server.accepted == 1


def test_a_command_gets_text_that_stays_text_and_its_output_is_shown(tmp_path):
    (tmp_path / "in.txt").write_text("b; touch oops\n$(a)\n")
    path = tmp_path / "sort.flow"
    path.write_text("""
        readFiles { id = "lines"; path = "in.txt"; format = LINES }
        sendToCommand { id = "sorter"; command = listOf("sort"); environment = "LC_ALL=C" }
    """)
    assert flow("run", path, "--once").output == b"$(a)\nb; touch oops\n"


def test_a_failing_command_holds_the_messages(bench, caplog):
    bench.run_steps(to_script(bench.folder, "open('ready'); open('out', 'a').write(data)"))
    bench.send("a", "b")
    assert "ended with exit code 1" in caplog.text
    (bench.folder / "ready").touch()
    bench.until(lambda: len(bench.payloads()) == 2)
    assert (bench.folder / "out").read_text() == "a\nb\n"


def test_a_shell_is_not_fed_messages(bench):
    (mistake,) = bench.mistakes(bench.between_ends('sendToCommand { id = "shell"; command = listOf("sh") }'))
    assert "could run a message's text" in mistake


class TestSocket(SinkContract):
    @pytest.fixture
    def system(self, server):
        system = System()
        system.block, system.address = to_socket(server), server.address
        system.kill, system.revive = server.kill, server.revive
        system.numbers = lambda: [json.loads(line)["n"] for each in server.received for line in each.split(b"\n")[:-1]]
        return system


class TestCommand(SinkContract):
    @pytest.fixture
    def system(self, tmp_path):
        system = System()
        code = "sys.exit(65) if 'bad' in data else open('out', 'a').write(data)"
        system.block, system.refused = to_script(tmp_path, code, "permanentExitCodes = listOf(65)"), "bad"
        system.numbers = lambda: [each["n"] for each in read_json_lines(tmp_path / "out")]
        return system
