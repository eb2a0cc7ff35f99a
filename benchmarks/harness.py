"""What a case is, and how one is run."""

import json
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from support.command import FLOW, ROOT, eventually, free_port

Writer = Callable[[Path, int], object]
"""Makes a file or a folder for a size."""
Argv = Sequence[object]

# A process's peak memory starts from its parent's, so a small one starts it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
with open("cost", "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """The peak of the largest process."""


class Workshop(ExitStack):
    """Keeps the inputs and the servers that a family of cases shares."""

    def __init__(self) -> None:
        super().__init__()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="flowlang-bench-")))
        self._made: dict[object, Any] = {}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    def input(self, write: Writer, size: int) -> Path:
        if (write, size) not in self._made:
            write(path := self.new_folder() / "input", size)
            if path.is_file():
                with path.open() as file:
                    os.fsync(file)  # or the run would wait for it
            self._made[write, size] = path
        return self._made[write, size]

    def server(self, start: Callable[[Path], AbstractContextManager[Any]]) -> Any:
        if start not in self._made:
            self._made[start] = self.enter_context(start(self.new_folder()))
        return self._made[start]


class Trial(ExitStack):
    """One run of one side, in a folder of its own. In its texts, `<name>` stands for `values[name]`."""

    def __init__(self, workshop: Workshop, size: int) -> None:
        super().__init__()
        self.workshop, self.size = workshop, size
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=workshop.new_folder())))
        self.port = free_port()
        self.values: dict[str, object] = {"size": size, "port": self.port, "examples": ROOT / "examples/flows"}
        self.exit_code = 0
        for name in ("stdin", "output", "log"):
            (self.folder / name).touch()

    def fill(self, text: str) -> str:
        return re.sub(r"<(\w+)>", lambda found: str(self.values.get(found[1], found[0])), text)

    def flow(self, command: str) -> Argv:
        return [FLOW, *map(self.fill, shlex.split(command))]

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")

    @contextmanager
    def started(self, argv: Argv, output: str = "output", log: str = "log") -> Iterator[subprocess.Popen[bytes]]:
        """It reads the file `stdin`, and ends with all its children when the block does."""
        with ExitStack() as files:
            modes = {"stdin": "rb", output: "wb", log: "wb"}
            stdin, stdout, stderr = (files.enter_context((self.folder / name).open(modes[name])) for name in modes)
            process = subprocess.Popen(
                list(map(str, argv)), stdin=stdin, stdout=stdout, stderr=stderr, cwd=self.folder, process_group=0
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def beside(self, command: str, log: str = "beside.log") -> subprocess.Popen[bytes]:
        """A `flow run` that is not measured, and lasts as long as the trial."""
        process = self.enter_context(self.started(self.flow(command), "beside.output", log))
        eventually(lambda: "Z running " in self.text(log) or process.poll() is not None, "the start", 60)
        assert process.poll() is None, self.text(log)
        return process


def to_its_end(trial: Trial, argv: Argv) -> Cost:
    with trial.started([sys.executable, "-S", "-c", _LAUNCHER, *argv]) as process:
        assert process.wait() == trial.exit_code, f"exit code {process.returncode}: {trial.text('log')[-1500:]}"
    return Cost(*map(float, trial.text("cost").split()))


def cost_so_far(process: subprocess.Popen[bytes], since: float, cpu_before: float = 0) -> Cost:
    wall, folder = time.perf_counter() - since, Path(f"/proc/{process.pid}")
    ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:15]))
    peak = re.findall(r"VmHWM:\s+(\d+)", (folder / "status").read_text())[0]
    return Cost(wall, ticks / os.sysconf("SC_CLK_TCK") - cpu_before, int(peak) / 1024)


def serving(drive: Callable[[Trial], object]) -> Callable[[Trial, Argv], Cost]:
    """For a process that does not end by itself: from its launch until `drive` returns."""

    def measure(trial: Trial, argv: Argv) -> Cost:
        launched = time.perf_counter()
        with trial.started(argv) as process:
            try:
                drive(trial)
            except BaseException as error:
                error.add_note(trial.text("log")[-1500:])
                raise
            cost = cost_so_far(process, launched)
            process.terminate()  # for the closing account
            process.wait()
        return cost

    return measure


class Peer(NamedTuple):
    name: str
    argv: Callable[[Trial], Argv]


@dataclass(frozen=True)
class Case:
    name: str
    usual: int
    """It runs at 1, at this size and at ten times this. 0 is for a job that has no size."""
    flow: str | Callable[[int], str]
    """The text of `a.flow`. What the case covers is read from it and from `command`."""
    given: Mapping[str, Writer | str]
    """Further files, by name."""
    peer: Peer | str
    """Or why there is none."""
    unit: str = "messages"
    command: str = "run a.flow --once"
    prepare: Callable[[Trial], object] | None = None
    measure: Callable[[Trial, Argv], Cost] = to_its_end
    says: str = "{size:,} read"
    """Words in the log or the output that show the job done."""
    output: str | None = "output"
    """The file that must be what the peer printed. None if they are not comparable."""
    exit_code: int = 0
    holds: bool = False
    """Whether the job has to keep its input in memory."""
    runs: tuple[int, int, int] = (1, 1, 1)
    included: Sequence[str] = field(default=())
    """What it covers through an example that it includes."""

    @property
    def sizes(self) -> tuple[int, ...]:
        return (1, self.usual, 10 * self.usual) if self.usual else (1,)

    def text(self, size: int) -> str:
        return self.flow if isinstance(self.flow, str) else self.flow(size)

    @property
    def covers(self) -> set[str]:
        """Such as `filter`, `flow run`, `readFiles CSV` and `outputFormat SHEF`."""
        text = self.text(1)
        files = re.findall(r"\b(readFiles|writeFiles) \{[^}]*?\bformat = (\w+)", text)
        formats = map(" ".join, files + re.findall(r"\b(outputFormat) = (\w+)", text))
        return {*re.findall(r"(\w+) \{", text), *formats, f"flow {self.command.split()[0]}", *self.included}


class Result(NamedTuple):
    case: Case
    ours: list[Cost]
    theirs: list[Cost]


def run(case: Case, workshop: Workshop, sizes: Sequence[int]) -> Result:
    """The two sides take turns, and the median of a size's runs counts."""
    result = Result(case, [], [])
    for size, runs in zip(sizes, case.runs, strict=False):
        turns = [_turn(case, workshop, size, compare=turn == 0 and size <= case.usual) for turn in range(runs)]
        for medians, costs in zip((result.ours, result.theirs), zip(*turns, strict=True), strict=False):
            medians.append(Cost(*map(statistics.median, zip(*costs, strict=True))))
    return result


def _turn(case: Case, workshop: Workshop, size: int, compare: bool) -> list[Cost]:
    with ExitStack() as trials:
        ours = _prepare(case, trials.enter_context(Trial(workshop, size)))
        ours.exit_code = case.exit_code
        costs = [case.measure(ours, ours.flow(case.command))]
        words, log = case.says.format(size=size), ours.text("log")
        assert words in log or words in ours.text("output"), f"it does not say `{words}`: {log[-1500:]}"
        if isinstance(case.peer, Peer):
            if not (compare := compare and case.output is not None):
                trials.close()
            theirs = _prepare(case, trials.enter_context(Trial(workshop, size)))
            costs.append(case.measure(theirs, case.peer.argv(theirs)))
            if compare:
                _require_same(ours.folder / str(case.output), theirs.folder / "output")
        return costs


def _prepare(case: Case, trial: Trial) -> Trial:
    for name, content in case.given.items():
        (path := trial.folder / name).parent.mkdir(exist_ok=True)
        if isinstance(content, str):
            path.write_text(trial.fill(content))
        elif (made := trial.workshop.input(content, trial.size)).is_dir():
            path.symlink_to(made)
        else:
            path.hardlink_to(made)
    (path := trial.folder / "a.flow").write_text(trial.fill(case.text(trial.size)))
    if case.prepare:
        known = dict(trial.values)
        case.prepare(trial)
        if trial.values != known:
            path.write_text(trial.fill(path.read_text()))
    return trial


def _require_same(ours: Path, theirs: Path) -> None:
    with ours.open("rb") as our_lines, theirs.open("rb") as their_lines:
        for mine, other in zip_longest(our_lines, their_lines, fillvalue=b""):
            if mine != other:
                with suppress(ValueError):
                    if json.loads(mine) == json.loads(other):
                        continue
                raise AssertionError(f"flowlang gives {mine[:300]!r}, but the peer {other[:300]!r}")
