"""Writes the call of an operation: each shortcut that its arguments may fit, behind a guard, then the general case."""

from functools import partial
from typing import Any

from flowlang.expressions.faults import Fault, Place
from flowlang.expressions.operations import ABSENT, Absent, Accepts, Operation, Shortcut, Wanted, as_double
from flowlang.expressions.writer import VARIES, Value, Writer


def fold(writer: Writer, operation: Operation, arguments: list[Value]) -> Value | None:
    """The result, if it can be known now. Raises what the operation raises."""
    if not operation.folds or operation.gives.many or any(each.constant is VARIES for each in arguments):
        return None
    constants = [
        each.constant if form == "?" else [] if each.constant is ABSENT else [each.constant]
        for each, form in zip(arguments, operation.takes, strict=True)
    ]
    result = writer.constant(operation.general(*constants))
    return result._replace(shape=result.shape._replace(plain=True)) if operation.gives.plain else result


def write_call(writer: Writer, operation: Operation, arguments: list[Value], place: Place) -> Value:
    gives = operation.gives
    if operation.selects:
        gives = gives._replace(plain=all(each.shape.plain for each in arguments))
    if operation.propagates:
        gives = gives._replace(optional=any(each.shape.optional or each.shape.many for each in arguments))
    code, tried = "", set[str]()
    for shortcut in operation.shortcuts:
        if not (fitted := _fit(writer, shortcut, arguments)):
            continue
        guard, fast = fitted
        if not guard and not code and shortcut.code == "{0}":
            return arguments[0]
        if not guard:
            return writer.assign(code + fast, gives if code else shortcut.gives or gives, place)
        if guard not in tried:
            tried.add(guard)
            code += f"{fast} if {guard} else "
    passed = [
        writer.as_list(each) if form == "*" else as_item(writer, each, operation.name)
        for each, form in zip(arguments, operation.takes, strict=True)
    ]
    return writer.assign(f"{code}{writer.refer(operation.general)}({', '.join(passed)})", gives, place)


def as_item(writer: Writer, value: Value, needed_by: str) -> str:
    return f"{writer.refer(partial(_at_most_one, needed_by))}({value.code})" if value.shape.many else value.code


def _at_most_one(needed_by: str, items: list[Any]) -> Any:
    if len(items) > 1:
        raise Fault("XPTY0004", f"{needed_by} takes one item, but got a sequence of {len(items)}")
    return items[0] if items else ABSENT


def _fit(writer: Writer, shortcut: Shortcut, arguments: list[Value]) -> tuple[str, str] | None:
    guards, codes = [], []
    for wanted, argument in zip(shortcut.wants, arguments, strict=True):
        if wanted is Accepts.AS_DOUBLE and (double := as_double(argument.constant)) is not None:
            argument = writer.constant(double)
        if (guard := _guard(writer, wanted, argument)) is None:
            return None
        guards.append(guard)
        codes.append(argument.code)
    guards.append(writer.fill(shortcut.when, codes))
    if isinstance(shortcut.code, str):
        fast = f"({writer.fill(shortcut.code, codes)})"
    else:
        fast = f"{writer.refer(shortcut.code)}({', '.join(codes)})"
    return " and ".join(filter(None, guards)), fast


def _guard(writer: Writer, wanted: Wanted, argument: Value) -> str | None:
    """The test to make at run time: empty if the argument always fits, and None if it never does."""
    shape = argument.shape
    if wanted is Accepts.SEQUENCE or shape.many:
        return "" if wanted is Accepts.SEQUENCE and shape.many else None
    if wanted is Accepts.SINGLE:
        return ""
    classes = (float, int) if isinstance(wanted, Accepts) else wanted if isinstance(wanted, tuple) else (wanted,)
    if shape.types is not None:
        possible = shape.types | {Absent} if shape.optional else shape.types
        if possible.issubset(classes):
            return ""
        classes = tuple(each for each in classes if each in possible)
    if classes:
        writer.expected.setdefault(argument.code, classes[0])
    tests = [f"{writer['type']}({argument.code}) is {writer.refer(each)}" for each in classes]
    return f"({' or '.join(tests)})" if tests else None
