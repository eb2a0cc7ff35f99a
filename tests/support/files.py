"""Step `readFiles` and `writeFiles` by hand, so that a test can change a file, or crash, between any two calls."""

import logging
from pathlib import Path

from flowlang.sdk import Batch, FakeClock, Idle, PermanentError, SourceFile, Span, Text
from flowlang_processors.files.formats import FileFormat
from flowlang_processors.files.read_files import ReadFiles
from flowlang_processors.files.write_files import WriteFiles

SPAN = Span(SourceFile(Path("test.flow"), ""), 0, 0)


class State(dict):
    def put(self, key, value):
        self[key] = value

    def delete(self, key):
        self.pop(key, None)

    def items(self, prefix=""):
        return [item for item in sorted(super().items()) if item[0].startswith(prefix)]


class Context:
    in_cluster = has_workers = from_start = False

    flow_id = "test"

    def __init__(self, folder, once=False):
        self.folder, self.once = folder, once
        self.state, self.clock, self.log = State(), FakeClock(), logging.getLogger("test")
        folder.mkdir(exist_ok=True, parents=True)

    def show_progress(self, name, done, total):
        assert done <= total


def spec_of(kind, path, format, settings):
    settings = {"path": path, "format": FileFormat[format], **settings}
    texts = {name: Text.written(str(value), SPAN) for name, value in settings.items() if isinstance(value, Path)}
    return kind(SPAN, id="files", **settings | texts)


class Reading:
    """`payloads` and `refused` hold what came since the last `look`."""

    def __init__(self, path, format="LINES", *, once=False, **settings):
        self.context = Context(path.parent / ".state", once)
        self.restart(spec_of(ReadFiles, path, format, settings))
        self.payloads, self.refused, self.properties, self.unsettled = [], [], [], []

    def restart(self, spec=None):
        self.spec = spec or self.spec
        self.source = self.spec.build(self.context)
        self.items = self.source.read()

    def step(self):
        item = next(self.items, None)
        if isinstance(item, Idle):
            self.context.clock.advance(item.seconds)
        elif item is not None:
            for key, value in item.checkpoint.items():
                self.context.state.delete(key) if value is None else self.context.state.put(key, value)
            self.refused += [each.reason for each in item.unreadable]
            self.unsettled += [item.on_settled] if item.on_settled else []
            for index, (payload, envelope) in enumerate(item.batch):
                try:
                    self.payloads.append(self.source.decoder.apply(payload, None) if self.source.decoder else payload)
                    self.properties.append(envelope.properties)
                except PermanentError as error:
                    self.refused.append(f"{item.batch.locate(index)}: {error}")
        return item

    def settle(self):
        while self.unsettled:
            self.unsettled.pop(0)()

    def look(self, seconds=10, *, settle=True):
        """Run for this long on the fake clock, or to the end."""
        self.payloads, self.refused, self.properties = [], [], []
        end = self.context.clock.monotonic() + seconds
        while self.context.clock.monotonic() < end and self.step() is not None:
            if settle:
                self.settle()
        return self.payloads


def read(folder, data, format, **settings):
    """The payloads of one file, and the reasons for what was refused."""
    (folder / "input").write_bytes(data.encode() if isinstance(data, str) else data)
    reading = Reading(folder / "input", format, once=True, **settings)
    return reading.look(), reading.refused


class Writing:
    def __init__(self, path, format="JSON_LINES", **settings):
        self.context = Context(path.parent / f".state-{id(self)}")
        self.spec = spec_of(WriteFiles, path, format, settings)
        self.stored = State()
        self.restart()

    def restart(self):
        """As after a kill: only what was committed is remembered."""
        self.context.state = State(self.stored.items())
        self.sink = self.spec.build(self.context)

    def write(self, payloads, **properties):
        refusals = self.sink.write(Batch.of(payloads, 0.0, properties))
        return {index: str(error) for index, error in refusals.items()}

    def commit(self, *, publish=True):
        self.sink.flush()
        self.stored = State(self.context.state.items())
        if publish:
            self.sink.committed()

    def send(self, payloads, **properties):
        refusals = self.write(payloads, **properties)
        self.sink.finish()
        self.commit()
        return refusals


def contents(folder):
    """Each file below a folder, hidden ones too, as text."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in files}
