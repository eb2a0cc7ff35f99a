"""The last steps before a sink that takes JSON lines. They write those lines themselves."""

from bisect import bisect_right
from collections.abc import Callable

from flowlang.runtime.fusion import Fail
from flowlang.runtime.records import as_data
from flowlang.runtime.stages import FusedStage
from flowlang.sdk import Batch, PermanentError, to_json_lines
from flowlang.sdk.deferred import Deferred


class EncodingStage(FusedStage):
    for_json = True

    def _compute(self, batch: Batch, fail: Fail, dropped: list[int]) -> Batch:
        results, gaps, _ = self._function(batch.payloads, None, fail, dropped)

        def as_batch() -> Batch:
            return batch.derive(as_data(results), [n + bisect_right(gaps, n) for n in range(len(results))])

        try:
            return _Encoded(as_batch, len(results), to_json_lines(results))
        except PermanentError:  # the sink finds out which it is
            return as_batch()


class _Encoded(Deferred):
    __slots__ = ()

    def __init__(self, make: Callable[[], Batch], count: int, json_lines: bytes) -> None:
        super().__init__(make, count)
        self.json_lines = json_lines

    def parent_of(self, index: int) -> tuple[Batch, int]:
        return self.made(), index
