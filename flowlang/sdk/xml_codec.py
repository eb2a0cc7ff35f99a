"""XML as JSON data, in Connect's shape. Nothing is fetched, and no entity is expanded.

A document is `{"_declaration": ..., "_xmlns": ..., "root": element}`. An element is an object that has `_attributes`,
`_text` and its children by name, as a list where a name repeats. A name in a namespace is `prefix_Name`.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from xml.parsers import expat

from flowlang.sdk.errors import PermanentError
from flowlang.sdk.json_codec import describe, to_json

MAX_DEPTH = 200
DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>\n'

_RESERVED = frozenset({"_declaration", "_xmlns", "_attributes", "_text"})
_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
_BLANKS = " \t\r\n"
_REASONS = {
    expat.errors.XML_ERROR_SYNTAX: "there is text outside any element",
    expat.errors.XML_ERROR_NO_ELEMENTS: "it ends too soon",
    expat.errors.XML_ERROR_UNCLOSED_TOKEN: "it ends inside a tag",
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION: "it ends inside a CDATA section",
    expat.errors.XML_ERROR_INVALID_TOKEN: "a stray `<` or `&`, a value with no quotes, or another character set",
    expat.errors.XML_ERROR_TAG_MISMATCH: "a closing tag does not match the open element",
    expat.errors.XML_ERROR_DUPLICATE_ATTRIBUTE: "an attribute is given twice",
    expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "something follows the root element",
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: "an entity other than &lt; &gt; &amp; &quot; or &apos;",
    expat.errors.XML_ERROR_UNBOUND_PREFIX: "a prefix has no `xmlns` declaration",
    expat.errors.XML_ERROR_MISPLACED_XML_PI: "the `<?xml ...?>` declaration is not the very first thing",
    expat.errors.XML_ERROR_INCORRECT_ENCODING: "it is not in the character set that it declares",
}
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_ATTRIBUTE_ESCAPES = _ESCAPES | str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})
_may_need_escapes = re.compile('[&<>"\r\n\t]').search
_FORBIDDEN = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
_LEAVES = frozenset({str, int, float, bool, type(None)})


class XmlParser:
    """Parses a document piece by piece.

    With `record`, each element of that name is given as a document of its own, and what lies outside is not kept.
    """

    def __init__(self, prefixes: Mapping[str, str] | None = None, record: str | None = None) -> None:
        self._prefixes = {namespace: prefix for prefix, namespace in (prefixes or {}).items()}
        self._prefixes[_XML_NAMESPACE] = "xml"
        self._taken = set(self._prefixes.values())
        self._used: dict[str, str] = {}
        self._record = record
        self._declaration: dict[str, str] = {}
        self._open: list[tuple[dict[str, Any], list[str]]] = []
        self._depth = 0
        self._complete: list[tuple[int, Any]] = []
        self._start_line = 1
        self.ended = False
        self._parser = parser = expat.ParserCreate(namespace_separator="\x1f")
        parser.buffer_text = parser.specified_attributes = True
        parser.XmlDeclHandler = self._declare
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity

    @property
    def in_record(self) -> bool:
        return bool(self._open)

    def feed(self, data: bytes | str, *, last: bool = False) -> None:
        self.ended = last
        try:
            self._parser.Parse(data, last)
        except expat.ExpatError as error:
            reason = _REASONS.get(expat.errors.messages[error.code], "it is malformed")
            raise PermanentError(f"not valid XML at line {error.lineno}, column {error.offset + 1}: {reason}") from None
        except (LookupError, ValueError):
            raise PermanentError("the XML is in a character set that cannot be read; use UTF-8") from None
        finally:
            if last:  # its handlers refer to us, so its buffers would wait for the garbage collector
                del self._parser

    def take(self) -> list[tuple[int, Any]]:
        """The documents completed since the last call, each with the line on which it starts."""
        complete, self._complete = self._complete, []
        return complete

    def _declare(self, version: str, encoding: str | None, standalone: int) -> None:
        parts = {"version": version, "encoding": encoding, "standalone": {0: "no", 1: "yes"}.get(standalone)}
        self._declaration = {name: value for name, value in parts.items() if value}

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self._refusal(f"has an entity, `{name}`, and entities are never expanded")

    def _refusal(self, what: str) -> PermanentError:
        return PermanentError(f"the XML at line {self._parser.CurrentLineNumber} {what}")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._refusal(f"is nested more than {MAX_DEPTH} deep")
        if not self._open:
            self._used = {}
            if self._record is not None and self._record not in (name.rpartition("\x1f")[2], self._key(name)):
                return
            self._start_line = self._parser.CurrentLineNumber
        element: dict[str, Any] = {}
        if attributes:
            element["_attributes"] = {self._key(key, "default"): value for key, value in attributes.items()}
        self._open.append((element, []))

    def _characters(self, text: str) -> None:
        if self._open:
            self._open[-1][1].append(text)

    def _end(self, name: str) -> None:
        self._depth -= 1
        if not self._open:
            return
        element, pieces = self._open.pop()
        text, key = "".join(pieces), self._key(name)
        if key in _RESERVED:
            raise self._refusal(f"has an element named `{key}`, which is a reserved name")
        if text.strip(_BLANKS) or (text and element.keys() <= {"_attributes"}):
            element["_text"] = text
        if not self._open:
            head = {"_declaration": {} if self._record else self._declaration, "_xmlns": self._used}
            document = {part: value for part, value in head.items() if value} | {key: element}
            self._complete.append((self._start_line, document))
        elif (earlier := (parent := self._open[-1][0]).get(key)) is None:
            parent[key] = element
        elif isinstance(earlier, list):
            earlier.append(element)
        else:
            parent[key] = [earlier, element]

    def _key(self, name: str, in_place_of_default: str = "_default") -> str:
        """An attribute cannot be in the default namespace, so it takes another prefix for it."""
        namespace, _, local = name.rpartition("\x1f")
        if not namespace:
            return local
        if namespace not in self._prefixes:
            number = len(self._prefixes) - len(self._taken) + 1
            prefix = f"ns{number}"
            while prefix in self._taken:
                prefix += "x"
            self._prefixes[namespace] = prefix
        prefix = self._prefixes[namespace]
        prefix = in_place_of_default if prefix == "_default" else prefix
        if prefix != "xml":
            self._used[prefix] = namespace
        return local if prefix == "_default" else f"{prefix}_{local}"


def parse_xml(data: bytes | str, prefixes: Mapping[str, str] | None = None) -> Any:
    """`prefixes` maps a prefix, or `_default` for none, to its namespace. Other namespaces become ns1, ns2, ..."""
    parser = XmlParser(prefixes)
    parser.feed(data, last=True)
    return parser.take()[0][1]


def to_xml(payload: Any) -> bytes:
    """A document in UTF-8. A payload that is not one element is put inside `<record>`."""
    declared = isinstance(payload, dict) and "_declaration" in payload
    return (DECLARATION if declared else b"") + to_xml_element(payload)


def to_xml_element(payload: Any) -> bytes:
    """As `to_xml`, with no declaration, to stand inside another document."""
    name, content = "record", payload
    if isinstance(payload, dict) and len(payload) <= 3:  # one element, with perhaps `_declaration` and `_xmlns`
        content = {key: value for key, value in payload.items() if key != "_declaration"}
        roots = [key for key in content if key != "_xmlns"]
        if len(roots) == 1 and roots[0] not in _RESERVED and isinstance(content[roots[0]], dict):
            name, inner = roots[0], content[roots[0]]
            content = {**inner, "_xmlns": {**_table(content, "_xmlns"), **_table(inner, "_xmlns")}}
    pieces: list[str] = []
    _write(name, content, frozenset({"xml"}), pieces, 1)
    text = "".join(pieces)
    if not text.isprintable() and (forbidden := re.search(_FORBIDDEN, text)):
        raise PermanentError(f"the payload has the character U+{ord(forbidden[0]):04X}, which XML cannot hold")
    return text.encode()


def _write(key: str, content: Any, prefixes: frozenset[str], pieces: list[str], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise PermanentError(f"the payload cannot be written as XML: it is nested more than {MAX_DEPTH} deep")
    if not isinstance(content, dict):
        content = {"item" if isinstance(content, list) else "_text": content}
    attributes = ""
    if "_xmlns" in content or "_attributes" in content:
        namespaces = _table(content, "_xmlns")
        prefixes = prefixes.union(namespaces) if namespaces else prefixes
        values = {"xmlns" if own == "_default" else f"xmlns:{_name(own)}": uri for own, uri in namespaces.items()}
        values |= {_qualified(name, prefixes): value for name, value in _table(content, "_attributes").items()}
        attributes = "".join([f' {name}="{_escaped(value, _ATTRIBUTE_ESCAPES)}"' for name, value in values.items()])
    tag = _qualified(key, prefixes)
    pieces.append(f"<{tag}{attributes}>{_escaped(content['_text']) if '_text' in content else ''}")
    for name, value in content.items():
        if name in _RESERVED:
            continue
        if type(value) in _LEAVES and depth < MAX_DEPTH:
            leaf = _qualified(name, prefixes)
            pieces.append(f"<{leaf}>{_escaped(value)}</{leaf}>")
        else:
            for child in value if isinstance(value, list) else (value,):
                _write(name, child, prefixes, pieces, depth + 1)
    pieces.append(f"</{tag}>")


def _table(content: dict[str, Any], key: str) -> dict[str, Any]:
    table = content.get(key) or {}
    if not isinstance(table, dict):
        raise PermanentError(f"the payload cannot be written as XML: `{key}` is {describe(table)}, not an object")
    return table


def _escaped(value: Any, escapes: Mapping[int, str] = _ESCAPES) -> str:
    if not isinstance(value, str):
        text = "" if value is None else to_json(value).decode()
        value = text.strip('"') if isinstance(value, bytes) else text
    return str(value.translate(escapes) if _may_need_escapes(value) else value)


@lru_cache(maxsize=1024)
def _qualified(key: str, prefixes: frozenset[str]) -> str:
    fitting = [prefix for prefix in prefixes if key.startswith(f"{prefix}_") and prefix != "_default"]
    prefix = max(fitting, key=len, default=None)
    return _name(key) if prefix is None else f"{_name(prefix)}:{_name(key[len(prefix) + 1 :])}"


@lru_cache(maxsize=1024)
def _name(key: str) -> str:
    """A character that no name may hold is spelled as in SQL/XML: a space is `_x0020_`."""
    spelled = (char if _fits(char if at == 0 else f"a{char}") else f"_x{ord(char):04X}_" for at, char in enumerate(key))
    return "".join(spelled) or "_"


@lru_cache(maxsize=4096)
def _fits(name: str) -> bool:
    """Asks the parser, whose set of letters is narrower than Unicode's."""
    if not re.fullmatch(r"[\w.-]+", name):
        return False
    try:
        expat.ParserCreate().Parse(f"<{name}/>", True)
    except expat.ExpatError:
        return False
    return True
