"""`unitTable`, and the units that need none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowlang.sdk import block, setting
from flowlang.sdk.settings import Settings
from flowlang_processors.opendcs.definitions.common import NAME, Algorithm, Converting, Definition, formula

_FOOT, _MILE, _GALLON = 0.3048, 1609.344, 0.003785411784
_ACRE = 43_560 * _FOOT**2
# For each quantity: the spelling, the size in the first unit, whether it is metric, and other names.
_QUANTITIES: tuple[tuple[tuple[str, float, bool, str], ...], ...] = (
    (
        ("m", 1, True, "meter meters metre metres"),
        ("cm", 0.01, True, "centimeters centimetres"),
        ("mm", 0.001, True, "millimeters millimetres"),
        ("km", 1000, True, "kilometers kilometres"),
        ("ft", _FOOT, False, "foot feet"),
        ("in", 0.0254, False, "inch inches"),
        ("yd", 3 * _FOOT, False, "yards"),
        ("mi", _MILE, False, "mile miles"),
    ),
    (("m2", 1, True, "m^2"), ("ha", 1e4, True, "hectares"), ("km2", 1e6, True, "km^2"),
     ("ft2", _FOOT**2, False, "ft^2"), ("acre", _ACRE, False, "acres"), ("mi2", _MILE**2, False, "mi^2")),
    (("m3", 1, True, "m^3"), ("L", 0.001, True, "liters litres"), ("dam3", 1000, True, "dam^3"),
     ("ft3", _FOOT**3, False, "ft^3"), ("gal", _GALLON, False, "gallons"),
     ("ac-ft", _ACRE * _FOOT, False, "af acre-ft acre*ft"), ("kaf", 1000 * _ACRE * _FOOT, False, "")),
    (("cms", 1, True, "m3/s m^3/s"), ("L/s", 0.001, True, ""), ("cfs", _FOOT**3, False, "ft3/s ft^3/s"),
     ("kcfs", 1000 * _FOOT**3, False, ""), ("gpm", _GALLON / 60, False, "gal/min"),
     ("mgd", 1e6 * _GALLON / 86_400, False, "")),
    (("m/s", 1, True, "m/sec"), ("kph", 1 / 3.6, True, "km/h km/hr"), ("cm/s", 0.01, True, ""),
     ("mph", _MILE / 3600, False, "mi/h mi/hr"), ("ft/s", _FOOT, False, "fps ft/sec"),
     ("knots", 1852 / 3600, False, "knot kt kn")),
    (("Pa", 1, True, ""), ("hPa", 100, True, ""), ("kPa", 1000, True, ""), ("mbar", 100, True, "mb"),
     ("bar", 1e5, True, ""), ("mmHg", 133.322387415, True, "mm-hg"), ("inHg", 3386.389, False, "in-hg"),
     ("psi", 6894.757293168, False, ""), ("atm", 101_325, False, "")),
    (("V", 1, True, "volt volts"), ("mV", 0.001, True, "millivolts")),
    (("W/m2", 1, True, "w/m^2"), ("langley/min", 41_840 / 60, False, "ly/min")),
    (("uS/cm", 1, True, "umho/cm umho umhos umhos/cm"), ("mS/cm", 1000, True, "")),
    (("mg/L", 1, True, ""), ("ug/L", 0.001, True, ""), ("g/L", 1000, True, "")),
    (("sec", 1, False, "s seconds"), ("min", 60, False, "minutes"), ("hr", 3600, False, "h hours")),
    (("%", 1, False, "pct percent"),),
    (("in/hr", 1, False, ""), ("in/day", 1 / 24, False, ""), ("mm/hr", 1 / 25.4, True, ""),
     ("mm/day", 1 / 25.4 / 24, True, "")),
    (("degC", 1, True, "c celsius"),),
    (("degF", 1, False, "f fahrenheit"),),
    (("degK", 1, True, "k kelvin"),),
)  # fmt: skip
_TEMPERATURES = (("degc", "degf", (1.8, 32.0)), ("degc", "degk", (1.0, 273.15)))


class UnitBlock(Settings):
    """A unit, and how it is spelled in outputs."""

    id: str = setting("Its abbreviation.", **NAME)
    name: str | None = setting("Another name for it.", default=None)
    metric: bool = setting("Whether SHEF output marks it `DUS`.", default=False)


class Converter(Converting):
    """Converts one unit to another. A LINEAR one works both ways."""

    from_: str = setting("The unit of x.")
    to: str = setting("The unit of the result.")


class UnitTable(Definition):
    """More units and conversions, which come before the built-in ones. Conversions are chained as needed."""

    example = """
        unitTable {
            unit { id = "fath"; name = "fathoms" }
            converter { from = "fath"; to = "ft"; algorithm = LINEAR; coefficients = listOf(6.0) }
        }
    """

    units: tuple[UnitBlock, ...] = block("unit", "A unit.")
    converters: tuple[Converter, ...] = block("converter", "Converts one unit to another.")


class Unit(NamedTuple):
    spelling: str
    metric: bool = False


class Units:
    def __init__(self, tables: Sequence[UnitTable]) -> None:
        self._units: dict[str, Unit] = {}
        self._steps: dict[str, dict[str, str]] = {}
        own = [unit for table in tables for unit in table.units][::-1]  # of two with one name, the first counts
        for quantity in _QUANTITIES:
            for spelling, _, metric, names in quantity:
                self._units |= dict.fromkeys([spelling.lower(), *names.split()], Unit(spelling, metric))
        self._units |= {unit.name.lower(): Unit(unit.id, unit.metric) for unit in own if unit.name}
        self._units |= {unit.id.lower(): Unit(unit.id, unit.metric) for unit in own}
        converters = [each for table in tables for each in table.converters]
        for each in converters:
            self._link(each.from_, each.to, formula(each.algorithm, each.coefficients))
        for each in converters:
            self._link_back(each.from_, each.to, each.algorithm, each.coefficients)
        self._own_steps = {unit: dict(steps) for unit, steps in self._steps.items()}
        for source, target, coefficients in _built_in_steps():
            self._link(source, target, formula(Algorithm.LINEAR, coefficients))
            self._link_back(source, target, Algorithm.LINEAR, coefficients)

    def find(self, name: str) -> Unit:
        return self._units.get(name.lower()) or Unit(name)

    def conversion(self, source: str, target: str) -> str | None:
        """A formula by the fewest steps, or None if there is no way."""
        for steps in (self._own_steps, self._steps):
            found = {self._key(source): "{x}"}
            for unit in (queue := list(found)):
                for other, step in steps.get(unit, {}).items():
                    if other not in found:
                        found[other] = step.replace("{x}", found[unit])
                        queue.append(other)
            if self._key(target) in found:
                return found[self._key(target)]
        return None

    def _key(self, name: str) -> str:
        return self.find(name).spelling.lower()

    def _link(self, source: str, target: str, step: str) -> None:
        self._steps.setdefault(self._key(source), {}).setdefault(self._key(target), step)

    def _link_back(self, source: str, target: str, algorithm: Algorithm, coefficients: tuple[float, ...]) -> None:
        factor, offset = (*coefficients, *(1.0, 0.0)[len(coefficients) :])[:2]
        if algorithm in (Algorithm.NONE, Algorithm.LINEAR) and factor:
            self._link(target, source, f"(({{x}} - {offset!r}) / {factor!r})")


def _built_in_steps() -> Iterator[tuple[str, str, tuple[float, ...]]]:
    yield from _TEMPERATURES
    for quantity in _QUANTITIES:
        for index, (target, target_size, _, _) in enumerate(quantity):
            for source, size, _, names in quantity[index:]:
                # A table may spell a built-in unit by one of its other names.
                for name in (source, *names.split()):
                    yield name, target, (float(f"{size / target_size:.15g}"),)
