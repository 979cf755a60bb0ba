"""Removing what is not the object: repeated points, far clumps and lone strays."""

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .global_frame import canonical, clumped
from .kernel import Doubles, Floats, kernel
from .neighbours import has_company, nearest
from .sampling import mix, scatter

MIN_POINTS = 32
MAX_CLEANED = 20_000  # points that `cleaned` keeps
_STRAY_SPACINGS = 4.0
_LEAST_RADIUS = 1e-70
_PROBES = 64  # points whose neighbours give the cloud's spacing
_LEAST_REACH = 0.1  # in RMS radii: a scan's sparse side is no stray, however dense the rest


def cleaned(points: Doubles) -> Doubles:
    """At most MAX_CLEANED of the distinct (n, 3) points, without strays."""
    cloud = distinct(points)
    if cloud.shape[1] < MIN_POINTS:
        raise InputError(
            f"The cloud has {cloud.shape[1]} distinct points, and needs {MIN_POINTS}. "
            "Send a denser one."
        )
    cloud = drop_far(np.ascontiguousarray(draw(cloud.T, MAX_CLEANED).T))
    kept = without_strays(canonical(cloud), _STRAY_SPACINGS)
    if len(kept) < MIN_POINTS // 2 or cloud[:, kept].var(axis=1).sum() < _LEAST_RADIUS**2:
        raise clumped()
    return np.ascontiguousarray(cloud.T[kept])


def draw(points: Doubles, count: int) -> Doubles:
    """At most `count` rows, in their order, and the same ones each time."""
    if len(points) <= count:
        return points
    return points[np.sort(np.random.default_rng(0).choice(len(points), count, replace=False))]


@kernel
def ends_plainly(points: Doubles, centroid: tuple[float, float, float]) -> bool:
    """A quick sign that cleaning would leave the radius of (n, 3) points as it is.

    The farthest point has company, and no empty shell parts the outer tenth from the rest.
    """
    n, farthest, widest, total = len(points), 0, 0.0, 0.0
    squares = np.empty(n)
    for i in range(n):
        x, y, z = points[i, 0] - centroid[0], points[i, 1] - centroid[1], points[i, 2] - centroid[2]
        squares[i] = square = x * x + y * y + z * z
        total += square
        if square > widest:
            farthest, widest = i, square
    if not widest > _LEAST_RADIUS**2:
        return True
    reach = max(_LEAST_REACH**2, 150 / n) * total / n  # some four spacings of an even sample
    shells, company = np.zeros(17, np.int64), 0
    for i in range(n):
        shells[int(16 * np.sqrt(squares[i] / widest))] += 1
        gap = 0.0
        for axis in range(3):
            gap += (points[i, axis] - points[farthest, axis]) ** 2
        company += 0 < gap <= reach
    outer = shells[16]
    for shell in range(15, 3, -1):
        outer += shells[shell]
        if not shells[shell]:
            break
        if outer > n // 10:
            return company >= 2 + 2 * n // MAX_CLEANED
    return False


@kernel
def distinct(points: Doubles) -> Doubles:
    """The (3, m) cloud of an (n, 3) array's distinct rows.

    Rows are told apart by their hashes, which loses about one row in a billion.
    """
    hashes = np.empty(len(points), np.uint64)
    for i in range(len(points)):
        state = np.uint64(0)
        for axis in range(3):
            value = points[i, axis]
            state = mix(state + (np.float64(value).view(np.uint64) if value else np.uint64(0)))
        hashes[i] = state
    size = 64
    while size < 3 * len(points):
        size *= 2
    table = np.zeros(size, np.uint32)
    cloud, count = np.empty((3, len(points))), 0
    for i in range(len(points)):
        slot, mark = np.int64(hashes[i]) & (size - 1), hashes[i] >> np.uint64(32) | np.uint64(1)
        while table[slot] and table[slot] != mark:
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            table[slot] = mark
            for axis in range(3):
                cloud[axis, count] = points[i, axis]
            count += 1
    return np.ascontiguousarray(cloud[:, :count])


def drop_far(cloud: Doubles) -> Doubles:
    """Drop up to a tenth of the points, if an empty shell as thick as the rest's radius parts them.

    This catches what no neighbour test can: a clump of strays, or one so far off (a zero among
    map coordinates) that the object would not survive float32. A pole leaves no such shell.
    """
    inner = cloud.shape[1] * 9 // 10
    squares = np.zeros(cloud.shape[1])
    edge = 0.0
    for _ in range(2):  # about the mean of all, then of the inner points
        squares = _squares_about_mean(cloud, squares, edge)
        ranked = np.partition(squares, inner)
        edge = ranked[inner]
    outer = np.sort(ranked[inner:])
    gaps = np.flatnonzero(outer[1:] > 4 * outer[:-1])
    return cloud.compress(squares <= outer[gaps[0]], axis=1) if len(gaps) else cloud


@kernel
def _squares_about_mean(cloud: Doubles, ranks: Doubles, edge: float) -> Doubles:
    """Squared distances from the mean of the points whose rank is at most `edge`."""
    squares = np.zeros(cloud.shape[1])
    for axis in range(3):
        total, count = 0.0, 0
        for j in range(len(squares)):
            total += cloud[axis, j] if ranks[j] <= edge else 0.0
            count += ranks[j] <= edge
        mean = total / count
        for j in range(len(squares)):
            squares[j] += (cloud[axis, j] - mean) ** 2
    return squares


def without_strays(cloud: Floats, reach: float) -> NDArray[np.intp]:
    """The points of a canonical cloud that have two others within `reach` spacings."""
    probes = scatter(cloud, _PROBES)
    third = nearest(cloud, probes, cloud.shape[1], 4)[:, 3]
    squares = np.square(cloud.take(probes, axis=1) - cloud.take(third, axis=1)).sum(axis=0)
    spacing = float(np.sort(squares)[len(squares) // 2]) ** 0.5
    return np.flatnonzero(has_company(cloud, max(reach * spacing, _LEAST_REACH), 2))
