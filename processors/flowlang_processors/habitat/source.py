"""The running `receiveFromHabitat`."""

from collections.abc import Generator, Iterator, Sequence
from importlib.metadata import entry_points

from flowlang.sdk import Context, Failover, Fetched, Source, StartError, TransientError, Unreadable, root_cause, to_json
from flowlang_processors.habitat.feed import Feed
from flowlang_processors.habitat.receive import Endpoint, ReceiveFromHabitat
from flowlang_processors.habitat.translator import Translator
from flowlang_processors.habitat.transport import (
    ENTRY_POINT_GROUP,
    Delta,
    Frame,
    MalformedFrame,
    Snapshot,
    Subscription,
    Transport,
)

_FIRST_REFRESH_PAUSE_SECONDS = 1.0
_LONGEST_REFRESH_PAUSE_SECONDS = 60.0


class HabitatSource(Source):
    can_reread = False
    gives_data = True

    def __init__(self, spec: ReceiveFromHabitat, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._queries = {hinted.query.id: hinted for hinted in spec.queries()}
        self._unanswered = set(self._queries)
        self._failover = Failover(spec.endpoints)
        self._reported: dict[str, str | None] = {}
        self._next_refresh = context.clock.monotonic()
        self._refresh_pause = _FIRST_REFRESH_PAUSE_SECONDS

    def open(self) -> None:
        name = self._spec.transport
        try:
            self._transport: Transport = entry_points(group=ENTRY_POINT_GROUP)[name].load()()
        except Exception as error:
            raise StartError(f"cannot load the Habitat transport `{name}`: {root_cause(error)}") from error
        if self._spec.tls:
            self._spec.tls.client_context()  # so that a bad certificate refuses the start, not each connection

    def read(self) -> Iterator[Fetched]:
        if self._context.once and not self._unanswered:
            return
        has_connected = False
        try:
            for fetched in self._failover.read(self._read_from):
                if fetched.batch or fetched.unreadable or not has_connected:
                    has_connected = True
                    yield fetched
        except TransientError:
            if has_connected:
                self._context.set_status("not connected")
            raise

    def interrupt(self) -> None:
        self._transport.interrupt()

    def _read_from(self, endpoint: Endpoint) -> Iterator[Fetched]:
        while (yield from self._read_connection(endpoint)):
            self._context.log.info("fetching new snapshots for a step that needs them")

    def _read_connection(self, endpoint: Endpoint) -> Generator[Fetched, None, bool]:
        """Gives true if it ends in order to get new snapshots."""
        feed = Feed(self._context)
        translator = Translator(self._queries, feed)
        try:
            for frames in self._transport.stream(self._subscription(endpoint)):
                if feed.snapshots_wanted and self._may_refresh():
                    return True
                unreadable, fault = self._translate(frames, translator)
                idle = f"; {len(translator.refusals)} of {len(self._queries)} queries refused"
                self._context.set_status(f"connected to {endpoint}{idle if translator.refusals else ''}")
                yield Fetched(feed.take(), unreadable=unreadable)
                if self._context.stopping.is_set() or (self._context.once and not self._unanswered):
                    return False
                if fault:
                    raise fault
            raise TransientError("it closed the connection")
        except (TransientError, OSError) as error:
            if self._context.stopping.is_set():
                return False
            if isinstance(error, OSError):
                raise TransientError(root_cause(error)) from error
            raise

    def _may_refresh(self) -> bool:
        """Ever more rarely, since a filter that drops snapshots makes a step ask without end."""
        now = self._context.clock.monotonic()
        if now < self._next_refresh:
            return False
        self._next_refresh = now + self._refresh_pause
        self._refresh_pause = min(2 * self._refresh_pause, _LONGEST_REFRESH_PAUSE_SECONDS)
        return True

    def _translate(self, frames: Sequence[Frame], translator: Translator) -> tuple[list[Unreadable], Exception | None]:
        """Take the frames up to the first malformed one, so that the good ones before it are still delivered."""
        once = self._context.once
        unreadable: list[Unreadable] = []
        for frame in frames:
            if once and frame.id in self._queries and frame.id not in self._unanswered:
                continue
            try:
                translator.take(frame)
            except MalformedFrame as fault:
                return unreadable, fault
            if isinstance(frame, Delta):
                continue
            self._unanswered.discard(frame.id)
            refusal = translator.refusals.get(frame.id)
            if once and refusal:  # a dead letter, so that the run does not end as if it had read everything
                query = to_json(self._queries[frame.id].query).decode()
                unreadable.append(Unreadable(query, f"the query `{frame.id}` gives no data: {refusal}"))
            else:
                self._report(frame, refusal)
        return unreadable, None

    def _report(self, frame: Frame, problem: str | None) -> None:
        """Log why a query gives no data, when that changes, and not again at each connection."""
        if not problem and isinstance(frame, Snapshot) and not any(each.values for each in frame.columns.values()):
            problem = f"no record matches the key `{self._queries[frame.id].query.key}`"
        if problem and problem != self._reported.get(frame.id):
            self._context.log.warning("the query `%s` gives no data: %s", frame.id, problem)
        self._reported[frame.id] = problem

    def _subscription(self, endpoint: Endpoint) -> Subscription:
        spec = self._spec
        return Subscription(
            endpoint.host,
            endpoint.port,
            spec.username,
            [hinted.query for hinted in self._queries.values()],
            spec.connection_timeout_millis / 1000,
            spec.receive_timeout_millis / 1000,
            spec.use_encrypted_connection or spec.tls is not None,
            spec.tls,
        )
