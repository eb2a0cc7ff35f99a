"""An OpenAPI file as data: its parts with their places, its references, and its schemas as JSON Schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import jsonschema_rs
import yaml

from flowlang.sdk import Code, Mistake, SourceFile, Span, describe, suggest

BAD_OPENAPI = Code("R005", "a malformed OpenAPI file")

MAX_SCHEMA_PARTS = 200_000
_ONE_SCHEMA = (
    "items",
    "additionalProperties",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
)
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")
_DROPPED = ("$id", "$schema", "$defs", "example", "examples", "default")
_CAUSES = {
    r"^```": "remove the Markdown fence",
    r"^[ \t]*/[/*]": "`//` starts no comment: JSON has none, and YAML's start with `#`",
    r"^ *\xa0|:\xa0": "there is a no-break space on this line or above it; type a plain one",
}


class _Loader(yaml.SafeLoader):
    """YAML 1.2, which OpenAPI prescribes: ON, NO, 010 and dates mean what they say."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for name in (name for name, _ in node.value if isinstance(name, yaml.ScalarNode)):
            if name.value in seen:
                raise _RepeatedName(problem=name.value, problem_mark=name.start_mark)
            seen.add(name.value)
        return node


class _RepeatedName(yaml.MarkedYAMLError):
    """The library would let the later one silently replace the earlier."""


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]*)",
    "float": r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


@dataclass(frozen=True)
class Part:
    file: SourceFile
    root: Any
    place: tuple[str, ...]
    value: Any

    def __getitem__(self, key: str) -> "Part":
        """A member of an object. Its value is None if either is missing."""
        return self._child(key, self._as(dict).get(key))

    def members(self) -> Iterator[tuple[str, "Part"]]:
        return ((str(key), self._child(str(key), value)) for key, value in self._as(dict).items())

    def items(self) -> list["Part"]:
        return [self._child(str(index), value) for index, value in enumerate(self._as(list))]

    def text(self) -> str:
        return str(self._as(str))

    def resolved(self) -> "Part":
        part, seen = self, set()
        while isinstance(part.value, dict) and "$ref" in part.value:
            if part.place in seen:
                raise self.mistake("these references lead only to each other")
            seen.add(part.place)
            part = part.referent()
        return part

    def referent(self) -> "Part":
        reference = self["$ref"]
        if not reference.text().startswith("#/"):
            raise reference.mistake("a `$ref` must point within this file", "bundle the description into one file")
        part = Part(self.file, self.root, (), self.root)
        for escaped in reference.text().split("/")[1:]:
            key = unquote(escaped).replace("~1", "/").replace("~0", "~")
            if isinstance(part.value, list):
                known = {str(index): item for index, item in enumerate(part.items())}
            else:
                known = dict(part.members()) if isinstance(part.value, dict) else {}
            if key not in known:
                raise reference.mistake(f"`{reference.text()}` points at nothing", suggest(key, known))
            part = known[key]
        return part

    def mistake(self, message: str, help: str | None = None) -> Mistake:
        start = end = 0
        with suppress(yaml.YAMLError):  # JSON is YAML too, but for its tabs
            node = yaml.compose(self.file.text.replace("\t", " "), _Loader)
            for key in self.place:
                if isinstance(node, yaml.MappingNode):
                    mark, node = next(((name, child) for name, child in node.value if name.value == key), (None, None))
                else:
                    mark = node = node.value[int(key)] if isinstance(node, yaml.SequenceNode) else None
                if mark is not None:
                    start, end = mark.start_mark.index, mark.end_mark.index
        return Mistake(BAD_OPENAPI, message, Span(self.file, start, max(end, start + 1)), help)

    def _child(self, key: str, value: Any) -> "Part":
        return Part(self.file, self.root, (*self.place, key), value)

    def _as(self, kind: type) -> Any:
        if self.value is not None and not isinstance(self.value, kind):
            what = f"`{self.place[-1]}`" if self.place else "an OpenAPI file"
            raise self.mistake(f"{what} must be {describe(kind())}, but this is {describe(self.value)}")
        return kind() if self.value is None else self.value


def read_document(file: SourceFile) -> Part:
    is_json = file.text.lstrip().startswith("{")
    try:
        root = json.loads(file.text) if is_json else yaml.load(file.text, _Loader)
    except (ValueError, yaml.YAMLError) as error:
        mark = getattr(error, "problem_mark", None)
        offset = mark.index if mark else getattr(error, "pos", getattr(error, "position", 0))
        span = Span(file, offset, offset + 1)
        if isinstance(error, _RepeatedName):
            raise Mistake(BAD_OPENAPI, f"`{error.problem}` is given twice here", span, "merge the two") from None
        message = f"this is not valid {'JSON' if is_json else 'YAML'}"
        raise Mistake(BAD_OPENAPI, message, span, _likely_cause(span, is_json)) from None
    return Part(file, root, (), root)


def _likely_cause(span: Span, is_json: bool) -> str:
    """A parser often stops some lines after the cause."""
    file = span.file
    so_far = file.text[: file.line_span(span.line).end]
    if cause := next((help for written, help in _CAUSES.items() if re.search(written, so_far, re.MULTILINE)), None):
        return cause
    if is_json:
        return "look for a comma, quote or bracket that is missing or left over"
    return "indent with spaces, not tabs" if span.text == "\t" else "look at the indentation and the quotes"


def compile_schema(schema: Part, absent: str) -> jsonschema_rs.Validator:
    """Properties marked `absent` (`readOnly` in a request, `writeOnly` in a response) are not required."""
    translation = _Translation(absent)
    translated = translation.whole(schema)
    try:
        return jsonschema_rs.Draft202012Validator(translated, validate_formats=True, offline=True)
    except ValueError:
        raise translation.first_fault() or schema.mistake("this is not a valid schema") from None


class _Translation:
    """Gathers what a schema refers to, and rewrites the keywords in which OpenAPI 3.0 differs from JSON Schema."""

    def __init__(self, absent: str) -> None:
        self._absent = absent
        self._referents: list[Part] = []
        self._numbers: dict[tuple[str, ...], int] = {}
        self._translated: list[tuple[Part, dict[str, Any]]] = []

    def whole(self, schema: Part) -> dict[str, Any]:
        root = self._translate(schema)
        return {"allOf": [root], "$defs": {str(n): self._translate(part) for n, part in enumerate(self._referents)}}

    def first_fault(self) -> Mistake | None:
        for part, schema in self._translated:
            for keyword, value in schema.items():
                if keyword not in ("$ref", *_ONE_SCHEMA, *_SCHEMA_LISTS, *_SCHEMA_MAPS):
                    try:
                        jsonschema_rs.Draft202012Validator({keyword: value}, offline=True)
                    except ValueError:
                        return part[keyword].mistake(f"`{keyword}` cannot have this value in a schema")
        return None

    def _translate(self, part: Part) -> Any:
        if isinstance(part.value, bool):
            return part.value
        schema = {key: self._keyword(key, member) for key, member in part.members() if key not in _DROPPED}
        if "$ref" in schema:
            part.resolved()
            referent = part.referent()
            number = self._numbers.setdefault(referent.place, len(self._referents))
            self._referents[number : number + 1] = [referent]
            schema["$ref"] = f"#/$defs/{number}"
        for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
                schema[exclusive] = schema.pop(bound)
        if isinstance(schema.get("required"), list):
            properties = {name: each.resolved().value for name, each in part["properties"].members()}
            optional = [name for name, each in properties.items() if isinstance(each, dict) and each.get(self._absent)]
            schema["required"] = [name for name in schema["required"] if name not in optional]
        self._translated.append((part, schema))
        if len(self._translated) > MAX_SCHEMA_PARTS:
            raise part.mistake(f"this schema has more parts than the limit of {MAX_SCHEMA_PARTS:,}")
        return {"if": {"type": "null"}, "else": schema} if schema.pop("nullable", False) is True else schema

    def _keyword(self, keyword: str, part: Part) -> Any:
        if keyword in _ONE_SCHEMA:
            return self._translate(part)
        if keyword in _SCHEMA_LISTS:
            return [self._translate(item) for item in part.items()]
        if keyword in _SCHEMA_MAPS:
            return {name: self._translate(member) for name, member in part.members()}
        return part.value
