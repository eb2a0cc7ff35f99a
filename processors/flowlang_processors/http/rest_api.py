"""`restApi`: its checks. `endpoint` serves it."""

from flowlang.sdk import Checker, Context, FlowExchangePattern, Listener, codes
from flowlang_processors.http.api_settings import ApiSettings


class RestApiSpec(ApiSettings):
    """Takes each HTTP request as a message. Flows may share a port.

    A OneWay flow answers 202 once the message is on disk; a RequestResponse flow answers with its result. A JSON body
    becomes the payload, and the method, path, query parameters and some headers become exchange properties.
    """

    can_reply = True
    example = """
        flowConfig {
            id = "echo"
            exchangePattern = RequestResponse

            restApi {
                id = "api"
                port = 8080
                path = "/stations/{station}"
            }
        }
    """

    def check(self, checker: Checker) -> None:
        flow = checker.flow
        if self.validate_response and not self.api_spec:
            checker.report(codes.CONFLICT, "`validateResponse` needs `apiSpecId`", self.span_of("validate_response"))
        elif self.validate_response and flow and flow.exchange_pattern is not FlowExchangePattern.RequestResponse:
            message = "only a RequestResponse flow has a response to validate"
            checker.report(codes.CONFLICT, message, self.span_of("validate_response"))
        if self.methods and self.api_spec:
            checker.report(codes.CONFLICT, "the OpenAPI file already names the methods", self.span_of("methods"))
        super().check(checker)

    def build(self, context: Context) -> Listener:
        from flowlang_processors.http.endpoint import Endpoint

        return Endpoint(self, context)
