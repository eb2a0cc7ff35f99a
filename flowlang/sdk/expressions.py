"""The two expression languages, as types of setting. Their compilers load only when a flow uses them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

from flowlang.diagnostics import Mistake, Span, Text
from flowlang.expressions import codes
from flowlang.expressions.faults import Fault, InvalidExpression
from flowlang.sdk.checker import Checker
from flowlang.sdk.context import Context
from flowlang.sdk.envelope import Envelope
from flowlang.sdk.errors import PermanentError
from flowlang.sdk.settings import SettingValue
from flowlang.sdk.steps import Fragment

if TYPE_CHECKING:
    from flowlang.expressions.generator import Environment
    from flowlang.expressions.program import Program


@dataclass(frozen=True)
class _Expression(SettingValue):
    text: Text

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        expression = cls(value)
        try:
            for warning in expression._program.warnings:
                checker.report(warning.kind, warning.message, value.span(*warning.place), warning.help)
        except InvalidExpression as invalid:
            *others, last = [
                (each.kind, each.message, value.span(*each.place) if value else span, each.help)
                for each in invalid.problems
            ]
            for other in others:
                checker.report(*other)
            raise Mistake(*last) from None
        return expression

    def _compile(self) -> "Program":
        raise NotImplementedError

    @cached_property
    def _program(self) -> "Program":
        return self._compile()

    @property
    def reads_envelope(self) -> bool:
        """If false, a bound function can be given None for the envelope."""
        return self._program.reads_envelope

    @property
    def payload_fields(self) -> frozenset[str] | None:
        """The top-level fields that are read, or None if the payload is used as a whole."""
        return self._program.payload_fields

    def _environment(self, context: Context) -> "Environment":
        from flowlang.expressions.generator import Environment

        def explain(fault: Fault) -> PermanentError:
            code = f"{fault.code} " if fault.code else ""
            return PermanentError(f"{fault.message} ({code}at {self.text.span(*fault.place or ())})")

        return Environment(context.flow_id, context.owner_id, context.clock.now, explain)


@dataclass(frozen=True)
class Spel(_Expression):
    expects = "a SpEL expression"
    extra_roots: ClassVar[tuple[str, ...]] = ()
    """Further names that a subclass offers. Their values follow the envelope in each call of a bound function."""

    def _compile(self, *, as_test: bool = False) -> "Program":
        return _compiled_spel(str(self.text), as_test, self.extra_roots)

    @cached_property
    def _test(self) -> "Program":
        return self._compile(as_test=True)

    def check_test(self, checker: Checker) -> None:
        """Report an expression that is used as a condition but can never give a boolean."""
        types = self._program.shape.types
        if types is not None and not types & {bool, str}:
            help = "compare it with something, as in `envelope.payload.value > 0`"
            checker.report(codes.NOT_A_TEST, "this can never be true or false", self.text.span(), help)

    def bind(self, context: Context) -> Callable[..., Any]:
        """A function from a payload and its envelope to JSON data. A fault in it is a `PermanentError`."""
        return self._program.function(self._environment(context))

    def bind_test(self, context: Context) -> Callable[..., bool]:
        """As `bind`, for an expression that must give a boolean."""
        return self._test.function(self._environment(context))

    def fragment(self, context: Context, prefix: str, record: Mapping[str, str] | None) -> Fragment:
        """For a `Transform` whose new payload is this expression's value."""
        return Fragment(*self._program.inline(self._environment(context), prefix, record, "replace"))

    def test_fragment(self, context: Context, prefix: str, record: Mapping[str, str] | None) -> Fragment:
        """For a `Transform` that drops a message unless this expression is true."""
        return Fragment(*self._test.inline(self._environment(context), prefix, record, "filter"))


@dataclass(frozen=True)
class Jsoniq(_Expression):
    expects = "a JSONiq mapping"

    def _compile(self) -> "Program":
        return _compiled_jsoniq(str(self.text))

    @property
    def may_split(self) -> bool:
        """False if it is known to give at most one item."""
        return self._program.shape.many

    def bind(self, context: Context) -> Callable[[Any, Envelope], list[Any]]:
        """A function from a payload and its envelope to the items, as JSON data."""
        return self._program.function(self._environment(context), as_list=True)

    def fragment(self, context: Context, prefix: str, record: Mapping[str, str] | None) -> Fragment:
        """For a `Splitter` if it `may_split`, and otherwise for a `Transform`."""
        environment = self._environment(context)
        return Fragment(*self._program.inline(environment, prefix, record, "split" if self.may_split else "replace"))


# A reload, or a keystroke in an editor, leaves most expressions as they were.
@lru_cache(256)
def _compiled_spel(text: str, as_test: bool, extras: tuple[str, ...]) -> "Program":
    from flowlang.expressions.spel import compile_spel

    return compile_spel(text, as_test=as_test, extras=extras)


@lru_cache(256)
def _compiled_jsoniq(text: str) -> "Program":
    from flowlang.expressions.jsoniq import compile_jsoniq

    return compile_jsoniq(text)
