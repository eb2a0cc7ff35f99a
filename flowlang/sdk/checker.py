"""What a spec may ask while a flow is being checked."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from flowlang.diagnostics import Code, SourceFile, Span, Text

if TYPE_CHECKING:
    from flowlang.sdk.specs import DefinitionSpec, FlowSpec

D = TypeVar("D", bound="DefinitionSpec")
T = TypeVar("T")


class Checker(Protocol):
    @property
    def flow(self) -> "FlowSpec | None":
        """The flow that holds the block being checked. Only in `check`."""

    def flows(self) -> "Sequence[FlowSpec]":
        """Every loaded flow, to find a clash between two of them. Only in `check`."""

    def in_flows(self, kind: type[T]) -> "Sequence[tuple[FlowSpec, T]]":
        """Each block of one type in any loaded flow, with its flow. Only in `check`."""

    def report(self, code: Code, message: str, span: Span, help: str | None = None) -> None:
        """Record a mistake and go on. Raising `Mistake` records one and ends the check."""

    def read(self, path: Path, span: Span) -> SourceFile:
        """A UTF-8 file's text. Editing the file reloads the processor. Raises `Mistake` at `span`."""

    def secret_properties(self, key: str, span: Span) -> tuple[Mapping[str, str], Path]:
        """The properties stored under a secret's key, and the folder that paths among them are relative to."""

    def definitions(self, kind: type[D]) -> Sequence[D]:
        """The checked definitions of one kind, from all files. Editing one reloads the processor. Only in `check`."""

    def parameter(self, name: str) -> Text | None:
        """What `-D name=...` gives, for an option that every block of a kind takes."""

    def require_driver(self, module: str, extra: str, span: Span) -> None:
        """Report a driver that is not installed, without importing it.

        `extra` is flowlang's extra that has it or, in a plugin, the package to install.
        """
