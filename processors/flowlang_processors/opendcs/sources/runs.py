"""When a source fetches, and from what time on."""

from collections.abc import Callable, Iterator
from math import inf

from flowlang.sdk import Batch, Context, Fetched, Idle
from flowlang_processors.core.groups.context import SHARED
from flowlang_processors.opendcs.moments import RunSchedule
from flowlang_processors.opendcs.retrieval import Retrieval

FIRST_LOOK_BACK_SECONDS = 3600
_LAST_RUN = f"{SHARED}last run"


def window_key(retrieval: Retrieval) -> str:
    """Each window has a place of its own, so that a back-fill does not move that of the regular run."""
    return "|".join(moment.text if moment else "" for moment in (retrieval.since, retrieval.until))


def first_since(retrieval: Retrieval, now: float) -> float:
    """Where a source starts that has never read this window."""
    since = retrieval.since.at(now) if retrieval.since else None
    until = retrieval.until.at(now) if retrieval.until else None
    return min(now, until or now) - FIRST_LOOK_BACK_SECONDS if since is None else since


def runs(
    context: Context, run: Callable[[], Iterator[Fetched | Idle]], schedule: RunSchedule | None, every: float = inf
) -> Iterator[Fetched | Idle]:
    """Call `run` as the schedule says. With none, call it now and then `every` so many seconds."""
    clock = context.clock
    last = context.state.get(_LAST_RUN) if schedule and not context.once else None
    while not context.stopping.is_set():
        if last is not None:
            due = schedule.next_after(min(last, clock.now())) if schedule else last + every
            yield from Idle.until(due, clock)
        last = clock.now()
        yield from run()
        if context.once or context.stopping.is_set():
            return
        yield Fetched(Batch.of([], last), {_LAST_RUN: last})


def report_repeats(context: Context, count: int) -> None:
    if count and context.once:
        context.log.info("skipped %s message(s), already read; `--from-start` reads it all again", f"{count:,}")
