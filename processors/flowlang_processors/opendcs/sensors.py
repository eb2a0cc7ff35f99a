"""What a config, a platform and a flow together say of each sensor."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

from flowlang_processors.opendcs.conversion import IDENTITY, Convert, Recipe, converter
from flowlang_processors.opendcs.decodes.decoding import Timing
from flowlang_processors.opendcs.definitions.common import SHEF, DataType, formula, is_true
from flowlang_processors.opendcs.definitions.config import DataOrder, DecodingScript, RecordingMode, Sensor
from flowlang_processors.opendcs.definitions.database import Database
from flowlang_processors.opendcs.definitions.platform import Platform, PlatformSensor
from flowlang_processors.opendcs.definitions.presentation import Presentation, PresentationGroup
from flowlang_processors.opendcs.samples import Place, SensorInfo

_DEFAULT_DECIMALS = 4
_shared_timing = lru_cache(maxsize=1024)(Timing)  # sensors that are timed alike are told by identity


class Treatment(NamedTuple):
    """What a flow asks for, beyond what the definitions say."""

    group: PresentationGroup | None = None
    applies_limits: bool = True
    removes_redundant: bool = False
    measurements: Sequence[str] = ()
    keeps_every_sample: bool = False
    warn: Callable[[str], None] = lambda text: None


class Output(NamedTuple):
    number: int
    info: SensorInfo
    convert: Convert | None
    time_offset: int
    in_season: Callable[[int], bool] | None


def place_of(site_id: str, database: Database) -> Place:
    if (site := database.sites.get(site_id.lower())) is None:
        return Place(site_id)
    names = {each.type.lower(): each.name for each in site.names}
    position = site.latitude, site.longitude, site.elevation, site.elevation_units
    return Place(site.id, names, site.description, *position, site.property_values())


class Sensors:
    """Platforms that override nothing can share one."""

    def __init__(self, database: Database, platform: Platform, script: DecodingScript, how: Treatment) -> None:
        self.script, self.how = script, how
        self._database, self._platform = database, platform
        self.outputs: list[Output] = []
        self.timings: dict[int, Timing] = {}
        sensors, overrides = database.configs[platform.config.lower()].sensors, {s.number: s for s in platform.sensors}
        for sensor in sensors:
            override = overrides.get(sensor.number)
            properties = sensor.property_values() | (override.property_values() if override else {})
            self.timings[sensor.number] = _timing(sensor, override, script.data_order)
            if output := self._output(sensor, override, properties):
                self.outputs.append(output)
        wanted = {name.lower() for name in how.measurements}
        self.measured = [(sensor.number, sensor.name.lower()) for sensor in sensors if sensor.name.lower() in wanted]
        self.by_data_type = dict(reversed(list(self._data_type_keys(sensors))))

    def _data_type_keys(self, sensors: Sequence[Sensor]) -> Iterator[tuple[tuple[str, str], int]]:
        """A sensor's own data types come before any that it has by equivalence."""
        yield from ((each.key, sensor.number) for sensor in sensors for each in sensor.data_types)
        for sensor in sensors:
            for standard, code in self._database.data_types.completed(sensor.data_types).items():
                yield (standard, code.upper()), sensor.number

    def _output(self, sensor: Sensor, override: PlatformSensor | None, properties: dict[str, str]) -> Output | None:
        database, how = self._database, self.how
        codes = database.data_types.completed(sensor.data_types)
        presentation = self._presentation(sensor.data_types)
        wanted = presentation.units if presentation else None
        if not how.keeps_every_sample and (is_true(properties.get("omit")) or (wanted or "").lower() == "omit"):
            return None
        conversion = next((each for each in self.script.conversions if each.sensor == sensor.number), None)
        recipe = Recipe(
            _scaled(formula(conversion.algorithm, conversion.coefficients) if conversion else IDENTITY, properties)
        )
        if how.applies_limits:
            recipe = _with_limits(recipe, sensor, override)
        units = database.units.find((conversion and conversion.units) or "unknown")
        if wanted and (to_presented := database.units.conversion(units.spelling, wanted)):
            recipe, units = recipe._replace(to_presented=to_presented), database.units.find(wanted)
        elif wanted and conversion:
            how.warn(f"no conversion leads from {units.spelling} to {wanted}, so `{sensor.name}` keeps its units")
        if presentation:
            low, high = _first(presentation.min, -inf), _first(presentation.max, inf)
            recipe = recipe._replace(presented_low=low, presented_high=high)
        decimals = self._decimals(presentation)
        in_shef = self._decimals(self._presentation([DataType(SHEF, codes[SHEF])] if SHEF in codes else []))
        interval = sensor.interval_seconds if sensor.mode is RecordingMode.FIXED else 0
        site = place_of(override.site, database) if override and override.site else None
        info = SensorInfo(sensor.number, sensor.name, codes, *units, decimals, interval, site, properties)
        info.stated_interval_seconds = sensor.interval_seconds
        info.shef_decimals = None if in_shef == decimals else in_shef
        offset = int(float(properties.get("timeoffsetsec", 0)))
        return Output(sensor.number, info, converter(recipe), offset, self._season_test(properties))

    def _decimals(self, presentation: Presentation | None) -> int | None:
        return presentation.decimals if presentation else _DEFAULT_DECIMALS if self.how.group else None

    def _presentation(self, data_types: Sequence[DataType]) -> Presentation | None:
        """The first in the group for any of the types, then for a CWMS base parameter, and then the parent's."""
        keys = [each.key for each in data_types]
        bases = [(standard, code.partition("-")[0]) for standard, code in keys if standard == "cwms"]
        group = self.how.group
        while group:
            found = (each for wanted in (keys, bases) for each in group.presentations if each.data_type.key in wanted)
            if presentation := next(found, None):
                return presentation
            group = self._database.groups[group.inherits_from.lower()] if group.inherits_from else None
        return None

    def _season_test(self, own: dict[str, str]) -> Callable[[int], bool] | None:
        properties, seasons = self._platform.property_values() | own, self._database.seasons
        ignored, wanted = (seasons.get(properties.get(name, "").lower()) for name in ("ignoreseason", "processseason"))
        if self.how.keeps_every_sample or not (ignored or wanted):
            return None
        return lambda time: not (ignored and ignored.holds(time)) and (not wanted or wanted.holds(time))


def _timing(sensor: Sensor, override: PlatformSensor | None, script_order: DataOrder) -> Timing:
    order = script_order.name
    for holder in (sensor, override):
        properties = holder.property_values() if holder else {}
        order = properties.get("dataorder") or properties.get("timeorder") or order
    ascending = order.strip()[:1].upper() == "A"
    direction = 0 if sensor.mode is RecordingMode.VARIABLE else 1 if ascending else -1
    first = sensor.first_sample_seconds
    return _shared_timing(sensor.interval_seconds * direction, direction, ascending, first)


def _scaled(to_units: str, properties: dict[str, str]) -> str:
    for name, operator in (("preoffset", "+"), ("scale", "*"), ("offset", "+")):
        if name in properties:
            to_units = f"({to_units} {operator} {float(properties[name])!r})"
    return to_units


def _with_limits(recipe: Recipe, sensor: Sensor, override: PlatformSensor | None) -> Recipe:
    holders: list[Sensor | PlatformSensor] = [sensor, override] if override else [sensor]
    for holder in holders:
        given = holder.property_values()
        recipe = recipe._replace(
            low=_first(given.get("min"), given.get("minimum"), holder.min, recipe.low),
            high=_first(given.get("max"), given.get("maximum"), holder.max, recipe.high),
        )
        if "minreplacevalue" in given:
            recipe = recipe._replace(low_replacement=float(given["minreplacevalue"]))
        if "maxreplacevalue" in given:
            recipe = recipe._replace(high_replacement=float(given["maxreplacevalue"]))
    return recipe


def _first(*numbers: float | str | None) -> float:
    return next(float(number) for number in numbers if number is not None)
