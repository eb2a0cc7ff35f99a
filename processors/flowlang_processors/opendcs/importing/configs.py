"""Configs, of which identical ones become one."""

from collections.abc import Collection
from dataclasses import dataclass

from flowlang_processors.opendcs.decodes.script import ScriptText, parse_script
from flowlang_processors.opendcs.definitions.common import (
    DEFAULT_COEFFICIENTS,
    NUMERIC_PROPERTIES,
    Algorithm,
    is_number,
)
from flowlang_processors.opendcs.definitions.config import DataOrder, RecordingMode
from flowlang_processors.opendcs.importing.export import Node, Notes
from flowlang_processors.opendcs.importing.writing import Block, unique

_ORDERS = {"A": DataOrder.ASCENDING, "D": DataOrder.DESCENDING}


@dataclass
class Config:
    id: str
    block: Block
    sensors: Collection[int]
    scripts: Collection[str]
    """In lower case."""
    also: dict[str, None]


def formula_of(converter: Node) -> dict[str, object] | None:
    """The settings of a conversion, or None if its algorithm is unknown."""
    algorithm = Algorithm.__members__.get(converter.text("Algorithm").upper().replace("-", "_") or "NONE")
    if algorithm is None or algorithm is Algorithm.NONE:
        return None if algorithm is None else {}
    given = zip(map(converter.number, "ABCDEF"), DEFAULT_COEFFICIENTS[algorithm], strict=False)
    return {"algorithm": algorithm, "coefficients": [default if each is None else each for each, default in given]}


def sensor_number(node: Node) -> int:
    text = node.attribute("SensorNumber")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


class Configs:
    def __init__(self, notes: Notes, seasons: Collection[str]) -> None:
        self.units = set[str]()
        self._notes = notes
        self._seasons = seasons
        self._by_content: dict[str, Config] = {}
        self._by_name: dict[str, Config] = {}
        self._ids = set[str]()

    def add(self, node: Node) -> Config | None:
        """An element with no content refers to a config by its name."""
        name = node.attribute("ConfigName") or "config"
        if not node.children:
            return self._by_name.get(name.lower())
        subject, body = f"config `{name}`", Block("platformConfig")
        sensors = {number: each for each in node.all("ConfigSensor") if (number := sensor_number(each))}
        body.add(*(self._sensor(number, each, subject) for number, each in sensors.items()))
        model, scripts = node.first("EquipmentModel"), set[str]()
        model_properties = {k.lower(): v for k, v in model.properties("EquipmentProperty").items()} if model else {}
        order = model_properties.get("dataorder") or model_properties.get("timeorder") or ""
        for each in node.all("DecodesScript"):
            self._add_script(body, each, sensors, order, scripts, subject)
        content = "\n".join(body.lines())
        if (config := self._by_content.get(content)) is None:
            config_id = unique(name, self._ids)
            block = Block("platformConfig", id=config_id, description=node.text("Description") or None)
            block.entries += body.entries
            config = self._by_content[content] = Config(config_id, block, sensors, scripts, {})
        elif name != config.id:
            config.also[name] = None
        self._by_name.setdefault(name.lower(), config)
        return config

    def blocks(self) -> list[Block]:
        for config in self._by_content.values():
            if names := list(config.also):
                more = f", and {len(names) - 3} more" if len(names) > 3 else ""
                config.block.entries.insert(0, f"// The same as {', '.join(names[:3])}{more}.")
        return [config.block for config in self._by_content.values()]

    def add_properties(self, block: Block, properties: dict[str, str], subject: str) -> None:
        for name, value in properties.items():
            if name.lower() in NUMERIC_PROPERTIES and not is_number(value):
                if value:
                    self._notes.add(subject, f"`{name}` is `{value}`, which is no number, and is left out")
            elif name.lower() in ("ignoreseason", "processseason") and value.lower() not in self._seasons:
                if value:
                    self._notes.add(subject, f"the season `{value}` is not in the export, so `{name}` is left out")
            else:
                block.call("property", name, value)

    def _sensor(self, number: int, node: Node, subject: str) -> Block:
        block = Block("sensor", number=number, name=node.text("SensorName") or f"sensor-{number}")
        for data_type in node.data_types():
            block.call("dataType", data_type)
        interval, first = (max(node.seconds(tag), 0) for tag in ("RecordingInterval", "TimeOfFirstSample"))
        if node.text("RecordingMode").upper().startswith("F"):
            block.set(intervalSeconds=interval or None, firstSampleSeconds=first or None)
        else:  # its interval times nothing, but some formats print it
            block.set(mode=RecordingMode.VARIABLE, intervalSeconds=interval or None)
        low, high = node.number("AbsoluteMin"), node.number("AbsoluteMax")
        if low is not None and high is not None and low > high:
            self._notes.add(subject, f"the minimum of sensor {number} is above its maximum, so both are left out")
        else:
            block.set(min=low, max=high)
        self.add_properties(block, node.properties("ConfigSensorProperty"), subject)
        return block

    def _add_script(
        self, config: Block, node: Node, sensors: Collection[int], model_order: str, taken: set[str], subject: str
    ) -> None:
        name = node.attribute("ScriptName") or "script"
        order = _ORDERS.get(node.text("DataOrder")[:1].upper())
        block = Block("decodingScript", id=name, dataOrder=order or _ORDERS.get(model_order[:1].upper()))
        statements = tuple((each.attribute("Label") or "start", each.own_text) for each in node.all("FormatStatement"))
        for label, text in statements:
            block.call("statement", label, text)
        problems = [
            f"in `{statements[each.statement][0]}`, {each.message}"
            for each in parse_script(ScriptText(statements)).problems
        ]
        problems += ["it has no statements"] * (not statements) + ["its name is taken"] * (name.lower() in taken)
        for number, each in {sensor_number(each): each for each in node.all("ScriptSensor")}.items():
            if number in sensors and (converter := each.first("UnitConverter")):
                units, formula = converter.attribute("ToUnitsAbbr"), formula_of(converter)
                if formula is None:
                    problems.append(f"the algorithm `{converter.text('Algorithm')}` is unknown")
                self.units.add(units)
                block.add(Block("conversion", sensor=number, units=units or None, **formula or {}))
        if problems:
            self._notes.add(subject, f"the script `{name}` is commented out: {problems[0]}")
            config.comment("\n".join(block.lines()))
        else:
            taken.add(name.lower())
            config.add(block)
