"""What a subscriber must remember of its session on the broker."""

from hashlib import blake2b
from pathlib import Path

import msgspec

from flowlang.sdk import Context, TransientError
from flowlang_processors.brokers.mqtt.link import new_client_id
from flowlang_processors.files.storage.local import LocalStorage


class Session(msgspec.Struct, frozen=True):
    """Kept in the processor's folder, not in its keyed state, which `--from-start` empties."""

    client_id: str
    """Random, since two machines may well run the same flow from the same path."""
    topics: frozenset[str] = frozenset()
    """All that the broker may still have us subscribed to."""

    @classmethod
    def load(cls, path: Path) -> "Session":
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls(new_client_id())
        except msgspec.DecodeError:
            raise TransientError(f"{path} is damaged; remove it to start a new session") from None

    def save(self, path: Path) -> None:
        disk, draft = LocalStorage(), str(path.with_suffix(".new"))
        disk.stage(draft, [msgspec.json.encode(self)])
        disk.sync([draft])
        disk.rename(draft, str(path), overwrite=True)
        disk.sync([str(path.parent)])  # with a new client id, what the broker keeps for the old one would be lost


def cluster_client_id(context: Context) -> str:
    """The same on each node, so that the session, and what waits in it, follows the flow."""
    return f"flowlang{blake2b(context.flow_id.encode(), digest_size=7).hexdigest()}"
