"""Points on the surface of a solid that is made by adding and removing prisms, in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from ....model.geometry.kernel import Doubles, kernel

POINTS = 2048
BOX, HEXAGON, ROUND = 4, 6, 0


class Prism(NamedTuple):
    """In its own axes, it runs along z."""

    sides: int
    halves: ArrayLike  # half of its extent on each of its axes; a hexagon's is across flats
    centre: ArrayLike = (0, 0, 0)
    filled: bool = True  # or cut away
    axes: Doubles = np.eye(3)  # as rows


def surface(prisms: Sequence[Prism], rng: Generator) -> Doubles:
    """Up to POINTS points, drawn by area."""
    sides, halves, centres, filled, axes = map(np.array, zip(*prisms, strict=True))
    halves = halves * rng.uniform(1, 1.0001, halves.shape)  # no two faces coincide
    x, y, z = halves.T
    areas = np.stack([x * y, (x + y) * z], axis=1) * np.where(sides == BOX, 4, 3.3)[:, None]
    ends, found = np.cumsum(areas), np.empty((0, 3))
    for _ in range(4):
        owners, on_wall = np.divmod(np.searchsorted(ends, rng.random(3000) * ends[-1]), 2)
        lots = rng.random((len(owners), 3))
        points, kept = _place(owners, on_wall, lots, sides, halves, 1.0 * centres, filled, axes)
        found = np.concatenate([found, points[kept]])
        if len(found) >= POINTS:
            break
    return found[:POINTS]


@kernel
def _place(
    owners: NDArray[np.intp],
    on_wall: NDArray[np.intp],
    lots: Doubles,
    sides: NDArray[np.intp],
    halves: Doubles,
    centres: Doubles,
    filled: NDArray[np.bool_],
    axes: Doubles,
) -> tuple[Doubles, NDArray[np.bool_]]:
    """A point on each owner, and whether the solid is on just one side of it."""
    points, kept = np.empty_like(lots), np.empty(len(lots), np.bool_)
    for i, own in enumerate(owners):
        around, spread, z = 2 * np.pi * lots[i, 0], lots[i, 1], 2 * lots[i, 2] - 1
        x, y = np.cos(around), np.sin(around)
        if sides[own] == BOX:
            x, y = 2 * lots[i, 0] - 1, 2 * spread - 1
            if on_wall[i]:
                side = np.sign(y)
                x, y = (x, side) if abs(y) < halves[own, 0] / halves[own, :2].sum() else (side, x)
        else:
            scale = (1 if on_wall[i] else np.sqrt(spread)) / _radius(sides[own], x, y)
            x, y = x * scale, y * scale
        x, y = x * halves[own, 0], y * halves[own, 1]
        z = (z if on_wall[i] else np.sign(z)) * halves[own, 2]
        for k in range(3):
            along = x * axes[own, 0, k] + y * axes[own, 1, k] + z * axes[own, 2, k]
            points[i, k] = centres[own, k] + along
        last = -1  # of the other prisms that hold the point
        for other in range(len(sides)):
            x = y = z = 0.0
            for k in range(3):
                offset = points[i, k] - centres[other, k]
                x, y = x + offset * axes[other, 0, k], y + offset * axes[other, 1, k]
                z += offset * axes[other, 2, k]
            radius = _radius(sides[other], x / halves[other, 0], y / halves[other, 1])
            if other != own and abs(z) < halves[other, 2] and radius < 1:
                last = other
        kept[i] = last < own and (last >= 0 and filled[last]) != filled[own]
    return points, kept


@kernel
def _radius(sides: int, x: float, y: float) -> float:
    """1 on the outline of a prism whose halves are 1."""
    if sides == ROUND:
        return np.sqrt(x * x + y * y)
    return max(abs(x), abs(y) if sides == BOX else abs(x) / 2 + abs(y) * 0.75**0.5)
