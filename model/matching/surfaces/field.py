"""Rough distances to a surface, in constant time: a grid that names each cell's nearest sample."""

import math
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from .cloud import from_disc
from .distance_query import Skin
from .vectors import Vector, dot, minus, row

_CELLS, _SAMPLES = 30_000, 5000
_MARGIN = 0.03


class Field(NamedTuple):
    cells: Indices  # (x, y, z)
    discs: Doubles  # (n, 6) centres and normals
    low: Vector
    step: float
    radius: float  # of every disc

    @classmethod
    def around(cls, skin: Skin) -> Self:
        count = min(skin.even, _SAMPLES)
        discs = np.hstack([skin.samples[:count], skin.normals[:count]])
        axes = skin.samples[:count].T.copy()
        low = axes.min(axis=1) - _MARGIN
        extent = axes.max(axis=1) + _MARGIN - low
        step = float(extent.prod() / _CELLS) ** (1 / 3)
        cells = np.full((extent / step).astype(int) + 1, -1, np.int32)
        places = (discs[:, :3] - low) / step
        cells[tuple(places.astype(int).T)] = np.arange(count)
        _flood(cells, places - 0.5, np.full(cells.size, np.inf))
        radius = 0.5 * max(step, (skin.area / count) ** 0.5)
        return cls(cells, discs, tuple(low.tolist()), step, radius)


@kernel
def from_field(field: Field, p: Vector) -> Vector:
    """Roughly, the offset of p from the surface."""
    cells, discs = field.cells, field.discs
    x, y, z = minus(p, field.low)
    i = cells[
        int(min(max(x / field.step, 0.0), cells.shape[0] - 1.0)),
        int(min(max(y / field.step, 0.0), cells.shape[1] - 1.0)),
        int(min(max(z / field.step, 0.0), cells.shape[2] - 1.0)),
    ]
    away = p[0] - discs[i, 0], p[1] - discs[i, 1], p[2] - discs[i, 2]
    return from_disc(away, (discs[i, 3], discs[i, 4], discs[i, 5]), field.radius)


@kernel
def _flood(cells: Indices, places: Doubles, squares: Doubles) -> None:
    """Sweep the grid forward and back, offering each cell the samples of the cells behind it."""
    nx, ny, nz = cells.shape
    flat = cells.reshape(-1)
    for sweep in range(3):
        sign = 1 - 2 * (sweep % 2)
        for n in range(nx):
            x = n if sign > 0 else nx - 1 - n
            for m in range(ny):
                y = m if sign > 0 else ny - 1 - m
                for k in range(nz):
                    z = k if sign > 0 else nz - 1 - k
                    at = (x * ny + y) * nz + z
                    best, least = flat[at], squares[at]
                    for back in (0, min(k, 1), min(m, 1) * nz, min(n, 1) * ny * nz):
                        sample = int(flat[at - sign * back])
                        away = minus(row(places, sample), (float(x), float(y), float(z)))
                        square = dot(away, away) if sample >= 0 else math.inf
                        if square < least:
                            best, least = sample, square
                    flat[at], squares[at] = best, least
