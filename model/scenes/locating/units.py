"""How large a model is in a scan, where one of the two files, or both, states no unit."""

import math
from itertools import product
from typing import NamedTuple

from ...matching import Surface
from ...shape import Unit, conversion

_USUAL: tuple[Unit, ...] = ("m", "mm")


class Scale(NamedTuple):
    factor: float  # the scan's units for each of the model's
    scan_units: Unit | None  # as stated or assumed
    model_units: Unit | None


def scales(
    stated: Unit | None, least: float, most: float, models: list[Surface]
) -> list[Scale | None]:
    """For each, the reading that gives it a size from `least` to `most` in the scan, if any does.

    A file that states no unit has the other's, or else is in millimetres or metres. Those differ
    a thousandfold, so that a scan seldom has room for both.
    """

    def scale(model: Surface) -> Scale | None:
        shared = stated or model.units
        guesses = [(shared, shared), *product(_USUAL, _USUAL)]
        pairs = [(stated or ours, model.units or theirs) for ours, theirs in guesses]
        readings = [Scale(conversion(theirs, ours), ours, theirs) for ours, theirs in pairs]
        best = min(
            readings, key=lambda r: abs(math.log((r.factor * model.size) ** 2 / least / most))
        )
        return best if least <= best.factor * model.size <= most else None

    return [scale(model) for model in models]
