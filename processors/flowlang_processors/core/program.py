"""Run another program with no shell, a time limit and bounded output."""

import errno
import os
import selectors
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import NamedTuple

from flowlang.sdk import Clock, Context, PermanentError, Properties, Settings, StartError, TransientError, setting
from flowlang_processors.core.values import excerpt

_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR")
"""The rest of the environment may hold secrets."""
_POLL_SECONDS = 0.05
_PIECE_BYTES = 2**16


class Outcome(NamedTuple):
    exit_code: int
    """Negative for the number of a signal that ended the program."""
    output: bytes
    errors: bytes

    @property
    def complaint(self) -> str:
        return excerpt(self.errors.strip(), 500)

    def report(self, name: str) -> str:
        return f"`{name}` ended with exit code {self.exit_code}{self.complaint and ': '}{self.complaint}"


class ProgramSettings(Settings):
    """Mixed into each spec that runs a program."""

    working_directory: Path | None = setting("Where it runs. By default, in the flow file's folder.", default=None)
    environment: Properties | None = setting(
        "Its variables, beside the only inherited ones: PATH, HOME, LANG, LC_ALL, TZ and TMPDIR.", default=None
    )

    def runner(self, context: Context, timeout_millis: int, max_output_bytes: int) -> "ProgramRunner":
        """For a processor's `open`."""
        folder = self.working_directory or self.span.file.path.parent
        if not folder.is_dir():
            raise StartError(f"the working directory {folder} does not exist")
        variables = self.environment.values if self.environment else {}
        return ProgramRunner(
            context.clock, context.stopping, timeout_millis / 1000, max_output_bytes, folder, variables
        )


def find_program(name: str, folder: Path) -> str | None:
    """The full path of a program: on PATH, or relative to `folder` if the name has a slash."""
    found = shutil.which(folder.absolute() / name if "/" in name else name)
    return str(Path(found).absolute()) if found else None


@dataclass(frozen=True)
class ProgramRunner:
    clock: Clock
    stopping: Event
    timeout_seconds: float = 30.0
    max_output_bytes: int = 16 * 2**20
    folder: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)

    def run(self, command: Sequence[str], input: bytes = b"") -> Outcome:
        """Run `command`, which the caller vouches for. Past a limit, it and its children are killed.

        Raises `PermanentError` past a limit, and `TransientError` if the program cannot start or the flow is stopping.
        """
        name = Path(command[0]).name
        with self._start(command, name) as process:
            try:
                return self._converse(process, input, name)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise

    def _start(self, command: Sequence[str], name: str) -> "subprocess.Popen[bytes]":
        inherited = {variable: os.environ[variable] for variable in _INHERITED if variable in os.environ}
        pipe, environment = subprocess.PIPE, {**inherited, **self.environment}
        try:
            return subprocess.Popen(
                command,
                0,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=self.folder,
                env=environment,
                start_new_session=True,
            )
        except ValueError:
            raise PermanentError(f"an argument for `{name}` has a character that no program can be given") from None
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise PermanentError(f"the arguments for `{name}` are longer than the system allows") from None
            raise TransientError(f"`{name}` cannot be started: {error.strerror}") from None

    def _converse(self, process: "subprocess.Popen[bytes]", input: bytes, name: str) -> Outcome:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        deadline, unsent = self.clock.monotonic() + self.timeout_seconds, memoryview(input)
        output, errors = bytearray(), bytearray()
        os.set_blocking(process.stdin.fileno(), False)
        with selectors.DefaultSelector() as pipes:
            pipes.register(process.stdin, selectors.EVENT_WRITE)
            pipes.register(process.stdout, selectors.EVENT_READ, output)
            pipes.register(process.stderr, selectors.EVENT_READ, errors)
            while True:
                # A child left in the background may hold the pipes open, so the end is the exit and then silence.
                exit_code = process.poll() if pipes.get_map() else _wait_briefly(process)
                ready = pipes.select(_POLL_SECONDS if exit_code is None else 0) if pipes.get_map() else []
                if exit_code is not None and not ready:
                    return Outcome(exit_code, bytes(output), bytes(errors))
                for key, _ in ready:
                    if key.data is None:
                        if not (unsent := _feed(key.fd, unsent)):
                            pipes.unregister(process.stdin)
                            process.stdin.close()
                    elif piece := os.read(key.fd, _PIECE_BYTES):
                        key.data.extend(piece)
                    else:
                        pipes.unregister(key.fileobj)
                self._enforce_limits(name, deadline, len(output) + len(errors))

    def _enforce_limits(self, name: str, deadline: float, written: int) -> None:
        if written > self.max_output_bytes:
            raise PermanentError(f"`{name}` wrote more than {self.max_output_bytes:,} bytes, and was killed")
        if self.clock.monotonic() > deadline:
            raise PermanentError(f"`{name}` did not end within {self.timeout_seconds:g} s, and was killed")
        if self.stopping.is_set():
            raise TransientError(f"`{name}` was killed, because the flow is stopping")


def _feed(pipe: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(pipe, unsent[:_PIECE_BYTES]) :]
    except BrokenPipeError:  # a program need not read its input
        return unsent[:0]


def _wait_briefly(process: "subprocess.Popen[bytes]") -> int | None:
    try:
        return process.wait(_POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return None
