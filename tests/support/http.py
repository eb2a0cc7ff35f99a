"""An HTTP server that records what it is sent, and a client that sends exactly what it is told."""

import json
import socket
import threading
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

JSON = {"Content-Type": "application/json"}


@dataclass
class Seen:
    """A request or a response."""

    headers: Message
    body: bytes
    status: int = 0
    method: str = ""
    target: str = ""
    client_port: int = 0

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]


class Backend:
    """`answer` gets each request, and gives a status, `(status, headers, body)`, or raw bytes to send and close."""

    def __init__(self, answer=lambda request: 200, port=0, tls=None):
        self.answer, self.requests = answer, []
        backend = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle_any(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                request = Seen(self.headers, body, 0, self.command, self.path, self.client_address[1])
                backend.requests.append(request)
                answer = backend.answer(request)
                if isinstance(answer, bytes):
                    self.close_connection = True
                    self.wfile.write(answer)
                    return
                status, headers, body = (answer, JSON, b"{}") if isinstance(answer, int) else answer
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.handle_error = lambda *_: None  # clients hang up on purpose
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def call(port, path, body=None, headers=None, method=None, tls=None):
    """POST `body` (as JSON unless it is bytes), or GET without one."""
    if body is not None and not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), JSON | (headers or {})
    options = {"context": tls} if tls else {}
    connection = (HTTPSConnection if tls else HTTPConnection)("127.0.0.1", port, timeout=20, **options)
    try:
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
        response = connection.getresponse()
        return Seen(response.headers, response.read(), response.status)
    finally:
        connection.close()


def connect(port, first=b""):
    client = socket.create_connection(("127.0.0.1", port), timeout=20)
    client.sendall(first)
    return client


def read_until_closed(client):
    with client:
        return b"".join(iter(lambda: client.recv(65536), b""))
