"""Arguments and options that several verbs share."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from flowlang.cli.cluster_options import join_cluster

if TYPE_CHECKING:
    from flowlang.store.interface import Store

F = TypeVar("F", bound=Callable[..., Any])

STATE_FOLDER = ".flow"
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d|$)\s*"


def seconds_in(text: str) -> float | None:
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text.strip().lower()):
        return None
    return sum(float(number) * _SECONDS_IN[unit or "s"] for number, unit in re.findall(_DURATION_PART, text.lower()))


def parse_duration(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is not None and (seconds := seconds_in(text)) is None:
        raise click.BadParameter(f"`{text}` is not a duration such as 500ms, 30s, 5m or 1h30m")
    return None if text is None else seconds


def _require_paths(context: click.Context, argument: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    if not paths and not context.resilient_parsing:
        from flowlang.plan.files import flows_near

        raise click.UsageError(f"give a flow file or a folder; {flows_near(Path.cwd())}")
    return paths


paths_argument = click.argument(
    "paths", metavar="FILE|DIR...", nargs=-1, callback=_require_paths, type=click.Path(path_type=Path)
)


def state_option(default: str) -> Callable[[F], F]:
    kind = click.Path(file_okay=False, path_type=Path)
    return click.option("--state", metavar="DIR", type=kind, help=f"The state folder.  [default: {default}]")


def state_folder(given: Path | None, paths: Sequence[Path] = ()) -> Path:
    """By default, `.flow` in the folder of the first flow file."""
    first = paths[0] if paths else Path()
    return Path(os.path.abspath(given or (first if first.is_dir() else first.parent) / STATE_FOLDER))  # noqa: PTH100


def where_state_is(folder: Path) -> str:
    """Help for a command that looked in the wrong place: most often a folder too high or too low."""
    here = Path.cwd()
    near = [
        folder / STATE_FOLDER,
        here / STATE_FOLDER,
        *sorted(here.glob(f"*/{STATE_FOLDER}")),
        here.parent / STATE_FOLDER,
    ]
    found = [each for each in dict.fromkeys(near) if each != folder and os.path.isdir(each)]  # noqa: PTH112 (never raises)
    if options := [f"`--state {shlex.quote(os.path.relpath(each))}`" for each in found[:3]]:
        return f"did you mean {' or '.join(options)}?"
    return f"give --state, which is usually {STATE_FOLDER} beside the flow file"


def nothing_runs(folder: Path) -> click.ClickException:
    return click.ClickException(
        f"no `flow run` is using {folder} (a --once run cannot be watched); {where_state_is(folder)}"
    )


@contextmanager
def existing_store(given: Path | None, cluster: str | None = None) -> "Iterator[Store]":
    from flowlang.sdk import TransientError
    from flowlang.store.interface import StoreError
    from flowlang.store.sqlite import FILE_NAME, SqliteStore

    folder = state_folder(given)
    if not cluster and os.path.isdir(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):  # noqa: PTH112
        raise click.ClickException(f"cannot use the state in {folder}: Permission denied; only the runner's user can")
    if not cluster and not (folder / FILE_NAME).exists():
        raise click.ClickException(f"there is no state in {folder}; {where_state_is(folder)}")
    try:
        with closing(join_cluster(cluster, Path.cwd(), None) if cluster else SqliteStore(folder)) as store:
            yield store
    except (StoreError, TransientError) as error:
        raise click.ClickException(str(error)) from None
