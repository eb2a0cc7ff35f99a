"""Which messages are wanted, and when: what a routing spec tells its source."""

from dataclasses import dataclass
from math import inf

from flowlang.sdk import Checker, Settings, SourceSpec, Text, block, call, codes, setting
from flowlang_processors.opendcs.definitions.database import listed_medium_ids
from flowlang_processors.opendcs.framing import Framing
from flowlang_processors.opendcs.moments import Moment, RunSchedule


class Selection(Settings):
    network_lists: tuple[Text, ...] = call(
        "networkList", "Take only the platforms of this list, `<all>` or `<production>`. By default, any message."
    )
    since: Moment | None = setting("The oldest message to take.", default=None)
    until: Moment | None = setting("The newest message to take.", default=None)

    def window_at(self, now: float) -> tuple[float, float]:
        return (self.since and self.since.at(now)) or -inf, (self.until and self.until.at(now)) or inf

    def check_window(self, checker: Checker) -> None:
        since, until = self.since, self.until
        if until and until.is_last:
            checker.report(codes.BAD_VALUE, "only `since` can be `last`", self.span_of("until"))
        elif since and until and since.counted_from == until.counted_from and since.seconds > until.seconds:
            checker.report(codes.CONFLICT, "`until` is earlier than `since`", self.span_of("until"))


class Fetching(Selection):
    schedule: RunSchedule | None = block("runSchedule", "Fetch at set times, rather than all the time.")
    framing: Framing | None = block("framing", "How messages are found in a file or a stream.")

    def selection(self, checker: Checker) -> Selection:
        """The lists and the window that hold for this run."""
        return self


@dataclass(frozen=True)
class Retrieval:
    medium_ids: tuple[str, ...] | None
    """Those on the network lists, each once. None if there is no list."""
    since: Moment | None
    until: Moment | None
    schedule: RunSchedule | None
    framing: Framing


class MessageSource(Fetching, SourceSpec):
    """A source that asks another system for a window of time, and so keeps the window and the schedule itself.

    What it does not set, it takes from the routing spec that holds it.
    """

    def check(self, checker: Checker) -> None:
        self.check_window(checker)
        outer = checker.flow if isinstance(checker.flow, Fetching) else self
        wanted = outer.selection(checker)
        self.retrieval = Retrieval(
            listed_medium_ids(self.network_lists or wanted.network_lists, checker),
            self.since or wanted.since,
            self.until or wanted.until,
            self.schedule or outer.schedule,
            self.framing or outer.framing or Framing(self.span),
        )
        self.dependencies.append(self.retrieval)
