"""Read OpenDCS's XML, in which names may be in any case."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from flowlang.sdk import PermanentError
from flowlang_processors.opendcs.definitions.common import is_number
from flowlang_processors.opendcs.zones import find_zone

MAX_EXPORT_BYTES = 512 * 2**20
_UNSET = 1e308
_DATE_FORMS = ("%m/%d/%Y %H:%M:%S", "%Y/%m/%d-%H:%M:%S", "%Y/%m/%d %H:%M:%S", "%Y-%m-%d %H:%M:%S", "%m/%d/%Y")


class Notes:
    """What the user must know: what was left out, and what will behave otherwise."""

    def __init__(self) -> None:
        self.lines: dict[str, None] = {}

    def add(self, subject: str, text: str) -> None:
        self.lines[" ".join(f"{subject}: {text}".split())] = None


class Node:
    def __init__(self, element: Element) -> None:
        self._element = element
        self.tag = element.tag.rpartition("}")[2].lower()
        self.own_text = (element.text or "").strip()
        self.children = [Node(child) for child in element]
        self._unreadable: tuple[str, ...] = ()

    def attribute(self, name: str) -> str:
        return next((value.strip() for key, value in self._element.items() if key.lower() == name.lower()), "")

    def all(self, tag: str) -> "list[Node]":
        return [child for child in self.children if child.tag == tag.lower()]

    def first(self, tag: str) -> "Node | None":
        return next(iter(self.all(tag)), None)

    def text(self, tag: str) -> str:
        """On one line."""
        child = self.first(tag)
        return re.sub(r"\s*[\x00-\x1f]\s*", " ", child.own_text) if child else ""

    def number(self, tag: str) -> float | None:
        if is_number(text := self.text(tag)):
            return float(text) if abs(float(text)) < _UNSET else None
        if text:
            self._unreadable += (f"its {tag}, `{text}`, is not a number, and is left out",)
        return None

    def note_unreadable(self, notes: Notes, outer: str = "") -> None:
        """List the numbers that were asked for and could not be read, here and in the elements inside."""
        name = next(iter(self._element.attrib.values()), "")
        subject = f"{outer} <{self.tag}{f' {name}' * bool(name)}>"
        for text in self._unreadable:
            notes.add(subject, text)
        for child in self.children:
            if child.children:
                child.note_unreadable(notes, subject)

    def seconds(self, tag: str) -> int:
        """From `HH:MM[:SS]`, or a count of seconds."""
        if found := re.fullmatch(r"([+-]?)(\d{1,5}):(\d\d?)(?::(\d\d?))?", self.text(tag)):
            return int(f"{found[1]}1") * (int(found[2]) * 3600 + int(found[3]) * 60 + int(found[4] or 0))
        return int(self.number(tag) or 0)

    def time(self, tag: str, subject: str, notes: Notes) -> str | None:
        """In ISO form."""
        text = self.text(tag).removesuffix(" UTC")
        for form in _DATE_FORMS if text else ():
            try:
                return datetime.strptime(text, form).isoformat() + "Z"
            except ValueError:
                continue
        if text:
            notes.add(subject, f"its {tag}, `{text}`, is not a time, and is left out")
        return None

    def zone(self, tag: str, subject: str, notes: Notes) -> str | None:
        if (name := self.text(tag)) and not find_zone(name):
            notes.add(subject, f"its time zone `{name}` is unknown, so it is UTC, as in OpenDCS")
            return "UTC"
        return name or None

    def properties(self, tag: str) -> dict[str, str]:
        return {name: child.own_text for child in self.all(tag) if (name := child.attribute("PropertyName"))}

    def data_types(self) -> list[str]:
        """As flow files write them."""
        pairs = [(each.attribute("Standard"), each.attribute("Code")) for each in self.all("DataType")]
        return [code if kind.lower() in ("", "shef-pe") else f"{kind}:{code}" for kind, code in pairs if code]


def read_export(path: Path) -> list[Node]:
    """The top-level elements of an export, or of the files of an XML database."""
    files = sorted(path.rglob("*.xml")) if path.is_dir() else [path]
    return [node for file in files for node in _top_level(file)]


def _top_level(file: Path) -> Iterator[Node]:
    try:
        if file.stat().st_size > MAX_EXPORT_BYTES:
            raise PermanentError(f"{file} is larger than {MAX_EXPORT_BYTES // 2**20} MiB")
        if not (data := file.read_bytes().lstrip()):
            raise PermanentError(f"{file} is empty")
        root = Node(fromstring(data))
    except OSError as error:
        raise PermanentError(f"cannot read {file}: {error.strerror}") from None
    except ParseError as error:
        line, column = error.position
        raise PermanentError(f"{file}:{line}:{column + 1}: this is not well-formed XML") from None
    except DefusedXmlException:
        raise PermanentError(f"{file} declares entities, which an export never does") from None
    except RecursionError:
        raise PermanentError(f"{file} is nested too deeply to be an export") from None
    except (LookupError, ValueError):
        raise PermanentError(f"{file} is in a character set that cannot be read; save it as UTF-8") from None
    yield from root.children if root.tag == "database" else [root]
