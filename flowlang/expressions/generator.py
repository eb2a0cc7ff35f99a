"""Turns the intermediate form into Python statements, working out each value's shape on the way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from flowlang.expressions import codes, nodes
from flowlang.expressions.calls import as_item, fold, write_call
from flowlang.expressions.faults import (
    LIMIT,
    MAX_ITEMS,
    MAX_LOOP_DEPTH,
    MAX_STEPS,
    Fault,
    InvalidExpression,
    Place,
    Problem,
    catch,
    too_many_items,
    too_many_steps,
)
from flowlang.expressions.loops import LoopWriter
from flowlang.expressions.operations import ABSENT, BOOLEAN, DATA, JSON_SCALARS, STRING, Shape
from flowlang.expressions.sizes import SizeGuard
from flowlang.expressions.writer import VARIES, Block, Value, Writer

_PLAIN_OBJECT = Shape(frozenset({dict}), plain=True)
_ENVELOPE = {
    "stash": ("envelope.stash", _PLAIN_OBJECT),
    "exchangeProperties": ("envelope.properties", _PLAIN_OBJECT),
    "messageId": ("envelope.id", STRING),
    "originalMessageId": ("envelope.original_id", STRING),
}


class Environment(NamedTuple):
    """What an expression can know besides its message."""

    flow_id: str
    owner_id: str | None
    now: Callable[[], float]
    explain: Callable[[Fault], Exception]
    """The exception to raise for a fault."""


class Generator:
    """The statements read `payload` and `envelope`. With `record`, the payload's fields are attributes."""

    def __init__(self, writer: Writer, record: Mapping[str, str] | None, environment: Environment) -> None:
        self.writer, self.record, self.environment = writer, record, environment
        self.values: dict[nodes.Binding, Value] = {}
        self.problems: list[Problem] = []
        self.fields: dict[str, list[str]] = {}
        """The payload's fields that are read, each with the variables that it is read into."""
        self.known_fields: dict[str, Value] = {}
        """Those that were read beforehand."""
        self.reads_whole_payload = self.reads_envelope = self.has_functions = False
        self.loop_depth = self._try_depth = 0
        self._in_function = False
        self.sizes = SizeGuard(self)
        self._prelude: Block = []
        self._once: dict[str, str] = {}
        self._functions: dict[int, str] = {}

    def module(self, module: nodes.Module) -> Value:
        writer = self.writer
        self.values |= {extra: Value(f"extra{n}", DATA) for n, extra in enumerate(module.extras)}
        self._functions = {id(function): f"{writer.prefix}f{n}" for n, function in enumerate(module.functions)}
        for variable in module.variables:
            value = self.values[variable.binding] = self.value(variable.value)
            self.sizes.note_variable(variable.binding, variable.value, value, None)
        with writer.inside([]) as definitions:
            for function in module.functions:
                self._function(self._functions[id(function)], function)
        result = self.value(module.body)
        self.sizes.check_result(result)
        writer.block[:0] = self._prelude + definitions
        return result

    def value(self, node: nodes.Node) -> Value:
        method: Callable[[nodes.Node], Value] = getattr(self, f"_{type(node).__name__.lower()}")
        return method(node)

    def deeper(self, place: Place) -> None:
        self.loop_depth += 1
        self._check_depth(place)

    def spend(self, steps: str, place: Place | None) -> None:
        """Count work that can grow faster than the input: that inside another loop, or inside a function."""
        if self.loop_depth or self._in_function:
            left = self.first("steps", str(MAX_STEPS))
            self.writer.line(f"if ({left} := {left} - {steps}) < 0: {self.writer.refer(too_many_steps)}()", place)

    def limit(self, items: str, place: Place | None) -> None:
        writer = self.writer
        writer.line(f"if {writer['len']}({items}) > {MAX_ITEMS}: {writer.refer(too_many_items)}()", place)

    def _check_depth(self, place: Place) -> None:
        if self.loop_depth + 2 * self._try_depth > MAX_LOOP_DEPTH:
            message = f"more than {MAX_LOOP_DEPTH} loops are nested here (a `try` counts as two)"
            raise InvalidExpression(Problem(codes.TOO_DEEP, LIMIT, message, place, "move a part into a function"))

    def first(self, name: str, code: str) -> str:
        """A variable that is set before anything else runs."""
        if name not in self._once:
            self._once[name] = self.writer.prefix + name
            with self.writer.inside(self._prelude):
                self.writer.line(f"{self._once[name]} = {code}")
        return self._once[name]

    def _constant(self, node: nodes.Constant) -> Value:
        return self.writer.constant(node.value)

    def _variable(self, node: nodes.Variable) -> Value:
        value = self.values[node.binding]
        if (node.binding.reads > 1 or self.loop_depth) and not (value.shape.types or set()).isdisjoint((dict, list)):
            # What is built here and used again can make a result of any size, so it goes through the counted walk.
            self.sizes.always |= bool(self.loop_depth)
            return value._replace(shape=value.shape._replace(plain=False))
        return value

    def _input(self, node: nodes.Input) -> Value:
        writer, environment = self.writer, self.environment
        match node.part:
            case "payload":
                self.reads_whole_payload = True
                return Value("payload", DATA)
            case "flowId":
                return writer.assign(writer.constant(environment.flow_id).code, STRING)
            case "ownerId":
                return writer.assign(writer.constant(environment.owner_id).code, DATA)
            case "now":
                return Value(self.first("now", f"{writer.refer(environment.now)}()"), DATA)
        self.reads_envelope = True
        if node.part == "receivedAt":
            return writer.assign(f"{writer.refer(_iso_time)}(envelope.received)", STRING)
        return writer.assign(*_ENVELOPE[node.part])

    def _field(self, node: nodes.Field, *, or_null: bool = False) -> Value:
        if not (isinstance(node.target, nodes.Input) and node.target.part == "payload"):
            return self._field_of(self.value(node.target), node.name, or_null)
        found = self.known_fields.get(node.name) or self._payload_field(node.name, or_null)
        self.fields.setdefault(node.name, []).append(found.code)
        return found

    def _payload_field(self, name: str, or_null: bool) -> Value:
        writer = self.writer
        if self.record is not None:
            found = writer.assign(f"payload.{self.record[name]}", DATA._replace(optional=True))
            return self._as_member(found) if or_null else found
        is_object = f"{writer['type']}(payload) is {writer.refer(dict)}"
        target = Value(self.first("object", f"payload if {is_object} else {writer.refer({})}"), _PLAIN_OBJECT)
        return self._field_of(target, name, or_null)

    def _field_of(self, target: Value, name: str, or_null: bool) -> Value:
        writer = self.writer
        absent, key = writer["ABSENT"], writer.constant(name).code
        shape = Shape(optional=not or_null, plain=target.shape.plain)
        if target.shape.many:
            self.spend(f"{writer['len']}({target.code})", None)
            found, each = writer.assign("[]", shape.sequence), writer.fresh()
            test = f"{writer['type']}({each}) is {writer.refer(dict)} and {key} in {each}"
            writer.line(f"for {each} in {target.code}:\n if {test}: {found.code}.append({each}[{key}])")
            return self._as_member(found) if or_null else found
        code = f"{target.code}.get({key})" if or_null else f"{target.code}.get({key}, {absent})"
        if not target.shape.is_always(dict):
            code += f" if {writer['type']}({target.code}) is {writer.refer(dict)} else {None if or_null else absent}"
        return writer.assign(code, shape)

    def _call(self, node: nodes.Call) -> Value:
        arguments = [self.value(argument) for argument in node.arguments]
        try:
            if folded := fold(self.writer, node.operation, arguments):
                return folded
        except Fault as fault:
            if node.operation.checked and not self._try_depth:
                self.problems.append(Problem(codes.BAD_CONSTANT, fault.code, fault.message, node.place))
        except ArithmeticError:
            pass  # it fails again, with its place, if it is ever reached
        if node.operation.scans:
            for sequence in (each for each in arguments if each.shape.many):
                self.spend(f"{self.writer['len']}({sequence.code}) // 4", node.place)
        result = write_call(self.writer, node.operation, arguments, node.place)
        if self._in_function and result.shape.is_always(str):
            self.spend(f"{self.writer['len']}({result.code}) // 16", node.place)  # recursion could double it for ever
        elif result.shape.many and not node.operation.selects:
            self.spend(f"{self.writer['len']}({result.code})", node.place)
        return result

    def _if(self, node: nodes.If) -> Value:
        if (test := self.value(node.test)).constant is not VARIES:
            return self.value(node.then if test.constant else node.otherwise)
        statement, branches = self.writer.line(f"if {test.code}: pass"), []
        for block, branch in ((statement.body, node.then), (statement.orelse, node.otherwise)):
            with self.writer.inside(block):
                branches.append((block, self.value(branch)))
        return self.writer.join(branches)

    def _sequence(self, node: nodes.Sequence) -> Value:
        writer, items = self.writer, [self.value(item) for item in node.items]
        if len(items) < 2:
            return items[0] if items else writer.constant(ABSENT)
        shape, parts = items[0].shape.sequence, []
        for item in items:
            shape = shape.either(item.shape)
            parts.append(f"*{writer.as_list(item)}" if item.shape.many or item.shape.optional else item.code)
        result = writer.assign(f"[{', '.join(parts)}]", shape)
        if any(item.shape.many for item in items):
            self.spend(f"{writer['len']}({result.code})", None)
            self.limit(result.code, None)
        return result

    def _array(self, node: nodes.Array) -> Value:
        content = self.value(node.content)
        return self.writer.assign(self.writer.as_list(content), Shape(frozenset({list}), plain=content.shape.plain))

    def _object(self, node: nodes.Object) -> Value:
        writer, values = self.writer, {key: self.value(value) for key, value in node.pairs.items()}
        shape = Shape(frozenset({dict}), plain=all(value.shape.plain for value in values.values()))
        if all(value.constant is not VARIES for value in values.values()):
            return writer.constant({key: value.constant for key, value in values.items()})._replace(shape=shape)
        pairs = ", ".join(f"{writer.constant(key).code}: {value.code}" for key, value in values.items())
        return writer.assign(f"{{{pairs}}}", shape)

    def _member(self, node: nodes.Member) -> Value:
        if isinstance(node.content, nodes.Field):
            return self._field(node.content, or_null=True)
        return self._as_member(self.value(node.content))

    def _as_member(self, value: Value) -> Value:
        writer, code, shape = self.writer, value.code, value.shape
        if shape.many:
            member = f"{code}[0] if {writer['len']}({code}) == 1 else {code} or None"
            return writer.assign(member, Shape(plain=shape.plain))
        if shape.optional:
            member = f"None if {code} is {writer['ABSENT']} else {code}"
            return writer.assign(member, shape.item.either(Shape.of(type(None))))
        return value

    def _plain(self, node: nodes.Plain) -> Value:
        writer, value = self.writer, self.value(node.content)
        if value.shape.plain:
            return value
        shape = value.shape._replace(types=None, plain=True)
        if value.constant is not VARIES and type(value.constant) is not dict:
            return writer.constant(node.convert(value.constant))._replace(shape=shape)
        code = f"{writer.refer(node.convert)}({value.code})"
        if not value.shape.many and (value.shape.types is None or value.shape.types & JSON_SCALARS):
            code = f"{value.code} if {writer['type']}({value.code}) in {writer.refer(JSON_SCALARS)} else {code}"
        return writer.assign(code, shape)

    def _loop(self, node: nodes.Loop) -> Value:
        return LoopWriter(self, node).write()

    def _exists(self, node: nodes.Exists) -> Value:
        writer, source = self.writer, self.value(node.source)
        items, found = writer.assign(writer.as_list(source), source.shape), writer.assign("False", BOOLEAN)
        self.spend(f"{writer['len']}({items.code})", node.place)
        item = self.values[node.binding] = Value(writer.fresh(), source.shape.item)
        with writer.inside(writer.block):
            self.deeper(node.place)
            writer.open(f"for {item.code} in {items.code}")
            writer.line(f"if {self.value(node.test).code}: {found.code} = True; break")
            self.loop_depth -= 1
        return found

    def _try(self, node: nodes.Try) -> Value:
        writer = self.writer
        error, fault = writer.fresh(), Value(writer.fresh(), Shape.of(Fault))
        handling = f"except {writer.refer(Exception)} as {error}: {fault.code} = {writer.refer(catch)}({error})"
        statement = writer.line(f"try: pass\n{handling}")
        self._try_depth += 1
        self._check_depth(node.place)
        with writer.inside(statement.body) as body:
            branches = [(body, self.value(node.body))]
        with writer.inside(statement.handlers[0].body):
            for handler in node.handlers:
                self.values[handler.fault] = fault
                test = "True" if handler.codes is None else f"{fault.code}.code in {writer.refer(handler.codes)}"
                choice = writer.open(f"if {test}")
                branches.append((choice.body, self.value(handler.result)))
                writer.block = choice.orelse
            writer.line("raise")
        self._try_depth -= 1
        return writer.join(branches)

    def _closure(self, node: nodes.Closure) -> Value:
        name, sequence = self.writer.fresh(), Shape(many=True)
        parameters = [(parameter, sequence) for parameter in node.parameters]
        # Python would see a loop's variables as they are at the call, so each is passed in as it is now.
        read = {self.values[each].code for each in nodes.variables_in(node.body) if each in self.values}
        visible = read.intersection(self.writer.locals)
        self._function(name, nodes.Declared(parameters, sequence, node.place, node.body), sorted(visible))
        return Value(name, Shape())

    def _function(self, name: str, function: nodes.Declared, captured: list[str] | None = None) -> None:
        writer = self.writer
        self.has_functions = self.sizes.always = True
        self.values |= {binding: Value(writer.fresh(), shape) for binding, shape in function.parameters}
        names = [self.values[binding].code for binding, _ in function.parameters]
        names += [f"{each}={each}" for each in captured or ()]
        with self._function_body():
            writer.open(f"def {name}({', '.join(names)})")
            writer.line(f"nonlocal {self.first('steps', str(MAX_STEPS))}")
            self.spend("8", function.place)
            writer.line(f"return {self._held_as(self.value(function.body), function.gives)}", function.place)

    @contextmanager
    def _function_body(self) -> Iterator[None]:
        outer = self.loop_depth, self._in_function
        self.loop_depth, self._in_function = 0, True
        with self.writer.inside(self.writer.block):
            yield
        self.loop_depth, self._in_function = outer

    def _invoke(self, node: nodes.Invoke) -> Value:
        pairs = zip(node.arguments, node.function.parameters, strict=True)
        arguments = ", ".join([self._held_as(self.value(argument), shape) for argument, (_, shape) in pairs])
        return self.writer.assign(f"{self._functions[id(node.function)]}({arguments})", node.function.gives, node.place)

    def _held_as(self, value: Value, shape: Shape) -> str:
        return self.writer.as_list(value) if shape.many else as_item(self.writer, value, "the function")


def _iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
