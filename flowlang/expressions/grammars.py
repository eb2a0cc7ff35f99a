"""Loads one of the project's lark grammars as an LALR parser."""

import os
import pickle
import re
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import lark
from lark import Lark
from lark.parsers.lalr_analysis import Reduce, Shift

import flowlang_grammar

# What a parser holds that cannot be copied. `Lark.save` knows that too, but what it writes is slow to load.
_BY_NAME = {"shift": Shift, "reduce": Reduce, "re": re}


class _Writer(pickle.Pickler):
    def persistent_id(self, thing: object) -> str | None:
        return next((name for name, each in _BY_NAME.items() if each is thing), None)


class _Reader(pickle.Unpickler):
    def persistent_load(self, name: str) -> object:
        return _BY_NAME[name]


def load_parser(grammar: str, lexer: str = "basic") -> Lark:
    """Working out the tables is slow, so they are kept in the user's own cache folder, if there is one."""
    source = (Path(flowlang_grammar.__file__).parent / f"{grammar}.lark").read_text(encoding="utf-8")
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 (never raises)
    version = f"{zlib.crc32(source.encode()):08x}-{lark.__version__}-{sys.implementation.cache_tag}"
    path = home / "flowlang" / f"{grammar}-{lexer}-{version}.parser"
    with suppress(OSError, EOFError, pickle.PickleError), path.open("rb") as file:
        if _is_private(os.fstat(file.fileno())):
            loaded: Lark = _Reader(file).load()
            return loaded
    parser = Lark(source, parser="lalr", lexer=lexer, propagate_positions=True)
    with suppress(OSError):
        if home.is_absolute():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            unfinished = path.with_suffix(f".{os.urandom(4).hex()}")
            unfinished.touch(0o600)
            with unfinished.open("wb") as output:
                _Writer(output).dump(parser)
            unfinished.replace(path)
    return parser


def _is_private(status: os.stat_result) -> bool:
    """The tables are a pickle, so only a file that nobody else can have written is read."""
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
