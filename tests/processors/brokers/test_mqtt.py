import json
import socket
import subprocess
import threading
import time

import pytest

from flowlang.sdk import TransientError
from support.command import EXAMPLES, Runner, eventually, flow, free_port
from support.contract import SinkContract, SourceContract, System
from support.mosquitto import PASSWORD, USER, Mosquitto

pytest.importorskip("paho.mqtt", reason="paho-mqtt is not installed: pip install '.[mqtt]'")

OUTPUT = 'collect { id = "output" }'
JSON = "inboundTransformationStrategy { objectConversionFormat = JSON }"
VERSIONS = pytest.mark.parametrize("version", ['protocolVersion = "5"', 'protocolVersion = "3.1.1"'])


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


def source(url, settings="", topic="meters/#"):
    return f'receiveFromMqtt {{ id = "meters"; mqttBrokerUrl = "{url}"; topic("{topic}"); {settings} }}\n'


def sink(url, settings='topic = "out/all"'):
    return f'sendToMqtt {{ id = "publish"; mqttBrokerUrl = "{url}"; {settings} }}\n'


def subscribe(bench, broker, settings="", topic="meters/#", url=None):
    before = broker.subscriptions(topic)
    (bench.reload if bench.deployment else bench.start)(source(url or broker.url, settings, topic) + OUTPUT)
    bench.until(lambda: broker.subscriptions(topic) > before)


def numbered(count):
    return [b"%d" % number for number in range(count)]


class Meters(System):
    def __init__(self, broker):
        self.broker, self.address, self.block = broker, broker.address, source(broker.url, JSON)

    def put(self, numbers):
        self.broker.put("meters/1", [json.dumps({"n": number}) for number in numbers])

    def wait_until_read(self):
        eventually(lambda: self.broker.subscriptions("meters/#"), "the first subscription")

    def kill(self):
        self.broker.kill(remembering=True)

    def revive(self):
        self.broker.start()


class Watched(Meters):
    refused = {"n": -1, "to": "#"}  # noqa: RUF012

    def __init__(self, broker):
        super().__init__(broker)
        self.block = sink(broker.url, "topicExpr = \"'out/' + (envelope.payload.to ?: 'all')\"")
        self._numbers = []
        broker.watch("out/#")

    def numbers(self):
        self._numbers += [json.loads(payload)["n"] for _, payload in self.broker.take()]
        return self._numbers


class TestSourceContract(SourceContract):
    @pytest.fixture
    def system(self, broker):
        return Meters(broker)


class TestSinkContract(SinkContract):
    @pytest.fixture
    def system(self, broker):
        return Watched(broker)


@VERSIONS
def test_it_subscribes_again_to_a_broker_that_has_forgotten_it(bench, broker, version, logged):
    subscribe(bench, broker, version)
    broker.kill()
    assert logged("Connection refused").startswith(f"cannot use the MQTT broker at {broker.address}: ")
    broker.start()
    bench.until(lambda: broker.subscriptions("meters/#") == 2)
    broker.put("meters/7", [b"after"])
    assert bench.until(bench.payloads) == [b"after"]
    assert bench.collected["output"][0].envelope.properties == {"mqttTopic": "meters/7"}


def test_a_burst_longer_than_the_brokers_queue_is_kept_while_the_sink_is_down(bench, broker):
    def down(_payload):
        raise TransientError("down")

    bench.faults["output"] = down
    subscribe(bench, broker)
    broker.put("meters/1", numbered(3000))
    bench.faults.clear()
    bench.until(lambda: len(bench.payloads()) >= 3000)
    assert bench.payloads() == numbered(3000)


def test_a_message_that_never_reached_the_buffer_is_not_acknowledged(bench, broker):
    subscribe(bench, broker)
    broker.put("meters/1", [b"in hand"])
    bench.restart(crash=True)
    assert bench.until(bench.payloads) == [b"in hand"]


def test_the_connection_stays_alive_while_the_engine_makes_no_call(bench, broker, caplog):
    subscribe(bench, broker, "keepAliveSeconds = 2")
    time.sleep(4.5)  # the broker hangs up after 3 s of silence, and looks once a second
    broker.put("meters/1", [b"late"])
    assert bench.until(bench.payloads) == [b"late"]
    assert broker.subscriptions("meters/#") == 1
    assert "lost" not in caplog.text


def test_a_topic_that_was_edited_out_stops_coming(bench, broker):
    subscribe(bench, broker, topic="old")
    bench.stop()
    subscribe(bench, broker, topic="new")
    broker.put("new", [b"first"])
    bench.until(bench.payloads)
    broker.put("old", [b"unwanted"])
    broker.put("new", [b"second"])
    bench.until(lambda: b"second" in bench.payloads())
    assert bench.payloads() == [b"first", b"second"]


def test_a_retained_message_comes_once_and_not_at_each_connection(bench, broker):
    broker.put("meters/1", [b"retained"], retain=True)
    subscribe(bench, broker)
    bench.until(bench.payloads)
    subscribe(bench, broker, "keepAliveSeconds = 40")
    broker.put("meters/1", [b"new"])
    bench.until(lambda: b"new" in bench.payloads())
    assert bench.payloads() == [b"retained", b"new"]
    assert bench.collected["output"][0].envelope.properties["mqttRetained"] == "true"


def test_a_subscription_that_is_not_durable_misses_what_came_meanwhile(bench, broker):
    subscribe(bench, broker, "durableSubscription = false")
    bench.stop()
    broker.put("meters/1", [b"missed"])
    subscribe(bench, broker, "durableSubscription = false")
    broker.put("meters/1", [b"seen"])
    assert bench.until(bench.payloads) == [b"seen"]


@VERSIONS
def test_once_takes_the_backlog_of_its_own_state_folder_and_ends(broker, tmp_path, version):
    path = tmp_path / "meters.flow"
    path.write_text(source(broker.url, f"{version}; {JSON}"))
    for state in ("one", "two"):
        assert flow("run", path, "--once", "--state", tmp_path / state).payloads == []
    broker.put("meters/1", numbered(205))
    assert flow("run", path, "--once", "--state", tmp_path / "one").payloads == list(range(205))
    assert flow("run", path, "--once", "--state", tmp_path / "one").payloads == []
    assert flow("run", path, "--once", "--from-start", "--state", tmp_path / "two").payloads == list(range(205))


def test_once_takes_all_of_a_backlog_that_is_several_batches(tmp_path):
    with Mosquitto(tmp_path, "max_queued_messages 0") as broker:
        (path := tmp_path / "meters.flow").write_text(source(broker.url, JSON))
        flow("run", path, "--once")
        broker.put("meters/1", numbered(4500))
        assert flow("run", path, "--once").payloads == list(range(4500))
        assert flow("run", path, "--once").payloads == []


def test_two_flows_have_a_session_each(bench, broker):
    flows = (
        f'flowConfig {{ id = "{name}"\n{source(broker.url)} collect {{ id = "{name}" }} }}' for name in ["abc", "xyz"]
    )
    bench.start("\n".join(flows))
    bench.until(lambda: broker.subscriptions("meters/#") == 2)
    broker.put("meters/1", [b"both"])
    bench.until(lambda: bench.payloads("abc") == bench.payloads("xyz") == [b"both"])
    assert broker.subscriptions("meters/#") == 2


@pytest.mark.parametrize(
    "topic",
    ["a\tb", "a/#", "a/+", "", "a\0", "\ufffe", "\ud800", "a/" * 300, "a" * 70_000, None, {}],
    ids=lambda topic: ascii(topic)[:12],
)
def test_a_bad_computed_topic_is_a_dead_letter_and_costs_no_connection(bench, broker, topic):
    broker.watch("out/#")
    bench.run_steps(sink(broker.url, 'topicExpr = "envelope.payload.to"'))
    bench.send({"to": "out/1"}, {"to": topic}, {"to": "out/ü"})
    bench.until(lambda: len(bench.payloads()) == 2)
    assert [topic for topic, _ in broker.take()] == ["out/1", "out/ü"]
    (error,) = bench.errors()
    assert error.startswith("the topic ")
    assert len(error) < 250
    assert broker.log().count(" as flowlang") == 1


@VERSIONS
def test_output_waits_out_an_outage_and_is_settled_only_when_acknowledged(bench, broker, version, logged):
    broker.watch("out/#")
    bench.run_steps(sink(broker.url, f'topic = "out/all"; {version}'))
    bench.send(*range(5))
    bench.until(lambda: bench.settled["input"] == 1)
    broker.kill(remembering=True)
    bench.send(*range(5, 10))
    logged(f"{broker.address}: Connection refused")
    assert bench.settled["input"] == 1
    broker.start()
    bench.send(*range(10, 15))
    bench.until(lambda: bench.settled["input"] == 3)
    assert [payload for _, payload in broker.take()] == numbered(15)


def test_a_message_over_the_brokers_limit_is_a_dead_letter(bench, tmp_path):
    with Mosquitto(tmp_path, "max_packet_size 1000") as broker:
        bench.run_steps(sink(broker.url))
        bench.send("small", "x" * 2000, "small too")
        assert bench.until(bench.payloads) == ["small", "small too"]
        assert "up to 1,000 bytes" in bench.errors()[0]


def test_a_forbidden_topic_is_a_dead_letter_but_a_flow_that_may_publish_nothing_holds(bench, tmp_path, secret, logged):
    secret("login", userName=USER, password=PASSWORD)
    with Mosquitto(tmp_path, rules=["topic out/#"]) as broker:
        bench.run_steps(sink(broker.url, 'topicExpr = "envelope.payload"; authenticationConfigKey = "login"'))
        bench.send("out/1", "private", "out/2")
        assert bench.until(bench.payloads) == ["out/1", "out/2"]
        bench.send("private/1", "private/2")
        logged("refused a message to `private/1`: not authorized; trying again")
        assert bench.errors() == [f"the MQTT broker at {broker.address} refused a message to `private`: not authorized"]


@VERSIONS
def test_a_refused_login_is_one_line_with_the_address_and_no_password(bench, tmp_path, version, logged, caplog):
    with Mosquitto(tmp_path, rules=[]) as broker:
        bench.start(source(f"tcp://{USER}:wrong-marker@{broker.address}", version) + OUTPUT)
        assert f"at {broker.address}: it refused the login: not authorized" in logged("login")
        bench.until(lambda: broker.log().count("New connection") > 3)
        assert len(caplog.messages) == 1
        assert "wrong-marker" not in caplog.text


def test_tls_is_verified_and_shows_a_client_certificate(bench, tmp_path, certificates, secret, logged):
    secret("wrong", caFile=certificates.stranger, certificateFile=certificates.client)
    secret("right", caFile=certificates.authority, certificateFile=certificates.client)
    with Mosquitto(tmp_path, certificates=certificates) as broker:
        url = f"ssl://127.0.0.1:{broker.tls_port}"
        bench.start(source(url, 'sslAuthenticationConfigKey = "wrong"') + OUTPUT)
        assert f"127.0.0.1:{broker.tls_port}: its certificate is not trusted" in logged("certificate")
        subscribe(bench, broker, 'sslAuthenticationConfigKey = "right"', url=url)
        payloads = [b"x" * 3_000_000, *numbered(100)]
        broker.put("meters/1", payloads)
        bench.until(lambda: len(bench.payloads()) == 101)
        assert bench.payloads() == payloads


def test_the_next_broker_is_tried_when_one_is_down(bench, broker):
    subscribe(bench, broker, url=f"tcp://127.0.0.1:{free_port()},{broker.url}")
    broker.put("meters/1", [b"here"])
    assert bench.until(bench.payloads) == [b"here"]


def test_it_falls_back_for_a_broker_that_does_not_speak_version_5(bench, logged):
    versions = []

    def serve(server):
        for answer in (b"\x20\x02\x00\x01", b"\x20\x02\x00\x05"):
            with server.accept()[0] as connection:
                versions.append(connection.recv(1000).partition(b"MQTT")[2][0])
                connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        bench.start(source(f"tcp://127.0.0.1:{server.getsockname()[1]}") + OUTPUT)
        logged("it refused the login")
    assert versions == [5, 4]


def test_properties_arrive_and_one_that_the_driver_refuses_does_not_stop_its_message(bench, broker):
    subscribe(bench, broker)
    for site in ("\ufeffnorth", "south"):
        publish = f"mosquitto_pub -h 127.0.0.1 -p {broker.port} -V 5 -q 1 -t meters/1 -m {site[-5:]}"
        properties = f"-D publish user-property site {site} -D publish content-type text/csv"
        subprocess.run(f"{publish} {properties}".split(), check=True)
    bench.until(lambda: len(bench.payloads()) == 2)
    assert [(payload, envelope.properties) for payload, envelope in bench.collected["output"]] == [
        (b"north", {"mqttTopic": "meters/1"}),
        (b"south", {"mqttTopic": "meters/1", "contentType": "text/csv", "header.site": "south"}),
    ]


def test_the_example_republishes_high_readings(broker, tmp_path):
    broker.watch("alarms/#")
    with Runner(EXAMPLES / "mqtt.flow", "--state", tmp_path / "state", broker=broker.url).started():
        eventually(lambda: broker.subscriptions("meters/+/power"))
        broker.put("meters/m1/power", [json.dumps({"meter": "m1", "kw": kw}) for kw in (3, 140)])
        assert eventually(broker.take) == [("alarms/m1", b'{"meter":"m1","kw":140}')]
