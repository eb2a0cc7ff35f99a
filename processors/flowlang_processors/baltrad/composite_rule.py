"""`compositeRule`."""

from enum import Enum
from typing import Any

from flowlang.sdk import Checker, Context, Envelope, codes, setting
from flowlang_processors.baltrad.messages import BaltradMessage
from flowlang_processors.baltrad.rule import Rule, RuleSpec, angle_of, time_arguments, time_of
from flowlang_processors.core.aggregator import Group, Reason


class CompositeSelection(Enum):
    NEAREST_RADAR = "the value of the nearest radar"
    HEIGHT_ABOVE_SEALEVEL = "the value that was measured lowest"


class CompositeMethod(Enum):
    PCAPPI = "one altitude, or the nearest that was measured"
    PPI = "one elevation angle"
    CAPPI = "one altitude"
    PMAX = "the column's maximum, and PCAPPI near the radar"
    MAX = "the column's maximum"


class CompositeRule(RuleSpec):
    """Gathers one file from each radar by nominal time, and makes one `generate` message that asks for a composite.

    It waits only for the radars that delivered in the previous interval, so a dead one delays one composite. Other
    messages are left out. Open composites, their timers and the memory of those that were sent outlast a restart.
    """

    example = """
        readFiles { id = "volumes"; path = "incoming" }
        readOdim { id = "metadata" }
        compositeRule {
            id = "belgium"
            area = "belgium_1km"
            sources = listOf("bejab", "bewid", "behel")
            intervalMinutes = 5
            timeoutSeconds = 240
        }
    """

    area: str = setting("An area that the product generator knows.", minLength=1)
    sources: tuple[str, ...] = setting("The radars, by node name.", minItems=1, uniqueItems=True)
    scan_based: bool = setting("Take each radar's lowest scan, in place of its volume.", default=False)
    quantity: str = setting("Only files that hold this count.", default="DBZH", minLength=1)
    selection: CompositeSelection = setting("Where radars overlap.", default=CompositeSelection.NEAREST_RADAR)
    method: CompositeMethod = setting("The kind of product.", default=CompositeMethod.PCAPPI)
    prodpar: str = setting("The method's parameter, such as an altitude in metres.", default="1000.0")
    max_age_minutes: float | None = setting("Leave out files that are older on arrival.", default=None, minimum=0)

    def check(self, checker: Checker) -> None:
        super().check(checker)
        if 60 % self.interval_minutes:
            help = "use 1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30 or 60"
            checker.report(codes.BAD_VALUE, "the interval must divide an hour", self.span_of("interval_minutes"), help)
        if self.scan_based and not self.timeout_seconds:
            message = "only a timeout can send the first composite of scans, as nobody knows how low each radar goes"
            checker.report(codes.MISSING_SETTING, message, self.span_of("scan_based"), "set `timeoutSeconds`")

    def build(self, context: Context) -> Rule:
        return _Composites(self, context)


class _Composites(Rule):
    """A group's notes are the lowest angle of each radar that has delivered. A volume counts as angle 0."""

    asks_deadline_again = True

    def __init__(self, spec: CompositeRule, context: Context) -> None:
        super().__init__(spec, context)
        self._spec, self._object = spec, "SCAN" if spec.scan_based else "PVOL"
        self._sources = dict.fromkeys(source.lower() for source in spec.sources)

    def takes(self, data: BaltradMessage, envelope: Envelope) -> bool:
        spec = self._spec
        return (
            data["object"] == self._object
            and data["node"].lower() in self._sources
            and any(spec.quantity in dataset["quantities"] for dataset in data["datasets"])
            and (spec.max_age_minutes is None or envelope.received - time_of(data) <= spec.max_age_minutes * 60)
        )

    def member(self, payload: Any, envelope: Envelope) -> Any:
        angle = angle_of(payload) if self._spec.scan_based else 0
        return [payload["node"].lower(), angle, time_of(payload), payload["path"]]

    def note(self, group: Group, payload: Any, envelope: Envelope) -> Any:
        lowest, (node, angle, *_) = group.notes or {}, self.member(payload, envelope)
        return {**lowest, node: min(angle, lowest.get(node, angle))}

    def is_complete(self, group: Group, payload: Any, envelope: Envelope) -> bool:
        if not self._spec.scan_based and self._sources.keys() <= group.notes.keys():
            return True
        ready_at = self._ready_at(group)
        return ready_at is not None and ready_at <= self.context.clock.now()

    def deadline(self, group: Group, now: float) -> float | None:
        times = (super().deadline(group, now), self._ready_at(group))
        return min((time for time in times if time is not None), default=None)

    def result(self, group: Group, members: list[Any], reason: Reason) -> list[BaltradMessage]:
        spec, paths = self._spec, dict[str, str]()
        for node, angle, _, path in sorted(members, key=lambda member: member[2]):
            if not self.is_above(angle, group.notes[node]):
                paths.setdefault(node, path)
        arguments = [
            f"--area={spec.area}",
            *time_arguments(group),
            f"--selection={spec.selection.name}",
            *spec.quality_arguments,
            f"--method={spec.method.name.lower()}",
            f"--prodpar={spec.prodpar}",
            *spec.extra_arguments,
            f"--quantity={spec.quantity}",
            f"--algorithm_id={spec.id}",
            "--merge=true",
        ]
        files = [paths[node] for node in self._sources if node in paths]
        missing = [node for node in self._sources if node not in paths]
        return self.generate("GenerateComposite", group, reason, files, arguments, missing)

    def _ready_at(self, group: Group) -> float | None:
        """When the group may go because it has all that the previous interval had. None if it has not."""
        previous = self.previous(group)
        expected = [node for node in previous.notes if node in self._sources] if previous else []
        if not previous or not expected:
            return None
        if any(node not in group.notes for node in reversed(expected)):  # they mostly come in the same order
            return None
        if any(self.is_above(group.notes[node], previous.notes[node]) for node in expected):
            return None
        # In a backlog, the previous interval may have only begun, and says nothing yet of who is dead.
        return group.opened if previous.sent else previous.opened + self._spec.catch_up_seconds
