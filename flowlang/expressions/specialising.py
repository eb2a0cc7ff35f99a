"""Writes an expression twice: for a payload whose fields have the likely classes, and for any other.

The first tests each field once. After that the classes are known, so its operations need no tests of their own.
"""

from collections.abc import Mapping

from flowlang.expressions import nodes
from flowlang.expressions.generator import Environment, Generator
from flowlang.expressions.operations import JSON_SCALARS, Shape
from flowlang.expressions.writer import Value, Writer


def write_specialised(
    module: nodes.Module, writer: Writer, record: Mapping[str, str] | None, environment: Environment
) -> Value:
    general, special = Generator(writer, record, environment), Generator(writer, record, environment)
    with writer.inside([]) as general_block:
        general_result = general.module(module)
    tests = []
    for name, variables in general.fields.items():
        likely = next((writer.expected[each] for each in variables if each in writer.expected), None)
        if likely and likely in JSON_SCALARS:
            field = special.known_fields[name] = Value(writer.fresh(), Shape.of(likely))
            read = f"payload.{record[name]}" if record else f"payload.get({writer.constant(name).code})"
            tests.append(f"{writer['type']}({field.code} := {read}) is {writer.refer(likely)}")
    if not tests:
        writer.block += general_block
        return general_result
    if not record:
        tests.insert(0, f"{writer['type']}(payload) is {writer.refer(dict)}")
    choice = writer.line(f"if {' and '.join(tests)}: pass")
    choice.orelse = general_block
    with writer.inside(choice.body):
        special_result = special.module(module)
    return writer.join([(choice.body, special_result), (general_block, general_result)])
