"""A data message, made from the metadata of an ODIM file."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from flowlang.sdk import PermanentError
from flowlang_processors.baltrad.messages import BaltradMessage, require_message
from flowlang_processors.core.values import excerpt

_REQUIRED = ("object", "date", "time", "source")
_STAND_INS = ("WMO", "RAD", "WIGOS", "PLC", "ORG", "CTY")
_NODE_NAME = re.compile(r"[a-z]{5}")


def data_message(metadata: dict[str, Any], path: str | None, nodes: Mapping[str, str]) -> BaltradMessage:
    for name in _REQUIRED:
        if metadata.get(name, "") == "":
            raise PermanentError(f"it is HDF5, but has no `/what/{name}`")
    date, time, source = str(metadata["date"]), str(metadata["time"]).zfill(6), str(metadata["source"])
    if odim_time(date, time) is None:
        raise PermanentError(f"its date and time, `{excerpt(date)}` and `{excerpt(time)}`, are not YYYYMMDD and HHMMSS")
    pairs = (part.partition(":") for part in re.split("[,;]", source))
    identifiers = {key.strip().upper(): value.strip() for key, _, value in pairs if value.strip()}
    facts = {
        "type": "data",
        "path": path,
        "node": _node(identifiers, nodes) or source,
        "object": str(metadata["object"]).upper(),
        "date": date,
        "time": time,
        "source": source,
        "identifiers": identifiers,
    }
    return require_message(facts | {name: value for name, value in metadata.items() if name not in facts})


def odim_time(date: object, time: object) -> float | None:
    """Seconds since 1970, or None if these are not YYYYMMDD and HHMMSS."""
    return _seconds(f"{date}T{time}")


@lru_cache(maxsize=256)  # a rule asks several times for each file
def _seconds(written: str) -> float | None:
    if not re.fullmatch(r"[1-8][0-9]{7}T[0-9]{6}", written):
        return None
    try:
        return datetime.fromisoformat(written).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


def odim_date_and_time(seconds: float) -> tuple[str, str]:
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment:%Y%m%d}", f"{moment:%H%M%S}"


def _node(identifiers: Mapping[str, str], nodes: Mapping[str, str]) -> str | None:
    for key, value in identifiers.items():
        if listed := nodes.get(f"{key}:{value}"):
            return listed
    if "NOD" in identifiers:
        return identifiers["NOD"].lower()
    if _NODE_NAME.fullmatch(identifiers.get("PLC", "")):  # KNMI's habit
        return identifiers["PLC"]
    # Zeros mean that the radar has no such number.
    return next((identifiers[key] for key in _STAND_INS if identifiers.get(key, "").strip("0")), None)
