"""What `readMessages` adds to the file poller: a format, and the properties that framing implies."""

import posixpath
from datetime import datetime
from functools import partial
from typing import Any

from flowlang.sdk import Envelope, Message, PermanentError, Transform
from flowlang_processors.files.formats.reader import Format, Reader, Records
from flowlang_processors.files.reading.stream import BLOCK_BYTES
from flowlang_processors.opendcs.framer import Framer
from flowlang_processors.opendcs.framing import Framing, MediumIdSource
from flowlang_processors.opendcs.headers import MAX_MESSAGE_BYTES, MEDIUM_ID_PROPERTY, TIME_PROPERTY


def message_format(framing: Framing, *, gunzip: bool) -> Format:
    says_more = framing.properties() or framing.medium_id_from or framing.file_name_has_time
    reader = partial(_MessageReader, framer=Framer(framing))
    return Format("MESSAGES", reader, _Describer(framing) if says_more else None, gunzip=gunzip)


class _MessageReader(Reader):
    def __init__(self, memo: dict[str, Any], framer: Framer) -> None:
        super().__init__(memo)
        self._framer = framer

    def cut(self, data: bytes, last: bool) -> Records:
        whole, position = self._framer.takes_whole_input, self.memo.get("position", 0)
        if whole and len(data) > MAX_MESSAGE_BYTES:
            raise PermanentError(f"it is one message, of more than {MAX_MESSAGE_BYTES:,} bytes")
        cut = self._framer.cut(data, last, position, more_follows=len(data) >= BLOCK_BYTES // 2)
        if not whole:
            self.memo["position"] = position + cut.used

        def place(index: int) -> str:
            return f"byte {cut.offsets[index] + 1}"

        is_whole = whole and bool(cut.messages)
        return Records(cut.messages, cut.used, None if whole else place, cut.unreadable, whole=is_whole)


class _Describer(Transform):
    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._fixed = framing.properties()

    def apply(self, payload: Any, envelope: Envelope) -> Any:
        framing, properties = self._framing, dict(self._fixed)
        name, rest = posixpath.splitext(envelope.properties.get("fileName", "").removesuffix(".gz"))[0], ""
        if framing.file_name_delimiter:
            name, _, rest = name.partition(framing.file_name_delimiter)
        if framing.medium_id_from:
            from_name = framing.medium_id_from is MediumIdSource.FILE_NAME
            properties[MEDIUM_ID_PROPERTY] = name if from_name else envelope.properties.get("folderName", "")
        if framing.file_name_has_time:
            try:
                properties[TIME_PROPERTY] = datetime.strptime(rest[:14], "%m%d%Y%H%M%S").isoformat() + "Z"
            except ValueError:
                raise PermanentError(f"`{rest}`, in the file's name, is not a time as MMddyyyyHHmmss") from None
        return Message(payload, envelope.with_properties(properties))
