"""Builds Python syntax trees from our own templates. Users' text enters only as the value of a constant node."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from flowlang.expressions.faults import Place
from flowlang.expressions.operations import ABSENT, JSON_SCALARS, Shape

VARIES: Any = object()
Block = list[ast.stmt]

_KNOWN = {"ABSENT": ABSENT} | {each.__name__: each for each in (abs, bool, float, int, len, list, round, str, type)}


class Value(NamedTuple):
    code: str
    """A name or a literal, so it can be repeated freely."""
    shape: Shape
    constant: Any = VARIES


class Writer:
    """A statement's line number is an index into `places`, which is how a fault finds its place at no cost."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.block: Block = []
        self.namespace: dict[str, object] = {}
        self.places: list[Place | None] = [None, None]
        self.locals: list[str] = []
        self.expected: dict[str, type] = {}
        """The class that each variable is tested for first, which is the one that it is likely to have."""
        self._literals: list[Any] = []
        self._globals: dict[int, str] = {}

    def __getitem__(self, name: str) -> str:
        return self.refer(_KNOWN[name])

    def refer(self, thing: object) -> str:
        if id(thing) not in self._globals:
            name = self._globals[id(thing)] = f"{self.prefix}g{len(self._globals)}"
            self.namespace[name] = thing
        return self._globals[id(thing)]

    def constant(self, value: Any) -> Value:
        kind = type(value)
        if value is ABSENT:
            return Value(self.refer(value), Shape.of(optional=True), value)
        if kind not in JSON_SCALARS:
            return Value(self.refer(value), Shape.of(kind), value)
        self._literals.append(value)
        return Value(f"b'{len(self._literals) - 1}'", Shape.of(kind), value)

    def fill(self, template: str, arguments: list[str]) -> str:
        return template.format(*arguments, **{name: self[name] for name in _KNOWN if f"{{{name}}}" in template})

    def fresh(self) -> str:
        self.locals.append(f"{self.prefix}v{len(self.locals)}")
        return self.locals[-1]

    def assign(self, code: str, shape: Shape, place: Place | None = None) -> Value:
        name = self.fresh()
        self.line(f"{name} = {code}", place)
        return Value(name, shape)

    def line(self, code: str, place: Place | None = None) -> Any:
        """Add one statement, and return its node."""
        (statement,) = ast.parse(code).body
        if place:
            self.places.append(place)
        number = len(self.places) - 1 if place else 1
        nodes: list[Any] = list(ast.walk(statement))
        for node in nodes:
            if "lineno" in node._attributes:
                node.lineno = node.end_lineno = number
                node.col_offset = node.end_col_offset = 0
            if type(node) is ast.Constant and type(node.value) is bytes:
                node.value = self._literals[int(node.value)]
        for node in nodes:
            if type(node) is ast.JoinedStr:
                node.values = list(map(_without_needless_formatting, node.values))
        self.block.append(statement)
        return statement

    def open(self, header: str, place: Place | None = None) -> Any:
        """Add a compound statement, and write into its body from here on."""
        statement = self.line(f"{header}: pass", place)
        self.block = statement.body
        return statement

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def as_list(self, value: Value) -> str:
        if value.shape.many:
            return value.code
        if value.constant is ABSENT:
            return "[]"
        if value.shape.optional:
            return f"([] if {value.code} is {self['ABSENT']} else [{value.code}])"
        return f"[{value.code}]"

    def append(self, name: str, value: Value) -> None:
        if value.shape.many:
            self.line(f"{name} += {value.code}")
        elif value.shape.optional:
            self.line(f"if {value.code} is not {self['ABSENT']}: {name}.append({value.code})")
        else:
            self.line(f"{name}.append({value.code})")

    def join(self, branches: list[tuple[Block, Value]]) -> Value:
        """One variable for the values that end alternative blocks."""
        name, shape = self.fresh(), branches[0][1].shape
        for _, value in branches:
            shape = shape.either(value.shape)
        for block, value in branches:
            with self.inside(block):
                self.line(f"{name} = {self.as_list(value) if shape.many else value.code}")
        return Value(name, shape)


def _without_needless_formatting(part: ast.expr) -> ast.expr:
    match part:
        case ast.FormattedValue(ast.Constant(str()) as text, -1, None):
            return text
    return part
