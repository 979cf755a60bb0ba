"""What a caller may say about a file that the file does not say itself."""

import math
from collections.abc import Sequence

from ..errors import InputError
from ..shape import UNITS, Unit

Intrinsics = tuple[float, float, float, float]  # fx, fy, cx, cy, in pixels
Viewpoint = tuple[float, float, float]


def check_options(
    units: Unit | None,
    intrinsics: Intrinsics | None,
    depth_unit: float | None,
    viewpoint: Viewpoint | None,
) -> None:
    if units is not None and units not in UNITS:
        raise InputError(f"The unit {units!r} is not known. Use one of: {', '.join(UNITS)}.")
    if intrinsics is not None and not (_are_numbers(intrinsics, 4) and min(intrinsics[:2]) > 0):
        raise InputError(
            "`intrinsics` must be four numbers in pixels, fx,fy,cx,cy, with fx and fy above zero."
        )
    if depth_unit is not None and not (_are_numbers([depth_unit], 1) and depth_unit > 0):
        raise InputError(
            "`depth_unit` must be a number above zero: the metres in one step, such as 0.001."
        )
    if viewpoint is not None and not _are_numbers(viewpoint, 3):
        raise InputError("`viewpoint` must be three numbers, x,y,z, in the file's coordinates.")


def _are_numbers(values: Sequence[float], count: int) -> bool:
    try:
        return len(values) == count and all(map(math.isfinite, values))
    except TypeError, OverflowError:
        return False
