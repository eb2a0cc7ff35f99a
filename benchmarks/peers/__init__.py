"""What flowlang is run beside."""

import sys
from textwrap import dedent, indent

from benchmarks.harness import Peer

_PROGRAM = """
from msgspec.json import decode, encode
def main():
    write = (output := open(1, "wb", 2**16)).write
{}
    output.close()
main()
"""


def script(source: str, name: str = "loop") -> Peer:
    """What a person would write. It has `write`, and flowlang's own JSON library in `decode` and `encode`."""
    program = _PROGRAM.format(indent(dedent(source), "    "))
    return Peer(name, lambda trial: [sys.executable, "-c", trial.fill(program)])


def loop(body: str, before: str = "", after: str = "", name: str = "loop") -> Peer:
    """A script that runs `body` for each JSON line `m` of the input, and then prints `m`."""
    each = indent(f'm = decode(line)\n{dedent(body)}\nwrite(encode(m) + b"\\n")', "    ")
    return script(f'{dedent(before)}\nfor line in open("in", "rb"):\n{each}\n{dedent(after)}', name)


def each_file(body: str, before: str = "") -> Peer:
    """A script that runs `body` for each `path` in the input folder."""
    head = f'from pathlib import Path\n{dedent(before)}\nfor path in sorted(Path("in").iterdir()):\n'
    return script(head + indent(dedent(body), "    "))
