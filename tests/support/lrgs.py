"""Small servers on loopback: a plain TCP one, a stream of messages, and an LRGS that speaks DDS."""

import hashlib
import socket
import struct
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime


def goes(data, at, address="CE10A0F2", signal=44):
    data = data if isinstance(data, bytes) else str(data).encode()
    return f"{address}{datetime.fromtimestamp(at, UTC):%y%j%H%M%S}G{signal}+1NN049EXE{len(data):05}".encode() + data


def numbers(messages):
    """Of messages made by `goes(number, ...)`."""
    return [int(message[37:]) for message in messages]


class TcpServer:
    """Calls `serve` on a thread for each connection. It can be killed, and revived on the same port."""

    def __init__(self, tls=None):
        self.port, self.tls, self.connections, self.accepted = 0, tls, [], 0
        self.revive()

    def serve(self, connection):
        raise NotImplementedError

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def settings(self):
        return f'host = "127.0.0.1"; port = {self.port}'

    def revive(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self._listener.getsockname()[1]
        self._is_down = False
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def kill(self):
        self._is_down = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.hang_up()

    def hang_up(self):
        for connection in list(self.connections):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._handle, args=(listener.accept()[0],), daemon=True).start()

    def _handle(self, plain):
        with (
            suppress(OSError),
            plain,
            self.tls.wrap_socket(plain, server_side=True) if self.tls else plain as connection,
        ):
            self.connections.append(connection)
            self.accepted += 1
            try:
                if not self._is_down:  # `kill` misses a connection that is accepted but not yet listed
                    self.serve(connection)
            finally:
                self.connections.remove(connection)


class Stream(TcpServer):
    """Sends to whoever is connected, and keeps what each connection sends."""

    def __init__(self, tls=None):
        self.received = []
        super().__init__(tls)

    def serve(self, connection):
        self.received.append(received := bytearray())
        while piece := connection.recv(65536):
            received += piece

    def send(self, data):
        for connection in list(self.connections):
            connection.sendall(data)


class Lrgs(TcpServer):
    """Like a real one, it gives history newest first unless asked otherwise, and may say "nothing now" before data."""

    def __init__(self, now=time.time, password="secret-word", tls=None, start_tls=None):
        self.now, self.password, self.start_tls = now, password, start_tls
        self.archive, self.lists, self.searches, self.requests = [], {}, [], []
        self.fault = None
        """Given each request's letter. What it returns, if anything, is the reply."""
        self.per_block = 20
        super().__init__(tls)

    def add(self, *messages, received=None):
        self.archive += [(self.now() if received is None else received, message) for message in messages]

    def serve(self, connection):
        search = None
        while head := _read(connection, 10):
            kind, body = chr(head[4]), _read(connection, int(head[5:]))
            self.requests.append(kind)
            if self.fault and (reply := self.fault(kind)):
                pass
            elif kind == "g":
                search, reply = self._search(body[50:].decode()), b"Success\0"
            elif kind in "nf":
                reply = search.next(1, b"\0" * 40) if kind == "f" else search.next(self.per_block, b"")
            else:
                reply = self._answer(kind, body)
            connection.sendall(b"FAF0%s%05d%s" % (kind.encode(), len(reply), reply))
            if kind == "t" and self.start_tls:
                with self.start_tls.wrap_socket(connection, server_side=True) as encrypted:
                    return self.serve(encrypted)
        return None

    def _answer(self, kind, body):
        if kind == "a":
            return b"?47,0,This server requires authentication." if self.password else body
        if kind == "m":
            user, when, proof, version = body.split()
            seconds = int(datetime.strptime(when.decode(), "%y%j%H%M%S").replace(tzinfo=UTC).timestamp())
            stored = hashlib.sha1(user + self.password.encode() + user + self.password.encode()).digest()
            half = user + stored + struct.pack(">I", seconds)
            good = hashlib.sha256(half + half).hexdigest().upper() == proof.decode()
            return b" ".join([user, when, version]) if good else b"?47,0,Bad password"
        if kind == "j":
            name = body[:64].rstrip(b"\0")
            self.lists[name.decode()] = [line.partition(b":")[0] for line in body[64:].splitlines()]
            return name
        return b"?48,0,No TLS here" if kind == "t" and not self.start_tls else b""

    def _search(self, text):
        criteria = {}
        for line in text.splitlines():
            keyword, _, value = line.partition(": ")
            criteria.setdefault(keyword, []).append(value)
        self.searches.append(criteria)
        return _Search(self, criteria)


class _Search:
    def __init__(self, server, criteria):
        self._server, self._read, self._found, self._has_paused = server, 0, [], False
        self._since = self._time(criteria["DRS_SINCE"][0])
        self._until = self._time(criteria["DRS_UNTIL"][0]) if "DRS_UNTIL" in criteria else None
        self._ascending = criteria.get("ASCENDING_TIME") == ["true"]
        self._addresses = {each.encode() for each in criteria.get("DCP_ADDRESS", [])}
        self._addresses.update(*(server.lists[name] for name in criteria.get("NETWORKLIST", [])))

    def next(self, most, prefix):
        if not self._has_paused:
            self._has_paused = True
            return b"?11,0,End of Archive"
        new = self._server.archive[self._read :]
        self._read += len(new)
        found = [message for received, message in new if self._passes(received, message)]
        self._found += found if self._ascending else reversed(found)
        block, self._found = self._found[:most], self._found[most:]
        if block:
            return prefix + b"".join(block)
        ended = self._until is not None and self._server.now() >= self._until
        return b"?35,0,Until Reached" if ended else b"?11,0,End of Archive"

    def _passes(self, received, message):
        address = message[3:18] if message.startswith(b"ID=") else message[:8]
        return self._since <= received <= (self._until or received) and address in (self._addresses or [address])

    def _time(self, text):
        if text == "now":
            return self._server.now()
        return datetime.strptime(text, "%Y/%j %H:%M:%S").replace(tzinfo=UTC).timestamp()


def _read(connection, size):
    data = b""
    while len(data) < size and (piece := connection.recv(size - len(data))):
        data += piece
    return data
