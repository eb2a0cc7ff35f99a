"""`readMessages`."""

from typing import Any, TypeVar

from flowlang.sdk import Checker, Context, Settings, Source, SourceSpec, block, codes
from flowlang_processors.files.formats.reader import Format
from flowlang_processors.files.read_files import ReadFiles
from flowlang_processors.opendcs.framing import Framing
from flowlang_processors.opendcs.moments import RunSchedule

S = TypeVar("S", bound=Settings)


class ReadMessages(ReadFiles):
    """Reads files as `readFiles` does, and cuts them into the raw messages that `decodeMessages` takes.

    Bytes that are in no message become dead letters. In a `routingSpec`, a `readFiles` with no `format` does the same.
    """

    example = """
        readMessages {
            id = "loggers"
            path = "incoming"
            framing { header = Header.NONE; mediumIdFrom = FILE_NAME }
        }
    """

    framing: Framing | None = block("framing", "How a file holds its messages. By default, GOES, one after another.")
    schedule: RunSchedule | None = block("runSchedule", "Look for files at set times, rather than all the time.")

    def check(self, checker: Checker) -> None:
        if self.is_given("format"):
            checker.report(codes.CONFLICT, "`framing` takes the place of `format` here", self.span_of("format"))
        else:
            super().check(checker)

    def format_settings(self) -> list[object]:
        framing = self.framing or Framing(self.span)
        return [self.gzip, *(getattr(framing, each.attribute) for each in framing.declared().values())]

    def record_format(self) -> Format:
        from flowlang_processors.opendcs.message_files import message_format

        return message_format(self.framing or Framing(self.span), gunzip=self.gzip is not False)

    def build(self, context: Context) -> Source:
        poller = super().build(context)
        if self.schedule is None or context.once:
            return poller
        from flowlang_processors.opendcs.scheduled_files import Scheduled

        return Scheduled(poller, self.schedule, context, self.settle_seconds)


def for_messages(source: SourceSpec, framing: Framing | None, schedule: RunSchedule | None = None) -> SourceSpec:
    """A `readFiles` with no `format` becomes a `readMessages`, with these unless it has its own. Others stay."""
    if isinstance(source, ReadMessages):
        return copied(ReadMessages, source, framing=source.framing or framing, schedule=source.schedule or schedule)
    if isinstance(source, ReadFiles) and not source.is_given("format"):
        return copied(ReadMessages, source, framing=framing, schedule=schedule)
    return source


def copied(kind: type[S], *originals: Settings, **values: Any) -> S:
    """Settings of one kind, with what is written in some others. The last to give a setting wins."""
    attributes = [each.attribute for each in kind.declared().values()]
    holders = {name: original for original in originals for name in attributes if original.is_given(name)}
    spans = {name: [original.span_of(name)] for name, original in holders.items()}
    copy = kind(originals[-1].span, spans, **{name: getattr(each, name) for name, each in holders.items()} | values)
    copy.dependencies += originals[-1].dependencies
    return copy
