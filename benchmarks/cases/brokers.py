"""Each broker's source and sink. Kafka is librdkafka's mock cluster, so its figures show the clients alone."""

import sys
import uuid

from benchmarks.harness import Case, Peer
from benchmarks.inputs import pieces
from benchmarks.peers import broker_loops
from support.mosquitto import Mosquitto
from support.rabbitmq import RabbitMq

LINES = 'readFiles { id = "lines"; path = "in"; format = LINES }\n'
KEPT_IN_A_MOCK_PARTITION = 50_000
lines = pieces(lambda rng, n: b'{"meter":"m%04d","ts":%d,"kwh":%.2f}\n' % (n % 5000, 1_800_000_000 + n, rng.random()))


def mosquitto(folder):
    return Mosquitto(folder, "max_queued_messages 0")


def mock_kafka(_folder):
    from support.kafka import MockKafka

    return MockKafka()


def mqtt(trial, name, waiting):
    server = trial.workshop.server(mosquitto)
    if waiting:
        broker_loops.receive_from_mqtt(server.port, name, trial.folder / "in", 0)  # makes the session
        server.put(name, waiting)
    return server.port


def rabbitmq(trial, name, waiting):
    server = trial.workshop.server(RabbitMq)
    with server.channel() as channel:
        channel.queue_declare(name, durable=True)
    server.put(name, waiting)
    return server.url


def kafka(trial, name, waiting):
    server, share = trial.workshop.server(mock_kafka), KEPT_IN_A_MOCK_PARTITION
    server.topic(name, partitions=len(waiting) // share + 1)
    for start in range(0, len(waiting), share):
        server.put(name, waiting[start : start + share], partition=start // share)
    return server.address


def case(block, usual, settings, system):
    sends = block.startswith("send")
    bare_loop = f"{'send_to' if sends else 'receive_from'}_{system.__name__}"

    def prepare(trial):
        name, waiting = f"n{uuid.uuid4().hex[:12]}", [] if sends else (trial.folder / "in").read_bytes().splitlines()
        trial.values |= {"name": name, "address": system(trial, name, waiting)}

    def argv(trial):
        where = trial.values["address"], trial.values["name"]
        return [sys.executable, "-P", broker_loops.__file__, bare_loop, *where, "in", trial.size]

    flow = f'{LINES * sends}{block} {{ id = "broker"; {settings} }}'
    return Case(block, usual, flow, {"in": lines}, Peer("loop", argv), prepare=prepare, output=None)


MQTT, RABBITMQ, KAFKA = (
    'mqttBrokerUrl = "tcp://127.0.0.1:<address>"',
    'rabbitMqBrokerList = "<address>"',
    'brokerList = "<address>"',
)
CASES = [
    case("receiveFromMqtt", 3000, f'{MQTT}; clientId = "<name>"; topic("<name>")', mqtt),
    case("sendToMqtt", 3000, f'{MQTT}; topic = "<name>"', mqtt),
    case("receiveFromRabbitMq", 4000, f'{RABBITMQ}; queue = "<name>"', rabbitmq),
    case("sendToRabbitMq", 4000, f'{RABBITMQ}; routingKey = "<name>"', rabbitmq),
    case("receiveFromKafka", 80_000, f'{KAFKA}; topics = "<name>"; groupId = "<name>"', kafka),
    case("sendToKafka", 80_000, f'{KAFKA}; topic = "<name>"', kafka),
]
