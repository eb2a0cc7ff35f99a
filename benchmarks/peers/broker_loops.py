"""A bare loop on each broker's driver, with the guarantees that a flow gives. The arguments name one and are its own.

One that receives prints each batch and then acknowledges it; for MQTT it first syncs the batch to disk, as the flow's
buffer does. One that sends reads a file's lines, and awaits the broker's confirmation of all.
"""

import os
import sys
from pathlib import Path

import msgspec

PREFETCH = 2000


def show(payloads):
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(payloads))
    sys.stdout.buffer.flush()


def mqtt_client(port, name):
    from paho.mqtt import client as paho

    client = paho.Client(paho.CallbackAPIVersion.VERSION2, name, protocol=paho.MQTTv5, manual_ack=True)
    wishes = paho.Properties(paho.PacketTypes.CONNECT)
    wishes.ReceiveMaximum, wishes.SessionExpiryInterval = 65_535, 3600
    client.connect("127.0.0.1", int(port), clean_start=False, properties=wishes)
    return client


def receive_from_mqtt(port, name, path, count):
    import select

    client, held, answered = mqtt_client(port, name), [], []
    client.on_message = lambda _client, _data, message: held.append(message)
    client.on_subscribe = lambda *_: answered.append(True)
    client.subscribe(name, qos=1)
    with Path(path).with_suffix(".journal").open("wb") as journal:
        while count > 0 or not answered:
            select.select([client.socket()], [], [], 1)
            before = -1
            while before < len(held) < 2000:
                before = len(held)
                client.loop_read()
            journal.write(b"".join(message.payload for message in held))
            journal.flush()
            os.fsync(journal.fileno())
            for message in held:
                client.ack(message.mid, message.qos)
            show([message.payload for message in held])
            count -= len(held)
            held.clear()
    answered.clear()
    client.subscribe(name, qos=1)  # the answer shows that the broker has read the acknowledgements
    while not answered:
        client.loop()
    client.disconnect()


def send_to_mqtt(port, name, path, count):
    client, acknowledged = mqtt_client(port, name), []
    client.on_publish = lambda _client, _data, packet, *_: acknowledged.append(packet)
    for sent, line in enumerate(Path(path).read_bytes().splitlines()):
        while sent - len(acknowledged) >= 20:
            client.loop_read()
            if sent - len(acknowledged) >= 20:
                client.loop()
        client.publish(name, line, qos=1)
    while len(acknowledged) < count:
        client.loop()


def with_channel(url, use):
    import pika

    connection = pika.SelectConnection(
        pika.URLParameters(url),
        on_open_callback=lambda opened: opened.channel(on_open_callback=use),
        on_close_callback=lambda closed, _: closed.ioloop.stop(),
    )
    connection.ioloop.start()


def receive_from_rabbitmq(url, name, path, count):
    held = []

    def on_message(channel, delivery, _properties, body):
        held.append(body)
        if len(held) == PREFETCH // 2 or delivery.delivery_tag == count:
            show(held)
            held.clear()
            channel.basic_ack(delivery.delivery_tag, multiple=True)
        if delivery.delivery_tag == count:
            channel.connection.close()

    def use(channel):
        channel.basic_qos(prefetch_count=PREFETCH)
        channel.basic_consume(name, on_message)

    with_channel(url, use)


def send_to_rabbitmq(url, name, path, count):
    import pika

    lines, sent = Path(path).read_bytes().splitlines(), 0

    def use(channel):
        def send_more(confirmed):
            nonlocal sent
            for line in lines[sent : confirmed + PREFETCH]:
                # The flow's messages have a type and an id, which cost the broker much of its time.
                properties = pika.BasicProperties(
                    "text/plain; charset=utf-8", delivery_mode=2, message_id=f"{sent:036}"
                )
                channel.basic_publish("", name, line, properties, mandatory=True)
                sent += 1
            if confirmed == count:
                channel.connection.close()

        channel.confirm_delivery(lambda frame: send_more(frame.method.delivery_tag), lambda _: send_more(0))

    with_channel(url, use)


def receive_from_kafka(address, name, path, count):
    from confluent_kafka import Consumer

    settings = {"group.id": name, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    settings |= {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
    consumer = Consumer({"bootstrap.servers": address, **settings})
    consumer.subscribe([name])
    while count > 0:
        if values := [each.value() for each in consumer.consume(min(count, 20_000), 0.1) if not each.error()]:
            show(values)
            consumer.commit(asynchronous=True)
            count -= len(values)
    consumer.close()


def send_to_kafka(address, name, path, count):
    from confluent_kafka import Producer

    errors = []
    settings = {"enable.idempotence": True, "queue.buffering.max.messages": 0, "delivery.report.only.error": True}
    producer = Producer(
        {"bootstrap.servers": address, "on_delivery": lambda error, _: errors.append(error), **settings}
    )
    producer.list_topics(name)
    first, *others = Path(path).read_bytes().splitlines()
    producer.produce(name, first)
    producer.flush()  # the first waits for the producer's id, which would hide the time of the others
    for line in others:
        producer.produce(name, line)
    producer.flush()
    assert not errors


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:-1], int(sys.argv[-1]))
