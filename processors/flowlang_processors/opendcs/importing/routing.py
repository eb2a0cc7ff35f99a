"""Routing specs, with their schedules."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from flowlang_processors.opendcs.definitions.database import ALL, PRODUCTION
from flowlang_processors.opendcs.formats import OutputFormat
from flowlang_processors.opendcs.formats.options import FormatOptions, applies
from flowlang_processors.opendcs.importing.ends import Ends, Secrets
from flowlang_processors.opendcs.importing.export import Node, Notes
from flowlang_processors.opendcs.importing.options import Options, Unconvertible
from flowlang_processors.opendcs.importing.writing import Block, unique
from flowlang_processors.opendcs.java_time import DatePattern, bad_token
from flowlang_processors.opendcs.moments import Interval, Moment

_FORMATS = {each.name.replace("_", "").lower(): each for each in OutputFormat} | {
    "csvformatter": OutputFormat.CSV,
    "human": OutputFormat.HUMAN_READABLE,
    "khydstra": OutputFormat.HYDSTRA,
    "zrxp": OutputFormat.KISTERS_ZRXP,
}
_OTHER_NAMES = {
    "timeFormat": ("dateformat",),
    "dataTypeStandard": ("datatype",),
    "useNesdisId": ("useNesdisIds",),
    "siteNameType": ("siteNameTypePreference",),
}
_F = OutputFormat
# Options that OpenDCS's formatters pass over, though ours would heed them.
_UNHEEDED = {
    "siteNameType": (_F.HUMAN_READABLE, _F.CSV, _F.EMIT_ASCII, _F.TRANSMIT_MONITOR, _F.HYDSTRA),
    "dataTypeStandard": (_F.CSV,),
}
_NOT_PROPERTIES = ("before", "after", "fileName", "cwmsParameters")
_NEEDLESS = ("updatePlatformStatus", "debugLevel")


class Routing:
    def __init__(
        self, sources: Mapping[str, Node], lists: Collection[str], groups: Collection[str], notes: Notes
    ) -> None:
        self.secrets = Secrets()
        self._sources, self._lists, self._groups, self._notes = sources, lists, groups, notes
        self._ids = set[str]()

    def convert(self, node: Node, entries: Sequence[Node]) -> Block | None:
        subject = f"routing spec `{node.attribute('Name')}`"
        try:
            return self._spec(node, entries, subject)
        except Unconvertible as error:
            self._notes.add(subject, f"it is left out, since {error}")
            return None

    def _spec(self, node: Node, entries: Sequence[Node], subject: str) -> Block:
        options, notes = Options(node.properties("RoutingSpecProperty")), self._notes
        ends = Ends(subject, options, self._sources, self.secrets, notes)
        if (source_node := node.first("DataSource")) is None:
            raise Unconvertible("it has no source")
        source, written_format = ends.source(source_node), node.text("OutputFormat")
        output_format = _FORMATS.get(re.sub("[^a-z]", "", written_format.lower()))
        as_json = output_format is OutputFormat.HYDRO_JSON
        consumer = ends.consumer(node.text("ConsumerType"), node.text("ConsumerArg"), as_json=as_json)
        if consumer and consumer.name == "writeTimeSeries":
            output_format = OutputFormat.TIME_SERIES
        if output_format is None:
            raise Unconvertible(f"the output format `{written_format}` is not supported")
        block = Block("routingSpec", id=unique(node.attribute("Name").replace("/", "-")[:56], self._ids))
        for each in node.all("RoutingSpecNetworkList"):
            if (name := each.attribute("Name")).lower() not in (*self._lists, ALL, PRODUCTION):
                raise Unconvertible(f"its network list `{name}` is not in the export")
            block.call("networkList", name)
        if "$MEDIUMID" in "".join(source.lines()).replace("{", "") and not node.all("RoutingSpecNetworkList"):
            raise Unconvertible("its URL has $MEDIUMID, but it has no network list")
        self._add_window(block, node, subject, reads_files=ends.kinds[0] in ("file", "directory"))
        if (group := node.text("PresentationGroupName")) and group.lower() not in (*self._groups, "(none)"):
            raise Unconvertible(f"its presentation group `{group}` is not in the export")
        block.set(presentationGroup=group if group.lower() in self._groups else None)
        block.set(noLimits=options.is_on("noLimits"), removeRedundantData=options.is_on("removeRedundantData"))
        block.set(includeMeasurements=re.findall(r"[^,\s]+", options.get("includePMs") or "") or None)
        zone = node.zone("OutputTimeZone", subject, notes)
        block.set(outputFormat=output_format, outputTimeZone=None if zone == "UTC" else zone)
        is_socket = bool(consumer and consumer.name == "sendToSocket")
        block.add(self._format_options(output_format, options, subject, is_socket).set(fileName=ends.file_name))
        block.add(self._schedule(entries, subject), source, consumer)
        options.get(*_NEEDLESS)
        if unknown := options.unasked():
            notes.add(subject, f"these properties are left out: {', '.join(unknown)}")
        if node.text("EnableEquations").lower() == "true":
            notes.add(subject, "its computations are left out")
        return block

    def _add_window(self, block: Block, node: Node, subject: str, *, reads_files: bool) -> None:
        for name, tag in (("since", "SinceTime"), ("until", "UntilTime")):
            if not (text := node.text(tag)):
                continue
            if reads_files:
                block.comment(f"OpenDCS ignored this for files: {name} = {text}")
            elif Moment.parse(text, Path()) is None:
                raise Unconvertible(f"its `{name}`, `{text}`, is not a time")
            else:
                block.set(**{name: text})

    def _format_options(self, output_format: OutputFormat, options: Options, subject: str, is_socket: bool) -> Block:
        block = Block("formatOptions")
        for name, declared in FormatOptions.declared().items():
            if name in _NOT_PROPERTIES or not applies(declared.attribute, output_format):
                continue
            if output_format in _UNHEEDED.get(name, ()):
                continue
            if (text := options.get(name, *_OTHER_NAMES.get(name, ()))) is None:
                continue
            if declared.type is bool:
                block.set(**{name: bool(options.is_on(name, *_OTHER_NAMES.get(name, ())))})
            elif name == "dataTypes":
                block.set(dataTypes=re.findall(r"[^,\s]+", text))
            elif (declared.type is DatePattern and bad_token(text)) or (name == "defaultShefCode" and len(text) != 7):
                self._notes.add(subject, f"its `{name}`, `{text}`, cannot be used, and is left out")
            elif text:
                block.set(**{name: options.escaped(name) if name == "delimiter" else text})
        if output_format.is_text:
            before, after = (["before"], ["after"]) if is_socket else ([], [])
            block.set(before=options.escaped("ConsumerBefore", *before), after=options.escaped("ConsumerAfter", *after))
        return block

    def _schedule(self, entries: Sequence[Node], subject: str) -> Block | None:
        timed = [each for each in entries if each.text("RunInterval") and each.text("StartTime")]
        enabled = [each for each in timed if each.text("Enabled").lower() != "false"]
        if any(each.text("Enabled").lower() == "false" for each in entries) and not enabled:
            self._notes.add(subject, "its schedule entry was disabled, but `flow run` starts every spec; use --flow")
        if any(each.text("StartTime") and not each.text("RunInterval") for each in entries):
            self._notes.add(subject, "a schedule entry with a start time and no run interval is left out")
        if not (chosen := enabled or timed):
            return None
        entry = chosen[0]
        for other in enabled[1:]:
            self._notes.add(subject, f"it can have one schedule, so the entry `{other.attribute('name')}` is left out")
        if Interval.parse(every := entry.text("RunInterval")) is None:
            raise Unconvertible(f"its run interval, `{every}`, is not an interval")
        block = Block("runSchedule", every=every, startTime=entry.time("StartTime", subject, self._notes))
        return block.set(timeZone=entry.zone("TimeZone", subject, self._notes))
