"""Making a mesh small: merging close vertices, and collapsing the edges that matter least."""

import math

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from .vectors import Vector, cross, dot, minus, row, unit

_PASSES = 80


def weld(points: Doubles, faces: Indices, step: float) -> tuple[Doubles, Indices]:
    """Merge the vertices of each cell of a grid into their mean, and drop what that flattens."""
    used = np.zeros(len(points), bool)
    used[faces] = True
    points = points.compress(used, axis=0)
    keys = np.zeros(len(points), np.int64)
    for axis in points.T:
        keys = keys << 21 | ((axis - axis.min()) / step + 0.382).astype(np.int64)
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = [np.bincount(cells, axis - axis[0]) for axis in points.T]
    merged = np.column_stack(sums) / counts[:, None] + points[0]
    return _tidy(merged, cells.astype(np.int32)[used.cumsum() - 1][faces])


def simplify(points: Doubles, faces: Indices, count: int) -> tuple[Doubles, Indices]:
    """Down to `count` faces, if it can, by Garland and Heckbert's quadrics. No vertex is moved."""
    quadrics = np.zeros((len(points), 4, 4))
    for index in range(_PASSES):
        if len(faces) <= count:
            break
        corners = faces.ravel()
        fans = (corners.argsort() // 3).astype(np.int32)
        starts = np.append(0, np.bincount(corners, minlength=len(points)).cumsum())
        if index == 0:
            _add_planes(points, faces, fans, starts, quadrics)
        costs, goals = np.full(len(points), np.inf), np.arange(len(points), dtype=np.int32)
        _cheapest(points, faces, fans, starts, quadrics, costs, goals)
        # Only the cheapest go in one pass, and about half of those wait for a neighbour.
        able = np.flatnonzero(np.isfinite(costs))
        wanted = min(len(able) // 2 + 1, max(len(faces) - count, count // 20))
        order = able[costs[able].argsort()[:wanted]]
        if not len(order):
            break
        renamed, locked = np.arange(len(points), dtype=np.int32), np.zeros(len(points), bool)
        _collapse(faces, fans, starts, quadrics, goals, order, renamed, locked)
        faces = _whole(renamed[faces])
    return _tidy(points, faces)


def _whole(faces: Indices) -> Indices:
    a, b, c = faces.T
    return faces.compress((a != b) & (b != c) & (c != a), axis=0)


def _tidy(points: Doubles, faces: Indices) -> tuple[Doubles, Indices]:
    """Without flattened faces or unused vertices."""
    faces, used = _whole(faces), np.zeros(len(points), bool)
    used[faces] = True
    return points.compress(used, axis=0), (used.cumsum(dtype=np.int32) - 1)[faces]


@kernel
def _others(faces: Indices, face: int, vertex: int) -> tuple[int, int]:
    """The two corners of a face that follow a vertex."""
    a, b, c = int(faces[face, 0]), int(faces[face, 1]), int(faces[face, 2])
    return (b, c) if a == vertex else (c, a) if b == vertex else (a, b)


@kernel
def _add_plane(quadrics: Doubles, vertex: int, point: Vector, normal: Vector) -> None:
    plane = (normal[0], normal[1], normal[2], -dot(normal, point))
    for a in range(4):
        for b in range(4):
            quadrics[vertex, a, b] += plane[a] * plane[b]


@kernel
def _add_planes(
    points: Doubles, faces: Indices, fans: Indices, starts: np.ndarray, quadrics: Doubles
) -> None:
    """Each vertex gets its faces' planes, and one across each open edge, to keep the outline."""
    for v in range(len(points)):
        p = row(points, v)
        for i in range(starts[v], starts[v + 1]):
            b, c = _others(faces, fans[i], v)
            normal = unit(cross(minus(row(points, b), p), minus(row(points, c), p)))
            _add_plane(quadrics, v, p, normal)
            for end in (b, c):
                sharing = 0
                for j in range(starts[v], min(starts[v + 1], starts[v] + 64)):
                    d, e = _others(faces, fans[j], v)
                    sharing += (d == end) + (e == end)
                if sharing == 1:
                    _add_plane(quadrics, v, p, unit(cross(minus(row(points, end), p), normal)))


@kernel
def _cheapest(
    points: Doubles,
    faces: Indices,
    fans: Indices,
    starts: np.ndarray,
    quadrics: Doubles,
    costs: Doubles,
    goals: Indices,
) -> None:
    """For each vertex, the neighbour that it can move to at least cost, turning no face over."""
    for v in range(len(points)):
        p = row(points, v)
        for i in range(starts[v], min(starts[v + 1], starts[v] + 64)):
            goal = _others(faces, fans[i], v)[0]
            q = row(points, goal)
            # Where all is flat, short edges go first, which keeps triangles fat.
            cost, at = 1e-6 * dot(minus(p, q), minus(p, q)), (q[0], q[1], q[2], 1.0)
            for a in range(4):
                for b in range(4):
                    cost += quadrics[v, a, b] * at[a] * at[b]
            for j in range(starts[v], starts[v + 1]):
                if cost >= costs[v]:
                    break
                b, c = _others(faces, fans[j], v)
                before = cross(minus(row(points, b), p), minus(row(points, c), p))
                after = cross(minus(row(points, b), q), minus(row(points, c), q))
                if dot(before, after) < 0:
                    cost = math.inf
            if cost < costs[v]:
                costs[v], goals[v] = cost, goal


@kernel
def _collapse(
    faces: Indices,
    fans: Indices,
    starts: np.ndarray,
    quadrics: Doubles,
    goals: Indices,
    order: np.ndarray,
    renamed: Indices,
    locked: np.ndarray,
) -> None:
    for v in order:
        if not locked[v]:
            renamed[v] = goals[v]
            for a in range(4):
                for b in range(4):
                    quadrics[goals[v], a, b] += quadrics[v, a, b]
            for i in range(starts[v], starts[v + 1]):
                for corner in range(3):
                    locked[faces[fans[i], corner]] = True
