"""The settings that `receiveFromMqtt` and `sendToMqtt` share."""

from collections.abc import Mapping
from typing import ClassVar

from flowlang.sdk import Checker, setting
from flowlang_processors.brokers.addresses import Brokers
from flowlang_processors.brokers.codes import SHARED_CLIENT_ID
from flowlang_processors.brokers.mqtt.topics import text_fault
from flowlang_processors.brokers.settings import BrokerSettings


class MqttBrokers(Brokers):
    expects = 'an address such as "tcp://host:1883" or "ssl://host:8883"'
    schemes: ClassVar[Mapping[str, bool]] = {"tcp": False, "mqtt": False, "ssl": True, "mqtts": True, "tls": True}
    ports = 1883, 8883


class MqttSettings(BrokerSettings):
    system = "the MQTT broker"
    driver = "paho"
    extra = "mqtt"

    brokers: MqttBrokers = setting("The broker. Several are tried in turn.", name="mqttBrokerUrl")
    client_id: str | None = setting("What the broker knows us by. By default, one is made up.", default=None)
    protocol_version: str | None = setting(
        "By default 5, or 3.1.1 if the broker says that it does not speak 5.", default=None, enum=["5", "3.1.1"]
    )
    keep_alive_seconds: int = setting("How often a quiet connection is tested.", default=30, minimum=2, maximum=65_535)

    def check(self, checker: Checker) -> None:
        super().check(checker)
        if self.client_id is None:
            return
        self.check_name(checker, "client id", self.client_id, text_fault, self.span_of("client_id"))
        connectors = (other for _, other in checker.in_flows(MqttSettings))
        rival = next((other for other in connectors if other is self or self._clashes_with(other)), self)
        if rival is not self:
            message = f"the client id `{self.client_id}` is also used at {rival.span_of('client_id')}"
            help = "a broker drops one connection when the other opens; change one id, or leave it out"
            checker.report(SHARED_CLIENT_ID, message, self.span_of("client_id"), help)

    def _clashes_with(self, other: "MqttSettings") -> bool:
        return other.client_id == self.client_id and str(other.addresses()[0]) == str(self.addresses()[0])
