"""Triangles between a cloud's neighbouring points, so that it is drawn as a surface."""

import math

import numpy as np

from ..geometry.cleaning import draw, drop_far
from ..geometry.eigen import diagonalise
from ..geometry.global_frame import canonical
from ..geometry.kernel import Doubles, Indices, kernel

_SPARSE, _MOST = 3000, 200_000  # points: that are not thinned, and that are looked at
_NEIGHBOURS = 36
_REACH = 1.2  # of an edge, in usual distances to the last neighbour
_WIDEST = 2.6  # radians between two edges of a fan; a wider gap is the surface's rim


def thinned(points: Doubles, cells: float) -> tuple[Doubles, np.ndarray]:
    """A dense cloud's means in a grid of so many cells across, and a point's row for each.

    The grid follows the cloud's own axes. It evens out scan lines and noise.
    """
    rows = draw(np.arange(len(points), dtype=float), _MOST).astype(int)
    cloud = points[rows].T.copy()
    if len(rows) <= _SPARSE or not np.ptp(cloud, axis=1).any():
        return points[rows[:_SPARSE]], rows[:_SPARSE]
    posed = canonical(cloud)
    cell = np.ptp(drop_far(posed.astype(float)), axis=1).max() / cells or 1.0
    keys = np.floor(posed / cell + 0.382).astype(np.int64).T @ [1 << 42, 1 << 21, 1]
    _, first, members, counts = np.unique(keys, True, True, True)
    return np.column_stack([np.bincount(members, axis) / counts for axis in cloud]), rows[first]


def triangulate(points: Doubles) -> tuple[Indices, float]:
    """Triangles, which may overlap, and the points' usual spacing."""
    from scipy.spatial import KDTree

    ranks = range(1, min(_NEIGHBOURS, len(points)) + 1)
    distances, neighbours = KDTree(points, balanced_tree=False).query(points, ranks)
    usual = float(np.median(distances[:, -1]))
    faces = _fans(points, neighbours.astype(np.int32), _REACH * usual)
    return faces, usual * math.sqrt(math.pi / _NEIGHBOURS)


@kernel
def _fans(points: Doubles, neighbours: Indices, reach: float) -> Indices:
    """About each point, its Delaunay triangles in the plane of its neighbours.

    A row of `flat` is a neighbour's place in that plane, and its squared distance in space.
    """
    k = neighbours.shape[1]
    faces, count = np.empty((len(points) * 2 * k, 3), np.int32), 0
    offsets, flat = np.empty((k, 3)), np.empty((k, 3))
    spread, axes = np.empty((3, 3)), np.empty((3, 3))
    for i in range(len(points)):
        for j in range(k):
            for a in range(3):
                offsets[j, a] = points[neighbours[i, j], a] - points[i, a]
        for a in range(3):
            for b in range(3):
                both = first = second = 0.0
                for j in range(k):
                    both += offsets[j, a] * offsets[j, b]
                    first, second = first + offsets[j, a], second + offsets[j, b]
                spread[a, b] = both - first * second / k
        diagonalise(spread, axes)
        near = 1
        for j in range(1, k):
            x, y, z = offsets[j, 0], offsets[j, 1], offsets[j, 2]
            for a in range(2):
                flat[j, a] = x * axes[0, a] + y * axes[1, a] + z * axes[2, a]
            flat[j, 2] = x * x + y * y + z * z
            near += flat[j, 2] <= reach * reach
        for side in (1.0, -1.0):
            last = 1
            for _ in range(near - 2):
                following = _following(flat, near, last, side)
                if following:
                    faces[count, 0], faces[count, 1] = i, neighbours[i, last]
                    faces[count, 2], count = neighbours[i, following], count + 1
                last = following
                if last <= 1:
                    break
            if last:  # the fan closed
                break
    return faces[:count].copy()


@kernel
def _following(flat: Doubles, near: int, last: int, side: float) -> int:
    """The neighbour to one side of `last` whose circle with it holds no other, or else 0."""
    x, y, square = flat[last, 0], flat[last, 1], flat[last, 2]
    best, least = 0, math.inf
    for j in range(1, near):
        cross, dot = side * (x * flat[j, 1] - y * flat[j, 0]), x * flat[j, 0] + y * flat[j, 1]
        if j != last and cross > 1e-6 * square and cross > dot * math.tan(_WIDEST):
            centre = (flat[j, 2] - dot) / cross
            if centre < least:
                best, least = j, centre
    return best
