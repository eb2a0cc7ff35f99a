"""How payloads become the bytes of a file."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from msgspec import Struct

from flowlang.sdk import PermanentError, to_bytes, to_json, to_json_lines


class Layout(Struct, frozen=True, array_like=True):
    """What stands around and between the records of one file."""

    opening: bytes = b""
    joint: bytes = b""
    closing: bytes = b""
    ending: bytes = b""
    """What each record ends with. A file that someone else left without it is given it before we add to it."""
    columns: tuple[str, ...] = ()
    separator: str = ""


class Encoder:
    extension: ClassVar[str]
    is_document: ClassVar[bool] = True
    """Whether a message is naturally a file, rather than a line of one."""
    many = Layout()
    """The layout of a file that holds any number of messages."""
    single = Layout()
    """The layout of a file that is one message."""

    def __init__(self, charset: str) -> None:
        self.charset = charset

    def encode(self, payloads: Sequence[Any], layout: Layout, *, as_lines: bool) -> tuple[bytes, Layout]:
        """The records, with the layout's joint between them, and the layout from now on.

        `as_lines` says that these were records of a file, and must not run together.
        """
        raise NotImplementedError

    def layout_for(self, payloads: Sequence[Any], layout: Layout) -> Layout:
        """The layout once these are in the file. The first records may settle it."""
        return layout

    def adopt(self, read_start: Callable[[int], bytes]) -> Layout:
        """The layout in which to add to a file that exists."""
        return self.many

    def to_text(self, payload: Any) -> bytes:
        """Bytes stay as they are, and data becomes JSON."""
        if self.charset == "utf-8" or isinstance(payload, bytes):
            return to_bytes(payload)
        try:
            return (payload if isinstance(payload, str) else to_json(payload).decode()).encode(self.charset)
        except UnicodeEncodeError as error:
            raise PermanentError(f"{error.object[error.start]!r} cannot be written in {self.charset}") from None


class BytesEncoder(Encoder):
    extension = ".bin"

    def encode(self, payloads: Sequence[Any], layout: Layout, *, as_lines: bool) -> tuple[bytes, Layout]:
        alone, pieces = layout is self.single, []
        for payload in payloads:
            data = self.to_text(payload)
            is_line = not alone and (as_lines or not isinstance(payload, bytes | str))
            pieces.append(data + b"\n" if is_line and not data.endswith(b"\n") else data)
        return b"".join(pieces), layout


class TextEncoder(BytesEncoder):
    extension = ".txt"


class LinesEncoder(Encoder):
    extension = ".txt"
    is_document = False
    many = single = Layout(ending=b"\n")

    def encode(self, payloads: Sequence[Any], layout: Layout, *, as_lines: bool) -> tuple[bytes, Layout]:
        if self.charset == "utf-8":
            with suppress(TypeError, UnicodeError):  # they are not all plain text
                if "\n" not in "".join(payloads):
                    return "\n".join([*payloads, ""]).encode(), layout
        lines = map(self.to_text, payloads)
        return b"".join([line if line[-1:] == b"\n" else line + b"\n" for line in lines]), layout


class JsonLinesEncoder(LinesEncoder):
    extension = ".jsonl"

    def encode(self, payloads: Sequence[Any], layout: Layout, *, as_lines: bool) -> tuple[bytes, Layout]:
        return to_json_lines(payloads), layout


class JsonEncoder(Encoder):
    extension = ".json"
    many = Layout(b"[\n", b",\n", b"\n]\n")
    single = Layout(closing=b"\n")

    def encode(self, payloads: Sequence[Any], layout: Layout, *, as_lines: bool) -> tuple[bytes, Layout]:
        return to_json_lines(payloads)[:-1].replace(b"\n", b",\n"), layout


class XmlEncoder(Encoder):
    extension = ".xml"

    def __init__(self, charset: str) -> None:
        from flowlang.sdk.xml_codec import DECLARATION, to_xml_element

        super().__init__(charset)
        self._to_element = to_xml_element
        self.many = Layout(DECLARATION + b"<records>\n", b"\n", b"\n</records>\n")
        self.single = Layout(DECLARATION, closing=b"\n")

    def encode(self, payloads: Sequence[Any], layout: Layout, *, as_lines: bool) -> tuple[bytes, Layout]:
        return b"\n".join(map(self._to_element, payloads)), layout
