"""The factors that units put between two files."""

import math

from ..shape import Unit, conversion
from .surfaces.surface import Surface

_USUAL: tuple[Unit, ...] = ("mm", "m", "in", "cm")
_MIX_UPS = sorted({conversion(a, b) for a in (*_USUAL, "ft") for b in _USUAL if a != b})
_MIX_UPS += [1 / factor for factor in _MIX_UPS]


def unit_factor(source: Surface, target: Surface) -> tuple[float, Unit | None]:
    """Target units for each source unit, and the unit assumed where only one file states its own.

    That is the usual unit that brings the two sizes closest, with a leaning to millimetres.
    """
    if bool(source.units) == bool(target.units):
        return conversion(source.units, target.units), None

    def factor(unit: Unit) -> float:
        return conversion(source.units or unit, target.units or unit)

    def mismatch(unit: Unit) -> float:
        return abs(math.log(factor(unit) * source.size / target.size)) - 1.0 * (unit == "mm")

    assumed = min((source.units or target.units or "m", *_USUAL), key=mismatch)
    return factor(assumed), assumed


def mix_up(ratio: float, within: float) -> float | None:
    """The ratio of two usual units that is within a share of this one, if there is one."""
    nearest = min(_MIX_UPS, key=lambda factor: abs(math.log(factor / ratio)))
    return nearest if abs(math.log(nearest / ratio)) <= within else None
