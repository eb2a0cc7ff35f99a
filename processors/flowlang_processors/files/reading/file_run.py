"""Read one file, from where its progress stands, into batches."""

import os
import posixpath
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from flowlang.sdk import Batch, Context, Fetched, PermanentError, Unreadable
from flowlang.sdk.deferred import Deferred
from flowlang_processors.files.formats.reader import Format, Reader, Records, as_size
from flowlang_processors.files.reading.extents import Extent, Origin
from flowlang_processors.files.reading.ledger import Progress, Status
from flowlang_processors.files.reading.stream import BLOCK_BYTES, Stream, opened
from flowlang_processors.files.storage.base import Changed, Entry, Storage

_EXCERPT = 1000
_WORTH_SHARING = 2**15
_LARGEST_BLOCK = 2**19
_QUICK_SECONDS = 0.003
_QUICK_SECONDS_WITH_WORKERS = 0.05  # a batch costs more to hand out, and the wait for one is not its own work


def nothing(checkpoint: dict[str, Any] | None = None, on_settled: Callable[[], None] | None = None) -> Fetched:
    """No messages. With no checkpoint either, it only lets the engine attend to other work."""
    return Fetched(Batch.of([], 0.0), checkpoint or {}, on_settled, partial=True)


def pausing(work: Generator[None, None, Any] | Iterator[None]) -> Generator[Fetched, None, Any]:
    """Run a generator that pauses, and give its result."""
    try:
        while True:
            next(work)
            yield nothing()
    except StopIteration as end:
        return end.value


class FileRun:
    def __init__(
        self, context: Context, storage: Storage, format: Format, entry: Entry, relative: str, progress: Progress
    ) -> None:
        self._context = context
        self._storage = storage
        self._format = format
        self._entry = entry
        self._progress = progress
        self.position = 0
        """How far into the file reading has come, for a progress bar."""
        shown = storage.show(entry.path)
        self._name = posixpath.basename(shown)
        self._relative = "/".join(shown.split("/")[-1 - relative.count("/") :])
        self._properties = {
            "fileName": self._name,
            "filePath": shown,
            "relativeFilePath": self._relative,
            "folderName": posixpath.basename(posixpath.dirname(shown)),
        }

    def batches(self, *, growing: bool) -> Generator[Fetched, None, None]:
        """With `growing`, a record that is not yet ended waits. Raises `Changed` if the file is not what was listed."""
        progress = self._progress
        progress.status = Status.READING
        if self._format.reader is None:
            progress.status = Status.DONE
            yield self._fetched(Records([self._properties["filePath"]], whole=True))
            return
        reader = self._format.reader(progress.memo)
        if not reader.resumes:
            progress.rewind()
        with opened(self._storage, self._entry.path, self._format) as stream:
            self._check_unchanged(growing)
            try:
                if not (yield from pausing(progress.has_same_ends(stream))):
                    raise Changed
                yield from self._cut(stream, reader, growing and not stream.packed)
            except PermanentError as error:
                self._check_unchanged(growing)
                progress.status = Status.FAILED
                reason = f"{self._relative}: {error} (the file is left in place)"
                excerpt = self._storage.read(self._entry.path, 0, _EXCERPT)
                yield Fetched(
                    Batch.of([], 0.0), progress.checkpoint(), None, [Unreadable(excerpt, reason)], partial=True
                )

    def _cut(self, stream: Stream, reader: Reader, growing: bool) -> Iterator[Fetched]:
        progress, limit = self._progress, self._format.limit
        data, stuck, ended = b"", False, False
        is_plain = not (self._storage.remote or stream.packed or self._format.recode_from)
        reader.skims = self._context.has_workers and is_plain and reader.resumes
        block = smallest = BLOCK_BYTES * (2 if reader.skims else 1)
        while True:
            if not ended and (stuck or len(data) < block):
                # What a reader cannot use yet is doubled, so that a large record is not searched over and over.
                data += stream.read(max(min(len(data), limit + 1 - len(data)), block))
                ended = stream.ended
                if ended and not growing:
                    self._check_unchanged(growing)
            began = time.monotonic()
            extent = Extent.ahead_of(progress, len(data), ended and not growing) if reader.skims else None
            records = reader.cut(data, ended and not growing)
            stuck = not (records.used or records.payloads)
            if len(data) > limit and (stuck or records.whole):
                raise PermanentError(f"a message would be larger than {as_size(limit)} (`maxMessageBytes`)")
            progress.advance(memoryview(data)[: records.used])
            data = data[records.used :]
            finished = ended and (stuck or records.whole)
            if finished:
                progress.status = Status.CAUGHT_UP if growing else Status.DONE
            if finished or not stuck:
                self.position = min(stream.position_in_file, self._entry.stamp.size)
                yield self._fetched(records, extent if records.used >= _WORTH_SHARING else None)
                # Each batch has a fixed cost. But one that is much work outgrows the processor's cache.
                is_quick = time.monotonic() - began < (_QUICK_SECONDS_WITH_WORKERS if reader.skims else _QUICK_SECONDS)
                block = min(2 * block, _LARGEST_BLOCK) if is_quick else max(block // 2, smallest)
            if finished:
                return

    def _check_unchanged(self, growing: bool) -> None:
        now, listed = self._storage.stat(self._entry.path), self._entry.stamp
        if now is None or (now.stamp.inode != listed.inode if growing else now.stamp != listed):
            raise Changed

    def _fetched(self, records: Records, extent: Extent | None = None) -> Fetched:
        progress, relative = self._progress, self._relative
        progress.whole |= records.whole
        progress.lossy |= records.lossy
        if records.notice:
            self._context.log.info("%s %s", relative, records.notice)
        origin = Origin(self._properties, relative, self._context.clock.now(), os.urandom(16))
        if extent is None:
            batch = origin.batch_of(records)
        else:
            recipe = [origin, extent, records.used, progress.checksum]
            batch = Deferred(lambda: origin.batch_of(records), None if records.later else len(records.payloads), recipe)
        unreadable = [Unreadable(raw, f"{relative} {reason}") for raw, reason in records.unreadable]
        return Fetched(batch, progress.checkpoint(), None, unreadable, partial=True)
