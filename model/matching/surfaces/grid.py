"""Many points, sorted into the cells of a grid."""

import numpy as np
from numpy.typing import NDArray

from ...geometry.kernel import Doubles, kernel

_BITS = 6  # along each axis
_IN_CELL = 16  # points of a cloud


@kernel
def in_spatial_order(points: Doubles) -> Doubles:
    """Points of a surface of size 1, along Morton's curve."""
    keys, starts = np.zeros(len(points), np.int32), np.zeros(2 ** (3 * _BITS) + 1, np.int32)
    for i in range(len(points)):
        for axis in range(3):
            cell = int(min(max((points[i, axis] + 0.5) * 2**_BITS, 0.0), 2**_BITS - 1.0))
            for bit in range(_BITS):
                keys[i] |= (cell >> bit & 1) << (3 * bit + axis)
        starts[keys[i] + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    ordered = np.empty_like(points)
    for i in range(len(points)):
        for axis in range(3):
            ordered[starts[keys[i]], axis] = points[i, axis]
        starts[keys[i]] += 1
    return ordered


def cells(points: Doubles, step: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The cell of each point, numbered from 0, and the count of points in each cell."""
    x, y, z = (np.floor(points / step).clip(-(2**20), 2**20 - 1).astype(np.int64) + 2**20).T
    return np.unique(x << 42 | y << 21 | z, return_inverse=True, return_counts=True)[1:]


def crowded(points: Doubles, area: float, total: int) -> NDArray[np.bool_]:
    """Those of some points of a dense cloud that are closer together than chance would have them.

    The cloud has `total` points on that area. Chance is judged by the points that stand alone.
    """
    from scipy.spatial import KDTree
    from scipy.special import pdtrc

    step = (_IN_CELL * area / total) ** 0.5
    cell, counts = cells(points, step)
    places = total / _IN_CELL
    rate = (np.count_nonzero(counts == 1) + 1) / places
    by_chance = places * pdtrc(np.arange(1, _IN_CELL // 2), 2 * rate)
    full = counts >= max(3, 2 + int((by_chance > 0.01).sum()))
    chosen = full[cell]
    if full.any():  # a crowd spills into the cells around it
        members = np.empty((len(counts), 3))
        members[cell] = points
        gaps = KDTree(members[full]).query(points[~chosen], distance_upper_bound=1.5 * step)[0]
        chosen[~chosen] = np.isfinite(gaps)
    return chosen
