"""The requests of a RequestResponse flow that wait for its thread."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from flowlang.runtime.exchange import Reply
from flowlang.sdk import Batch, TransientError

_STOPPING = "the flow is stopping"


class Callers:
    def __init__(self) -> None:
        self.waiting = deque[tuple[Batch, Future[list[Reply]]]]()
        self.are_being_answered = False

    def answer_next(self, answer: Callable[[Batch], list[Reply]]) -> None:
        requests, replies = self.waiting.popleft()
        self.are_being_answered = True
        try:
            answers = answer(requests)
        except BaseException:
            replies.set_exception(TransientError(_STOPPING))
            raise
        finally:
            self.are_being_answered = False
        replies.set_result(answers)

    def turn_away(self) -> None:
        while self.waiting:
            self.waiting.popleft()[1].set_exception(TransientError(_STOPPING))
