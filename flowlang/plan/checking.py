"""Run each block's own `check`, and answer its questions."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from flowlang.diagnostics import Code, Diagnostic, Mistake, SourceFile, Span, Text, codes
from flowlang.plan.drivers import how_to_install, is_installed
from flowlang.plan.files import Files
from flowlang.plan.parameters import Parameters
from flowlang.sdk import DefinitionSpec, FlowSpec, Settings
from flowlang.sdk.settings import Unavailable

D = TypeVar("D", bound=DefinitionSpec)
T = TypeVar("T")


class PlanChecker:
    def __init__(self, files: Files, parameters: Parameters, diagnostics: list[Diagnostic]) -> None:
        self.flow: FlowSpec | None = None
        self.all_flows: list[FlowSpec] = []
        self.all_definitions: list[DefinitionSpec] = []
        self._files = files
        self._parameters = parameters
        self._diagnostics = diagnostics
        self._checked: set[int] = set()
        self._current: Settings | None = None
        self._in_flows: dict[type, list[tuple[FlowSpec, Any]]] = {}
        self._missing_extras: set[str] = set()

    def check(self, settings: Settings) -> None:
        """Check the blocks inside `settings`, and then itself, unless that is done."""
        if id(settings) in self._checked:
            return
        self._checked.add(id(settings))
        for inner in settings.find(Settings):
            self.check(inner)
        outer, self._current = self._current, settings
        self.guarded(lambda: settings.check(self), settings.span)
        self._current = outer

    def guarded(self, plugin_code: Callable[[], T], span: Span) -> T | None:
        try:
            return plugin_code()
        except Mistake as mistake:
            self._diagnostics.append(mistake.diagnostic)
        except Unavailable:
            pass
        except Exception as error:  # noqa: BLE001 (a plugin's fault must not become a traceback)
            # After an earlier mistake, this is most likely a check that met the gap.
            if not any(diagnostic.is_error for diagnostic in self._diagnostics):
                self.report(codes.BROKEN_PLUGIN, f"checking this failed: {type(error).__name__}: {error}", span)
        return None

    def report(self, code: Code, message: str, span: Span, help: str | None = None) -> None:
        self._diagnostics.append(Diagnostic(code, message, span, help))

    def read(self, path: Path, span: Span) -> SourceFile:
        return self._depend_on(self._files.read(path, span))

    def secret_properties(self, key: str, span: Span) -> tuple[Mapping[str, str], Path]:
        return self._depend_on(self._files.secret_properties(key, span))

    def flows(self) -> Sequence[FlowSpec]:
        return self.all_flows

    def in_flows(self, kind: type[T]) -> Sequence[tuple[FlowSpec, T]]:
        if kind not in self._in_flows:
            self._in_flows[kind] = [(flow, each) for flow in self.all_flows for each in flow.find(kind)]
        return self._in_flows[kind]

    def definitions(self, kind: type[D]) -> Sequence[D]:
        found = [definition for definition in self.all_definitions if isinstance(definition, kind)]
        flow, self.flow = self.flow, None
        for definition in found:
            self.check(definition)
        self.flow = flow
        # A definition that looks at its own kind would make comparison endless.
        self._depend_on([] if isinstance(self._current, kind) else found)
        return found

    def parameter(self, name: str) -> Text | None:
        return self._parameters.as_text(name)

    def require_driver(self, module: str, extra: str, span: Span) -> None:
        if extra not in self._missing_extras and not is_installed(module):
            self._missing_extras.add(extra)
            message = f"this needs `{module}`, which is not installed"
            self.report(codes.MISSING_DRIVER, message, span, how_to_install(extra))

    def _depend_on(self, answer: T) -> T:
        if self._current is not None:
            self._current.dependencies.append(answer)
        return answer
