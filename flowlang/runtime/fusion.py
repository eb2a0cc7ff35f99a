"""Generate one function for a run of adjacent steps, so that a message costs no call and no object between them."""

import ast
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from flowlang.runtime.projection import WholeDecoder, projection
from flowlang.runtime.records import with_record_result
from flowlang.sdk import DROP, Envelope, Fragment, Message, Splitter, Stateful, Step, Transform

FusedStep = Transform | Splitter | Stateful
Fail = Callable[[int, int, Any, Exception], bool]
"""Told a message's index, the step's number, its input and the error. Answers whether to stop."""
Fused = Callable[[list[Any], list[Envelope] | None, Fail, list[int]], tuple[list[Any], list[int], list[Envelope]]]
"""Payloads, envelopes, `fail` and each step's count of drops, to payloads, their indexes and their envelopes."""

_FUNCTION = """
def fused(payloads, envelopes, fail, dropped):
    results, indexes, new_envelopes, envelope = [], [], [], None
    for {loop}:
        pass
    return results, indexes, new_envelopes
"""
_GUARD = """
try:
    pass
except Exception as error:
    if fail({index}, {number}, payload, error):
        break
    {note_gap}
    continue
"""
# The loop's header, the current message's index, and what to note of one that goes no further.
_NOTING_INDEXES = "index, payload in enumerate(payloads)", "index", ""
_NOTING_GAPS = "payload in payloads", "len(results) + len(indexes)", "indexes.append(len(results))"


def reads_envelopes(steps: Sequence[FusedStep]) -> bool:
    return any(isinstance(step, Stateful) or step.reads_envelope for step in steps)


def changes_envelopes(steps: Sequence[FusedStep]) -> bool:
    return any(isinstance(step, Stateful) or (step.reads_envelope and step.changes_envelope) for step in steps)


def fuse(
    steps: Sequence[FusedStep],
    ahead: Sequence[Step] = (),
    *,
    inline: bool = True,
    keep_inputs: bool = False,
    for_json: bool = False,
) -> Fused:
    """Only the last step may be other than a `Transform`. With `keep_inputs`, `fail` gets whole payloads.

    `ahead` are the steps that follow. `for_json` is for `Transform`s that read no envelope. The results may then be
    `Record`s, and in place of their indexes there is, for each missing message, how many results came before it.
    """
    namespace: dict[str, Any] = {"DROP": DROP, "Message": Message, "add_pieces": add_pieces}
    record, record_users = projection([*steps, *ahead])
    if record is not None and (keep_inputs or not inline or record_users > len(steps)):
        assert isinstance(steps[0], Transform)
        steps, record = [WholeDecoder(steps[0], record), *steps[1:]], None
    body = _parse("envelope = envelopes[index]" * reads_envelopes(steps))
    loop, index, note_gap = _NOTING_GAPS if for_json else _NOTING_INDEXES
    for number, step in enumerate(steps):
        prefix = f"step{number}_"
        fragment = None
        if inline and not isinstance(step, Stateful):
            fragment = step.fragment(prefix, record if number < record_users else None)
        if fragment and for_json and number == len(steps) - 1:
            fragment = with_record_result(fragment, prefix)
        fragment = fragment or _call(step, prefix)
        namespace |= fragment.namespace
        statements = fragment.statements + _parse("" if isinstance(step, Transform) else "if not pieces: continue")
        for each in statements:
            if isinstance(each, ast.If) and isinstance(each.body[0], ast.Continue):
                each.body[:0] = _parse(f"dropped[{number}] += 1\n{note_gap}")
        (guard,) = _parse(_GUARD.format(index=index, number=number, note_gap=note_gap))
        assert isinstance(guard, ast.Try)
        guard.body = statements or guard.body
        body.append(guard)
    module = ast.parse(_FUNCTION.format(loop=loop))
    each_message = next(node for node in ast.walk(module) if isinstance(node, ast.For))
    each_message.body = body + _parse("results.append(payload)" if for_json else _ending(steps))
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef)
    # As defaults they are local names, which are quicker to read.
    function.args.args += map(ast.arg, namespace)
    function.args.defaults = [ast.Name(name, ast.Load()) for name in namespace]
    exec(compile(ast.fix_missing_locations(module), "<fused steps>", "exec"), namespace)
    fused: Fused = namespace["fused"]
    return fused


def add_pieces(pieces: list[Any], envelope: Envelope, results: list[Any], envelopes: list[Envelope]) -> None:
    for ordinal, piece in enumerate(pieces):
        payload, own = piece if type(piece) is Message else (piece, envelope)
        results.append(payload)
        envelopes.append(own.as_fragment(ordinal) if len(pieces) > 1 else own)


def _ending(steps: Sequence[FusedStep]) -> str:
    with_envelopes = changes_envelopes(steps)
    if isinstance(steps[-1], Transform):
        return "results.append(payload); indexes.append(index)" + "; new_envelopes.append(envelope)" * with_envelopes
    gather = "add_pieces(pieces, envelope, results, new_envelopes)" if with_envelopes else "results += pieces"
    return f"{gather}; indexes += [index] * len(pieces)"


def _call(step: FusedStep, prefix: str) -> Fragment:
    call: Callable[[Any, Envelope], Iterable[Any]]
    if isinstance(step, Transform):
        call, code = step.apply, f"payload = {prefix}call(payload, envelope)"
        if changes_envelopes([step]):
            code += "\nif type(payload) is Message: payload, envelope = payload"
        code += "\nif payload is DROP: continue"
    else:
        call = step.split if isinstance(step, Splitter) else step.process
        code = f"pieces = list({prefix}call(payload, envelope))"
    return Fragment(_parse(code), {f"{prefix}call": call})


def _parse(code: str) -> list[ast.stmt]:
    return ast.parse(code).body
