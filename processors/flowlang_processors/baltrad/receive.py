"""`receiveFromBaltrad`: its settings and checks. `node` serves it."""

from flowlang.sdk import Checker, Context, Listener, SourceSpec, Text, setting
from flowlang_processors.core.allowed_programs import check_allowed_programs
from flowlang_processors.http.api_settings import ServerSettings


class ReceiveFromBaltrad(SourceSpec, ServerSettings):
    """Serves BALTRAD's XML-RPC calls. It can share a port with `restApi`.

    `alert`, `generate` and `triggerjob` become messages, and are answered with 0 once they are on disk. `execute` and
    `command` get a fault unless they name one of `allowedPrograms`. That runs as in `runCommand`, the caller gets its
    exit code, output and errors, and no message is made.
    """

    example = """
        receiveFromBaltrad { id = "node"; port = 56565 }
    """

    port: int = setting("The port to listen on.", default=56565, minimum=1, maximum=65535)
    path: str = setting(
        "Where it is served. By default, at every path that nothing else takes.",
        default="/*",
        pattern=r"^(?=/)(?:/[^/{}?#*%\s]+)*(?:/\*?)?$(?!\n)",
        expects='a path such as "/RAVE" or "/*", with no query, space or `%`',
    )
    max_request_bytes: int = setting("The largest call, once unpacked.", default=2**20, minimum=1)
    allowed_programs: tuple[Text, ...] = setting(
        "What a caller's command may start with, spelled exactly. These get any arguments that it has.", default=()
    )
    command_timeout_millis: int = setting("After this, a program is killed.", default=30_000, minimum=1)

    def check(self, checker: Checker) -> None:
        check_allowed_programs(self.allowed_programs, checker)
        super().check(checker)

    def paths(self, flow_id: str) -> list[str]:
        return [self.path]

    def build(self, context: Context) -> Listener:
        from flowlang_processors.baltrad.node import Node

        return Node(self, context)
