"""How large a model is in a scan, where one of the two files, or both, states no unit."""

from typing import NamedTuple

from ...matching import Surface
from ...shape import Unit, conversion
from .scene import Scene

_SMALLEST = 5.0  # in spacings of the scan
_LARGEST = 5.0  # in extents of all that is on the table or floor


class Scale(NamedTuple):
    factor: float  # the scan's units for each of the model's
    scan_units: Unit | None  # as stated or assumed
    model_units: Unit | None


def scales(scene: Scene, models: list[Surface]) -> list[Scale | None]:
    """For each, the first of the usual readings at which it could be seen, if there is one.

    A file that states no unit has the other's, or else is in millimetres or metres. Those differ
    a thousandfold, so at most one of them is plausible.
    """
    foreground, stated = scene.foreground, scene.summary["units"]
    least = _SMALLEST * foreground.spacing
    most = _LARGEST * 2 * float(foreground.surfels.points.var(axis=0).sum() * 3) ** 0.5

    def scale(model: Surface) -> Scale | None:
        shared = stated or model.units
        for scan_units, model_units in (
            (shared, shared),
            ("m", "mm"),
            ("mm", "m"),
            ("m", "m"),
            ("mm", "mm"),
        ):
            units = stated or scan_units, model.units or model_units
            factor = conversion(units[1], units[0])
            if least <= factor * model.size <= most:
                return Scale(factor, *units)
        return None

    return [scale(model) for model in models]
