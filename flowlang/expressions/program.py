"""A checked expression: what is known about it, and its code as a function or as statements for a fused loop."""

import ast
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from traceback import walk_tb
from typing import Any, Literal

from flowlang.diagnostics import Severity
from flowlang.expressions import nodes
from flowlang.expressions.faults import MAX_DEPTH, InvalidExpression, Problem, as_fault
from flowlang.expressions.generator import Environment, Generator
from flowlang.expressions.specialising import write_specialised
from flowlang.expressions.writer import Writer

STANDALONE = Environment("", None, time.time, lambda fault: fault)
"""For an expression that runs outside any flow."""

Use = Literal["filter", "replace", "split"]
_FILE_NAME = "<expression>"


class Program:
    def __init__(self, module: nodes.Module, problems: Sequence[Problem] = ()) -> None:
        """Raises `InvalidExpression` with `problems` and any more that constants reveal, or `RecursionError`."""
        self._module = module
        generator = Generator(Writer("_"), None, STANDALONE)
        self.shape = generator.module(module).shape
        self.warnings = [*dict.fromkeys(each for each in problems if each.kind.severity is Severity.WARNING)]
        if errors := [each for each in (*problems, *generator.problems) if each not in self.warnings]:
            raise InvalidExpression(*errors)
        _check_nesting(generator.writer.block)
        self.reads_envelope = generator.reads_envelope
        self.payload_fields = None if generator.reads_whole_payload else frozenset(generator.fields)
        """The payload's top-level fields that are read, or None if the payload is used as a whole."""
        self._inlines = not generator.has_functions

    def function(
        self, environment: Environment, *, as_list: bool = False, record: Mapping[str, str] | None = None
    ) -> Callable[..., Any]:
        """From a payload, its envelope and any extras to the result, held as `shape` says or else as a list."""
        generator = Generator(Writer("_"), record, environment)
        writer, result = generator.writer, generator.module(self._module)
        writer.line(f"return {writer.as_list(result) if as_list else result.code}")
        body, places = writer.block, writer.places

        def explain(error: Exception) -> Exception:
            fault = as_fault(error)
            for frame, line in walk_tb(error.__traceback__):
                if frame.f_code.co_filename == _FILE_NAME:
                    fault.place = places[line] or fault.place
            return environment.explain(fault)

        extras = "".join(f", extra{n}" for n in range(len(self._module.extras)))
        with writer.inside([]) as definition:
            writer.open(f"def run(payload, envelope{extras})")
            handling = f"except {writer.refer(Exception)} as error: raise {writer.refer(explain)}(error) from None"
            writer.line(f"try: pass\n{handling}").body = body
        namespace: dict[str, Any] = {"__builtins__": {}, **writer.namespace}
        exec(compile(ast.Module(definition, []), _FILE_NAME, "exec"), namespace)
        run: Callable[..., Any] = namespace["run"]
        return run

    def inline(
        self, environment: Environment, prefix: str, record: Mapping[str, str] | None, use: Use
    ) -> tuple[list[ast.stmt], dict[str, object]]:
        """Statements that assign `payload` or `pieces`, or `continue` to filter out, and the globals that they need.

        Line numbers mean nothing in another's function, so a failing message runs again in ours to learn the place.
        """
        writer, compiled = Writer(prefix), cache(lambda: self.function(environment, record=record))
        envelope = "envelope" if self.reads_envelope else "None"
        call = f"{writer.refer(compiled)}()(payload, {envelope})"
        if self._inlines:
            with writer.inside([]) as body:
                result = write_specialised(self._module, writer, record, environment)
                if result.code not in writer.locals:
                    result = writer.assign(result.code, result.shape)
            writer.line(f"try: pass\nexcept {writer.refer(Exception)}: {result.code} = {call}").body = body
        else:
            result = writer.assign(call, self.shape)
        if use == "split":
            writer.line(f"pieces = {writer.as_list(result)}")
        elif use == "filter":
            writer.line(f"if not {result.code}: continue")
        else:
            if result.shape.optional:
                writer.line(f"if {result.code} is {writer['ABSENT']}: continue")
            writer.line(f"payload = {result.code}")
        return writer.block, writer.namespace


def _check_nesting(statements: list[Any]) -> None:
    """A long run of `where` clauses or of cases is flat as written, but nests as Python."""
    for _ in range(2 * MAX_DEPTH):
        parts = ("body", "orelse", "handlers")
        if not (statements := [inner for each in statements for part in parts for inner in getattr(each, part, ())]):
            return
    raise RecursionError
