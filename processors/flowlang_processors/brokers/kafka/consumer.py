"""Receive from Kafka, as a member of a consumer group."""

from collections.abc import Iterator
from typing import Any

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from flowlang.sdk import Context, TransientError
from flowlang_processors.brokers.addresses import Address
from flowlang_processors.brokers.kafka.link import KafkaLink, in_words
from flowlang_processors.brokers.kafka.receive import ReceiveFromKafka
from flowlang_processors.brokers.source import HEADER, MAX_HELD_BYTES, Consumer, as_property

Partition = tuple[Any, Any]
"""A topic and a number."""

_MAX_POLL_INTERVAL_SECONDS = 300


class GroupConsumer(KafkaLink, Consumer[Message]):
    _spec: ReceiveFromKafka
    _client: confluent_kafka.Consumer | None = None

    def __init__(self, spec: ReceiveFromKafka, context: Context, address: Address, rewound: set[Partition]) -> None:
        """`rewound` outlasts the link. It holds the partitions that `--from-start` has been applied to."""
        super().__init__(spec, context, address)
        self._spec = spec
        self._rewound = rewound
        self._assigned: set[Partition] | None = None
        """None while the group is sharing out its partitions."""
        self._finished: set[Partition] = set()

    def take(self) -> list[Message]:
        with self.lock:
            messages, most = super().take(), self._spec.max_poll_records
            self._held = messages[most:]
            return messages[:most]

    def take_backlog(self) -> Iterator[list[Message]]:
        ends: dict[Partition, int] = {}
        caught_up = False
        while not caught_up:
            with self.lock:
                ends |= {partition: self._end_of(partition) for partition in (self._assigned or set()) - set(ends)}
                messages = self.take()
                self._finished |= {each for each, end in _ends_of(messages).items() if end >= ends.get(each, end + 1)}
                caught_up = self._assigned is not None and self._assigned <= self._finished and not self._held
            yield messages

    def payloads(self, messages: list[Message]) -> list[Any]:
        return list(map(Message.value, messages))

    def properties(self, message: Message) -> dict[str, str]:
        found: dict[str, object] = {
            "kafkaTopic": message.topic(),
            "kafkaPartition": message.partition(),
            "kafkaOffset": message.offset(),
            "kafkaTimestamp": message.timestamp()[1],
            "kafkaKey": message.key(),
        }
        try:
            found |= {HEADER + name: value for name, value in dict(message.headers() or ()).items()}
        except (UnicodeError, SystemError):  # the driver cannot give a name that is not UTF-8
            self._context.count("message(s) with unreadable headers")
        return {name: as_property(value) for name, value in found.items() if value is not None}

    def place(self, message: Message) -> str:
        return f"{message.topic()} partition {message.partition()} offset {message.offset()}"

    def _connect(self) -> None:
        spec = self._spec
        settings = {
            "group.id": spec.group_id,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": self._context.once,
            "auto.offset.reset": spec.auto_offset_reset.name.lower(),
            "session.timeout.ms": spec.session_timeout_ms,
            "heartbeat.interval.ms": min(3000, spec.session_timeout_ms // 3),
            "max.poll.interval.ms": _MAX_POLL_INTERVAL_SECONDS * 1000,
            "queued.max.messages.kbytes": MAX_HELD_BYTES // 1000,
            "fetch.queue.backoff.ms": 10,  # the default rests for a second each time that its queue has been full
            "fetch.wait.max.ms": 100,
            "on_commit": self._on_committed,
        }
        if spec.group_instance_id:
            settings["group.instance.id"] = spec.group_instance_id
        self._client = client = confluent_kafka.Consumer(self._settings() | settings)
        for topic in spec.topics.names:
            if fault := self._topic_fault(client, topic):
                raise TransientError(f"it {fault}")
        client.subscribe(list(spec.topics.names), on_assign=self._on_assigned, on_revoke=self._on_revoked)
        # The group waits for each of its members to join again.
        self._expect(lambda: self._assigned is not None, _MAX_POLL_INTERVAL_SECONDS + self._answer_seconds)

    def _exchange(self, seconds: float) -> None:
        # `consume` would wait for a whole batch, and so delay a lone message.
        if self._poll(seconds) and self._client and (room := self._spec.max_poll_records - len(self._held)) > 0:
            self._hold(self._client.consume(room, 0))

    def _keep_alive(self) -> None:
        """A member must keep polling, or its group waits for it at each change. A message a poll is little to hold."""
        if not self._is_full and self._poll(0) and self._held:
            self._held_bytes += len(self._held[-1])

    def _poll(self, seconds: float) -> bool:
        assert self._client
        if (message := self._client.poll(seconds)) is not None:
            self._hold([message])
        return message is not None

    def _hold(self, messages: list[Message]) -> None:
        if not any(map(Message.error, messages)):
            self._held += messages
            return
        for message in messages:
            if (error := message.error()) is None:
                self._held.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._finished.add((message.topic(), message.partition()))
            else:
                self.fail(in_words(error))

    def _end_of(self, partition: Partition) -> int:
        assert self._client
        try:
            offsets = self._client.get_watermark_offsets(TopicPartition(*partition), self._answer_seconds)
        except KafkaException as error:
            raise TransientError(in_words(error.args[0])) from error
        return offsets[1]

    def _acknowledge(self, messages: list[Message]) -> None:
        assert self._client
        ours = {partition: end for partition, end in _ends_of(messages).items() if partition in (self._assigned or ())}
        self._rewound |= set(ours)
        if ours:
            self._client.commit(offsets=[TopicPartition(*each, end) for each, end in ours.items()], asynchronous=True)

    def _on_committed(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        if error := error or next((partition.error for partition in partitions if partition.error), None):
            reason = in_words(error).lower()
            self._context.log.warning("%s did not store an offset, so messages may come again: %s", self.name, reason)

    def _on_assigned(self, client: confluent_kafka.Consumer, partitions: list[TopicPartition]) -> None:
        self._assigned = {(each.topic, each.partition) for each in partitions}
        for each in partitions:
            if self._context.from_start and (each.topic, each.partition) not in self._rewound:
                each.offset = OFFSET_BEGINNING
        client.assign(partitions)

    def _on_revoked(self, _client: confluent_kafka.Consumer, _partitions: list[TopicPartition]) -> None:
        """Whoever gets the partitions next reads what is held again, from the committed offsets."""
        self._assigned, self._finished, self._held_bytes = None, set(), 0
        self._held.clear()

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()  # it waits for the commits that are under way, and then leaves the group


def _ends_of(messages: list[Message]) -> dict[Partition, int]:
    """The offset after each partition's last message."""
    partitions = zip(map(Message.topic, messages), map(Message.partition, messages), strict=True)
    return {each: (last.offset() or 0) + 1 for each, last in dict(zip(partitions, messages, strict=True)).items()}
