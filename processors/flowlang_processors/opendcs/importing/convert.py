"""From the elements of an export to the texts of files."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from flowlang_processors.opendcs.importing import tables
from flowlang_processors.opendcs.importing.configs import Configs
from flowlang_processors.opendcs.importing.export import Node, Notes
from flowlang_processors.opendcs.importing.platforms import TABLE_NAME, Platforms
from flowlang_processors.opendcs.importing.routing import Routing
from flowlang_processors.opendcs.importing.writing import file_text

ROUTING_FILE = "routing.flow"
_WITHOUT_EFFECT = ("equipmentmodel", "platformlist", "intervallist")


class Converted(NamedTuple):
    files: dict[str, str]
    counts: dict[str, int]
    notes: list[str]

    def comment_out_spec(self, line: int, reason: str) -> None:
        """Of the routing specs, that which has this line. One mistake would keep all of them from running."""
        lines = self.files[ROUTING_FILE].split("\n")
        if lines[line - 1].startswith("//"):
            return
        start = max(index for index in range(line) if lines[index] == "routingSpec {")
        end = lines.index("}", start) + 1
        name = lines[start + 1].partition("= ")[2][1:-1]
        lines[start:end] = [f"// {each}".rstrip() for each in lines[start:end]]
        self.files[ROUTING_FILE] = "\n".join(lines)
        self.counts["routing spec"] -= 1
        self.notes.append(f"routing spec `{name}`: it is commented out, at {ROUTING_FILE}:{line}: {reason}")


def convert(nodes: Sequence[Node]) -> Converted:
    notes, files, by_tag = Notes(), dict[str, str](), defaultdict[str, list[Node]](list)
    for node in nodes:
        by_tag[node.tag].append(node)

    def take(tag: str) -> list[Node]:
        return by_tag.pop(tag.lower(), [])

    seasons = tables.seasons(take("EnumList"), notes)
    configs = Configs(notes, seasons)
    platforms = Platforms(configs, notes)
    for tag, add in (("PlatformConfig", configs.add), ("Site", platforms.add_site), ("Platform", platforms.add)):
        for node in take(tag):
            add(node)
    site_blocks, platform_blocks, table = platforms.blocks_and_table()
    files |= {TABLE_NAME: table} if table else {}

    lists, groups, specs = take("NetworkList"), take("PresentationGroup"), tables.by_name(take("RoutingSpec"))
    group_blocks = list(tables.presentation_groups(groups, configs.units, notes))
    units = tables.unit_table(take("EngineeringUnitList"), configs.units, notes)
    table_blocks = [units, tables.data_type_table(take("DataTypeEquivalenceList")), *seasons.values()]

    routing = Routing(tables.by_name(take("DataSource")), tables.by_name(lists), tables.by_name(groups), notes)
    entries = defaultdict[str, list[Node]](list)
    for entry in take("ScheduleEntry"):
        entries[entry.text("RoutingSpecName").lower()].append(entry)
    spec_blocks = [block for name, node in specs.items() if (block := routing.convert(node, entries.pop(name, [])))]
    for entry in (entry for orphans in entries.values() for entry in orphans):
        notes.add(f"schedule entry `{entry.attribute('name')}`", "its routing spec is not in the export")

    config_blocks = configs.blocks()
    for name, heading, blocks in (
        ("sites.flow", "Sites, with their other names, positions and time zones.", site_blocks),
        ("configs.flow", "The sensors and DECODES scripts that platforms share.", config_blocks),
        ("platforms.flow", "Platforms, and the media by which their messages come.", platform_blocks),
        ("lists.flow", "Network lists.", list(tables.network_lists(lists, files))),
        ("presentation.flow", "The units and decimals of outputs.", group_blocks),
        ("tables.flow", "Units, data types and seasons.", [block for block in table_blocks if block.entries]),
        (ROUTING_FILE, "Routing specs. Run one with: flow run FOLDER --flow ID", spec_blocks),
    ):
        if blocks:
            files[name] = file_text(heading, blocks)
    for tag, left in by_tag.items():
        if tag not in _WITHOUT_EFFECT:
            notes.add(f"<{tag}>", f"{len(left)} of these are left out, since flowlang has nothing like them")
    for node in nodes:
        node.note_unreadable(notes)
    counts = {"platform": len(platforms.all), "config": len(config_blocks), "routing spec": len(spec_blocks)}
    return Converted(files | routing.secrets.files, counts, list(notes.lines))
