"""Time flowlang through the `flow` command, at three sizes and beside a peer. It needs Linux.

Each row goes to standard error as it is measured, and the whole report to standard output, as Markdown. Where a peer
gives the same output, the two are compared. A case that seems to grow too fast is measured again, and its least
figures count. The servers of `.ci/run` and wrk must be installed. Bytewax and Node-RED are installed under the user's
cache folder on first use.
"""

import argparse
import compileall
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.cases import FAMILIES
from benchmarks.harness import Case, Cost, Result, Workshop, run
from benchmarks.report import growth, report, row
from support.command import ROOT

_MOST_SECONDS_FOR_A_CASE = 400


def _give_up(*_: object) -> None:
    pytest.fail(f"it took more than {_MOST_SECONDS_FOR_A_CASE} s")


@contextmanager
def _noting_failure(name: str, failures: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:  # noqa: BLE001 (the others go on)
        reason = str(error) or repr(error)
        print(f"{name} failed: {reason}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        failures[name] = " ".join(reason.replace("|", " ").split())[:200]
    finally:
        signal.alarm(0)


def _measure(case: Case, workshop: Workshop, options: argparse.Namespace) -> Result:
    result = run(case, workshop, case.sizes[: options.sizes])
    if growth(result, options.clock):
        again = run(case, workshop, case.sizes)
        least = ([Cost(*map(min, *pair)) for pair in zip(result[n], again[n], strict=True)] for n in (1, 2))
        return Result(case, *least)
    return result


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a family, or the start of cases' names")
    parser.add_argument("--list", action="store_true", help="name the cases, and run none")
    parser.add_argument("--cpu", dest="clock", action="store_const", const="cpu", default="wall", help="use CPU time")
    parser.add_argument("--sizes", type=int, choices=(1, 2, 3), default=3, help="run only this many of the sizes")
    parser.add_argument("--out", type=Path, metavar="FILE", help="keep the report here too, after each case")
    return parser.parse_args()


def main() -> int | str:
    options, began = _options(), time.monotonic()
    starts = tuple(options.names) or ""
    chosen = {
        family: [case for case in cases if family in options.names or case.name.startswith(starts)]
        for family, cases in FAMILIES.items()
    }
    if not any(chosen.values()):
        return "no case has such a name; --list shows them"
    if options.list:
        print(*(f"{family}: {case.name}" for family, cases in chosen.items() for case in cases), sep="\n")
        return 0
    for folder in ("flowlang", "processors", "grammar"):  # as an install does, even under PYTHONDONTWRITEBYTECODE
        compileall.compile_dir(ROOT / folder, quiet=2)
    signal.signal(signal.SIGALRM, _give_up)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results, failures, text = [], dict[str, str](), ""
    for family, cases in chosen.items():
        with _noting_failure(f"the end of {family}", failures), Workshop() as workshop:
            for case in cases:
                with _noting_failure(case.name, failures):
                    signal.alarm(_MOST_SECONDS_FOR_A_CASE)
                    results.append(_measure(case, workshop, options))
                    print(f"{time.monotonic() - began:4.0f} s {row(results[-1], options.clock)}", file=sys.stderr)
                text = "\n".join(report(results, failures, options.clock)) + "\n"
                if options.out:
                    options.out.write_text(text)
    print(text, end="")
    return 1 if failures else 0


sys.exit(main())
