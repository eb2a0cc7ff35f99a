"""The figures, as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from benchmarks.harness import Cost, Peer, Result

_TOO_STEEP = 15
"""Ten times the input may cost this many times as much, beyond start-up."""
_NOISE_SECONDS, _NOISE_MEGABYTES = 0.1, 30
_SHORTEST_SECONDS = 0.05
_GAP = 1.25


def growth(result: Result, clock: str) -> str:
    """What grows faster than the job."""
    if len(result.ours) < 3:
        return ""
    found = []
    if (factor := _steepness(result, result.ours, clock)) > _TOO_STEEP:
        theirs = _steepness(result, result.theirs, clock) if result.theirs else 0
        found.append(f"time x{factor:.0f}" + f" (the peer's x{theirs:.0f})" * (theirs > _TOO_STEEP))
    small, usual, large = (cost.megabytes for cost in result.ours)
    allowed = small + _TOO_STEEP * (usual - small) if result.case.holds else 1.5 * usual
    if large > allowed + _NOISE_MEGABYTES:
        found.append(f"memory +{large - usual:.0f} MB")
    return ", ".join(found)


def _steepness(result: Result, costs: Sequence[Cost], clock: str) -> float:
    """10 if the time is in proportion to the input."""
    least, middle, most = result.case.sizes
    small, usual, large = (getattr(cost, clock) for cost in costs)
    return (large - small) / max(usual - small, _NOISE_SECONDS) * 10 * (middle - least) / (most - least)


def _work(costs: Sequence[Cost], clock: str) -> float:
    """The seconds that the largest size adds to the one before, which leaves out starting and warming up."""
    return max(getattr(costs[-1], clock) - getattr(costs[-2], clock), _SHORTEST_SECONDS)


def ratio(result: Result, clock: str) -> float | None:
    return _work(result.ours, clock) / _work(result.theirs, clock) if len(result.theirs) > 1 else None


def _rate(result: Result, costs: Sequence[Cost], clock: str) -> str:
    if len(costs) < 2 or _work(costs, clock) == _SHORTEST_SECONDS:
        return ""
    before, last = result.case.sizes[len(costs) - 2 : len(costs)]
    return f"{float(f'{(last - before) / _work(costs, clock):.3g}'):,.0f}"


def _each(costs: Sequence[Cost], what: str) -> str:
    return " / ".join(f"{getattr(cost, what):.{0 if what == 'megabytes' else 2}f}" for cost in costs)


def row(result: Result, clock: str) -> str:
    case, times = result.case, ratio(result, clock)
    size = f"{case.usual:,} {case.unit}" if case.usual else ""
    peer = f"{case.peer.name}: {_each(result.theirs, clock)}" if isinstance(case.peer, Peer) else f"none: {case.peer}"
    ours = _each(result.ours, clock), _each(result.ours, "megabytes"), _rate(result, result.ours, clock)
    return _line([case.name, size, *ours, peer, f"{times:.2f}" if times else "", growth(result, clock)])


def report(results: Sequence[Result], failures: Mapping[str, str], clock: str) -> Iterator[str]:
    yield f"Times are {'CPU ' * (clock == 'cpu')}seconds of the whole process, for an input of 1, the usual one, and"
    yield "ten times that. A rate and a ratio are of what the last size adds to the one before, so they leave out"
    yield "start-up. The ratio is flowlang's time over the peer's: below 1, flowlang is quicker."
    yield f"A difference under {_SHORTEST_SECONDS} s gives no rate, and counts as that much in a ratio."
    heads = "Case", "Usual size", "Seconds", "Peak MB", "A second", "Peer's seconds", "Ratio", "Grows too fast"
    yield from _table("Every case", heads, (row(result, clock) for result in results))
    compared = [(times, result) for result in results if (times := ratio(result, clock))]
    compared.sort(key=lambda pair: -pair[0])
    heads = "Case", "Peer", "Times as fast, by size", "A second", "The peer, a second"
    rivals = [result for _, result in compared if result.case.peer.name.startswith(("Bytewax", "Node-RED"))]
    yield from _table("Beside other products", heads, (_beside(result, clock) for result in rivals))
    gaps = (
        _line([result.case.name, result.case.peer.name, f"{times:.2f}", f"{ratio(result, 'cpu'):.2f}"])
        for times, result in compared
        if times > _GAP
    )
    yield from _table("Gaps, worst first", ("Case", "Peer", "Ratio", "In CPU time"), gaps)
    yield from _table("Cases that failed", ("Case", "Why"), map(_line, failures.items()))


def _beside(result: Result, clock: str) -> str:
    pairs = zip(result.ours, result.theirs, strict=True)
    speeds = " / ".join(f"{getattr(theirs, clock) / getattr(ours, clock):.2f}" for ours, theirs in pairs)
    rates = (_rate(result, costs, clock) for costs in (result.ours, result.theirs))
    return _line([result.case.name, result.case.peer.name, speeds, *rates])


def _table(title: str, heads: Sequence[str], lines: Iterable[str]) -> list[str]:
    lines = list(lines)
    return ["", f"## {title}", "", _line(heads), "|---" * len(heads) + "|", *lines] if lines else []


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
