"""Units as files spell them, and coordinates that are not lengths."""

import re

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..shape import METRES, Unit
from .encoding import decode

_SPELLINGS: dict[Unit, str] = {
    "um": "[uµμ]m|microns?|micromet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "km": "km|kilomet(?:er|re)s?",
    "m": "m|met(?:er|re)s?",
    "us-ft": "us[-_ ]?(?:survey[_ ])?(?:ft|foot|feet)|ftus|foot_us",
    "ft": "ft|foot|feet",
    "in": "in|inch(?:es)?",
}
_ANY = "|".join(_SPELLINGS.values())
_STATEMENT = re.compile(
    rf"\bunits?\b[ \t:=,;\"]+(?:are |in )?({_ANY})[\"., \t;]*(?:[\r\n]|$)|uses ({_ANY}) as units"
)


def named_unit(name: str) -> Unit | None:
    name = name.strip().lower()
    return next((unit for unit, forms in _SPELLINGS.items() if re.fullmatch(forms, name)), None)


def unit_of(metres: float) -> Unit | None:
    """The unit of that length. Older surveys' feet, such as Clarke's, count as the nearest."""
    misfit, unit = min((abs(metres / length - 1), unit) for unit, length in METRES.items())
    return unit if misfit < 1e-4 else None


def stated_unit(comments: bytes) -> Unit | None:
    """The unit that a file's opening comments give, as in `units: mm`."""
    if b"unit" not in comments.lower():
        return None
    match = _STATEMENT.search(decode(comments).lower())
    return named_unit(match[1] or match[2]) if match else None


def degrees_error(evidence: str) -> InputError:
    return InputError(
        f"{evidence}: degrees mixed with heights in metres or feet would distort the shape. "
        "Reproject the points to a system such as UTM, for example with `pdal translate`."
    )


def refuse_degrees(points: NDArray[np.float64]) -> None:
    """Refuse a cloud that is a needle along z, standing at a likely longitude and latitude."""
    if np.abs(points[-1, :2] - points[0, :2]).max() >= 1 or np.abs(points[0, :2]).max() > 360:
        return
    for sample in (points[:: len(points) // 16 + 1], points):
        x, y, height = (sample.max(axis=0) - sample.min(axis=0)).tolist()
        width = max(x, y)
        if not 0 < width < min(1, height / 100, np.abs(points[0, :2]).max() / 20):
            return
    if min(x, y) > 0 and height > max(1, 200 * width):
        raise degrees_error(
            f"x and y span only {width:.3g} where z spans {height:.3g}, so they appear to be "
            "longitude and latitude"
        )
