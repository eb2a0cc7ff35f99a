"""Network lists, presentation groups, seasons, units and data types."""

import re
from collections.abc import Collection, Iterator, Sequence

from flowlang_processors.opendcs.definitions.database import ALL, PRODUCTION
from flowlang_processors.opendcs.definitions.presentation import season_time
from flowlang_processors.opendcs.definitions.units import Unit, Units
from flowlang_processors.opendcs.importing.configs import formula_of
from flowlang_processors.opendcs.importing.export import Node, Notes
from flowlang_processors.opendcs.importing.platforms import MOST_BLOCKS
from flowlang_processors.opendcs.importing.writing import Block, Source, identifier, quoted
from flowlang_processors.opendcs.zones import find_zone

# Where a new OpenDCS database spells a unit, or counts it as metric, otherwise than flowlang does.
_METRIC = "M mM cM kM M^2 kM^2 M/s cM/s kM/hr knots pa kpa atm mG/L uG/L uMHO uMHOs uMHOs/cm C W kW J/m2"
_OTHER = "F ha umho/cm pH NTU FNU JTU"
_STOCK = {name.lower(): Unit(name, names is _METRIC) for names in (_METRIC, _OTHER) for name in names.split()}
_FULL_NAME = re.compile(r"feet|percent|(?:.*meter|inche|yard|mile|acre|hectare|volt|minute|hour)s")
_MOST_DECIMALS = 20


def by_name(nodes: Sequence[Node]) -> dict[str, Node]:
    """In lower case. An element with content comes before one that only refers to it."""
    ordered = sorted(nodes, key=lambda node: bool(node.children))
    return {node.attribute("Name").lower(): node for node in ordered if node.attribute("Name")}


def network_lists(nodes: Sequence[Node], files: dict[str, str]) -> Iterator[Block]:
    """A long list goes into an `.nl` file, which is added to `files`."""
    taken = set[str]()
    for key, node in by_name(nodes).items():
        if key in (ALL, PRODUCTION):  # an export has these too, though they are worked out
            continue
        block = Block("networkList", id=node.attribute("Name"))
        entries = {each.attribute("TransportId"): each for each in node.all("NetworkListEntry")}
        entries.pop("", None)
        if len(entries) > MOST_BLOCKS and not any(set(each) & set(" \t:,;#") for each in entries):
            name = f"lists/{identifier(node.attribute('Name').removesuffix('.nl'), taken, 'list')}.nl"
            lines = (f"{id}:{each.text('PlatformName')} {each.text('Description')}" for id, each in entries.items())
            files[name] = "".join(line.rstrip(": ") + "\n" for line in lines)
            block.set(file=Source(f"File({quoted(name)})"))
        else:
            for medium_id, each in entries.items():
                name = each.text("PlatformName")
                block.entries.append(f"mediumId({quoted(medium_id)})" + f" // {name}" * bool(name))
        yield block


def presentation_groups(nodes: Sequence[Node], units: set[str], notes: Notes) -> Iterator[Block]:
    """The units that they name are added to `units`."""
    groups = by_name(nodes)
    for key, node in groups.items():
        parent = node.text("InheritsFrom")
        if parent and (parent.lower() not in groups or parent.lower() == key):
            notes.add(f"presentation group `{node.attribute('Name')}`", f"its parent `{parent}` is not in the export")
            parent = ""
        block = Block("presentationGroup", id=node.attribute("Name"), inheritsFrom=parent or None)
        latest: dict[str, tuple[str, Node]] = {}
        for each in node.all("DataPresentation"):
            for data_type in each.data_types():
                latest.pop(data_type.lower(), None)  # as in OpenDCS, it gives way to a later one
                latest[data_type.lower()] = data_type, each
        for data_type, each in latest.values():
            decimals, abbreviation = each.number("MaxDecimals"), each.text("UnitsAbbr")
            units.add(abbreviation)
            presentation = Block("presentation", dataType=data_type, units=abbreviation or None)
            presentation.set(
                decimals=int(decimals) if decimals is not None and 0 <= decimals <= _MOST_DECIMALS else None
            )
            block.add(presentation.set(min=each.number("MinValue"), max=each.number("MaxValue")))
        yield block


def seasons(enum_lists: Sequence[Node], notes: Notes) -> dict[str, Block]:
    found = {}
    enums = [each for node in enum_lists for each in node.all("Enum") if each.attribute("Name").lower() == "season"]
    for value in (value for enum in enums for value in enum.all("EnumValue")):
        name, parts = value.attribute("EnumValue"), value.text("EditClass").split()
        if name and len(parts) >= 2 and all(map(season_time, parts[:2])) and all(map(find_zone, parts[2:3])):
            found[name.lower()] = Block("season", id=name, start=parts[0], end=parts[1], timeZone=[*parts, None][2])
        else:
            notes.add(f"season `{name}`", "its dates cannot be read, and it is left out")
    return found


def unit_table(lists: Sequence[Node], used: Collection[str], notes: Notes) -> Block:
    table = Block("unitTable")
    for unit in (each for node in lists for each in node.all("EngineeringUnit") if each.attribute("UnitsAbbr")):
        metric = unit.text("Family").lower() == "metric" or None
        table.add(Block("unit", id=unit.attribute("UnitsAbbr"), name=unit.text("Name") or None, metric=metric))
    if not table.entries and (stock := list(_as_opendcs_prints(used))):
        table.comment("Units as OpenDCS prints them.").add(*stock)
    for converter in (each for node in lists for each in node.all("UnitConverter")):
        source, target = converter.attribute("FromUnitsAbbr"), converter.attribute("ToUnitsAbbr")
        if (formula := formula_of(converter)) is None:
            notes.add(f"converter from {source} to {target}", "its algorithm is unknown, and it is left out")
        elif source and target:
            table.add(Block("converter", **{"from": source, "to": target}, **formula))
    return table


def _as_opendcs_prints(used: Collection[str]) -> Iterator[Block]:
    """It prints a full name as its abbreviation, but never one abbreviation for another, as `cfs` for `ft^3/s`."""
    built_in = Units(())
    for name, written in {each.lower(): each for each in sorted(used)}.items():
        ours, is_full_name = built_in.find(written), bool(_FULL_NAME.fullmatch(name))
        is_other_name = not is_full_name and ours.spelling.lower() != name
        theirs = ours._replace(spelling=written) if is_other_name else ours
        if (theirs := _STOCK.get(theirs.spelling.lower(), theirs)) != ours:
            yield Block("unit", id=theirs.spelling, name=name if is_full_name else None, metric=theirs.metric or None)


def data_type_table(lists: Sequence[Node]) -> Block:
    table = Block("dataTypeTable")
    for equivalence in (each for node in lists for each in node.all("DataTypeEquivalence")):
        if len(data_types := equivalence.data_types()) > 1:
            table.call("equivalent", data_types)
    return table
