"""These run on librdkafka's mock cluster, not on Kafka."""

import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import closing, suppress

import pytest

from flowlang.sdk import TransientError
from support.command import EXAMPLES, Runner, eventually, flow, free_port
from support.contract import SinkContract, SourceContract, System
from support.kafka import PRODUCE, MockKafka, kafka

OUTPUT = 'collect { id = "output" }'
JSON = "inboundTransformationStrategy { objectConversionFormat = JSON }"
# The mock makes each change of a group last almost a whole session timeout.
SESSION_MS = 1500


@pytest.fixture
def cluster():
    with MockKafka() as cluster:
        cluster.topic("readings")
        yield cluster


def source(address, settings="", topics="readings", session_ms=SESSION_MS):
    group = f'groupId = "group"; sessionTimeoutMs = {session_ms}'
    return f'receiveFromKafka {{ id = "intake"; brokerList = "{address}"; topics = "{topics}"; {group}; {settings} }}\n'


def sink(address, settings='topic = "readings"'):
    return f'sendToKafka {{ id = "publish"; brokerList = "{address}"; {settings} }}\n'


def numbered(count):
    return [b"%d" % number for number in range(count)]


def values(cluster, topic="readings"):
    return [message.value() for message in cluster.messages(topic)]


def down(_payload):
    raise TransientError("the sink is down")


class Topic(System):
    refused = {"n": -1, "filler": "x" * 1_100_000}  # noqa: RUF012

    def __init__(self, cluster, block):
        self.cluster, self.address, self.block = cluster, cluster.address, block
        self.revive = cluster.start

    def kill(self):
        self.cluster.kill()

    def put(self, numbers):
        self.cluster.put("readings", [json.dumps({"n": number}) for number in numbers])

    def numbers(self):
        return [json.loads(value)["n"] for value in values(self.cluster)]


class ConsumedTopic(Topic):
    def kill(self):
        eventually(lambda: self.cluster.committed("group", "readings"), "the consumer to be under way")
        super().kill()


class TestSourceContract(SourceContract):
    @pytest.fixture
    def system(self, cluster):
        return ConsumedTopic(cluster, source(cluster.address, JSON))

    def test_a_reload_and_a_restart_lose_and_repeat_nothing(self, system, tmp_path):
        # After a stall that outlasts the session, Kafka refuses the offsets, and messages rightly come again.
        system.block = source(system.address, JSON, session_ms=8000)
        super().test_a_reload_and_a_restart_lose_and_repeat_nothing(system, tmp_path)


class TestSinkContract(SinkContract):
    @pytest.fixture
    def system(self, cluster):
        return Topic(cluster, sink(cluster.address))


def test_an_offset_is_committed_only_after_delivery(bench, cluster, logged):
    cluster.put("readings", [b"reading", None], key="m1", headers={"site": b"north"}, timestamp=1234)
    bench.faults["output"] = down
    bench.start(source(cluster.address) + OUTPUT)
    logged("the sink is down")
    assert cluster.committed("group", "readings") == 0
    bench.faults.clear()
    bench.until(lambda: cluster.committed("group", "readings") == 2)
    assert bench.payloads() == [b"reading", None]
    assert bench.collected["output"][1].envelope.properties == {
        "kafkaTopic": "readings",
        "kafkaPartition": "0",
        "kafkaOffset": "1",
        "kafkaTimestamp": "1234",
        "kafkaKey": "m1",
        "header.site": "north",
    }


def test_a_header_name_that_is_not_text_does_not_stop_its_message(bench, cluster):
    cluster.put("readings", [b"odd"], headers=[(b"\xff", b"value")])
    bench.start(source(cluster.address) + OUTPUT)
    assert bench.until(bench.payloads) == [b"odd"]


def test_a_flow_that_is_held_does_not_hold_up_its_group(bench, cluster, logged):
    cluster.topic("wide", partitions=2)
    for partition in (0, 1):
        cluster.put("wide", numbered(5), partition=partition)
    bench.faults["output"] = down
    bench.start(source(cluster.address, topics="wide") + OUTPUT)
    logged("the sink is down")
    settings = {"group.id": "group", "session.timeout.ms": SESSION_MS, "heartbeat.interval.ms": 300}
    settings |= {"bootstrap.servers": cluster.address, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    with closing(kafka.Consumer(settings)) as other:
        other.subscribe(["wide"])
        assert eventually(lambda: other.poll(0.1)).value() == b"0"
        assert len(other.assignment()) == 1


def test_once_reads_each_partition_to_its_end_and_from_start_reads_them_again(cluster, tmp_path):
    cluster.topic("wide", partitions=3)
    for partition in (0, 2):
        cluster.put("wide", numbered(300), partition=partition)
    path = tmp_path / "wide.flow"
    path.write_text(source(cluster.address, f"maxPollRecords = 70; {JSON}", topics="wide, readings"))
    everything = sorted([*range(300)] * 2)
    assert sorted(flow("run", path, "--once").payloads) == everything
    assert flow("run", path, "--once").payloads == []
    assert sorted(flow("run", path, "--once", "--from-start").payloads) == everything


def test_a_dead_letter_names_its_offset(bench, cluster):
    cluster.put("readings", [b"1", b"{", b"3"])
    bench.start(source(cluster.address, JSON) + OUTPUT)
    bench.until(lambda: cluster.committed("group", "readings") == 3)
    assert bench.payloads() == [1, 3]
    assert "readings partition 0 offset 1" in repr(bench.letters())


def test_a_key_keeps_to_one_partition_and_headers_are_sent(bench, cluster):
    cluster.topic("wide", partitions=4)
    headers = 'header("from", "flowlang"); headerExpr("number", "envelope.payload.n")'
    bench.run_steps(
        sink(cluster.address, f'topic = "wide"; keyExpr = "envelope.payload.meter"; compression = ZSTD; {headers}')
    )
    bench.send(*({"meter": number % 10, "n": number} for number in range(100)))
    bench.until(bench.payloads)
    messages = cluster.messages("wide")
    assert len({(each.key(), each.partition()) for each in messages}) == 10
    assert [dict(each.headers()) for each in messages if each.key() == b"0"] == [
        {"from": b"flowlang", "number": b"%d" % number} for number in range(0, 100, 10)
    ]


def test_a_bad_or_missing_computed_topic_is_a_dead_letter(bench, cluster):
    cluster.fail_topic(cluster.topic("absent"), kafka.KafkaError.UNKNOWN_TOPIC_OR_PART)
    bench.run_steps(sink(cluster.address, 'topicExpr = "envelope.payload"'))
    bench.send("readings", "a b", "absent", "readings")
    bench.until(bench.payloads)
    assert values(cluster) == [b"readings"] * 2
    assert sorted(bench.errors()) == [
        f"Kafka at {cluster.address} has no topic `absent`",
        "the topic `a b` holds ' ', but Kafka allows only ASCII letters, digits, `.`, `_` and `-`",
    ]


@pytest.mark.parametrize("end", ["source", "sink"])
def test_a_missing_topic_holds_the_flow(bench, cluster, logged, end):
    cluster.fail_topic("readings", kafka.KafkaError.UNKNOWN_TOPIC_OR_PART)
    if end == "source":
        bench.start(source(cluster.address) + OUTPUT)
    else:
        bench.run_steps(sink(cluster.address)).send("held")
    assert f"Kafka at {cluster.address}: it has no topic `readings`" in logged("trying again")
    assert bench.errors() == []


def test_a_message_that_the_broker_refuses_is_a_dead_letter_and_a_passing_fault_is_not(bench, cluster, logged):
    bench.run_steps(sink(cluster.address))
    cluster.fail_requests(PRODUCE, kafka.KafkaError.MSG_SIZE_TOO_LARGE)
    bench.send("refused")
    assert "message size too large" in bench.until(bench.errors)[0]
    cluster.fail_requests(PRODUCE, kafka.KafkaError.NOT_ENOUGH_REPLICAS, kafka.KafkaError.TOPIC_AUTHORIZATION_FAILED)
    bench.send("held")
    assert f"cannot publish to Kafka at {cluster.address}: topic authorization failed" in logged("trying again")
    bench.until(bench.payloads)
    assert values(cluster) == [b"held"]


def test_a_cluster_that_is_down_is_one_line_with_the_address(bench, cluster, logged, capfd):
    cluster.kill()
    bench.start(source(cluster.address) + OUTPUT)
    assert logged("trying again").startswith(f"cannot use Kafka at {cluster.address}: Connection refused;")
    assert capfd.readouterr().err == ""


def test_the_next_broker_is_tried_and_one_that_the_cluster_names_is_named(bench, cluster, logged):
    cluster.advertise(closed := free_port())
    bench.run_steps(sink(f"127.0.0.1:{free_port()},{cluster.address}")).send("held")
    assert f"{cluster.address}: its broker 127.0.0.1:{closed}: Connection refused" in logged("trying again")
    cluster.advertise(cluster.port)
    assert bench.until(bench.payloads) == ["held"]


def test_a_login_that_fails_is_one_line_with_the_address(bench, cluster, secret, logged):
    secret("login", userName="courier", password="marker-password")
    login = 'authenticationConfigKey = "login"; saslMechanism = SCRAM_SHA_512'
    bench.start(source(cluster.address, login) + OUTPUT)
    assert logged("trying again").startswith(f"cannot use Kafka at {cluster.address}: it refused the login")


@pytest.fixture
def tls_address(cluster, certificates):
    """A proxy that gives the mock TLS, and demands a client certificate."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.authority)
    context.load_cert_chain(certificates.server)
    context.verify_mode = ssl.CERT_REQUIRED

    def relay(plain, *_):
        broker = socket.create_connection(("127.0.0.1", cluster.port))
        with suppress(OSError), broker, context.wrap_socket(plain, server_side=True) as client:
            while data := (ready := select.select([client, broker], [], [])[0][0]).recv(2**20):
                (broker if ready is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        cluster.advertise(proxy.server_address[1])
        yield f"127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


def test_tls_is_verified_and_shows_a_client_certificate(bench, tls_address, certificates, secret, logged):
    secret("wrong", caFile=certificates.stranger, certificateFile=certificates.client)
    secret("right", caFile=certificates.authority, certificateFile=certificates.client)
    bench.run_steps(sink(tls_address, 'topic = "readings"; sslAuthenticationConfigKey = "wrong"')).send("private")
    assert f"{tls_address}: its certificate is not trusted" in logged("trying again")
    bench.reload(bench.between_ends(sink(tls_address, 'topic = "readings"; sslAuthenticationConfigKey = "right"')))
    assert bench.until(bench.payloads) == ["private"]


def test_the_example_copies_good_readings(cluster, tmp_path):
    cluster.topic("good-readings")
    cluster.put("readings", [json.dumps({"meter": "m1", "kwh": kwh}) for kwh in (-1, 5)])
    with Runner(EXAMPLES / "kafka.flow", "--state", tmp_path / "state", brokers=cluster.address):
        (message,) = eventually(lambda: cluster.messages("good-readings"))
    assert (message.key(), message.value()) == (b"m1", b'{"meter":"m1","kwh":5}')
