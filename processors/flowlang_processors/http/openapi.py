"""The operations of an OpenAPI file, and whether a request or a response fits one."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote

from jsonschema_rs import Validator

from flowlang.sdk import Mistake, PermanentError, SourceFile, parse_json
from flowlang.sdk.http_messages import Refusal, Scope
from flowlang.sdk.http_paths import PLACEHOLDER, PathPattern
from flowlang_processors.core.json_schema import explain
from flowlang_processors.http.bodies import FORM, MediaType, decode_body, media_type
from flowlang_processors.http.openapi_document import BAD_OPENAPI, Part, compile_schema, read_document
from flowlang_processors.http.values import HttpMethod

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_MOST_FAULTS = 5
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number"}


class Api(NamedTuple):
    base_path: str
    """The path of the first server."""
    paths: dict[str, dict[str, "Operation"]]
    """The operations by path and method."""


def read_api(file: SourceFile) -> Api:
    try:
        return _read_api(read_document(file))
    except RecursionError:
        raise Mistake(BAD_OPENAPI, "this file is nested too deeply", file.line_span(1)) from None


def _read_api(document: Part) -> Api:
    if not str(document["openapi"].value).startswith("3."):
        help = "convert a Swagger 2 file first" if document["swagger"].value else "it starts with `openapi: 3.1.0`"
        raise document["openapi"].mistake("this is not an OpenAPI 3 file", help)
    paths: dict[str, dict[str, Operation]] = {}
    shapes: dict[str, str] = {}
    for path, written in document["paths"].members():
        if path.startswith("x-"):
            continue
        if not path.startswith("/"):
            raise written.mistake("a path must start with `/`")
        if (twin := shapes.setdefault(PathPattern(path).shape, path)) != path:
            raise written.mistake(f"`{path}` matches the same requests as `{twin}`")
        item = written.resolved()
        methods = [(name.upper(), part) for name, part in item.members() if name.upper() in HttpMethod.__members__]
        if methods:
            paths[path] = {method: Operation(item, part) for method, part in methods}
    if not paths:
        raise document["paths"].mistake("this file describes no operation")
    servers = document["servers"].items()
    return Api(_base_path(servers[0]) if servers else "/", paths)


def _base_path(server: Part) -> str:
    address = PLACEHOLDER.sub(lambda name: str(server["variables"][name[1]]["default"].value), server["url"].text())
    return "/" + unquote(re.sub(r"^(?:\w+:)?//[^/]*", "", address)).strip("./")


class Operation:
    def __init__(self, path_item: Part, operation: Part) -> None:
        written = [each.resolved() for owner in (path_item, operation) for each in owner["parameters"].items()]
        by_name = {(each["in"].text(), each["name"].text()): each for each in written}
        self._parameters = [_Parameter(each) for (place, _), each in by_name.items() if place != "cookie"]
        body = operation["requestBody"].resolved()
        self._needs_body = body["required"].value is True
        self._body = _Content(body["content"], "readOnly")
        self._responses = {
            status.upper(): _Content(response.resolved()["content"], "writeOnly")
            for status, response in operation["responses"].members()
            if not status.startswith("x-")
        }

    def read(self, scope: Scope, query: dict[str, list[str]], body: bytes, media: MediaType) -> Any:
        """The payload of a request that fits. Raises `PermanentError` or `Refusal`."""
        for parameter in self._parameters:
            parameter.check(scope, query)
        if not body:
            if self._needs_body:
                raise PermanentError("this operation needs a body")
            return None
        if not self._body.allows(media):
            raise Refusal(415, f"the Content-Type must be {self._body.names}")
        return self._body.read(body, media, "the body")

    def check_response(self, status: int, body: bytes, content_type: str) -> None:
        keys = [key for key in (str(status), f"{status // 100}XX", "DEFAULT") if key in self._responses]
        if self._responses and not keys:
            raise PermanentError(f"the OpenAPI file has no response {status} for this operation")
        if keys and status != 204:
            content, media = self._responses[keys[0]], media_type(content_type)
            if not content.allows(media):
                raise PermanentError(f"the response is {media.name}, but the OpenAPI file says {content.names}")
            content.read(body, media, "the response")


class _Content:
    def __init__(self, content: Part, absent: str) -> None:
        self._schemas = {media_type(name).name: _Schema(each["schema"], absent) for name, each in content.members()}
        self.names = " or ".join(self._schemas)

    def allows(self, media: MediaType) -> bool:
        return not self._schemas or self._schema_for(media) is not None

    def read(self, body: bytes, media: MediaType, what: str) -> Any:
        payload, schema = decode_body(body, media), self._schema_for(media)
        if schema and media.name == FORM and isinstance(payload, dict):
            fields = [facet["properties"] for facet in schema.facets]
            payload = {name: _typed(text, _facets(each[name] for each in fields)) for name, text in payload.items()}
        if schema and not isinstance(payload, bytes) and not media.name.endswith("xml"):
            schema.check(payload, what)
        return payload

    def _schema_for(self, media: MediaType) -> "_Schema | None":
        names = (media.name, f"{media.name.partition('/')[0]}/*", "*/*")
        return next((self._schemas[name] for name in names if name in self._schemas), None)


class _Schema:
    def __init__(self, part: Part, absent: str) -> None:
        self._validator: Validator = compile_schema(part, absent)
        self.facets = _facets([part])

    def check(self, value: Any, what: str) -> None:
        try:
            if self._validator.is_valid(value):
                return
            faults = [explain(error) for error in islice(self._validator.iter_errors(value), _MOST_FAULTS)]
        except ValueError:
            faults = ["it is nested too deeply"]
        raise PermanentError(f"{what} does not fit the API: {'; '.join(faults)}")


class _Parameter:
    def __init__(self, part: Part) -> None:
        self._name, self._place = part["name"].text(), part["in"].text()
        if not self._name or self._place not in ("query", "header", "path"):
            raise part.mistake("a parameter needs a `name`, and an `in` of `query`, `header`, `path` or `cookie`")
        self._schema = _Schema(part["schema"], "readOnly")
        self._is_required = part["required"].value is True
        style = part["style"].text() or ("form" if self._place == "query" else "simple")
        explodes = self._place == "query" and part["explode"].value in ((True, None) if style == "form" else (True,))
        self._separator = None if explodes else _SEPARATORS.get(style, ",")
        types = _types(self._schema.facets)
        self._is_list = "array" in types
        self._is_checked = "object" not in types and style in ("form", "simple", *_SEPARATORS)

    def check(self, scope: Scope, query: dict[str, list[str]]) -> None:
        if not self._is_checked:
            return
        what = f"the {self._place} parameter `{self._name}`"
        if self._place == "query":
            texts = query.get(self._name, [])
        elif self._place == "path":
            texts = [text for name, text in scope.get("path_params", {}).items() if name == self._name]
        else:
            wanted = self._name.lower().encode()
            texts = [text.decode(errors="replace") for name, text in scope["headers"] if name == wanted]
        if not texts and self._is_required:
            raise PermanentError(f"{what} is missing")
        if self._is_list and self._separator:
            texts = [piece.strip() for text in texts for piece in text.split(self._separator)]
        if texts:
            self._schema.check(_typed(texts if len(texts) > 1 else texts[0], self._schema.facets), what)


def _typed(text: Any, facets: list[Part]) -> Any:
    """Text from an address or a form, as the type that its schema names."""
    types = _types(facets)
    if "array" in types:
        items = _facets(facet["items"] for facet in facets)
        return [_typed(each, items) for each in (text if isinstance(text, list) else [text])]
    if not isinstance(text, str) or "string" in types:
        return text
    if "boolean" in types and text in ("true", "false"):
        return text == "true"
    if types & {"integer", "number"} and (number := re.fullmatch(r"(-?)0*([0-9][0-9.eE+-]{0,99})", text)):
        try:
            return parse_json(number[1] + number[2])
        except PermanentError:
            return text
    return text


def _facets(schemas: Iterable[Part], depth: int = 0) -> list[Part]:
    """These schemas, and those that they combine."""
    found = [schema for schema in map(Part.resolved, schemas) if isinstance(schema.value, dict)]
    branches = [each for schema in found for keyword in ("allOf", "anyOf", "oneOf") for each in schema[keyword].items()]
    return found + _facets(branches, depth + 1) if branches and depth < 3 else found


def _types(facets: list[Part]) -> set[str]:
    types: set[str] = set()
    for schema in (facet.value for facet in facets):
        declared = schema.get("type") or [_TYPE_NAMES.get(type(each), "") for each in schema.get("enum", ())]
        types.update([declared] if isinstance(declared, str) else declared)
    return types
