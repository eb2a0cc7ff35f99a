"""The step behind `decodeMessages`: read the header, find the platform, and decode."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from flowlang.sdk import DROP, Context, Envelope, PermanentError, Transform, describe
from flowlang_processors.opendcs.decode_messages import ParityErrors
from flowlang_processors.opendcs.definitions.database import Database
from flowlang_processors.opendcs.definitions.platform import Platform, TransportMedium
from flowlang_processors.opendcs.headers import (
    HEADER_PROPERTY,
    MAX_MESSAGE_BYTES,
    MEDIUM_ID_PROPERTY,
    TIME_PROPERTY,
    Header,
    MessageHeader,
    read_header,
)
from flowlang_processors.opendcs.moments import parse_iso
from flowlang_processors.opendcs.samples import Decoded, Place, Station, to_payload
from flowlang_processors.opendcs.sensors import Sensors, Treatment, place_of
from flowlang_processors.opendcs.station import StationDecoder

if TYPE_CHECKING:
    from flowlang_processors.opendcs.decode_messages import DecodeMessages

Owner = tuple[Platform, TransportMedium]
_HAS_DATA = frozenset((b"G", b"?"))


def choose_medium(candidates: Sequence[Owner], header: MessageHeader) -> Owner:
    """Among the media that have a message's id: by kind, then by the platform's version, then by channel."""
    fitting = [each for each in candidates if each[1].type.header is header.kind]
    fitting = fitting or [each for each in candidates if header.kind in (Header.NONE, Header.EDL)]
    if not fitting:
        kind = "" if header.kind is Header.NONE else f"{header.kind.name} "
        raise PermanentError(f"no platform has the {kind}medium id `{header.medium_id}`")
    version = min((platform.expires for platform, _ in fitting if platform.expires > header.time), default=None)
    if version is None:
        raise PermanentError(f"the platform `{fitting[0][0].name}` had expired by the time of this message")
    fitting = [each for each in fitting if each[0].expires == version]
    for channel in (header.channel, None):
        if found := next((each for each in fitting if each[1].channel == channel), None):
            return found
    if header.channel is None:
        return fitting[0]
    channels = " and ".join(str(medium.channel) for _, medium in fitting)
    raise PermanentError(f"`{fitting[0][0].name}` has no medium on channel {header.channel}, only on {channels}")


class Decoder(Transform):
    changes_envelope = False

    def __init__(self, spec: "DecodeMessages", context: Context) -> None:
        self._spec = spec
        self._context = context
        self._database = Database(spec.definitions)
        self._listed = None if spec.medium_ids is None else {each.upper() for each in spec.medium_ids}
        self._window_at = lru_cache(1)(spec.window_at)
        self._since, self._until = spec.window_at(context.clock.now())
        self._treatment = Treatment(
            self._database.groups[spec.presentation_group.lower()] if spec.presentation_group else None,
            not spec.no_limits,
            spec.remove_redundant_data,
            spec.include_measurements,
            warn=cache(lambda text: context.log.warning("%s", text)),
        )
        self._sensors: dict[tuple[int, int | None], Sensors] = {}
        self._by_medium: dict[int, StationDecoder] = {}
        self._by_header: dict[tuple[str | None, int | None, str], StationDecoder] = {}

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        spec, header = self._spec, self._header(payload, envelope)
        if self._listed is not None and header.medium_id not in self._listed:
            return DROP
        if not self._since <= header.time <= self._until:
            # `now` moves on in a flow that keeps running, and a replay must not fall out of its window.
            since, until = self._window_at(envelope.received)
            if not min(since, self._since) <= header.time <= max(until, self._until):
                return DROP
        if header.failure_code != b"G" and not self._admits(header):
            return DROP
        try:
            decoder = self._by_header.get((header.medium_id, header.channel, header.kind._name_)) or self._find(header)
            message = decoder.decode(header) if header.failure_code in _HAS_DATA else self._undecoded(header)
        except PermanentError:
            if not spec.keeps_undecoded:
                raise
            message = self._undecoded(header)
        return message if spec.feeds_formatter else to_payload(message)

    def _header(self, payload: Any, envelope: Envelope) -> MessageHeader:
        if type(payload) is not bytes:
            if not isinstance(payload, str):
                raise PermanentError(f"a message must be bytes or text, but this is {describe(payload)}")
            payload = payload.encode("latin-1", "replace")
        if len(payload) > MAX_MESSAGE_BYTES:
            raise PermanentError(f"this message has {len(payload):,} bytes, and the most is {MAX_MESSAGE_BYTES:,}")
        properties, kind, received = envelope.properties, self._spec.header, envelope.received
        if HEADER_PROPERTY in properties:
            kind = Header.__members__.get(properties[HEADER_PROPERTY].upper(), kind)
        if TIME_PROPERTY in properties:
            received = parse_iso(properties[TIME_PROPERTY]) or received
        header = read_header(kind, payload, received)
        if medium_id := properties.get(MEDIUM_ID_PROPERTY) or self._spec.medium_id:
            header.medium_id = medium_id.upper()
        elif header.medium_id is None:
            raise PermanentError("nothing says whose message this is; set `mediumId` or `mediumIdFrom` in `framing`")
        return header

    def _admits(self, header: MessageHeader) -> bool:
        if header.failure_code != b"?":
            self._context.count("status notice(s)")
            return self._spec.keeps_undecoded
        self._context.count("parity error(s)")
        if self._spec.parity_errors is ParityErrors.DEAD_LETTER:
            raise PermanentError(f"the header of this message from `{header.medium_id}` says that it came damaged")
        return self._spec.parity_errors is ParityErrors.DECODE

    def _find(self, header: MessageHeader) -> StationDecoder:
        candidates = self._database.media.get(header.medium_id or "", ())
        platform, medium = choose_medium(candidates, header)
        if id(medium) not in self._by_medium:
            config = self._database.configs[platform.config.lower()]
            if (script := config.script(self._spec.script or medium.script)) is None:
                raise PermanentError(f"the config `{config.id}` has no script `{self._spec.script}`")
            key = id(script), id(platform) if platform.sensors or platform.properties else None
            if key not in self._sensors:
                self._sensors[key] = Sensors(self._database, platform, script, self._treatment)
            self._by_medium[id(medium)] = StationDecoder(self._sensors[key], platform, medium, self._database)
        if all(each.expiration is None for each, _ in candidates):
            self._by_header[header.medium_id, header.channel, header.kind.name] = self._by_medium[id(medium)]
        return self._by_medium[id(medium)]

    def _undecoded(self, header: MessageHeader) -> Decoded:
        medium_id = header.medium_id or ""
        owners = self._database.media.get(medium_id)
        place = place_of(owners[0][0].site, self._database) if owners else Place(medium_id)
        return Decoded(Station(place, place.id, medium_id, "OTHER"), header, [])
