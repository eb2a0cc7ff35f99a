"""From paths to a plan, or to every reason why there is none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flowlang.diagnostics import Diagnostic, Mistake, SourceFile, Span, codes
from flowlang.plan.binder import Binder
from flowlang.plan.catalog import Catalog
from flowlang.plan.checking import PlanChecker
from flowlang.plan.files import Files, absolute, flow_files_in, flows_near
from flowlang.plan.functions import Functions
from flowlang.plan.linker import Linker, id_of
from flowlang.plan.model import FlowPlan, Plan
from flowlang.plan.parameters import Parameters
from flowlang.plan.statements import Evaluator
from flowlang.plan.values import BlockValue
from flowlang.sdk import DefinitionSpec, FlowSpec, ProcessorSpec, ServiceSpec
from flowlang.sdk.specs import Spec

_FLOW_SUFFIXES = (".flow", ".kt", ".kts", "")
_SIGNS_OF_DATA = (codes.UNEXPECTED_TEXT, codes.UNCLOSED, codes.WRONG_CLOSER, codes.BAD_LITERAL, codes.UNREADABLE_FILE)


@dataclass(frozen=True)
class Loaded:
    plan: Plan | None
    """None if there is an error."""
    diagnostics: list[Diagnostic]
    files: Files


def load(
    paths: Sequence[Path],
    parameters: Mapping[str, str] | None = None,
    *,
    catalog: Catalog | None = None,
    unsaved: Mapping[Path, str] | None = None,
    stand_in_secret: Mapping[str, str] | None = None,
) -> Loaded:
    """Load flow files, and folders of them, together."""
    paths, options = list(map(absolute, paths)), Parameters(parameters or {})
    files, diagnostics = Files(unsaved, stand_in_secret), list[Diagnostic]()
    evaluator = Evaluator(files, Functions(files, options), diagnostics)
    for path in paths:
        files.note(path)
        for each in flow_files_in(path) if path.is_dir() else [path]:
            try:
                evaluator.load(files.read(each))
            except Mistake as mistake:
                diagnostics.append(mistake.diagnostic)
        diagnostics[:] = _unless_it_is_data(path, diagnostics)
    tops = [module.top for module in evaluator.modules.values()]
    plan = _Assembly(PlanChecker(files, options, diagnostics), catalog or Catalog()).plan(tops)
    if not any(diagnostic.is_error for diagnostic in diagnostics):
        if not (plan.flows or plan.services or plan.definitions):
            start = tops[0].span if tops else Span(SourceFile(paths[0], ""), 0, 0)
            message = "there is no flow here" if tops else "there is no `.flow` file in this folder"
            help = None if tops else flows_near(paths[0])
            diagnostics.append(Diagnostic(codes.NOTHING_DECLARED, message, start, help))
        diagnostics += options.unused()
    # A statement inside a loop repeats its mistake.
    distinct = {(each.span.file.path, each.span.start, each.code.id, each.message): each for each in diagnostics}
    ordered = [distinct[key] for key in sorted(distinct)]
    return Loaded(None if any(diagnostic.is_error for diagnostic in ordered) else plan, ordered, files)


def _unless_it_is_data(path: Path, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """A file with another suffix that is wrong from its first line, as a flow's input is, gets one error."""
    own = (each for each in diagnostics if each.span.file.path == path and each.span.file.text)
    first = next((each for each in own if each.span.line == 1 and each.code in _SIGNS_OF_DATA), None)
    if first is None or path.suffix.lower() in _FLOW_SUFFIXES:
        return diagnostics
    help = "a command takes flow files; a flow names its input itself, or reads it from `-D name=value`"
    summary = Diagnostic(codes.NOTHING_DECLARED, f"`{first.span.file.name}` is not a flow file", first.span, help)
    return [*(each for each in diagnostics if each.span.file.path != path), summary]


class _Assembly:
    def __init__(self, checker: PlanChecker, catalog: Catalog) -> None:
        self._checker = checker
        self._binder = Binder(catalog, checker)
        self._linker = Linker(checker, self._binder.incomplete)
        self._lost_a_block = False

    def plan(self, tops: list[BlockValue]) -> Plan:
        checker, linker = self._checker, self._linker
        specs = [spec for top in tops for spec in self._bind_file(top)]
        checker.all_flows = [spec for spec in specs if isinstance(spec, FlowSpec)]
        checker.all_definitions = [spec for spec in specs if isinstance(spec, DefinitionSpec)]
        services = [spec for spec in specs if isinstance(spec, ServiceSpec)]
        for spec in (*checker.all_definitions, *services):
            checker.check(spec)
        for kind in dict.fromkeys(map(type, checker.all_definitions)):
            linker.require_unique_ids((each for each in checker.all_definitions if type(each) is kind), "for this kind")
        linker.require_unique_ids([*checker.all_flows, *services], "among the loaded files")
        flows: dict[str, FlowPlan] = {}
        for spec in checker.all_flows:
            checker.flow = spec
            checker.check(spec)
            flow, flow_id = checker.guarded(partial(linker.shape, spec), spec.span), id_of(spec)
            if flow is None or flow_id is None:
                self._lost_a_block = True
            else:
                flows.setdefault(flow_id, flow)
        linker.link(flows, self._lost_a_block)
        return Plan(flows, {id_of(service) or "": service for service in services}, tuple(checker.all_definitions))

    def _bind_file(self, top: BlockValue) -> list[Spec]:
        specs: list[Spec] = []
        intact = not top.damaged
        for entry in top.entries:
            if not isinstance(entry, BlockValue):
                help = f"declare a value with `val {entry.name} = ...`, or move this into the block that it belongs to"
                self._checker.report(codes.MISPLACED, f"`{entry.name}` stands outside any block", entry.span, help)
            elif spec := self._binder.bind_registered(entry):
                specs.append(spec)
            else:
                intact = False
        self._lost_a_block |= not intact
        if bare := tuple(spec for spec in specs if isinstance(spec, ProcessorSpec)):
            specs.append(FlowSpec(bare[0].span, id=top.name, written=bare))
            if not intact:
                self._binder.incomplete.add(id(specs[-1]))
        return specs
