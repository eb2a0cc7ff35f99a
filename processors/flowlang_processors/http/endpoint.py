"""A running `restApi`: hands requests to the flow, and answers them."""

import asyncio
import math
import re
from functools import cached_property, partial
from typing import TYPE_CHECKING

from flowlang.sdk import Batch, Context, Fetched, Intake, Listener, Message, PermanentError, TransientError, to_json
from flowlang.sdk.http_messages import JSON_HEADERS, Headers, Receive, Refusal, Scope, Send, for_caller, respond
from flowlang.sdk.http_server import Mount, mount
from flowlang.sdk.network import host_and_port
from flowlang_processors.http import bodies
from flowlang_processors.http.api_settings import ApiSettings
from flowlang_processors.http.incoming import RequestReader
from flowlang_processors.http.values import BODY_METHODS, HEADER_NAME

if TYPE_CHECKING:
    from flowlang_processors.http.openapi import Operation

_REPLY_METHODS = BODY_METHODS | {"GET", "DELETE"}


class Endpoint(Listener):
    _intake: Intake

    can_share_its_port = True

    def __init__(self, spec: ApiSettings, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._reader = RequestReader(spec)
        self._methods = frozenset(method.name for method in spec.methods)
        self._patience = _Patience(spec.timeout_millis / 1000)
        self._mounts: list[Mount] = []

    def open(self) -> None:
        spec = self._spec
        described = spec.api.paths.values() if spec.api else [None]
        for path, operations in zip(spec.paths(self._context.flow_id), described, strict=True):
            app = partial(self._answer, operations)
            self._mounts.append(mount(self._context, spec, path, app, hosts=spec.allowed_hosts))

    def listen(self, intake: Intake) -> None:
        self._intake = intake
        for each in self._mounts:
            each.serve()
        spec = self._spec
        address = host_and_port(spec.host, spec.port)
        paths = ", ".join(spec.paths(self._context.flow_id))
        self._context.set_status(f"listening on {'https' if spec.tls else 'http'}://{address}{paths}")

    def close(self) -> None:
        for each in self._mounts:
            each.close()

    def rehearse(self, data: bytes, properties: dict[str, str]) -> list[Fetched]:
        payload = bodies.decode_body(data, bodies.media_type(properties.get("contentType", "")))
        return [Fetched(Batch.of([payload], 0.0))]

    async def _answer(
        self, operations: "dict[str, Operation] | None", scope: Scope, receive: Receive, send: Send
    ) -> None:
        reader, intake, method = self._reader, self._intake, scope["method"]
        try:
            query = bodies.form_fields(scope["query_string"].decode(errors="replace")) if scope["query_string"] else {}
            properties = reader.properties(scope, query)
            if self._spec.logins.logins:
                properties["principal"] = reader.principal(scope, query)
            allowed = operations or self._methods or (_REPLY_METHODS if intake.replies else BODY_METHODS)
            if method not in allowed:
                names = ", ".join(sorted(allowed))
                raise Refusal(405, f"{method} is not allowed here; use {names}", [(b"allow", names.encode())])
            if (body := reader.arrived_body(scope)) is None:
                body = await reader.body(scope, receive)
            media = bodies.media_type(properties.get("contentType", ""))
            if operations:
                payload = operations[method].read(scope, query, body, media)
            else:
                payload = bodies.decode_body(body, media) if body or method in BODY_METHODS else None
        except (PermanentError, Refusal) as error:
            self._context.count("request(s) refused")
            raise error if isinstance(error, Refusal) else Refusal(400, str(error)) from None

        try:
            if not intake.replies:
                await intake.accept(payload, properties)
                return await respond(send, 202)
            task = self._patience.begin()
            try:
                results = await intake.exchange(payload, properties)
            finally:
                self._patience.end(task)
        except PermanentError as error:
            raise Refusal(422, for_caller(str(error))) from None
        except TransientError as error:
            wait = b"%d" % max(1, math.ceil(error.retry_after))
            raise Refusal(503, "the flow cannot take this now; send it again later", [(b"retry-after", wait)]) from None

        try:
            status, body, headers = self._reply(results)
            if operations and self._spec.validate_response:
                operations[method].check_response(status, body, dict(headers).get(b"content-type", b"").decode())
        except PermanentError as error:
            self._context.log.error("cannot answer %s %r: %s", method, scope["path"], error)
            raise Refusal(500, "the flow's result is not a valid response") from None
        return await respond(send, status, body, headers)

    def _reply(self, results: list[Message]) -> tuple[int, bytes, Headers]:
        if not results:
            return 204, b"", ()
        payload, envelope = results[0]
        if len(results) > 1:
            payload = [result.payload for result in results]
        properties = envelope.properties
        if type(payload) is dict and "response" not in " ".join(properties):
            return 200, to_json(payload), JSON_HEADERS

        status = properties.get("responseStatus", "200")
        if not re.fullmatch(r"[2-5][0-9][0-9]", status):
            raise PermanentError(f"the `responseStatus` {status!r} is not a status from 200 to 599")
        body, content_type = bodies.encode_body(payload, properties, self._spec.response_conversion_character_set.name)
        headers = {"content-type": content_type, "x-content-type-options": "nosniff"}
        for key, value in properties.items():
            if key.startswith(bodies.RESPONSE_HEADER):
                name = key.removeprefix(bodies.RESPONSE_HEADER).lower()
                if not HEADER_NAME.fullmatch(name):
                    raise PermanentError(f"the property {key!r} does not name a header")
                if name not in bodies.FRAMING_HEADERS and name != "date":
                    headers[name] = value
        return (
            int(status),
            body,
            [(name.encode(), bodies.header_value(text).encode()) for name, text in headers.items()],
        )


class _Patience:
    """A time limit for many tasks on one timer. `asyncio.timeout` would add a sixth to the cost of a request."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadlines: dict[asyncio.Task[object], float] = {}
        self._is_armed = False

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()  # a system call each time

    def begin(self) -> asyncio.Task[object]:
        task = asyncio.current_task(loop := self._loop)
        assert task is not None
        self._deadlines[task] = loop.time() + self._seconds
        if not self._is_armed:
            self._is_armed = True
            loop.call_later(self._seconds, self._cancel_overdue, loop)
        return task

    def end(self, task: asyncio.Task[object]) -> None:
        if self._deadlines.pop(task, None) is None:
            task.uncancel()
            raise Refusal(504, f"the flow gave no result within {self._seconds:g} s")

    def _cancel_overdue(self, loop: asyncio.AbstractEventLoop) -> None:
        for task, deadline in list(self._deadlines.items()):  # earliest first
            if deadline > loop.time():
                loop.call_later(max(deadline - loop.time(), 0.001), self._cancel_overdue, loop)
                return
            del self._deadlines[task]
            task.cancel()
        self._is_armed = False
