"""`task`: an algorithm declares its inputs and outputs, and everything else is done for it."""

from collections.abc import Iterable, Sequence

from flowlang.sdk import (
    Checker,
    Context,
    FlowSpec,
    Mistake,
    ProcessorSpec,
    Source,
    SourceSpec,
    Span,
    block,
    call,
    codes,
    processors,
    setting,
)
from flowlang_processors.orpg.codes import BAD_TIMING
from flowlang_processors.orpg.fortran.body import FortranBody
from flowlang_processors.orpg.tasks.adaptation import Adaptation
from flowlang_processors.orpg.tasks.outputs import WriteProduct
from flowlang_processors.orpg.tasks.plan import Activation, Body, InputPlan, TaskPlan
from flowlang_processors.orpg.tasks.ports import Input, Output, Port
from flowlang_processors.orpg.tasks.python_body import PythonBody
from flowlang_processors.orpg.tasks.requests import ProductRequest
from flowlang_processors.orpg.tasks.stamp import Timing


class Task(FlowSpec):
    """A flow that reads several `linearBuffer`s in step, and runs a Python function or a FORTRAN task on them.

    The first input drives it: once a whole volume, elevation or radial of that is there, with the matching messages
    of the other inputs, the body runs in a process of its own. Its products go to their buffers, and then through any
    steps that stand in this block. A gap, a scan restart, load shedding or a failure aborts that volume or elevation.
    """

    example = """
        linearBuffer { id = "centroids" }
        linearBuffer { id = "forecasts" }
        linearBuffer { id = "hail" }
        adaptation { id = "thresholds"; values = mapOf("floorDbz" to 40.0) }
        task {
            id = "find-hail"
            input { bufferId = "centroids"; timing = VOLUME }
            input { bufferId = "forecasts"; timing = VOLUME; optional = true; waitSeconds = 10 }
            output { product = "hail"; bufferId = "hail" }
            adaptationId("thresholds")
            python { file = "hail.py"; function = "run" }
        }
    """

    timing: Timing = setting(
        "How much of the driving input one run takes.", default=Timing.VOLUME, enum=["VOLUME", "ELEVATION", "RADIAL"]
    )
    activation: Activation = setting("What wakes the task.", default=Activation.WAIT_ALL)
    inputs: tuple[Input, ...] = block("input", "A buffer to read. The first is the driving input.", required=True)
    outputs: tuple[Output, ...] = block("output", "A product that the body may make.")
    adaptation_ids: tuple[str, ...] = call("adaptationId", "An `adaptation` block that the body reads.")
    python: PythonBody | None = block("python", "The body, as a Python function.")
    fortran: FortranBody | None = block("fortran", "The body, as a legacy FORTRAN task.")
    timeout_seconds: float = setting(
        "A run that takes longer is ended, and aborted.", default=60.0, exclusiveMinimum=0, maximum=10**6
    )
    max_held_bytes: int = setting("A volume or elevation that grows past this is aborted.", default=2**29, minimum=1)
    written: tuple[ProcessorSpec, ...] = processors("Steps for its products.")

    def check(self, checker: Checker) -> None:
        self._check_ports(checker)
        self._check_timings(checker)
        spans = (self.span_of("adaptation_ids", index) for index in range(len(self.adaptation_ids)))
        blocks = [Adaptation.named(id, span, checker) for id, span in zip(self.adaptation_ids, spans, strict=True)]
        products = [output.product for output in self.outputs]
        self._plan = TaskPlan(
            self.timing,
            self.activation,
            tuple(map(self._input_plan, self.inputs)),
            self._body(checker, blocks),
            {each.id: each.values for each in blocks},
            [each.as_data() for each in checker.definitions(ProductRequest) if each.product in products],
            self.timeout_seconds,
            self.max_held_bytes,
        )

    def pipeline(self) -> Sequence[ProcessorSpec]:
        source = _TaskSourceSpec(self.span, id=self.id)
        source.plan = self._plan
        source.dependencies.append(repr(self._plan))  # as text, since 1, 1.0 and true are equal in Python
        return [source, *(WriteProduct.of(output) for output in self.outputs if output.buffer_id), *self.written]

    def _input_plan(self, each: Input) -> InputPlan:
        timing = self._timing_of(each)
        return InputPlan(
            each.name, each.buffer_id, each.limits, timing, each.valid_for_seconds, each.optional, each.wait_seconds
        )

    def _timing_of(self, each: Input) -> Timing:
        return each.timing or (Timing.DEMAND if self.activation is Activation.WAIT_ANY else Timing.VOLUME)

    def _body(self, checker: Checker, blocks: list[Adaptation]) -> Body:
        ports: list[Port] = [*self.inputs, *self.outputs]
        if self.python and self.fortran:
            raise Mistake(codes.CONFLICT, "a task has one body", self.fortran.span, "keep `python` or `fortran`")
        if self.python:
            if port := next((port for port in ports if port.type_number or port.fields), None):
                span = port.span_of("type_number" if port.type_number else "fields")
                raise Mistake(codes.CONFLICT, "only a FORTRAN task takes this setting", span)
            code = self.python.code
        elif self.fortran:
            if port := next((port for port in ports if port.type_number is None), None):
                help = "it is the number that the main routine registers"
                raise Mistake(codes.MISSING_SETTING, "in a FORTRAN task this needs `typeNumber`", port.span, help)
            for side in (self.inputs, self.outputs):
                _refuse_repeats(checker, "type", ((port.type_number, port.span_of("type_number")) for port in side))
            code = self.fortran.code(checker, blocks)
        else:
            help = 'add `python { file = "..."; function = "..." }` or `fortran { sources = listOf("...") }`'
            raise Mistake(codes.MISSING_SETTING, "a task needs a body", self.span, help)
        return {
            **code,
            "timing": self.timing.name,
            "activation": self.activation.name,
            "inputs": {
                each.name: {**each.layout(), "timing": self._timing_of(each).name, "optional": each.optional}
                for each in self.inputs
            },
            "outputs": {
                each.product: {**each.layout(), "timing": (each.timing or self.timing).name} for each in self.outputs
            },
        }

    def _check_ports(self, checker: Checker) -> None:
        _refuse_repeats(checker, "buffer", ((each.buffer_id, each.span_of("buffer_id")) for each in self.inputs))
        distinct = {each.buffer_id: each for each in self.inputs}
        _refuse_repeats(checker, "name", ((each.name, each.span_of("given_name")) for each in distinct.values()))
        _refuse_repeats(checker, "product", ((each.product, each.span_of("product")) for each in self.outputs))
        for output in self.outputs:
            if output.buffer_id in distinct:
                help = "to remember something from one run to the next, use `task.state`"
                checker.report(
                    codes.FLOW_CYCLE, "the task would read its own output", output.span_of("buffer_id"), help
                )

    def _check_timings(self, checker: Checker) -> None:
        if not self.inputs:
            return
        driving, *others = self.inputs
        if self.activation is Activation.WAIT_ANY:
            for each in self.inputs:
                if each.optional:
                    checker.report(BAD_TIMING, "under WAIT_ANY no input is waited for", each.span_of("optional"))
            return
        finest = self._timing_of(driving)
        if driving.optional:
            help = "the first input drives the task; put a required one first"
            checker.report(BAD_TIMING, "the driving input cannot be optional", driving.span_of("optional"), help)
        if self.timing.depth > finest.depth:
            message = f"a task cannot run for each {self.timing.name} of a {finest.name} input"
            checker.report(BAD_TIMING, message, self.span_of("timing"), "give the first input its `timing`")
        for each in others:
            if (timing := self._timing_of(each)).depth > finest.depth:
                message = f"this {timing.name} input is finer than the driving input, which is {finest.name}"
                checker.report(BAD_TIMING, message, each.span_of("timing"), "put the finest input first")
            elif timing is Timing.TIME and each.valid_for_seconds is None:
                checker.report(BAD_TIMING, "a TIME input needs `validForSeconds`", each.span_of("timing"))


def _refuse_repeats(checker: Checker, what: str, values: Iterable[tuple[object, Span]]) -> None:
    seen = set()
    for value, span in values:
        if value in seen:
            checker.report(codes.DUPLICATE_ID, f"the {what} `{value}` is used twice in this task", span)
        seen.add(value)


class _TaskSourceSpec(SourceSpec):
    plan: TaskPlan

    def build(self, context: Context) -> Source:
        from flowlang_processors.orpg.tasks.source import TaskSource

        return TaskSource(self.plan, context)
