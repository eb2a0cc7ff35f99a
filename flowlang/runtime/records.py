"""Build the objects that go straight to a JSON writer as msgspec Structs, which costs half as much as dictionaries."""

import ast
from typing import Any

import msgspec

from flowlang.sdk import Fragment, JsonDecoder


class Record(msgspec.Struct, gc=False):
    """Stands for an object with constant keys. Only a JSON encoder may see one."""


def with_record_result(fragment: Fragment, prefix: str) -> Fragment:
    """If the fragment's new payload is an object literal with constant keys, make it a `Record`."""
    nodes = [node for statement in fragment.statements for node in ast.walk(statement)]
    assignments = [(name, node) for node in nodes if isinstance(node, ast.Assign) and (name := _only_target(node))]
    reads = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    copies = [(name, node.value.id) for name, node in assignments if isinstance(node.value, ast.Name)]
    finals = ["payload"]
    for final in finals:  # what is only ever copied into a final value is one too
        finals += [source for name, source in copies if name == final and reads.count(source) == 1]
    namespace = dict(fragment.namespace)
    for name, assignment in assignments:
        if name in finals and isinstance(literal := assignment.value, ast.Dict) and (keys := _constant_keys(literal)):
            names = {f"field{number}": key for number, key in enumerate(keys)}
            constructor = f"{prefix}record{len(namespace)}"
            namespace[constructor] = msgspec.defstruct("Result", list(names), bases=(Record,), rename=names)
            assignment.value = ast.Call(ast.Name(constructor, ast.Load()), literal.values, [])
    return Fragment(fragment.statements, namespace)


def as_data(payloads: list[Any]) -> list[Any]:
    return [
        dict(zip(each.__struct_encode_fields__, msgspec.structs.astuple(each), strict=True))
        if isinstance(each, Record)
        else each
        for each in payloads
    ]


def _only_target(node: ast.Assign) -> str | None:
    return node.targets[0].id if len(node.targets) == 1 and isinstance(node.targets[0], ast.Name) else None


def _constant_keys(literal: ast.Dict) -> list[str]:
    keys = [key.value for key in literal.keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
    return keys if len(set(keys)) == len(literal.keys) and JsonDecoder.can_project(keys) else []
