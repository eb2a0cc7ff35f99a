"""A running `receiveFromBaltrad`: answers each call."""

import asyncio
from pathlib import Path

from flowlang.sdk import Context, Intake, Listener, PermanentError, TransientError
from flowlang.sdk.http_messages import RETRY_SOON, Receive, Refusal, Scope, Send, for_caller, respond
from flowlang.sdk.http_server import Mount, mount
from flowlang_processors.baltrad import xml_rpc
from flowlang_processors.baltrad.receive import ReceiveFromBaltrad
from flowlang_processors.baltrad.xml_rpc import Fault
from flowlang_processors.core.allowed_programs import AllowedPrograms
from flowlang_processors.core.program import ProgramRunner
from flowlang_processors.core.values import excerpt
from flowlang_processors.http.api_settings import ApiSettings
from flowlang_processors.http.bodies import form_fields
from flowlang_processors.http.incoming import RequestReader

MAX_COMMANDS_AT_ONCE = 4
MAX_OUTPUT_BYTES = 2**20
_XML_HEADERS = ((b"content-type", b"text/xml; charset=UTF-8"),)
_ACCEPTED = xml_rpc.write_answer(0)


class Node(Listener):
    gives_data = True
    _intake: Intake

    def __init__(self, spec: ReceiveFromBaltrad, context: Context) -> None:
        self._spec, self._context = spec, context
        self._reader = RequestReader(
            ApiSettings(spec.span, logins=spec.logins, max_request_bytes=spec.max_request_bytes)
        )
        seconds, folder = spec.command_timeout_millis / 1000, spec.span.file.path.parent
        self._runner = ProgramRunner(context.clock, context.stopping, seconds, MAX_OUTPUT_BYTES, folder)
        self._commands_running = 0
        self.can_share_its_port = not spec.allowed_programs  # each process would count its own commands
        self._mount: Mount | None = None

    def open(self) -> None:
        spec = self._spec
        self._allowed = AllowedPrograms(spec.allowed_programs)
        self._mount = mount(self._context, spec, spec.path, self._serve, hosts=spec.allowed_hosts)

    def listen(self, intake: Intake) -> None:
        assert self._mount
        self._intake, spec = intake, self._spec
        self._mount.serve()
        self._context.set_status(f"serving XML-RPC on {spec.host} port {spec.port}, at {spec.path}")

    def close(self) -> None:
        if self._mount:
            self._mount.close()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        properties = {"httpPath": scope["path"]}
        if self._spec.logins.logins:
            query = form_fields(scope["query_string"].decode(errors="replace"))
            properties["principal"] = self._reader.principal(scope, query)
        if scope["method"] != "POST":
            raise Refusal(405, "XML-RPC calls are sent with POST", [(b"allow", b"POST")])
        try:
            answer = await self._answer(await self._body(scope, receive), properties)
        except Fault as fault:
            self._context.count("call(s) refused")
            answer = xml_rpc.write_fault(fault)
        await respond(send, 200, answer, _XML_HEADERS)

    async def _body(self, scope: Scope, receive: Receive) -> bytes:
        try:
            return await self._reader.body(scope, receive)
        except Refusal as refusal:
            if refusal.status >= 500:
                raise
            raise Fault(xml_rpc.NOT_A_CALL, str(refusal)) from None

    async def _answer(self, body: bytes, properties: dict[str, str]) -> bytes:
        message = xml_rpc.read_call(body)
        try:
            if message["type"] == "command":
                return await self._execute(message["command"])
            await self._intake.accept(message, properties)
        except PermanentError as error:
            raise Fault(xml_rpc.REFUSED, for_caller(str(error))) from None
        except TransientError:
            # A fault would tell the caller that its message is bad.
            raise Refusal(503, "the flow cannot take this now; call again later", [RETRY_SOON]) from None
        return _ACCEPTED

    async def _execute(self, line: str) -> bytes:
        command = self._allowed.command(line)
        if self._commands_running >= MAX_COMMANDS_AT_ONCE:
            raise TransientError("too many commands are running")
        self._commands_running += 1
        try:
            return await asyncio.to_thread(self._run, command)
        finally:
            self._commands_running -= 1

    def _run(self, command: list[str]) -> bytes:
        try:
            exit_code, *written = self._runner.run(command)
        except (PermanentError, TransientError) as error:
            exit_code, written = -1, [b"", str(error).encode()]
        self._context.count("command(s) run")
        shown = excerpt(" ".join([Path(command[0]).name, *command[1:]]), 200)
        self._context.log.info("ran `%s` for a caller: exit code %d", shown, exit_code)
        texts = [xml_rpc.writable(data.decode(errors="backslashreplace")) for data in written]
        return xml_rpc.write_answer([exit_code, *texts])
