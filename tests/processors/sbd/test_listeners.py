import smtplib
import socket

import pytest

from flowlang_processors.sbd import tcp_listener
from flowlang_processors.sbd.iridium import direct_ip_listener
from support.command import eventually, free_port, is_listening, wait_for_port
from support.contract import SourceContract, System
from support.mail import GATEWAY, cpf_mail, direct_ip, element, mail
from support.secrets import Authority, write_secret

pytest.importorskip("aiosmtpd", reason="pip install '.[mail]'")

STORED, NOT_STORED = bytes.fromhex("01000405000101"), bytes.fromhex("01000405000100")


@pytest.fixture
def port():
    return free_port()


def smtp(port):
    return smtplib.SMTP("127.0.0.1", port, local_hostname="test", timeout=20)


def post(client, data):
    client.sendmail(GATEWAY, ["tracking@example.org"], data.replace(b"\n", b"\r\n"))


def send_direct_ip(port, *pieces):
    with socket.create_connection(("127.0.0.1", port), timeout=20) as gateway:
        for piece in pieces:
            gateway.sendall(piece)
        gateway.shutdown(socket.SHUT_WR)
        try:
            return gateway.makefile("rb").read()
        except ConnectionResetError:
            return b""


def flow_of(source, port, settings="", of_flow=""):
    block = f'{source} {{ id = "input"; port = {port}; {settings} }}'
    return f'flowConfig {{ id = "test"; {of_flow}\n{block}\ncollect {{ id = "output" }} }}'


def figures(bench):
    return bench.deployment.tallies["test"].figures


def serve_tls(bench, *, demand_certificates=False):
    """Writes the secret `tls`, and gives a client's context and the authority."""
    authority = Authority(bench.folder)
    trusted = {"caFile": authority.ca_file} if demand_certificates else {}
    write_secret(bench.folder, "tls", certificateFile=authority.certificate_file, **trusted)
    return authority.client(), authority


class TestSmtp:
    def test_an_answered_mail_outlasts_a_crash(self, bench, port):
        bench.start(flow_of("receiveMail", port))
        with smtp(port) as client:
            post(client, mail(".a dot\n" + "long" * 1000))
        bench.restart(crash=True)
        ((payload, envelope),) = bench.collected["output"]
        assert payload["text"] == ".a dot\n" + "long" * 1000
        assert envelope.properties == {"mailFrom": GATEWAY, "rcptTo": "tracking@example.org", "peer": "127.0.0.1"}

    def test_a_full_buffer_makes_the_sender_try_later(self, bench, port):
        bench.start(flow_of("receiveMail", port, of_flow="maxBufferSize = 1"))
        with smtp(port) as client:
            post(client, cpf_mail(1))
            with pytest.raises(smtplib.SMTPDataError, match="451"):
                post(client, cpf_mail(2))
            bench.settle()
            post(client, cpf_mail(2))
        bench.settle()
        assert len(bench.payloads()) == 2

    def test_an_edit_keeps_the_conversation_and_applies_at_once(self, bench, port):
        bench.start(flow_of("receiveMail", port))
        with smtp(port) as client:
            bench.reload(flow_of("receiveMail", port, f'allowSender("{GATEWAY}")'))
            post(client, cpf_mail())
            post(client, mail())
        bench.settle()
        assert (len(bench.payloads()), len(bench.errors())) == (1, 1)
        bench.reload(flow_of("receiveMail", port, 'allowFrom("192.0.2.0/24")'))
        with pytest.raises(smtplib.SMTPConnectError, match="421"):
            smtp(port)
        bench.reload('flowConfig { id = "test"; receiveMail { id = "input"; protocol = PIPE } }')
        assert not is_listening(port)

    def test_a_mail_past_the_limit_is_refused_before_it_is_sent(self, bench, port):
        bench.start(flow_of("receiveMail", port))
        with smtp(port) as client:
            client.ehlo()
            assert client.mail(GATEWAY, [f"SIZE={40 * 2**20}"])[0] == 552

    def test_connections_are_bounded(self, bench, port, monkeypatch):
        monkeypatch.setattr(tcp_listener, "MAX_CONNECTIONS", 1)
        bench.start(flow_of("receiveMail", port))
        with smtp(port), pytest.raises(smtplib.SMTPConnectError, match="421"):
            smtp(port)
        with smtp(port) as client:
            assert client.noop()[0] == 250

    def test_with_tls_nothing_is_taken_in_the_clear_or_from_a_stranger(self, bench, port):
        context, authority = serve_tls(bench, demand_certificates=True)
        bench.start(flow_of("receiveMail", port, 'sslAuthenticationConfigKey = "tls"'))
        with smtp(port) as client, pytest.raises(smtplib.SMTPSenderRefused, match="530"):
            post(client, cpf_mail())

        def post_encrypted():
            with smtp(port) as client:
                client.starttls(context=context)
                post(client, cpf_mail())

        with pytest.raises(OSError):  # noqa: PT011 (how a refused handshake shows depends on timing)
            post_encrypted()
        context.load_cert_chain(authority.certificate_file)
        post_encrypted()
        bench.settle()
        assert len(bench.payloads()) == 1


class TestDirectIp:
    def test_a_confirmed_message_outlasts_a_crash(self, bench, port):
        bench.start(flow_of("receiveFromDirectIp", port))
        assert send_direct_ip(port, *(bytes([byte]) for byte in direct_ip(b"data"))) == STORED
        assert [each["payload"] for each in bench.restart(crash=True).payloads()] == [b"data"]

    def test_a_gateway_that_waits_for_no_confirmation_loses_nothing(self, bench, port):
        bench.start(flow_of("receiveFromDirectIp", port))
        with socket.create_connection(("127.0.0.1", port)) as gateway:
            gateway.sendall(direct_ip(b"data"))
        assert bench.until(bench.payloads)[0]["payload"] == b"data"

    def test_a_full_buffer_is_reported_as_a_failure(self, bench, port):
        bench.start(flow_of("receiveFromDirectIp", port, of_flow="maxBufferSize = 1"))
        assert [send_direct_ip(port, direct_ip(b"data")) for _ in range(2)] == [STORED, NOT_STORED]

    def test_a_malformed_message_does_not_hold_up_the_gateway(self, bench, port):
        bench.start(flow_of("receiveFromDirectIp", port))
        assert send_direct_ip(port, element(1, element(2, b"no header"))) == STORED
        assert send_direct_ip(port, direct_ip(b"", status=13)) == STORED
        bench.settle()
        assert (bench.payloads(), len(bench.errors()), figures(bench)) == ([], 1, {"failed transfer(s)": 1})

    def test_what_is_cut_off_or_foreign_is_not_confirmed(self, bench, port, monkeypatch):
        bench.start(flow_of("receiveFromDirectIp", port))
        assert send_direct_ip(port, direct_ip(b"data")[:-1]) == send_direct_ip(port, b"GET") == b""
        monkeypatch.setattr(direct_ip_listener, "SECONDS_FOR_A_MESSAGE", 0.1)
        with socket.create_connection(("127.0.0.1", port), timeout=20) as silent:
            silent.sendall(direct_ip(b"data")[:9])
            assert silent.recv(9) == b""
        bench.reload(flow_of("receiveFromDirectIp", port, 'allowFrom("192.0.2.1")'))
        with socket.create_connection(("127.0.0.1", port), timeout=20) as stranger:
            assert stranger.recv(9) == b""
        eventually(lambda: figures(bench) == {"refused": 4})
        assert bench.payloads() == []

    def test_over_tls(self, bench, port):
        context, _ = serve_tls(bench)
        bench.start(flow_of("receiveFromDirectIp", port))
        bench.reload(flow_of("receiveFromDirectIp", port, 'sslAuthenticationConfigKey = "tls"'))
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1") as gateway:
            gateway.sendall(direct_ip(b"data"))
            assert gateway.recv(7) == STORED


@pytest.mark.parametrize("source", ["receiveMail", "receiveFromDirectIp"])
def test_an_open_port_needs_a_guard(bench, source):
    (mistake,) = bench.mistakes(flow_of(source, 2525, 'host = "0.0.0.0"'))
    assert "E029" in mistake


class _Listening(System):
    def __init__(self, source, number):
        self.port = free_port()
        self.block = f'{source} {{ id = "input"; port = {self.port} }}\n'
        self.block += f'map {{ id = "number"; mapSpec = """{{"n": integer(#input.payload.{number})}}""" }}'

    def wait_until_read(self):
        wait_for_port(self.port)


class _Relay(_Listening):
    def put(self, numbers):
        with smtp(self.port) as client:
            for number in numbers:
                post(client, mail(subject=number))


class _Gateway(_Listening):
    def put(self, numbers):
        assert {send_direct_ip(self.port, direct_ip(b"data", momsn=number)) for number in numbers} == {STORED}


class TestContract(SourceContract):
    @pytest.fixture(params=["smtp", "direct-ip"])
    def system(self, request):
        return _Relay("receiveMail", "subject") if request.param == "smtp" else _Gateway("receiveFromDirectIp", "momsn")
