"""The settings of `restApi`."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from flowlang.sdk import (
    Charset,
    Checker,
    Code,
    ListenerSettings,
    Mistake,
    SourceFile,
    SourceSpec,
    call,
    setting,
)
from flowlang.sdk.http_paths import PathPattern
from flowlang_processors.http.values import HeaderNames, HttpMethod, Logins

if TYPE_CHECKING:
    from flowlang_processors.http.openapi import Api

PATH_TAKEN = Code("R002", "two endpoints with the same port and path")
PORT_DISAGREEMENT = Code("R003", "endpoints that share a port but differ in host or TLS")


class ServerSettings(ListenerSettings):
    """Whom any source that serves HTTP admits, and how it shares its port."""

    logins: Logins = setting(
        "Admit only callers with this secret's `userName` and `password`, `apiKeyValue` or `token`."
        " Of several secrets, any one will do.",
        default=Logins(),
        name="authenticationConfigKey",
    )
    allowed_hosts: tuple[str, ...] = call(
        "allowHost",
        "Also answer to this host name, as a proxy in front of a loopback listener may need.",
        pattern=r"^[A-Za-z0-9_.-]+$",
        expects='a host name such as "api.example.com", with no port',
    )

    def authenticates(self) -> bool:
        return bool(self.logins.logins) or super().authenticates()

    def paths(self, flow_id: str) -> list[str]:
        raise NotImplementedError

    def check(self, checker: Checker) -> None:
        super().check(checker)
        paths = self._paths_by_shape(checker.flow.id if checker.flow else "")
        for flow, other in checker.in_flows(ServerSettings):
            if other is self:
                return  # each pair is reported once, at the later of the two
            if other.port == self.port:
                with suppress(Mistake):  # the other's own check reports it
                    self._check_sharing(checker, paths, other, flow.id)

    def _paths_by_shape(self, flow_id: str) -> dict[str, str]:
        """Kept, since every later listener on the port asks."""
        if "_shapes" not in vars(self):
            self._shapes = {PathPattern(path).shape: path for path in self.paths(flow_id)}
        return self._shapes

    def _check_sharing(self, checker: Checker, paths: dict[str, str], other: "ServerSettings", other_id: str) -> None:
        theirs = other._paths_by_shape(other_id)
        hosts_differ = other.host != self.host and _plain_host(other.host) != _plain_host(self.host)
        if hosts_differ or other.tls != self.tls:
            attribute, name = ("host", "`host`") if hosts_differ else ("tls", "TLS")
            message = f"the flow `{other_id}` also listens on port {self.port}, with a different {name}"
            help = f"make it the same as at {other.span}, or choose another port"
            checker.report(PORT_DISAGREEMENT, message, self.span_of(attribute), help)
        elif taken := [path for shape, path in paths.items() if shape in theirs]:
            message = f"the flow `{other_id}` already serves `{taken[0]}` on port {self.port}"
            checker.report(PATH_TAKEN, message, self.span_of("path"), f"see {other.span}; choose another path or port")


def _plain_host(host: str) -> str:
    return host.lower().replace("localhost", "127.0.0.1")


class ApiSettings(SourceSpec, ServerSettings):
    port: int = setting("The port to listen on.", default=8080, minimum=1, maximum=65535)
    path: str | None = setting(
        "Where it is served; by default at the flow's id. `{name}` matches a segment, and a final `/*` anything below."
        " With `apiSpecId`, what stands before each of that file's paths.",
        default=None,
        pattern=r"^(?=/)(?:/(?:[^/{}?#*%\s]|\{[^/{}]+\})+)*(?:/\*?)?$(?!\n)",
        expects='a path such as "/readings", "/stations/{id}" or "/files/*", with no query, space or `%`',
    )
    methods: tuple[HttpMethod, ...] = setting(
        "The methods that it takes. By default POST, PUT and PATCH, and in a RequestResponse flow GET and DELETE too.",
        default=(),
    )
    api_spec: SourceFile | None = setting(
        "An OpenAPI 3 file, in JSON or YAML. Only its operations are served, and requests must fit them.",
        default=None,
        name="apiSpecId",
    )
    validate_response: bool = setting("Answer 500 in place of a result that does not fit that file.", default=False)
    request_headers_to_forward: HeaderNames = setting(
        "More headers to keep as `requestHeader.<name>` properties. Credentials never are.", default=HeaderNames()
    )
    max_request_bytes: int = setting("The largest body, once unpacked.", default=16 * 2**20, minimum=1)
    timeout_millis: int = setting("How long a RequestResponse caller waits before a 504.", default=60_000, minimum=1)
    response_conversion_character_set: Charset = setting("For a result that is text.", default=Charset())

    @cached_property
    def api(self) -> "Api | None":
        if self.api_spec is None:
            return None
        from flowlang_processors.http.openapi import read_api

        return read_api(self.api_spec)

    def paths(self, flow_id: str) -> list[str]:
        if self.api:
            base = self.api.base_path if self.path is None else self.path.removesuffix("*")
            return [base.rstrip("/") + path for path in self.api.paths]
        return [self.path or f"/{flow_id}"]
