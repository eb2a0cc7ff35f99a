"""Drive a flow that does not end by itself."""

import socket
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from benchmarks.harness import Trial
from support.command import eventually, wait_for_port

_WRK_SCRIPT = """
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", [[{body}]], "{content_type}"
local left = {count}
function response(status)
    left = left - 1
    if status > 299 then os.exit(1) elseif left == 0 then os.exit(0) end
end
function done() os.exit(1) end
"""
_SENDERS = 8


def posting(path: str, body: str, content_type: str, answer: bytes = b"") -> Callable[[Trial], None]:
    """One request as soon as it is taken, whose reply must hold `answer`. Then wrk sends the rest, 32 at a time."""

    def is_answered(port: int) -> bool:
        connection = HTTPConnection("127.0.0.1", port, timeout=10)
        try:
            connection.request("POST", path, body, {"Content-Type": content_type})
            response = connection.getresponse()
            return response.status < 300 and answer in response.read()
        except ConnectionError:
            return False
        finally:
            connection.close()

    def drive(trial: Trial) -> None:
        eventually(lambda: is_answered(trial.port), "the first reply")
        if count := trial.size - 1:
            script = trial.folder / "post.lua"
            script.write_text(_WRK_SCRIPT.format(body=body, content_type=content_type, count=count))
            load = ["wrk", "-t1", "-c32", "-d300s", "-s", script, f"http://127.0.0.1:{trial.port}{path}"]
            subprocess.run(load, check=True, capture_output=True)

    return drive


def connecting(send: Callable[[int, int], object]) -> Callable[[Trial], None]:
    """Calls `send` with the port and each number, from several threads."""

    def drive(trial: Trial) -> None:
        wait_for_port(trial.port)
        with ThreadPoolExecutor(_SENDERS) as senders:
            list(senders.map(lambda number: send(trial.port, number), range(trial.size)))

    return drive


def exchange(port: int, message: bytes) -> bytes:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(message)
        return connection.recv(1024)


def until_printed(trial: Trial) -> None:
    """Wait for as many lines as the size."""
    left = trial.size
    with (trial.folder / "output").open("rb") as output:
        while left > 0:
            left -= eventually(lambda: output.read().count(b"\n"), "the next line", 60)
