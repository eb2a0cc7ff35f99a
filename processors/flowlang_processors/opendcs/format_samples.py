"""`formatSamples`."""

from collections.abc import Sequence

from flowlang.sdk import (
    Checker,
    Context,
    FlowExchangePattern,
    ProcessorSpec,
    Settings,
    Spel,
    Step,
    StepSpec,
    block,
    setting,
)
from flowlang_processors.files.write_files import WriteFiles
from flowlang_processors.opendcs.formats import OutputFormat
from flowlang_processors.opendcs.formats.options import FormatOptions
from flowlang_processors.opendcs.print_text import PrintDocument, PrintText
from flowlang_processors.opendcs.zones import JavaZone

_COMMON_TO_PROCESSORS = [
    each.attribute for name, each in ProcessorSpec.declared().items() if name not in ("id", "name")
]


def steps_after(step: ProcessorSpec, checker: Checker) -> Sequence[ProcessorSpec]:
    """Empty for a step inside a branch."""
    steps = list(checker.flow.pipeline()) if checker.flow else []
    return next((steps[index + 1 :] for index, each in enumerate(steps) if each is step), [])


def is_bare(step: ProcessorSpec) -> bool:
    """Whether it has no strategy, so that nothing but the step itself looks at its input."""
    return not any(vars(step).get(attribute) for attribute in _COMMON_TO_PROCESSORS)


class FormattingSettings(Settings):
    output_format: OutputFormat = setting("What each message's samples become.", default=OutputFormat.JSON)
    output_time_zone: JavaZone = setting("The zone of the times in text. JSON is in UTC.", default=JavaZone())
    format_options: FormatOptions | None = block("formatOptions", "The details of the format.")


class FormatSamples(FormattingSettings, StepSpec):
    """Writes what `decodeMessages` gives in one of OpenDCS's output formats, or as an object for each sample.

    A text format gives one payload for each message. Outputs have the exchange properties `site`, `mediumId` and
    `messageTime`.
    """

    example = """
        readMessages { id = "messages"; path = "messages.dat" }
        decodeMessages { id = "decode" }
        formatSamples {
            id = "as-shef"
            outputFormat = OutputFormat.SHEF
            formatOptions { dotAOnly = true }
        }
        printText { id = "print" }
    """

    prints_document = False

    def check(self, checker: Checker) -> None:
        flow, options = checker.flow, self.format_options
        if isinstance(flow, FormattingSettings) and any(each is self for each in flow.written):
            self.labels_output: bool = True  # the routing spec checks a copy, which has its settings too
            return
        self.labels_output = bool(options and options.file_name) or self._may_be_read(checker)
        self.prints_document = any(isinstance(each, PrintDocument) for each in steps_after(self, checker))
        self.dependencies += [self.labels_output, self.prints_document]
        if options:
            options.check_for(self.output_format, checker)

    def _may_be_read(self, checker: Checker) -> bool:
        """Properties for each message cost time, so they are spared where nothing can read them."""
        flow, following = checker.flow, steps_after(self, checker)
        if flow is None or flow.exchange_pattern is not FlowExchangePattern.OneWay:
            return True
        if not following:
            return flow.pipeline()[-1] is not self
        return not all(
            isinstance(each, PrintText | WriteFiles) and is_bare(each) and not any(each.find(Spel))
            for each in following
        )

    def build(self, context: Context) -> Step:
        from flowlang_processors.opendcs.formats.formatter import build_formatter

        return build_formatter(self, context)
