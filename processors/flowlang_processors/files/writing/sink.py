"""The sink behind `writeFiles`: decide which file each message goes to, and hand its bytes to the outbox."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from flowlang.sdk import Batch, Context, Envelope, PermanentError, Sink, TransientError
from flowlang_processors.files.formats import RECORD_PROPERTY
from flowlang_processors.files.formats.encoder import JsonLinesEncoder, Layout
from flowlang_processors.files.storage.local import LocalStorage
from flowlang_processors.files.writing.names import safe_name
from flowlang_processors.files.writing.outbox import Outbox, Part
from flowlang_processors.files.writing.publisher import Publisher
from flowlang_processors.files.writing.targets import Targets

if TYPE_CHECKING:
    from flowlang_processors.files.write_files import WriteFiles

LONGEST_GATHERING_SECONDS = 60


class _Route(NamedTuple):
    name: str
    """Empty if one is to be generated."""
    is_record: bool
    input: str
    """The input file after which the output is named, if it is."""


class _Encoded(NamedTuple):
    key: str | None
    part: Part
    data: bytes
    layout: Layout
    messages: int


class FileSink(Sink):
    def __init__(self, spec: "WriteFiles", context: Context) -> None:
        self._spec = spec
        self._context = context
        self._storage = spec.storage()
        self.remote = self._storage.remote
        self._root = spec.resolve(spec.path)
        self._encoder = spec.make_encoder()
        self._compute_name = spec.output_file_name_expr.bind(context) if spec.output_file_name_expr else None
        self._targets = Targets(self._storage, self._root, self._encoder)
        # What was gathered before an edit of these is completed as it is, and is not added to.
        self._manner = f"{spec.format.name} {spec.character_set.name} {spec.append}"
        self.takes_json_lines = type(self._encoder) is JsonLinesEncoder and bool(spec.output_file_name and spec.append)
        self._input = ""
        self._gathering_since: float | None = None
        self._generated = 0

    @cached_property
    def _outbox(self) -> Outbox:
        outbox = Outbox(self._context.folder, self._context.state, in_cluster=self._context.in_cluster)
        if self._context.from_start:  # what an interrupted run had gathered is coming again, and must not be doubled
            for key in list(outbox.gathering):
                outbox.complete(key)
        return outbox

    @cached_property
    def _publisher(self) -> Publisher:
        return Publisher(self._storage, self._root, self._outbox, self._context.log)

    def write(self, batch: Batch) -> dict[int, PermanentError]:
        if self._outbox.ready:
            self.committed()  # where these records go depends on those before them
        outbox, refusals, encoded = self._outbox, dict[int, PermanentError](), list[_Encoded]()
        with LocalStorage().trying_to("write to", str(outbox.folder)):
            outbox.make_room()
        outbox.more_follows = True
        with self._storage.trying_to("write to", self._root):
            routes = self._route(batch, refusals)
            for route, indexes in routes.items():
                key = f"{route.input}\n{route.name}\n{self._manner}" if self._gathers(route) else None
                for group in [indexes] if key else [[index] for index in indexes]:
                    try:
                        part = (key and outbox.gathering.get(key)) or self._new_part(route, gathers=bool(key))
                        encoded.append(_Encoded(key, part, *self._encode(batch, group, route, part, refusals)))
                    except PermanentError as error:
                        refusals.update(dict.fromkeys(group, error))
        for key, part, data, layout, count in encoded:  # nothing is kept until nothing can fail
            if count:
                part.layout = layout
                outbox.add(key, part, data, count)
        if routes:
            self._complete_what_has_ended(list(routes)[-1], len({route.input for route in routes}) > 1)
        return refusals

    def finish(self) -> None:
        self._outbox.more_follows = False
        self._complete_all()

    def _complete_all(self) -> None:
        for key in list(self._outbox.gathering):
            self._complete(key)
        self._gathering_since = None

    def flush(self) -> None:
        outbox = self._outbox
        if self._spec.append:
            self._complete_all()
        with LocalStorage().trying_to("write to", str(outbox.folder)):
            outbox.flush(self._publisher.destination)

    def committed(self) -> None:
        self._targets.forget()
        with self._storage.trying_to("write to", self._root):
            self._publisher.publish()

    def waiting(self) -> int:
        ready = sum(part.count for round in self._outbox.ready for part in round.parts)
        return ready + sum(part.count for part in self._outbox.gathering.values())

    def close(self) -> None:
        self._storage.close()

    def _route(self, batch: Batch, refusals: dict[int, PermanentError]) -> Mapping[_Route, Sequence[int]]:
        if not len(batch):
            return {}
        spec = self._spec
        if spec.output_file_name and spec.append and not self._encoder.is_document:
            return {_Route(spec.output_file_name, False, ""): range(len(batch))}
        if not self._compute_name and (shared := batch.shared_envelope()):
            with suppress(PermanentError):
                return {self._route_of(None, shared[0]): range(len(batch))}
        routes: dict[_Route, list[int]] = {}
        by_file: dict[tuple[str, str], list[int]] = {}  # the messages for one file stay together, in their order
        for index, (payload, envelope) in enumerate(batch):
            try:
                route = self._route_of(payload, envelope)
            except PermanentError as error:
                refusals[index] = error
            else:
                if (indexes := by_file.get(file := (route.name, route.input))) is None:
                    indexes = by_file[file] = routes[route] = []
                indexes.append(index)
        return routes

    def _route_of(self, payload: Any, envelope: Envelope) -> _Route:
        spec, properties = self._spec, envelope.properties
        is_record = RECORD_PROPERTY in properties
        if self._compute_name:
            return _Route(safe_name(self._compute_name(payload, envelope)), is_record, "")
        if envelope.fragment and "filePath" in properties and not (spec.overwrite or isinstance(payload, bytes)):
            is_record = True  # a step has split the file, as a reader would have
        if spec.output_file_name or "fileName" not in properties:
            return _Route(spec.output_file_name or "", is_record, "")
        return _Route(
            safe_name(properties["fileName"]), is_record, "" if spec.append else properties.get("filePath", "")
        )

    def _gathers(self, route: _Route) -> bool:
        """Whether messages share a file, rather than each being one."""
        return self._spec.append or route.is_record or not (self._encoder.is_document or self._spec.overwrite)

    def _new_part(self, route: _Route, *, gathers: bool) -> Part:
        spec, name = self._spec, route.name or self._generated_name()
        packed = spec.packs(name)
        try:
            self._targets.admit(name, computed=not spec.output_file_name, replaces=spec.overwrite)
            if spec.append:
                layout, floor = self._targets.for_appending(name, packed=packed)
            else:
                layout, floor = self._encoder.many if gathers else self._encoder.single, 0
        except PermanentError as error:
            if spec.output_file_name:
                raise TransientError(str(error)) from None  # no message is at fault
            raise
        return Part(name, layout, spec.append, spec.overwrite, packed, floor)

    def _generated_name(self) -> str:
        ending = self._encoder.extension + (".gz" if self._spec.gzip else "")
        if self._spec.append:
            return safe_name(self._context.flow_id) + ending
        self._generated += 1
        time = datetime.fromtimestamp(self._context.clock.now(), UTC)
        return f"{time:%Y%m%dT%H%M%S}Z-{self._generated:08}-{os.urandom(4).hex()}{ending}"

    def _encode(
        self, batch: Batch, indexes: Sequence[int], route: _Route, part: Part, refusals: dict[int, PermanentError]
    ) -> tuple[bytes, Layout, int]:
        if batch.json_lines is not None:
            return batch.json_lines, part.layout, len(batch)
        payloads = batch.payloads if len(indexes) == len(batch) else [batch.payloads[index] for index in indexes]
        try:
            return *self._encoder.encode(payloads, part.layout, as_lines=route.is_record), len(payloads)
        except PermanentError:
            accepted = dict(zip(indexes, payloads, strict=True))

        def refuse_those_unfit_for(layout: Layout) -> list[Any]:
            for index, payload in list(accepted.items()):
                try:
                    self._encoder.encode([payload], layout, as_lines=route.is_record)
                except PermanentError as error:
                    refusals[index] = error
                    del accepted[index]
            return list(accepted.values())

        payloads = refuse_those_unfit_for(part.layout)
        if (layout := self._encoder.layout_for(payloads, part.layout)) != part.layout:
            payloads = refuse_those_unfit_for(layout)  # a row that is good alone may not fit its neighbours' columns
        return *self._encoder.encode(payloads, layout, as_lines=route.is_record), len(payloads)

    def _complete_what_has_ended(self, latest: _Route, several: bool) -> None:
        """An output that is named after its input ends with it. One from a source that never pauses ends in time."""
        if several or latest.input != self._input:
            self._input = latest.input
            for key in list(self._outbox.gathering):
                if not key.startswith(("\n", f"{latest.input}\n")):
                    self._complete(key)
        now = self._context.clock.monotonic()
        if self._gathering_since is None or latest.is_record:
            self._gathering_since = now
        elif now - self._gathering_since > LONGEST_GATHERING_SECONDS:
            self.finish()

    def _complete(self, key: str) -> None:
        part = self._outbox.complete(key)
        if part.count == 1 and self._compute_name and self._encoder.is_document and not part.append:
            part.layout = self._encoder.single  # a record with a file to itself
