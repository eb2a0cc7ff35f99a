"""The Java methods that SpEL can call on text, lists, objects and numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from flowlang.expressions.faults import check_length
from flowlang.expressions.operations import BOOLEAN, DATA, INTEGER, STRING, Operation, Shape, Shortcut
from flowlang.expressions.spel.operators import BINARY, NUMBERS, equal, failure, show, to_text

_ANY = (str, list, dict, int, float, bool, bytes)
_CONTROLS = "".join(map(chr, range(33)))


class Overload(NamedTuple):
    receivers: tuple[type, ...]
    parameters: str
    """For each: `s` text, `i` a whole number, `l` a list, `p` a regular expression, `v` any value."""
    gives: Shape
    apply: Callable[..., Any]
    inline: str = ""


def _substring(text: str, start: int, end: int | None = None) -> str:
    return str(_slice(text, start, len(text) if end is None else end))


def _slice(whole: Any, start: int, end: int) -> Any:
    if not 0 <= start <= end <= len(whole):
        raise failure(f"the range from {start} to {end} is outside {show(whole)}, whose length is {len(whole)}")
    return whole[start:end]


def _replace(text: str, old: str, new: str) -> str:
    check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _split(text: str, pattern: Any, limit: int = 0) -> list[str]:
    """As in Java, empty parts at the end are kept only with a limit, and a negative one allows any number."""
    parts: list[str] = [text] if limit == 1 else pattern.split(text, min(max(limit - 1, 0), len(text)))
    while not limit and text and parts and not parts[-1]:
        parts.pop()
    return parts[1:] if text and parts and not parts[0] and pattern.matches_all("") else parts


def _position(items: list[Any], wanted: Any, which: int) -> int:
    found = [index for index, each in enumerate(items) if equal(each, wanted)]
    return found[which] if found else -1


def _compare(left: Any, right: Any) -> int:
    if isinstance(left, str) and isinstance(right, str):
        return next((ord(a) - ord(b) for a, b in zip(left, right, strict=False) if a != b), len(left) - len(right))
    return int(BINARY[">"].general(left, right) - BINARY["<"].general(left, right))


def _repeat(text: str, times: int) -> str:
    return str(BINARY["*"].general(text, times))


def _whole(number: float) -> int:
    return 0 if number != number else int(number)


def _on_text(parameters: str, gives: Shape, apply: Callable[..., Any], inline: str = "") -> list[Overload]:
    return [Overload((str,), parameters, gives, apply, inline)]


def _on_list(parameters: str, gives: Shape, apply: Callable[..., Any]) -> list[Overload]:
    return [Overload((list,), parameters, gives, apply)]


def _on_object(parameters: str, gives: Shape, apply: Callable[..., Any]) -> list[Overload]:
    return [Overload((dict,), parameters, gives, apply)]


_SIZE = [Overload((str, list, dict, bytes), "", INTEGER, len, "{len}({0})")]
METHODS: dict[str, list[Overload]] = {
    "length": _SIZE,
    "size": _SIZE,
    "isEmpty": [Overload((str, list, dict, bytes), "", BOOLEAN, lambda value: not value, "not {0}")],
    "toString": [Overload(_ANY, "", STRING, to_text)],
    "equals": [Overload(_ANY, "v", BOOLEAN, equal)],
    "compareTo": [Overload((str, int, float, bool), "v", INTEGER, _compare)],
    "isBlank": _on_text("", BOOLEAN, lambda text: not text.strip()),
    "toUpperCase": _on_text("", STRING, str.upper, "{0}.upper()"),
    "toLowerCase": _on_text("", STRING, str.lower, "{0}.lower()"),
    "trim": _on_text("", STRING, lambda text: text.strip(_CONTROLS)),
    "strip": _on_text("", STRING, str.strip, "{0}.strip()"),
    "stripLeading": _on_text("", STRING, str.lstrip),
    "stripTrailing": _on_text("", STRING, str.rstrip),
    "startsWith": _on_text("s", BOOLEAN, str.startswith, "{0}.startswith({1})"),
    "endsWith": _on_text("s", BOOLEAN, str.endswith, "{0}.endswith({1})"),
    "equalsIgnoreCase": _on_text(
        "v", BOOLEAN, lambda text, other: type(other) is str and text.lower() == other.lower()
    ),
    "concat": _on_text("s", STRING, BINARY["+"].general),
    "repeat": _on_text("i", STRING, _repeat),
    "charAt": _on_text("i", STRING, lambda text, index: _slice(text, index, index + 1)),
    "substring": _on_text("i", STRING, _substring) + _on_text("ii", STRING, _substring),
    "replace": _on_text("ss", STRING, _replace),
    "replaceAll": _on_text("ps", STRING, lambda text, pattern, new: pattern.java_replacer(new)(text)),
    "replaceFirst": _on_text("ps", STRING, lambda text, pattern, new: pattern.java_replacer(new, count=1)(text)),
    "matches": _on_text("p", BOOLEAN, lambda text, pattern: pattern.matches_all(text)),
    "split": _on_text("p", DATA, _split) + _on_text("pi", DATA, _split),
    "contains": _on_text("s", BOOLEAN, str.__contains__, "{1} in {0}")
    + _on_list("v", BOOLEAN, lambda items, wanted: _position(items, wanted, 0) >= 0),
    "containsAll": _on_list("l", BOOLEAN, lambda items, wanted: all(_position(items, one, 0) >= 0 for one in wanted)),
    "indexOf": _on_text("s", INTEGER, str.find)
    + _on_text("si", INTEGER, lambda text, part, start: text.find(part, max(start, 0)))
    + _on_list("v", INTEGER, lambda items, wanted: _position(items, wanted, 0)),
    "lastIndexOf": _on_text("s", INTEGER, str.rfind)
    + _on_list("v", INTEGER, lambda items, wanted: _position(items, wanted, -1)),
    "subList": _on_list("ii", DATA, _slice),
    "get": _on_list("i", DATA, lambda items, index: _slice(items, index, index + 1)[0])
    + _on_object("v", DATA, lambda fields, key: fields.get(to_text(key))),
    "getOrDefault": _on_object("vv", DATA, lambda fields, key, default: fields.get(to_text(key), default)),
    "containsKey": _on_object("v", BOOLEAN, lambda fields, key: to_text(key) in fields),
    "containsValue": _on_object("v", BOOLEAN, lambda fields, value: any(equal(x, value) for x in fields.values())),
    "keySet": _on_object("", DATA, list),
    "values": _on_object("", DATA, lambda fields: list(fields.values())),
    "intValue": [Overload(NUMBERS, "", INTEGER, _whole)],
    "longValue": [Overload(NUMBERS, "", INTEGER, _whole)],
    "doubleValue": [Overload(NUMBERS, "", Shape.of(float), float)],
}


def _argument(name: str, kind: str, value: Any) -> Any:
    if kind == "s" and type(value) in (str, int, float, bool):
        return to_text(value)
    if kind == "i" and type(value) in NUMBERS:
        return _whole(value)
    if kind in "vp" or (kind == "l" and isinstance(value, list)):
        return value
    wanted = {"s": "text", "i": "a number", "l": "a list"}[kind]
    raise failure(f"`{name}` needs {wanted}, but got {show(value)}")


def method_operation(name: str, overloads: list[Overload]) -> Operation:
    """Overloads of one arity, chosen by the receiver's type."""

    def call(receiver: Any, *arguments: Any) -> Any:
        for each in overloads:
            if type(receiver) in each.receivers:
                pairs = zip(each.parameters, arguments, strict=True)
                return each.apply(receiver, *(_argument(name, kind, value) for kind, value in pairs))
        advice = f": write `?.{name}` to get null from a missing value" if receiver is None else ""
        raise failure(f"{show(receiver)} has no method `{name}`{advice}")

    first = overloads[0]
    shortcuts = [Shortcut((first.receivers, *[str] * len(first.parameters)), first.inline)] if first.inline else []
    return Operation(name, call, "?" * (len(first.parameters) + 1), first.gives, tuple(shortcuts))
