"""`loadPlatforms`."""

import re
from collections.abc import Sequence
from typing import Any

from flowlang.sdk import Checker, Mistake, SourceFile, Span, Text, codes, nearest, setting, suggest
from flowlang.sdk.tables import read_table
from flowlang_processors.opendcs.definitions.common import is_number
from flowlang_processors.opendcs.definitions.config import EXAMPLE_CONFIG
from flowlang_processors.opendcs.definitions.platform import (
    MAX_ADJUSTMENT,
    HoldsPlatforms,
    MediumType,
    Platform,
    Site,
    SiteName,
    TransportMedium,
)
from flowlang_processors.opendcs.zones import JavaZone

PLATFORM_COLUMNS = ("site", "config", "designator", "description", "agency", "production")
MEDIUM_COLUMNS = {
    "type": "type",
    "mediumId": "medium_id",
    "script": "script",
    "channel": "channel",
    "timeZone": "time_zone",
    "timeAdjustmentSeconds": "time_adjustment_seconds",
    "transmitIntervalSeconds": "transmit_interval_seconds",
}
SITE_COLUMNS = {
    "latitude": "latitude",
    "longitude": "longitude",
    "elevation": "elevation",
    "elevationUnits": "elevation_units",
    "siteDescription": "site_description",
    "siteTimeZone": "site_time_zone",
}
_ATTRIBUTES = {name: name for name in PLATFORM_COLUMNS} | MEDIUM_COLUMNS | SITE_COLUMNS
_OF_THE_SITE = {attribute: column for column, attribute in SITE_COLUMNS.items()}
_SITE_NAME = "site_name_"
_LARGEST = {"latitude": 90, "longitude": 360, "elevation": 100_000}
_BOOLEANS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


class LoadPlatforms(HoldsPlatforms):
    """Platforms from a CSV table, with a row for each transport medium.

    It needs the columns `site` and `mediumId`. It may have `config`, `designator`, `description`, `agency`,
    `production`, and the other settings of `transportMedium`. For the site it may have `latitude`, `longitude`,
    `elevation`, `elevationUnits`, `siteDescription`, `siteTimeZone`, and names such as `cwmsName`. Rows with the same
    site, designator and config are one platform.
    """

    example = f"""{EXAMPLE_CONFIG}
        loadPlatforms {{ file = File("platforms.csv"); config = "stage-gauge" }}
    """

    file: SourceFile = setting("The table.")
    config: str | None = setting("For rows with no `config`.", default=None)
    type: MediumType = setting("For rows with no `type`.", default=MediumType.GOES)
    script: str | None = setting("For rows with no `script`.", default=None)
    time_zone: JavaZone | None = setting("For rows with no `timeZone`.", default=None)

    is_whole = False
    """Whether every row was read, so that a site which is not here is really missing."""

    def platforms(self) -> Sequence[Platform]:
        return list(vars(self).get("_platforms", {}).values())

    def sites(self) -> Sequence[Site]:
        return list(vars(self).get("_sites", {}).values())

    def check_alone(self, checker: Checker) -> None:
        self._sites: dict[str, Site] = {}
        self._site_cells: dict[str, dict[str, Any]] = {}
        self._platforms: dict[tuple[str, ...], Platform] = {}
        table = read_table(self.file, ["site", "mediumId"] + ([] if self.config else ["config"]), checker)
        attributes = list(map(_attribute, table.columns))
        for column, attribute in zip(table.columns, attributes, strict=True):
            if attribute is None and (match := nearest(column, set(_ATTRIBUTES) - set(table.columns))):
                message = f"the table has a column `{column}`, which is not read"
                checker.report(codes.BAD_TABLE, message, self.span_of("file"), f"did you mean `{match}`?")
        defaults = {name: getattr(self, name) for name in ("config", "type", "script", "time_zone")}
        self.is_whole = True
        for line, cells in table.rows:
            span = self.file.line_span(line)
            try:
                given = zip(attributes, cells, strict=True)
                row = {name: _value(name, cell, span, checker) for name, cell in given if name and cell}
                self._add(defaults | row, span, checker)
            except Mistake as mistake:
                found, self.is_whole = mistake.diagnostic, False
                checker.report(found.code, found.message, span, found.help)

    def _add(self, row: dict[str, Any], span: Span, checker: Checker) -> None:
        for column in ("site", "mediumId", "config"):
            if not row.get(_ATTRIBUTES[column]):
                raise Mistake(codes.BAD_TABLE, f"this row has no `{column}`", span)
        medium = TransportMedium(span, **row)
        medium.check(checker)
        key = (row["site"].lower(), row.get("designator", "").lower(), row["config"].lower())
        platform = self._platforms.get(key) or self._platforms.setdefault(key, Platform(span, **row))
        platform.media += (medium,)
        if cells := {name: row[name] for name in row if name in _OF_THE_SITE or name.startswith(_SITE_NAME)}:
            self._add_to_site(row["site"], cells, span)

    def _add_to_site(self, site: str, cells: dict[str, Any], span: Span) -> None:
        """Any of a site's rows may say something of it."""
        known = self._site_cells.setdefault(site.lower(), {})
        if different := next((name for name in cells if known.get(name, cells[name]) != cells[name]), None):
            column = _OF_THE_SITE.get(different) or f"{different.removeprefix(_SITE_NAME)}Name"
            raise Mistake(codes.BAD_TABLE, f"an earlier row gives `{site}` another `{column}`", span)
        if cells.keys() - known.keys():
            known |= cells
            values = {name.removeprefix("site_"): known[name] for name in known if name in _OF_THE_SITE}
            kinds = [name.removeprefix(_SITE_NAME) for name in known if name.startswith(_SITE_NAME)]
            names = tuple(SiteName(span, type=kind, name=known[_SITE_NAME + kind]) for kind in kinds)
            self._sites[site.lower()] = Site(span, id=site, names=names, **values)


def _attribute(column: str) -> str | None:
    plain = re.sub(r"[\s_]", "", column.lower())
    if known := next((attribute for name, attribute in _ATTRIBUTES.items() if name.lower() == plain), None):
        return known
    return _SITE_NAME + plain.removesuffix("name") if plain.endswith("name") else None


def _value(attribute: str, cell: str, span: Span, checker: Checker) -> Any:
    if attribute == "type":
        name = re.sub("[ -]", "_", cell.upper()).removeprefix("MEDIUMTYPE.")
        if name not in MediumType.__members__:
            raise Mistake(
                codes.BAD_TABLE, f"`{cell}` is not a medium type", span, suggest(name, MediumType.__members__)
            )
        return MediumType[name]
    if attribute in _LARGEST:
        text, largest = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"), _LARGEST[attribute]
        is_ambiguous = attribute == "elevation" and re.fullmatch(r"\D?\d+,\d{3}", cell)
        if is_ambiguous or not is_number(text) or abs(float(text)) > largest:
            help = "write digits with a decimal point, as in 1250.5"
            raise Mistake(codes.BAD_TABLE, f"`{attribute}` must be a number up to {largest}, not `{cell}`", span, help)
        return float(text)
    if attribute.endswith("time_zone"):
        return JavaZone.from_flow(Text.written(cell, span), span, checker)
    if attribute == "production":
        if cell.lower() not in _BOOLEANS:
            raise Mistake(codes.BAD_TABLE, f"`production` must be true or false, but this is `{cell}`", span)
        return _BOOLEANS[cell.lower()]
    if attribute == "channel" or attribute.endswith("_seconds"):
        whole = re.fullmatch(r"([+-]?\d{1,10})(?:[.,]00?)?", cell.replace("\N{MINUS SIGN}", "-"))
        if not whole or abs(int(whole[1])) > MAX_ADJUSTMENT:
            raise Mistake(codes.BAD_TABLE, f"`{cell}` is not a whole number", span, "write digits alone, as in 3600")
        if int(whole[1]) < 0 and attribute != "time_adjustment_seconds":
            raise Mistake(codes.BAD_TABLE, f"a channel or an interval cannot be `{cell}`", span, "leave the cell empty")
        return int(whole[1])
    if "\n" in cell and not attribute.endswith("description"):
        raise Mistake(codes.BAD_TABLE, "a name in this row has a line break in it", span)
    return cell
