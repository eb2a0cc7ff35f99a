"""`adaptation`: the values that tune tasks."""

from typing import Any

from flowlang.sdk import DefinitionSpec, setting
from flowlang_processors.orpg.tasks.ports import NAME


class Adaptation(DefinitionSpec):
    """Values for the tasks that name this block with `adaptationId`.

    An edit reaches each task at its next volume, never in the middle of one. A FORTRAN task gets each value in the
    common variable of the same name.
    """

    noun, skeleton = "adaptation block", 'adaptation { id = "ID"; values = mapOf(...) }'
    example = """
        adaptation { id = "storms"; values = mapOf("floorDbz" to 18.3, "capDbz" to 56.0) }
    """

    id: str = setting("Unique among the adaptation blocks.", **NAME)
    values: dict[str, Any] = setting("Numbers, booleans, texts or lists, by name.")
    number: int | None = setting("For FORTRAN: the id that the task registers it by.", default=None)
