"""The `name=value` properties of sources and routing specs, and the paths among them."""

import re
from collections.abc import Iterator, Mapping

from flowlang_processors.opendcs.decodes.arguments import unescape
from flowlang_processors.opendcs.definitions.common import is_number, is_true
from flowlang_processors.opendcs.importing.export import Notes
from flowlang_processors.opendcs.importing.writing import Source, quoted

_VARIABLE = re.compile(r"\$\{(env\.)?([\w.]+)\}|\$(\w+)|^~(?=/|$)")


class Unconvertible(Exception):
    """The routing spec cannot be written. The message says why."""


class Options:
    """In any case, and those of `outer` first. It remembers which were asked for."""

    def __init__(self, values: Mapping[str, str], outer: "Options | None" = None) -> None:
        self._values = {name.lower(): (name, value) for name, value in values.items()}
        self._outer = outer
        self._asked = set[str]()

    @classmethod
    def parse(cls, argument: str, outer: "Options") -> "Options":
        pairs = (each.partition("=") for each in argument.split(","))
        return cls({name.strip(): value.strip() for name, _, value in pairs if name.strip()}, outer)

    def get(self, *names: str, own: bool = False) -> str | None:
        self._asked.update(map(str.lower, names))
        if self._outer and not own and (value := self._outer.get(*names)) is not None:
            return value
        return next((self._values[name.lower()][1] for name in names if name.lower() in self._values), None)

    def is_on(self, *names: str) -> bool | None:
        """True, or else None."""
        return is_true(self.get(*names)) or None

    def is_off(self, name: str) -> bool:
        return (value := self.get(name)) is not None and not is_true(value)

    def number(self, name: str) -> int | None:
        text = self.get(name) or ""
        return int(float(text)) if is_number(text) else None

    def escaped(self, *names: str, own: bool = False) -> str | None:
        return unescape(self.get(*names, own=own) or "") or None

    def starting(self, prefix: str) -> Iterator[tuple[str, str]]:
        if self._outer:
            yield from self._outer.starting(prefix)
        for key, (name, value) in self._values.items():
            if key.startswith(prefix):
                self._asked.add(key)
                yield name[len(prefix) :], value

    def unasked(self) -> list[str]:
        return [name for key, (name, value) in self._values.items() if key not in self._asked and value]


def path_of(text: str, options: Options, notes: Notes) -> Source:
    """A string in which OpenDCS's variables are parameters."""
    if "$DATE(" in text:
        raise Unconvertible(f"the path `{text}` has `$DATE`")
    return _with_parameters(text, _VARIABLE.finditer(text), options, notes, is_path=True)


def url_of(text: str, options: Options, notes: Notes) -> Source:
    """As `path_of`, but for the variables that the source fills in, and a name such as `$format` that has no value."""

    def is_parameter(found: re.Match[str]) -> bool:
        name = found[2] or found[3] or ""
        is_unset = bool(found[3]) and not name.isupper() and options.get(name) is None
        return name.upper() not in ("", "MEDIUMID", "SINCE", "UNTIL", "DATE") and not is_unset

    return _with_parameters(text, filter(is_parameter, _VARIABLE.finditer(text)), options, notes, is_path=False)


def _with_parameters(
    text: str, variables: Iterator[re.Match[str]], options: Options, notes: Notes, *, is_path: bool
) -> Source:
    pieces, position = [], 0
    for found in variables:
        name = found[2] or found[3] or "HOME"
        pieces.append(quoted(text[position : found.start()])[1:-1])
        position, default = found.end(), "." if is_path and text[found.end() :].startswith("/") else name
        if found[1] or name == "HOME":
            pieces.append(f"${{env({quoted(name)}, {quoted(default)})}}")
        else:
            if (value := options.get(name)) is None:
                notes.add(f"variable `{name}`", f"it is now a parameter: run with -D {name}=...")
            pieces.append(f"${{param({quoted(name)}, {quoted(value or default)})}}")
    whole = "".join([*pieces, quoted(text[position:])[1:-1]])
    return Source(whole[2:-1] if len(pieces) == 2 and whole == pieces[1] else f'"{whole}"')
