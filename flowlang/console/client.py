"""The other end of the runners' sockets, for `flow top` and `flow tap`."""

import json
import selectors
import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from flowlang.console.sockets import ANSWER_SECONDS, connect_to_runners
from flowlang.sdk import root_cause


class NoAnswer(click.ClickException):
    pass


def answers(state: Path, request: dict[str, Any], *, is_endless: bool = False) -> Iterator[tuple[int, Any]]:
    """Ask every runner on the state. Yields each answer with its runner's number, until all have hung up.

    After an endless request, a runner's hanging up is yielded as the answer None.
    """
    with ExitStack() as opened, selectors.DefaultSelector() as selector:
        try:
            connections = [opened.enter_context(connection) for connection in connect_to_runners(state)]
        except OSError as error:
            raise NoAnswer(f"cannot attach to {state}: {root_cause(error)}; only the runner's user can") from None
        for number, connection in enumerate(connections):
            with suppress(ConnectionError):  # it is stopping
                connection.sendall(json.dumps(request).encode() + b"\n")
                selector.register(connection, selectors.EVENT_READ, (number, connection, bytearray()))
        patience: float | None = ANSWER_SECONDS
        while selector.get_map():
            if not (ready := selector.select(patience)):
                raise NoAnswer(f"a runner on {state} does not answer; is it suspended?")
            patience = None if is_endless else patience
            for key, _ in ready:
                number, connection, unread = key.data
                if not (data := _receive(connection)):
                    selector.unregister(connection)
                    yield from [(number, None)] * is_endless
                *lines, unread[:] = (unread + data).split(b"\n")
                yield from ((number, _checked(json.loads(line))) for line in lines)


def _receive(connection: socket.socket) -> bytes:
    try:
        return connection.recv(2**18)
    except ConnectionError:
        return b""


def _checked(answer: dict[str, Any]) -> dict[str, Any]:
    if "error" in answer:
        raise NoAnswer(answer["error"])
    return answer
