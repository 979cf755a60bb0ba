"""The nearest piece of a model that faces a given way, in constant time.

A plain distance field would lay a scan on the far side of a thin wall as gladly as on the near.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...geometry.kernel import Doubles, Floats, kernel
from ...matching.surfaces.cloud import from_disc
from ...matching.surfaces.vectors import Vector, minus, row

_STEP = 0.02  # of the model's size, as are all lengths here
_REACH = 4  # steps
REACH = _REACH * _STEP
_LEANING = 0.3  # a normal faces along an axis if their cosine is more


class FacingField(NamedTuple):
    cells: NDArray[np.int16]  # (6, x, y, z): for each way along each axis a disc, or -1
    centres: Doubles
    normals: Doubles
    low: Vector
    radius: float

    @classmethod
    def of(cls, centres: Doubles, normals: Doubles, spacing: float) -> Self:
        low = centres.min(axis=0) - REACH - _STEP / 2
        places = (centres - low) / _STEP
        cells = np.full((6, *places.max(axis=0).astype(int) + _REACH + 1), -1, np.int16)
        _stamp(places, normals, cells, np.full(cells.shape, _REACH**2, np.float32))
        return cls(cells, centres, normals, tuple(low.tolist()), max(spacing, _STEP))


@kernel
def facing_disc(field: FacingField, p: Vector, n: Vector) -> int:
    """The disc nearest to p of those that face roughly along n, or -1 if none is within REACH."""
    x, y, z = minus(p, field.low)
    x, y, z, cells = x / _STEP, y / _STEP, z / _STEP, field.cells
    if not (0 <= x < cells.shape[1] and 0 <= y < cells.shape[2] and 0 <= z < cells.shape[3]):
        return -1
    way, most = int(n[0] < 0), abs(n[0])
    if abs(n[1]) > most:
        way, most = 2 + (n[1] < 0), abs(n[1])
    if abs(n[2]) > most:
        way = 4 + (n[2] < 0)
    return int(cells[way, int(x), int(y), int(z)])


@kernel
def offset(field: FacingField, p: Vector, disc: int) -> Vector:
    return from_disc(minus(p, row(field.centres, disc)), row(field.normals, disc), field.radius)


@kernel
def _stamp(places: Doubles, normals: Doubles, cells: NDArray[np.int16], squares: Floats) -> None:
    for i in range(len(places)):
        px, py, pz = row(places, i)
        for way in range(6):
            if normals[i, way // 2] * (1 - 2 * (way % 2)) < _LEANING:
                continue
            for x in range(int(px) - _REACH, int(px) + _REACH + 1):
                for y in range(int(py) - _REACH, int(py) + _REACH + 1):
                    across = (x + 0.5 - px) ** 2 + (y + 0.5 - py) ** 2
                    if across < _REACH**2:
                        for z in range(int(pz) - _REACH, int(pz) + _REACH + 1):
                            square = np.float32(across + (z + 0.5 - pz) ** 2)
                            least, disc = squares[way, x, y, z], cells[way, x, y, z]
                            cells[way, x, y, z] = i if square < least else disc
                            squares[way, x, y, z] = min(square, least)
