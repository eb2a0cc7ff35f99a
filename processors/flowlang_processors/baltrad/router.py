"""`baltradRouter`: shorthand for a copy of each message for each route, a `route` and a `distribute`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from flowlang.sdk import (
    Checker,
    Context,
    Envelope,
    FlowRef,
    Message,
    PermanentError,
    ProcessorSpec,
    Router,
    Settings,
    Spel,
    Splitter,
    StepSpec,
    Text,
    block,
    call,
    codes,
    processors,
    setting,
    suggest,
)
from flowlang_processors.baltrad.messages import require_message
from flowlang_processors.baltrad.triggers import UNKNOWN_ROUTE, known_triggers
from flowlang_processors.core.distribute import Distribute
from flowlang_processors.core.route import Case, Otherwise, Route
from flowlang_processors.core.values import excerpt

ROUTE_PROPERTY = "baltradRoute"
_RECIPIENTS = "baltradRecipients"
_ROUTED = ("routed", "multirouted")


class NamedRoute(Settings):
    """A rule, and the flows that get its results."""

    name: str = setting("What triggers call it.", minLength=1)
    active: bool = setting("If false, no message visits it. What its rule has gathered is kept.", default=True)
    recipients: tuple[FlowRef, ...] = call("recipient", "A flow that gets each result.")
    rule: tuple[ProcessorSpec, ...] = processors("The rule: any steps. With none, each message is its own result.")

    def check(self, checker: Checker) -> None:
        if not self.recipients and not self.rule:
            message = f"the route `{self.name}` has no rule and no recipient"
            checker.report(codes.MISSING_SETTING, message, self.span, 'add `recipient("a-flow")`')


class BaltradRouter(StepSpec):
    """Shows each BALTRAD message to every active route, and sends what a route's rule gives to its recipients.

    A trigger visits only the route that it names. A routed or multirouted message, also as a rule's result, goes
    straight to its destinations. A recipient is a flow. Results pass on too, once for each recipient.
    """

    example = """
        flowConfig {
            id = "node"
            receiveFromBaltrad { id = "calls" }
            baltradRouter {
                id = "router"
                route {
                    name = "alerts"
                    filter { id = "only-alerts"; expression = "envelope.payload.type == 'alert'" }
                    recipient("operators")
                }
            }
        }
        flowConfig { id = "operators"; handoff { id = "queue" } }
    """

    routes: tuple[NamedRoute, ...] = block("route", "A route. They are visited in written order.")
    destinations: tuple[FlowRef, ...] = call(
        "destination", "A flow that routed messages may name, beside the routes' recipients."
    )

    def check(self, checker: Checker) -> None:
        if not self.routes and not self.destinations:
            checker.report(codes.MISSING_SETTING, "this router has no `route` and no `destination`", self.span)
        names = [route.name for route in self.routes]
        for index, name in enumerate(names):
            if name in names[:index]:
                checker.report(codes.DUPLICATE_ID, f"two routes are named `{name}`", self.routes[index].span_of("name"))
        for name, span in known_triggers(checker.flows(), self):
            if name not in names:
                message = f"the router `{self.id}` has no route `{name}`"
                checker.report(UNKNOWN_ROUTE, message, span, suggest(name, names))

    def branches(self) -> Sequence[Sequence[ProcessorSpec]]:
        return self._expansion

    def build(self, context: Context) -> Router:
        return _Enter()

    @cached_property
    def _expansion(self) -> Sequence[Sequence[ProcessorSpec]]:
        span, prefix = self.span, vars(self).get("id", self.span)
        # This runs after mistakes too, when a name may be unset.
        routes = {vars(route).get("name", f"({index})"): route for index, route in enumerate(self.routes)}
        active = {name: vars(route).get("active") for name, route in routes.items()}
        cases = []
        for name, route in routes.items():
            recipients = tuple(recipient.id for recipient in route.recipients)
            address = _Address(route.span, id=f"{prefix}:route:{name}", route=name, recipients=recipients)
            cases.append(Case(route.span, value=name, steps=(*route.rule, address)))
        targets = [*(recipient for route in self.routes for recipient in route.recipients), *self.destinations]
        steps = [
            _Visit(span, id=f"{prefix}:visit", active=active),
            Route(
                span,
                id=f"{prefix}:routes",
                switch_expr=Spel(Text.written(f"exchangePropertiesMap['{ROUTE_PROPERTY}']", span)),
                cases=tuple(cases),
                otherwise=Otherwise(span, steps=(_Address(span, id=f"{prefix}:direct"),)),
            ),
            Distribute(
                span,
                id=f"{prefix}:send",
                targets=tuple(dict.fromkeys(targets)),
                recipients_expr=Spel(Text.written(f"envelope.stash['{_RECIPIENTS}']", span)),
            ),
        ]
        return [steps]


class _Enter(Router):
    def choose(self, payload: Any, envelope: Envelope) -> int:
        return 0


class _Visitor(Splitter):
    """Makes a copy for each route to visit."""

    def __init__(self, active: dict[str, bool], context: Context) -> None:
        self._active, self._context = active, context

    def split(self, payload: Any, envelope: Envelope) -> Iterable[Message]:
        kind = require_message(payload)["type"]
        if kind in _ROUTED:
            names = [""]
        elif kind != "triggerjob":
            names = [name for name, is_active in self._active.items() if is_active]
        elif (name := payload["name"]) not in self._active:
            routes = excerpt(", ".join(self._active), 300) or "none"
            raise PermanentError(f"the trigger names no route: `{excerpt(name)}`; the routes are {routes}")
        elif not self._active[name]:
            self._context.count("trigger(s) for an inactive route")
            names = []
        else:
            names = [name]
        return [Message(payload, envelope.with_properties({ROUTE_PROPERTY: name})) for name in names]


class _Addresser(Splitter):
    """Makes a copy for each recipient, so that an unknown one costs the others nothing."""

    def __init__(self, route: str | None, recipients: Sequence[str]) -> None:
        self._route, self._recipients = route, recipients

    def split(self, payload: Any, envelope: Envelope) -> Iterable[Message]:
        recipients = self._recipients
        if isinstance(payload, dict) and payload.get("type") in _ROUTED:
            require_message(payload)
            recipients = [payload["destination"]] if payload["type"] == "routed" else payload["destinations"]
            payload = payload["message"]
        elif self._route is None:
            route = envelope.properties.get(ROUTE_PROPERTY)
            raise PermanentError(f"the message is for the route `{route}`, which is no longer in the router")
        if self._route:  # a group's result is a new message
            envelope = envelope.with_properties({ROUTE_PROPERTY: self._route})
        copies = [[name] for name in dict.fromkeys(recipients)] or [[]]
        return [Message(payload, envelope.with_stash({**envelope.stash, _RECIPIENTS: each})) for each in copies]


class _Visit(StepSpec):
    active: dict[str, bool] = setting("Each route's flag.")

    def build(self, context: Context) -> Splitter:
        return _Visitor(self.active, context)


class _Address(StepSpec):
    route: str | None = setting("None for messages that visit no route.", default=None)
    recipients: tuple[str, ...] = setting("The route's.", default=())

    def build(self, context: Context) -> Splitter:
        return _Addresser(self.route, self.recipients)
