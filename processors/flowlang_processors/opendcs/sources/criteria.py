"""The search criteria of an LRGS."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from flowlang.sdk import Checker, Code, SettingValue, Span, Text, suggest
from flowlang_processors.opendcs.moments import Moment

BAD_CRITERIA = Code("L001", "a search criterion that an LRGS does not have, or a value that does not fit it")

_WORD = (r"[!-~]+", "one word")
_SWITCH = (r"(?i)true|false|yes|no|on|off", "`true` or `false`")
_FILTER = (r"(?i)[ARO][a-z]*", "`A` to accept, `R` to reject or `O` for only these")
_OLD_FILTER = (r"(?i)[AROYN][a-z]*", _FILTER[1])  # these also take `Y` and `N`
_TIMES = {"DRS_SINCE", "DRS_UNTIL", "DAPS_SINCE", "DAPS_UNTIL"}
_VALUES = {
    "DCP_ADDRESS": _WORD,
    "DCP_NAME": _WORD,
    "NETWORKLIST": _WORD,
    "SOURCE": _WORD,
    "CHANNEL": (
        r"[|&]? *\d{1,4}|\d{1,4}-\d{1,4}",
        "a number, after `|` to add it to the addresses or `&` to restrict them",
    ),
    "SPACECRAFT": (r"(?i)[EWA][a-z]*", "`E` or `W`"),
    "BAUD": (r"\d+([ ,]+\d+)*", "rates such as `300 1200`"),
    "SEQUENCE": (r"\d+ +\d+", "the first number and the last"),
    "PARITY_ERROR": _FILTER,
    **dict.fromkeys(("DAPS_STATUS", "RETRANSMITTED", "ELECTRONIC_MAIL", "GLOB_BUL", "DCP_BUL"), _OLD_FILTER),
    "ASCENDING_TIME": _SWITCH,
    "RT_SETTLE_DELAY": _SWITCH,
    "SINGLE": _SWITCH,
}
_ALIASES = {
    "LRGS_SINCE": "DRS_SINCE",
    "LRGS_UNTIL": "DRS_UNTIL",
    "NETWORK_LIST": "NETWORKLIST",
    "DCPADDRESS": "DCP_ADDRESS",
    **{keyword.replace("_", ""): keyword for keyword in _TIMES},
    "LRGSSINCE": "DRS_SINCE",
    "LRGSUNTIL": "DRS_UNTIL",
}
_LINE = re.compile(r"^[^\S\n]*([^#\s:][^:\n]*?)[^\S\n]*(?::[^\S\n]*(.*?))?[^\S\n]*$", re.MULTILINE)
_ONE: dict[str, Any] = {"type": ["string", "integer", "boolean"]}


@dataclass(frozen=True)
class Criteria(SettingValue):
    schema: ClassVar[Mapping[str, Any]] = {
        "type": ["string", "object"],
        "additionalProperties": {"type": [*_ONE["type"], "array"], "items": _ONE},
    }
    expects = "lines of `KEYWORD: value`, or a `mapOf` from keywords to values or lists of them"

    lines: tuple[str, ...] = ()
    """Those that go to the server as they are."""
    since: Moment | None = None
    until: Moment | None = None
    single: bool = False

    @classmethod
    def from_flow(cls, value: Text | dict[str, Any], span: Span, checker: Checker) -> Self:
        lines, times, single = [], {}, False
        for name, text in _pairs(value, span):
            keyword = _ALIASES.get(name.upper(), name.upper())
            pattern, expects = _VALUES.get(keyword, ("", Moment.expects))
            if keyword not in _VALUES and keyword not in _TIMES:
                help = suggest(keyword, [*_VALUES, *sorted(_TIMES)])
                checker.report(BAD_CRITERIA, f"an LRGS has no criterion `{name}`", name.span(), help)
            elif not (re.fullmatch(pattern, text) if pattern else Moment.parse(text, text.folder)):
                where = (text or name).span()
                checker.report(BAD_CRITERIA, f"`{text}` does not fit `{keyword}`", where, f"expected {expects}")
            elif keyword.startswith("DRS_"):
                times[keyword] = Moment.parse(text, text.folder)
            elif keyword == "SINGLE":
                single = text.lower() in ("true", "yes", "on")
            elif keyword != "ASCENDING_TIME":  # always asked for, since going on after a break depends on it
                words = " ".join(text.split())
                is_letter = _VALUES.get(keyword) in (_FILTER, _OLD_FILTER)  # the server takes only a capital
                lines.append(f"{keyword}: {words[0].upper() if is_letter else words}")
        return cls(tuple(lines), times.get("DRS_SINCE"), times.get("DRS_UNTIL"), single)


def _pairs(value: Text | dict[str, Any], span: Span) -> Iterator[tuple[Text, Text]]:
    def placed(item: object) -> Text:
        return item if isinstance(item, Text) else Text.written(str(item), span)

    if isinstance(value, dict):
        for name, items in value.items():
            yield from ((placed(name), placed(item)) for item in (items if isinstance(items, list) else [items]))
    else:
        for line in _LINE.finditer(value):
            yield value.part(*line.span(1)), value.part(*line.span(2)) if line[2] else placed("")
