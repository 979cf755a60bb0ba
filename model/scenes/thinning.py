"""Thinning a scan into cells. The grid is the cloud's own, so no pose, unit or order changes it."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..geometry.kernel import Doubles, Indices, kernel

Codes = NDArray[np.int64]

_BITS = 20  # of each coordinate in a Morton code
_FINEST = 2.0**-14  # of the cloud's RMS radius
_LEVELS = 4  # the usual cell may halve once where points crowd, and double thrice where few are
# Floors lie along a cloud's principal axes. This keeps them off the cells' walls.
_ASKEW = Rotation.from_rotvec([0.41, 0.73, 0.29]).as_matrix()


def thin(points: Doubles, crowd: float) -> tuple[Doubles, Indices, Doubles]:
    """Cells of about `crowd` points: their means, each point's cell, and each cell's count."""
    centre, axes = _frame(points)
    codes = _codes(points, centre, axes / _FINEST)
    codes.sort()
    crowding = _crowding(codes)
    level = np.interp(math.log(crowd) + crowding[0], crowding, np.arange(len(crowding)))
    # In steps, so that a rounding error in the points does not move the grid.
    codes = _codes(points, centre, axes / (_FINEST * 2 ** (round(4 * level) / 4 - 1)))
    order = codes.argsort()
    return _cells(points, codes[order], order, int(crowd))


def _frame(points: Doubles) -> tuple[Doubles, Doubles]:
    """The centre, and the principal axes over the RMS radius. Stray points do not count."""
    centre, reach = points[0], np.inf
    for _ in range(4):
        shift, spread, skew = _moments(points, centre, reach)
        spread -= np.outer(shift, shift)
        centre, reach = centre + shift, 4 * math.sqrt(max(spread.trace(), 0)) or reach
    axes = np.linalg.eigh(spread)[1].T
    axes[axes @ skew < 0] *= -1
    return centre, _ASKEW @ axes * (4 / reach)


@kernel
def _moments(points: Doubles, centre: Doubles, reach: float) -> tuple[Doubles, Doubles, Doubles]:
    n = sx = sy = sz = xx = xy = xz = yy = yz = zz = kx = ky = kz = 0.0
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        square = x * x + y * y + z * z
        if square <= reach * reach:
            n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
            xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
            yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
            kx, ky, kz = kx + square * x, ky + square * y, kz + square * z
    spread = np.array(
        ((xx / n, xy / n, xz / n), (xy / n, yy / n, yz / n), (xz / n, yz / n, zz / n))
    )
    return np.array((sx / n, sy / n, sz / n)), spread, np.array((kx, ky, kz))


@kernel
def _codes(points: Doubles, centre: Doubles, axes: Doubles) -> Codes:
    """Morton codes of the cells, whose sides are 1 along `axes`."""
    codes = np.empty(len(points), np.int64)
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        code = 0
        for axis in range(3):
            place = axes[axis, 0] * x + axes[axis, 1] * y + axes[axis, 2] * z + 0.5001 * 2**_BITS
            bits = int(min(max(place, 0), 2**_BITS - 1))
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            code |= ((bits | bits << 2) & 0x1249249249249249) << axis
        codes[i] = code
    return codes


@kernel
def _crowding(codes: Codes) -> Doubles:
    """At each level of the octree, the mean log of how many points share a point's cell."""
    totals, starts = np.zeros(14), np.zeros(14, np.int64)
    for i in range(1, len(codes) + 1):
        for level in range(len(totals)):
            if i < len(codes) and (codes[i] ^ codes[i - 1]) >> 3 * level == 0:
                break
            count, starts[level] = i - starts[level], i
            if count > 1:
                totals[level] += count * math.log(count) / len(codes)
    return totals


@kernel
def _cells(
    points: Doubles, codes: Codes, order: Codes, crowd: int
) -> tuple[Doubles, Indices, Doubles]:
    """Each cell is the largest of the octree's that is not too crowded."""
    owner, cells, start = np.empty(len(points), np.int32), 0, 0
    while start < len(codes):
        code, shift = codes[start], 3 * _LEVELS
        while shift:
            end = start + (crowd if shift > 3 else 3 * crowd + 6)
            begun = start > 0 and (codes[start - 1] ^ code) >> shift == 0
            if not begun and (end >= len(codes) or (codes[end] ^ code) >> shift):
                break
            shift -= 3
        while start < len(codes) and (codes[start] ^ code) >> shift == 0:
            owner[order[start]] = cells
            start += 1
        cells += 1
    means, counts = np.zeros((cells, 3)), np.zeros(cells)
    for i, cell in enumerate(owner):
        counts[cell] += 1
        for axis in range(3):
            means[cell, axis] += (points[i, axis] - means[cell, axis]) / counts[cell]
    return means, owner, counts
