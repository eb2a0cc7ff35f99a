"""Receive from an MQTT broker."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from flowlang.sdk import Context, TransientError
from flowlang_processors.brokers.addresses import Address
from flowlang_processors.brokers.link import PARTING_SECONDS
from flowlang_processors.brokers.mqtt.link import MqttLink, in_words
from flowlang_processors.brokers.mqtt.receive import ReceiveFromMqtt
from flowlang_processors.brokers.mqtt.session import Session, cluster_client_id
from flowlang_processors.brokers.source import HEADER, Consumer

_NEVER_EXPIRES = 0xFFFF_FFFF
_NO_TOPIC = "flowlang/round-trip"
# Some brokers look up a session's backlog only after they have answered the subscription.
_BACKLOG_STARTS_WITHIN_SECONDS = 0.5
_LARGEST_BATCH = 2000


class Received(NamedTuple):
    """What is kept of paho's message, which takes kilobytes however small its payload."""

    payload: bytes
    properties: dict[str, str]
    mid: int
    qos: int
    size: int


class Subscriber(MqttLink, Consumer[Received]):
    can_reread = False
    _spec: ReceiveFromMqtt
    _client: Client

    def __init__(self, spec: ReceiveFromMqtt, context: Context, address: Address) -> None:
        super().__init__(spec, context, address)
        self._spec = spec
        self._answers: dict[int | None, list[ReasonCode]] = {}
        self._has_acknowledged = False

    def take_backlog(self) -> Iterator[list[Received]]:
        """MQTT does not say how much waits. It comes a window at a time, so the first window not filled is the last."""
        with self.lock:
            self._run_until(lambda: self._held, _BACKLOG_STARTS_WITHIN_SECONDS)
        window = 1
        while True:
            with self.lock:
                request = self._ask_for_an_answer()
                self._expect(lambda: request in self._answers or self._has_enough)  # noqa: B023 (called at once)
                cut_short, count = self._has_enough, sum(message.qos for message in self._held)
                messages = self.take() if self._held else []
            yield messages
            if not cut_short:
                if count < window:
                    return
                window = count

    def take(self) -> list[Received]:
        """A whole window as one batch would take hundreds of megabytes on its way through."""
        with self.lock:
            messages = super().take()
            self._held = messages[_LARGEST_BATCH:]
            self._held_bytes = sum(message.size for message in self._held)
            return messages[:_LARGEST_BATCH]

    @property
    def _has_enough(self) -> bool:
        return len(self._held) >= _LARGEST_BATCH or self._is_full

    def payloads(self, messages: list[Received]) -> list[Any]:
        return [message.payload for message in messages]

    def properties(self, message: Received) -> dict[str, str]:
        return message.properties

    def place(self, message: Received) -> str:
        return f"topic {message.properties['mqttTopic']}"

    def _connect(self) -> None:
        spec, path = self._spec, self._context.folder / "session.json"
        session, topics = Session.load(path), frozenset(spec.topics)
        if not session.topics >= topics:
            Session(session.client_id, session.topics | topics).save(path)
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.ReceiveMaximum = spec.max_in_flight
        wishes.SessionExpiryInterval = _NEVER_EXPIRES if spec.durable_subscription else 0
        made_up = cluster_client_id(self._context) if self._context.in_cluster else session.client_id
        client = self._log_in(spec.client_id or made_up, durable=spec.durable_subscription, wishes=wishes)
        self._subscribe()
        if dropped := session.topics - topics:
            self._answer_to(client.unsubscribe(sorted(dropped))[1])
            Session(session.client_id, topics).save(path)

    def _prepare(self, client: Client) -> None:
        client.on_message = self._on_message
        client.on_subscribe = client.on_unsubscribe = self._on_answer

    def _subscribe(self) -> None:
        """Even if the broker says that it knows us: its session may date from before a subscription was made."""
        # Without this option, each connection would bring the retained messages again.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        topics = list(dict.fromkeys(self._spec.topics))
        wanted: list[Any] = [(topic, options if self._speaks_5 else 1) for topic in topics]
        for topic, answer in zip(topics, self._answer_to(self._client.subscribe(wanted)[1]), strict=False):
            if answer.is_failure:
                raise TransientError(f"it refused the subscription to `{topic}`: {in_words(answer)}")
            if answer.value == 0:
                self._context.log.warning("%s grants `%s` only QoS 0, so messages can be lost", self.name, topic)

    def _answer_to(self, request: int | None) -> list[ReasonCode]:
        self._expect(lambda: request in self._answers)
        return self._answers.pop(request)

    def _ask_for_an_answer(self) -> int | None:
        """A request that changes nothing. Its answer shows that the broker has dealt with all that was sent before."""
        self._answers.clear()
        return self._client.unsubscribe(_NO_TOPIC)[1]

    def _on_answer(self, _client: Client, _data: Any, request: int, answers: list[ReasonCode], _more: Any) -> None:
        self._handled += 1
        self._answers[request] = answers

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self._handled += 1
        properties = _properties_of(message)
        size = len(message.payload) + sum(map(len, properties.values()))
        self._held.append(Received(bytes(message.payload), properties, message.mid, message.qos, size))
        self._held_bytes += size

    def _reads_on(self) -> bool:
        return not self._is_full

    def _acknowledge(self, messages: list[Received]) -> None:
        self._has_acknowledged = True
        for message in messages:
            self._client.ack(message.mid, message.qos)

    def _disconnect(self) -> None:
        if self._has_acknowledged and not self.failure:
            # Closing a socket that has unread input resets it, and the last acknowledgements would go with it.
            self._client.on_message = lambda *_: setattr(self, "_handled", self._handled + 1)
            request = self._ask_for_an_answer()
            self._run_until(lambda: request in self._answers, PARTING_SECONDS, parting=True)
        super()._disconnect()


def _properties_of(message: MQTTMessage) -> dict[str, str]:
    properties = {"mqttTopic": _topic_of(message)}
    if message.retain:
        properties["mqttRetained"] = "true"
    if content_type := getattr(message.properties, "ContentType", None):
        properties["contentType"] = content_type
    for name, value in getattr(message.properties, "UserProperty", ()):
        properties[HEADER + name] = value
    return properties


def _topic_of(message: MQTTMessage) -> str:
    try:
        return message.topic
    except UnicodeDecodeError as error:
        return error.object.decode(errors="backslashreplace")
