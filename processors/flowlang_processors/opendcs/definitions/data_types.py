"""`dataTypeTable`, and the equivalences that need none."""

from collections.abc import Sequence

from flowlang.sdk import call, setting
from flowlang.sdk.settings import Settings
from flowlang_processors.opendcs.definitions.common import EPA, SHEF, DataType, Definition

HYDSTRA = "hydstra-code"
_EPA_CODES = {"HG": "00065", "PC": "00045", "PA": "00047", "QR": "00061", "TA": "00020", "TW": "00010", "WC": "00095"}
# Those that a new OpenDCS database has for SHEF codes. More would change what its formats print.
_BUILT_IN: Sequence[Sequence[DataType]] = (
    *((DataType(SHEF, shef), DataType(EPA, epa)) for shef, epa in _EPA_CODES.items()),
    (DataType(SHEF, "VB"), DataType(EPA, "70969"), DataType(HYDSTRA, "300")),
)


class Equivalence(Settings):
    types: tuple[DataType, ...] = setting("Data types that mean the same.", minItems=2)


class DataTypeTable(Definition):
    """Data types that mean the same. A sensor that has one of them gets the others, for standards that it lacks."""

    example = """
        dataTypeTable { equivalent(listOf("HP", "EPA-Code:00062", "cwms:Elev-Pool")) }
    """

    equivalences: tuple[Equivalence, ...] = call("equivalent", "A list of data types that mean the same.")


class DataTypes:
    def __init__(self, tables: Sequence[DataTypeTable]) -> None:
        groups = [each.types for table in tables for each in table.equivalences]
        self._equivalents: dict[tuple[str, str], list[DataType]] = {}
        for group in groups or _BUILT_IN:
            for each in group:
                self._equivalents.setdefault(each.key, []).extend(group)

    def completed(self, own: Sequence[DataType]) -> dict[str, str]:
        """A code for each standard, the sensor's own first."""
        codes: dict[str, str] = {}
        for each in (*own, *(other for one in own for other in self._equivalents.get(one.key, ()))):
            codes.setdefault(each.standard, each.code)
        return codes
