"""The `formatOptions` block."""

import re
from dataclasses import dataclass
from typing import Self

from flowlang.sdk import Checker, Mistake, Settings, SettingValue, Span, Text, codes, setting, suggest
from flowlang_processors.opendcs.formats import OutputFormat
from flowlang_processors.opendcs.java_time import DatePattern

PLACEHOLDER = re.compile(r"\{(\w*)(?::([^{}]*))?\}")
_PLACEHOLDERS = ("site", "mediumId", "time", "now", "sequence")


@dataclass(frozen=True)
class NameTemplate(SettingValue):
    expects = 'a name such as "{site}-{time:yyyyMMddHHmmss}.txt"'

    text: str

    @classmethod
    def from_flow(cls, value: Text, span: Span, checker: Checker) -> Self:
        for found in PLACEHOLDER.finditer(value):
            if found[1] not in _PLACEHOLDERS:
                help = suggest(found[1], _PLACEHOLDERS)
                raise Mistake(codes.BAD_VALUE, f"a name cannot have `{found[0]}`", value.span(*found.span()), help)
            if found[2]:
                DatePattern.from_flow(value.part(*found.span(2)), span, checker)
        return cls(str(value))


_F = OutputFormat
_FORMATS_OF = {
    **dict.fromkeys(("dot_a_only", "seconds", "century", "use_nesdis_id", "full_shef_code"), (_F.SHEF,)),
    "default_shef_code": (_F.SHEF,),
    "delimiter": (_F.HUMAN_READABLE, _F.CSV, _F.EMIT_ASCII, _F.EMIT_ORACLE, _F.TRANSMIT_MONITOR, _F.HYDSTRA),
    "time_format": (_F.HUMAN_READABLE, _F.CSV, _F.EMIT_ORACLE),
    "data_type_standard": (_F.HUMAN_READABLE, _F.CSV, _F.EMIT_ORACLE, _F.KISTERS_ZRXP),
    **dict.fromkeys(("data_types", "missing", "no_header", "header_every_message"), (_F.CSV,)),
    **dict.fromkeys(("include_site_name", "omit_trailing_blanks"), (_F.CSV,)),
    **dict.fromkeys(("cwms_version", "cwms_parameters"), (_F.TIME_SERIES, _F.HYDRO_JSON, _F.TS_IMPORT)),
    **dict.fromkeys(("before", "after"), tuple(each for each in _F if each.is_text)),
}


class FormatOptions(Settings):
    """The details of an output format."""

    site_name_type: str | None = setting('Show sites by their names of this type, such as "usgs".', default=None)
    before: str = setting("Text to put before each message's output.", default="")
    after: str = setting("Text to put after each message's output.", default="")
    file_name: NameTemplate | None = setting(
        "Names the file that `writeFiles` puts each message in, from `{site}`, `{mediumId}`, `{time:pattern}`,"
        " `{now:pattern}` and `{sequence}`.",
        default=None,
    )
    dot_a_only: bool = setting("For SHEF: write no `.E` lines.", default=False, name="dotAOnly")
    seconds: bool = setting("For SHEF: times have seconds.", default=True)
    century: bool = setting("For SHEF: years have four digits.", default=False)
    use_nesdis_id: bool = setting("For SHEF: give the medium id in place of the site.", default=False)
    full_shef_code: bool = setting("For SHEF: fill each code up to seven letters.", default=False)
    default_shef_code: str = setting("For SHEF: what fills it.", default="xxIRZZZ", minLength=7, maxLength=7)
    delimiter: str | None = setting("What stands between columns.", default=None, minLength=1)
    time_format: DatePattern | None = setting("For tables and EMIT_ORACLE: how times are written.", default=None)
    data_type_standard: str | None = setting(
        "Whose codes name the sensors. By default SHEF's, but in CSV each sensor's first data type.", default=None
    )
    data_types: tuple[str, ...] = setting("For CSV: the codes of the columns. By default, every sensor.", default=())
    missing: str = setting("For CSV: what stands for a sample with no value.", default="")
    no_header: bool = setting("For CSV: write no header.", default=False)
    header_every_message: bool = setting("For CSV: repeat the header for each message.", default=True)
    include_site_name: bool = setting("For CSV: start each row with the site.", default=True)
    omit_trailing_blanks: bool = setting("For CSV: leave out the empty cells at the end of a row.", default=False)
    cwms_version: str = setting("The last part of CWMS ids, for sensors with no `CwmsVersion`.", default="raw")
    cwms_parameters: dict[str, str] | None = setting("More CWMS parameters, by SHEF code.", default=None)

    def time_pattern(self, default: str) -> str:
        return self.time_format.text if self.time_format else default

    def check_for(self, output_format: OutputFormat, checker: Checker) -> None:
        for name, declared in self.declared().items():
            if self.is_given(declared.attribute) and not applies(declared.attribute, output_format):
                message = f"`{name}` does not apply to the format {output_format.name}"
                help = f"it is for {', '.join(each.name for each in _FORMATS_OF[declared.attribute])}"
                checker.report(codes.CONFLICT, message, self.span_of(declared.attribute), help)


def applies(attribute: str, output_format: OutputFormat) -> bool:
    return output_format in _FORMATS_OF.get(attribute, (output_format,))
