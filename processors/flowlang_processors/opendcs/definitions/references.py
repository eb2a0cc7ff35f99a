"""Check what the definitions say of each other."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from flowlang.sdk import Checker, Span, codes, suggest
from flowlang.sdk.settings import Unavailable
from flowlang_processors.opendcs.codes import SHARED_MEDIUM
from flowlang_processors.opendcs.definitions.common import Definition, WithProperties
from flowlang_processors.opendcs.definitions.config import PlatformConfig
from flowlang_processors.opendcs.definitions.database import Database
from flowlang_processors.opendcs.definitions.network_list import NetworkList
from flowlang_processors.opendcs.definitions.platform import Platform, TransportMedium
from flowlang_processors.opendcs.definitions.platform_table import LoadPlatforms
from flowlang_processors.opendcs.definitions.presentation import PresentationGroup

_MOST_SUGGESTIONS = 20  # each one is a search through every name


def check_references(definitions: Sequence[Definition], checker: Checker) -> None:
    references = _References(definitions, checker)
    for each in (*references.database.platforms, *definitions):
        with suppress(Unavailable):
            references.check(each)


class _References:
    def __init__(self, definitions: Sequence[Definition], checker: Checker) -> None:
        self.database = Database(definitions)
        self._knows_all_sites = all(each.is_whole for each in definitions if isinstance(each, LoadPlatforms))
        self._checker = checker
        self._checked: set[int] = set()
        self._owners: dict[tuple[object, ...], tuple[Platform, TransportMedium]] = {}
        self._suggestions = 0

    def check(self, each: Definition) -> None:
        if id(each) in self._checked:
            return
        self._checked.add(id(each))
        if isinstance(each, Platform):
            self._check_media(each)
            self._check_platform(each)
        elif isinstance(each, PlatformConfig):
            self._check_id(each, self.database.configs)
            self._check_seasons(each.sensors)
        elif isinstance(each, NetworkList):
            self._check_id(each, self.database.lists)
            for site in each.sites:
                if site.lower() not in self.database.platforms_by_site and self._knows_all_sites:
                    known = [platform.site for platform in self.database.platforms]
                    self._refuse(f"no platform is at the site `{site}`", site, known, site.span())
        elif isinstance(each, PresentationGroup):
            self._check_id(each, self.database.groups)
            self._check_parents(each)

    def _check_id(self, each: PlatformConfig | NetworkList | PresentationGroup, known: Mapping[str, Any]) -> None:
        if (first := known[each.id.lower()]).id != each.id:
            message = f"the id `{each.id}` differs only in case from `{first.id}`"
            self._checker.report(codes.DUPLICATE_ID, message, each.span_of("id"), f"that is at {first.span_of('id')}")

    def _check_platform(self, platform: Platform) -> None:
        self._check_seasons((platform, *platform.sensors))
        config = self._find("platform config", platform.config, self.database.configs, platform.span_of("config"))
        if config is None:
            return
        for sensor in platform.sensors:
            config.require_sensor(sensor, "number", self._checker)
        for medium in platform.media:
            if config.script(medium.script) is None:
                names = [script.id for script in config.scripts]
                message = f"the config `{config.id}` has no script" + (f" `{medium.script}`" if medium.script else "")
                if names and not medium.script:
                    message = f"this medium needs `script`, since the config `{config.id}` has several"
                self._refuse(message, medium.script or "", names, medium.span_of("script"))

    def _check_media(self, platform: Platform) -> None:
        for medium in platform.media:
            key = (medium.type.header, medium.medium_id.upper(), platform.expires)
            owner, first = self._owners.setdefault(key, (platform, medium))
            message = f"the medium id `{medium.medium_id}` already belongs to `{owner.name}`"
            if owner is platform:
                owner, first = self._owners.setdefault((*key, medium.channel), (platform, medium))
                message = f"`{platform.name}` has the medium id `{medium.medium_id}` twice, with no other `channel`"
            if first is not medium:
                help = f"the first is at {first.span_of('medium_id')}"
                self._checker.report(SHARED_MEDIUM, message, medium.span_of("medium_id"), help)

    def _check_seasons(self, holders: Sequence[WithProperties]) -> None:
        for holder in holders:
            for each in holder.properties:
                if each.name.lower() in ("ignoreseason", "processseason"):
                    self._find("season", each.value, self.database.seasons, each.span_of("value"))

    def _check_parents(self, group: PresentationGroup) -> None:
        groups, span, trail = self.database.groups, group.span_of("inherits_from"), [group.id]
        parent = group.inherits_from and self._find("presentation group", group.inherits_from, groups, span)
        while parent and parent.id not in trail:
            trail.append(parent.id)
            parent = parent.inherits_from and groups.get(parent.inherits_from.lower())
        if parent is group:
            message = f"these groups inherit from each other: {' -> '.join([*trail, group.id])}"
            self._checker.report(codes.CONFLICT, message, span)

    def _find(self, kind: str, name: str, known: Mapping[str, Any], span: Span) -> Any:
        if name.lower() not in known and "" not in known:  # an id that is malformed may be the one that is meant
            self._refuse(f"there is no {kind} `{name}`", name, [each.id for each in known.values()], span)
        return known.get(name.lower())

    def _refuse(self, message: str, name: str, known: Sequence[str], span: Span) -> None:
        self._suggestions += 1
        help = suggest(name, known) if self._suggestions <= _MOST_SUGGESTIONS else None
        self._checker.report(codes.UNKNOWN_REFERENCE, message, span, help)
