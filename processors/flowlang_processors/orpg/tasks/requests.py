"""`productRequest`: what is to be generated."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from flowlang.sdk import Checker, DefinitionSpec, Settings, block, codes, setting, suggest
from flowlang_processors.orpg.tasks.ports import NAME, Output

Request = dict[str, Any]
# Target angles lie at least 0.4 degrees apart, and are coded in steps of 0.044.
_ANGLE_TOLERANCE = 0.15


class Schedule(Enum):
    ROUTINE = "every time"
    ONE_TIME = "the next time only"
    NEVER = "asks for nothing, so that the product is made only for other requests"


class Window(Settings):
    azimuth: float = setting("The centre's bearing from the radar, in degrees.", minimum=0, maximum=360)
    range_km: float = setting("The centre's distance from the radar.", minimum=0)
    size_km: float = setting("The length of a side.", default=100.0, exclusiveMinimum=0)


class ProductRequest(DefinitionSpec):
    """Asks for a product of a `task`.

    A product that no request names is always generated. Any other is generated only when a request applies, and the
    body is given that request. A task does not run if none of its products is wanted.
    """

    example = """
        linearBuffer { id = "radials" }
        productRequest { id = "lowest"; product = "sweep"; elevation = 1; window { azimuth = 270; rangeKm = 60 } }
        task {
            id = "sweeps"
            timing = ELEVATION
            input { bufferId = "radials"; timing = RADIAL }
            output { product = "sweep" }
            python { file = "sweeps.py"; function = "run" }
        }
    """

    id: str = setting("Unique among the requests. Products carry it as `requestId`.", **NAME)
    product: str = setting("The `product` of a task's output.")
    schedule: Schedule = setting("How often. An edited ONE_TIME request is served again.", default=Schedule.ROUTINE)
    elevation: int | None = setting("Only this elevation, counted from 1. By default, all.", default=None, minimum=1)
    elevation_angle: float | None = setting("Only elevations at this angle.", default=None, minimum=-90, maximum=90)
    window: Window | None = block("window", "The part of the scan that the body should cover.")
    parameters: tuple[float, ...] = setting("Up to six numbers for the body.", default=(), maxItems=6)

    def check(self, checker: Checker) -> None:
        if self.elevation is not None and self.elevation_angle is not None:
            checker.report(codes.CONFLICT, "give `elevation` or `elevationAngle`", self.span_of("elevation_angle"))
        products = [output.product for _, output in checker.in_flows(Output)]
        if self.product not in products:
            message = f"no task has the output `{self.product}`"
            checker.report(codes.UNKNOWN_REFERENCE, message, self.span_of("product"), suggest(self.product, products))

    def as_data(self) -> Request:
        window = self.window
        return {
            "id": self.id,
            "product": self.product,
            "schedule": self.schedule.name,
            "elevation": self.elevation,
            "elevation_angle": self.elevation_angle,
            "window": window and [window.azimuth, window.range_km, window.size_km],
            "parameters": list(self.parameters),
        }


def is_one_time(request: Request) -> bool:
    return bool(request["schedule"] == Schedule.ONE_TIME.name)


def wanted_products(
    products: Iterable[str], requests: list[Request], served: list[Request], properties: Mapping[str, str]
) -> dict[str, list[Request]]:
    """The products to make from data with these properties, each with the requests that apply, if any names it."""
    wanted = {}
    for product in products:
        naming = [request for request in requests if request["product"] == product]
        applying = [request for request in naming if request not in served and _applies(request, properties)]
        if applying or not naming:
            wanted[product] = applying
    return wanted


def _applies(request: Request, properties: Mapping[str, str]) -> bool:
    if request["schedule"] == Schedule.NEVER.name:
        return False
    if "elevation" not in properties:
        return True
    if request["elevation_angle"] is None:
        return request["elevation"] is None or str(request["elevation"]) == properties["elevation"].strip().lstrip("0")
    try:
        return bool(abs(float(properties["elevationAngle"]) - request["elevation_angle"]) < _ANGLE_TOLERANCE)
    except (KeyError, ValueError):
        return False
