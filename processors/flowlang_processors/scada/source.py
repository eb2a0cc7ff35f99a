"""The running `receiveFromOpcUa`."""

import os
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

from asyncua import ua
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from flowlang.sdk import Context, Failover, Fetched, Idle, Source, TransientError, Unreadable, Url, root_cause
from flowlang_processors.habitat.feed import Feed
from flowlang_processors.scada.readings import FIELDS, Readings, follows_a_gap, status_name
from flowlang_processors.scada.receive_from_opc_ua import ReceiveFromOpcUa
from flowlang_processors.scada.security import Security
from flowlang_processors.scada.session import Session

T = TypeVar("T")

_WAIT_SECONDS = 0.1
_MOST_TAGS_NAMED = 10
_LOGIN = ("BadUserAccessDenied", "BadIdentityTokenRejected", "BadIdentityTokenInvalid")
_NO_SUCH_VARIABLE = ("BadNodeIdUnknown", "BadNodeIdInvalid", "BadAttributeIdInvalid", "BadNotReadable", _LOGIN[0])


class OpcUaSource(Source):
    can_reread = False
    gives_data = True

    def __init__(self, spec: ReceiveFromOpcUa, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._query_id = spec.query_id or spec.id
        self._names = [name for name, _ in spec.tags]
        self._security = Security(spec.certificates, spec.mode, context.clock) if spec.certificates else None
        self._failover = Failover(spec.endpoints)
        self._reported: list[Unreadable] = []
        self._has_warned_of_gaps = False
        self._has_connected = False

    def read(self) -> Iterator[Fetched | Idle]:
        self._has_connected = False
        try:
            yield from self._failover.read(self._read_from)
        except TransientError:
            if self._has_connected:
                self._context.set_status("not connected")
            raise

    def _read_from(self, endpoint: Url) -> Iterator[Fetched | Idle]:
        context, feed = self._context, Feed(self._context)
        session = Session(endpoint, self._spec, self._security, context.clock)
        try:
            self._call(session.connect())
            readings, refusals = self._first_readings(session)
            feed.add_snapshot(self._query_id, FIELDS, list(readings.rows))
            self._has_connected = True
            context.set_status(f"connected to {endpoint}")
            if context.once:  # refusals are dead letters, so that the run does not end as if it had read everything
                yield Fetched(feed.take(), unreadable=refusals)
                return
            self._report(refusals)
            yield Fetched(feed.take())
            while not context.stopping.is_set():
                changes = self._call(session.changes(_WAIT_SECONDS))
                self._note_gaps([index for index, value in changes if follows_a_gap(value)])
                for delta in (deltas := readings.deltas(changes)):
                    feed.add_delta(self._query_id, delta)
                yield Fetched(feed.take()) if deltas else Idle(0.001)
        finally:
            context.run_async(session.close())

    def _first_readings(self, session: Session) -> tuple[Readings, list[Unreadable]]:
        """Read before subscribing, so that no change is older than the snapshot."""
        values = self._call(session.read([tag for _, tag in self._spec.tags]))
        refused = {
            index: value.StatusCode
            for index, value in enumerate(values)
            if value.StatusCode and status_name(value.StatusCode.value) in _NO_SUCH_VARIABLE
        }
        if not self._context.once:
            refused |= self._call(session.subscribe())
        refusals = []
        for index, status in sorted(refused.items()):
            values[index] = ua.DataValue(StatusCode=status)  # its value would never be brought up to date
            name = self._names[index]
            refusals.append(Unreadable(name, f"the tag `{name}` gives no data ({status_name(status.value)})"))
        if refusals and len(refusals) == len(values) and not self._context.once:
            raise TransientError(f"it refuses every tag: {refusals[0].reason}")
        return Readings(self._names, values), refusals

    def _report(self, refusals: list[Unreadable]) -> None:
        if refusals != self._reported:
            for refusal in refusals[:_MOST_TAGS_NAMED]:
                self._context.log.warning("%s", refusal.reason)
            if len(refusals) > _MOST_TAGS_NAMED:
                self._context.log.warning("%d more tags give no data", len(refusals) - _MOST_TAGS_NAMED)
        self._reported = refusals

    def _note_gaps(self, indexes: list[int]) -> None:
        if not indexes:
            return
        self._context.count("overflow(s) of the server's queues", len(indexes))
        if not self._has_warned_of_gaps:
            self._has_warned_of_gaps = True
            self._context.log.warning("the server dropped changes of `%s`; raise `queueSize`", self._names[indexes[0]])

    def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            return self._context.run_async(coroutine)
        except (OSError, ValueError, UaError) as error:
            raise TransientError(_reason(error)) from error


def _reason(error: Exception) -> str:
    if isinstance(error, UaStatusCodeError):
        name = status_name(error.code)
        if name in _LOGIN:
            return f"it refused the login ({name})"
        if name.startswith(("BadCertificate", "BadSecurityChecks")):
            return f"it refused our certificate ({name}); add that to the server's trusted ones"
        return f"it answered {name}"
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, ConnectionError):
        return os.strerror(error.errno) if error.errno else "it closed the connection"
    return root_cause(error) if isinstance(error, OSError) else f"its answer could not be used: {root_cause(error)}"
