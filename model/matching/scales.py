"""The factors that units put between two files."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from ..errors import InputError
from ..shape import UNITS, Unit, conversion
from .surfaces.surface import Surface

_USUAL: tuple[Unit, ...] = ("mm", "m", "in", "cm")
_MIX_UPS = sorted({conversion(a, b) for a in (*_USUAL, "ft") for b in _USUAL if a != b})
_MIX_UPS += [1 / factor for factor in _MIX_UPS]
_WITH_UNIT = re.compile(rf"([-+.\deE]+) *({'|'.join(UNITS)})")
MAX_TOLERANCE, _MAX_BARE_METRES = 0.1, 0.01  # of the size


class Length(NamedTuple):
    value: float
    unit: Unit | None  # None for the unit of whatever it is a length of

    def to(self, unit: Unit | None) -> float:
        return self.value * conversion(self.unit, unit)


def read_tolerance(given: float | str | None, units: Unit | None = None) -> Length | None:
    """A number in `units`, or text that carries its own, such as `0.1mm`."""
    if given is None:
        return None
    number, own = given, None
    if isinstance(given, str) and (found := _WITH_UNIT.fullmatch(given.strip())):
        number, own = found[1], next(unit for unit in UNITS if unit == found[2])
    try:
        value = float(number)
    except TypeError, ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise InputError(
            f"tolerance must be a positive length, such as 0.1 or 0.1mm, not {str(given)[:40]!r}. "
            f"The units are {', '.join(UNITS)}."
        )
    return Length(value, own or units)


def check_share(tolerance: Length | None, surface: Surface, unit: Unit | None) -> None:
    """Refuse a tolerance under which most shapes would fit. `unit` is the surface's."""
    if tolerance is None:
        return
    length, name = tolerance.to(unit or "mm"), f" {unit}" if unit else ""
    # STEP files are read in metres, and drawn in millimetres.
    most = _MAX_BARE_METRES if (tolerance.unit, unit) == (None, "m") else MAX_TOLERANCE
    if length > most * surface.size:
        raise InputError(
            f"A tolerance of {length:.3g}{name} is too large a share of a shape that is "
            f"{surface.size:.3g}{name} across. Write it with its unit, such as 0.1mm, give `units` "
            f"for files that state none, and keep it under {MAX_TOLERANCE:.0%} of the size."
        )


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


class Ruler(NamedTuple):
    """Writes the lengths of an answer for a person."""

    factor: float
    unit: Unit | None

    @classmethod
    def of(cls, own: Unit | None, wanted: Unit | None) -> Self:
        return cls(conversion(own, wanted), wanted or own)

    def length(self, value: float) -> str:
        return self._with_unit(_digits(value * self.factor))

    def signed(self, value: float) -> str:
        return "+" * bool(value > 0) + self.length(value)

    def area(self, value: float) -> str:
        return self._with_unit(_digits(value * self.factor**2)) + "^2" * bool(self.unit)

    def place(self, point: Sequence[float]) -> str:
        return self._with_unit(f"({', '.join(f'{x * self.factor:.8g}' for x in point)})")

    def _with_unit(self, text: str) -> str:
        return f"{text} {self.unit}" if self.unit else text


def _digits(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 999 else f"{value:.0f}"
