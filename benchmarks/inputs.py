"""Inputs and pieces of flows that several families use."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from random import Random

from msgspec.json import encode

from benchmarks.harness import Writer

READ = 'readFiles { id = "input"; path = "in"; format = JSON_LINES }\n'
READ_FOLDER = 'readFiles { id = "input"; path = "in"; format = BYTES; settleSeconds = 0 }\n'
START = 1_767_225_600


def writing(format: str) -> str:
    return f'writeFiles {{ id = "output"; path = "out"; outputFileName = "all"; format = {format}; append = true }}\n'


def flows(**bodies: str) -> str:
    return "".join(f'flowConfig {{ id = "{name}"\n{body}\n}}\n' for name, body in bodies.items())


def repeated(text: str, head: str = "") -> Callable[[int], str]:
    """As many copies as the size, each with its number for `@`."""
    return lambda size: head + "".join(text.replace("@", str(number)) for number in range(size))


def pieces(make: Callable[[Random, int], bytes], head: bytes = b"", tail: bytes = b"") -> Writer:
    """One file, with a piece for each number."""

    def write(path: Path, size: int) -> None:
        rng = Random(1)
        with path.open("wb") as file:
            file.write(head)
            file.writelines(make(rng, number) for number in range(size))
            file.write(tail)

    return write


def json_lines(make: Callable[[Random, int], object]) -> Writer:
    return pieces(lambda rng, number: encode(make(rng, number)) + b"\n")


def folder_of(make: Callable[[Random, int], bytes]) -> Writer:
    """A file for each number, old enough to count as complete."""

    def write(path: Path, size: int) -> None:
        rng, written = Random(1), time.time() - 3600
        path.mkdir()
        for number in range(size):
            (file := path / f"{number:07}").write_bytes(make(rng, number))
            os.utime(file, (written, written))

    return write


def reading(rng: Random, number: int) -> bytes:
    """About 150 bytes. Four in five are good, and so is the first."""
    quality = b"good" if rng.random() < 0.8 else b"bad"
    return (
        b'{"id": "%032x", "station": "station-%03d", "ts": "2026-01-01T00:00:00Z", "value": %.2f, "unit": "celsius", '
        b'"quality": "%s"}\n' % (rng.getrandbits(128), number % 500, rng.random() * 65 - 20, quality)
    )


readings = pieces(reading)
READINGS = {"in": readings}
