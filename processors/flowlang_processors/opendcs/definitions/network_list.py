"""`networkList`."""

import re

from flowlang.sdk import Checker, SourceFile, Text, call, codes, setting
from flowlang.sdk.tables import report_mangled
from flowlang_processors.opendcs.definitions.common import NAME, Definition


class NetworkList(Definition):
    """A set of platforms, by site or by medium id. A routing spec that names lists takes only their messages."""

    example = """
        networkList {
            id = "basin"
            mediumId("CE10A0F2")
            mediumId("DD20B1E4")
        }
    """

    id: str = setting("What routing specs call it.", **NAME)
    sites: tuple[Text, ...] = call("site", "Every platform at this site.")
    medium_ids: tuple[str, ...] = call("mediumId", "One medium id, which need not belong to a platform.", **NAME)
    file: SourceFile | None = setting("An `.nl` file, with lines of `ADDRESS[:NAME description]`.", default=None)

    def check_alone(self, checker: Checker) -> None:
        if not (file := self.file):
            return
        help = "a line is `ADDRESS:NAME description`, or a comment that starts with `#`"
        if not file.text.strip():
            checker.report(codes.BAD_TABLE, "this list is empty, so no message would pass", file.line_span(1), help)
        for line, medium_id in self.ids_in_file():
            if report_mangled(medium_id, codes.BAD_TABLE, file, line, checker):
                continue
            if not (re.fullmatch(r'[^\s,;"`]+', medium_id) and medium_id.isprintable()):
                checker.report(codes.BAD_TABLE, f"`{medium_id}` is not a medium id", file.line_span(line), help)

    def ids_in_file(self) -> list[tuple[int, str]]:
        text = self.file.text.replace("\ufeff", "") if self.file else ""  # files that were joined keep their marks
        lines = enumerate(map(str.strip, text.split("\n")), start=1)
        return [(number, line.partition(":")[0].strip()) for number, line in lines if line and line[0] != "#"]
