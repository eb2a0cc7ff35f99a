"""Generate one function for a run of adjacent steps, so that a message costs no call and no object between them."""

import ast
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from flowlang.runtime.projection import WholeDecoder, projection
from flowlang.runtime.records import with_record_result
from flowlang.sdk import DROP, Envelope, Fragment, JsonDecoder, Message, Splitter, Stateful, Step, Transform

FusedStep = Transform | Splitter | Stateful
Fail = Callable[[int, int, Any, Exception], bool]
"""Told a message's index, the step's number, its input and the error. Answers whether to stop."""
Fused = Callable[[list[Any], list[Envelope] | None, Fail, list[int]], tuple[list[Any], list[int], list[Envelope]]]
"""Payloads, envelopes, `fail` and each step's count of drops, to payloads, their indexes and their envelopes."""

_FUNCTION = """
def fused(payloads, envelopes, fail, dropped):
    results, indexes, new_envelopes, envelope = [], [], [], None
    for index, payload in enumerate(payloads):
        pass
    return results, indexes, new_envelopes
"""
_GUARD = """
try:
    pass
except Exception as error:
    {find_index}
    if fail(index, {number}, payload, error):
        break
    {note_gap}
    continue
if {nothing_left}:
    dropped[{number}] += 1
    {note_gap}
    continue
"""
# In place of each result's index, which a JSON sink seldom needs: how many results came before each missing one.
_NOTING_GAPS = {"find_index": "index = len(results) + len(indexes)", "note_gap": "indexes.append(len(results))"}


def reads_envelopes(steps: Sequence[FusedStep]) -> bool:
    return any(isinstance(step, Stateful) or step.reads_envelope for step in steps)


def changes_envelopes(steps: Sequence[FusedStep]) -> bool:
    return any(isinstance(step, Stateful) or (step.reads_envelope and step.changes_envelope) for step in steps)


def notes_gaps(steps: Sequence[FusedStep]) -> bool:
    return isinstance(steps[-1], Transform) and not reads_envelopes(steps)


def indexes_around(gaps: list[int], results: int) -> list[int]:
    return [number + bisect_right(gaps, number) for number in range(results)]


def fuse(
    steps: Sequence[FusedStep],
    ahead: Sequence[Step] = (),
    *,
    inline: bool = True,
    keep_inputs: bool = False,
    for_json: bool = False,
) -> Fused:
    """Only the last step may be other than a `Transform`. With `keep_inputs`, `fail` gets whole payloads.

    `ahead` are the steps that follow. With `for_json`, the results may be `Record`s. If `notes_gaps` too,
    give the indexes to `indexes_around`.
    """
    namespace: dict[str, Any] = {"DROP": DROP, "Message": Message, "add_pieces": add_pieces}
    body = _parse("envelope = envelopes[index]") if reads_envelopes(steps) else []
    record, record_users = projection([*steps, *ahead])
    if record is not None and (keep_inputs or not inline or record_users > len(steps)):
        assert isinstance(steps[0], Transform)
        steps, record = [WholeDecoder(steps[0], record), *steps[1:]], None
    by_gaps = for_json and notes_gaps(steps)
    counting = _NOTING_GAPS if by_gaps else dict.fromkeys(_NOTING_GAPS, "")
    for number, step in enumerate(steps):
        prefix = f"step{number}_"
        fragment = None
        if inline and not isinstance(step, Stateful):
            fragment = step.fragment(prefix, record if number < record_users else None)
        if fragment and for_json and number == len(steps) - 1 and isinstance(step, Transform):
            fragment = with_record_result(fragment, prefix)
        fragment = fragment or _call(step, prefix)
        namespace |= fragment.namespace
        nothing_left = "payload is DROP" if isinstance(step, Transform) else "not pieces"
        guard = _parse(_GUARD.format(number=number, nothing_left=nothing_left, **counting))
        assert isinstance(guard[0], ast.Try)
        guard[0].body = fragment.statements or guard[0].body
        body += guard[:1] if isinstance(step, JsonDecoder) else guard
    module = ast.parse(_FUNCTION)
    loop = next(node for node in ast.walk(module) if isinstance(node, ast.For))
    loop.body = body + _parse("results.append(payload)" if by_gaps else _ending(steps))
    if by_gaps:
        loop.target, loop.iter = ast.Name("payload", ast.Store()), ast.Name("payloads", ast.Load())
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
    else:
        call = step.split if isinstance(step, Splitter) else step.process
        code = f"pieces = list({prefix}call(payload, envelope))"
    return Fragment(_parse(code), {f"{prefix}call": call})


def _parse(code: str) -> list[ast.stmt]:
    return ast.parse(code).body
