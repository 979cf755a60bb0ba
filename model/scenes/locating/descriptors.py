"""Short vectors for partial views, which do not depend on pose. Near vectors mean like views."""

import math

import numpy as np

from ...geometry.eigen import diagonalise
from ...geometry.kernel import Doubles, Floats, kernel
from ...geometry.sampling import farthest_points
from ...matching import Surface
from ...matching.surfaces.vectors import dot, minus, put, row
from ...shape import Unit, conversion
from .views import Triangles, all_views

VIEW_VERSION = 1
_LENGTHS, _BENDS, _SLOPES = 9, 2, 3  # bins of the histogram
_SIZE_WEIGHTS = np.array([2.0, 0.3, 1.0])  # of the logs of diameter, root area and RMS radius
VIEW_WIDTH = _LENGTHS * _BENDS * _SLOPES + 3 + len(_SIZE_WEIGHTS)
_POINTS, _PATCHES = 1200, 128
_LEAST_POINTS = 16
# A file that states no unit counts as in millimetres, and may really be in metres.
_UNIT_GUESSES = np.log([1, 1e3, 1e-3])


def describe_views(surface: Surface) -> Floats:
    """(views, VIEW_WIDTH): what a stored shape looks like from each side, and as a whole."""
    size = surface.size * conversion(surface.units, "mm")
    views = all_views(Triangles.of(surface))
    seen = [points * size for points, _ in views if len(points) >= _LEAST_POINTS]
    whole = surface.skin.samples[: surface.skin.even] * size
    return np.array([_describe(points) for points in [*seen, whole]], np.float32)


def describe_query(points: Doubles, units: Unit | None) -> Floats:
    """(3, VIEW_WIDTH): one view's vector, under each guess at what files without units are in."""
    vectors = np.tile(_describe(points * conversion(units, "mm")), (len(_UNIT_GUESSES), 1))
    vectors[:, -len(_SIZE_WEIGHTS) :] += np.outer(_UNIT_GUESSES, _SIZE_WEIGHTS)
    return vectors.astype(np.float32)


def _describe(points: Doubles) -> Doubles:
    """A histogram of pairs of patches by length and angles, the proportions, and the size."""
    if len(points) > _POINTS:
        points = points[np.random.default_rng(0).choice(len(points), _POINTS, replace=False)]
    points = points - points.mean(axis=0)
    unit = float(np.square(points).sum() / len(points)) ** 0.5 or 1.0
    cloud = np.ascontiguousarray(points.T / unit, np.float32)
    # Evenly spread patches undo the sensor's uneven density.
    seeds = cloud.T[farthest_points(cloud, _PATCHES, 0)].astype(float)
    gap = float(np.square(seeds[:-1] - seeds[-1]).sum(axis=1).min()) ** 0.5
    centres, normals = _patches(cloud, seeds, max(1.3 * gap, 0.16))
    centres -= centres.mean(axis=0)
    variances = np.linalg.eigvalsh(centres.T @ centres / len(centres)).clip(1e-12)
    radius = variances.sum() ** 0.5
    counts = np.zeros((_LENGTHS, _BENDS, _SLOPES))
    diameter = _count_pairs(centres / radius, normals, counts) * radius
    sizes = np.log(unit * np.maximum([diameter, gap, radius], 1e-3)) * _SIZE_WEIGHTS
    shares = counts.ravel() / counts.sum()
    return np.concatenate([np.sqrt(shares), 0.5 * np.sqrt(variances) / radius, sizes])


@kernel
def _patches(cloud: Floats, seeds: Doubles, radius: float) -> tuple[Doubles, Doubles]:
    """The centre and normal of the points within a radius of each seed."""
    centres, normals = np.empty_like(seeds), np.empty_like(seeds)
    scatter, axes, limit = np.empty((3, 3)), np.empty((3, 3)), np.float32(radius * radius)
    for i in range(len(seeds)):
        sx, sy, sz = np.float32(seeds[i, 0]), np.float32(seeds[i, 1]), np.float32(seeds[i, 2])
        n = x = y = z = xx = xy = xz = yy = yz = zz = np.float32(0)
        for j in range(cloud.shape[1]):
            a, b, c = cloud[0, j] - sx, cloud[1, j] - sy, cloud[2, j] - sz
            inside = np.float32(a * a + b * b + c * c <= limit)
            a, b, c = a * inside, b * inside, c * inside
            n, x, y, z = n + inside, x + a, y + b, z + c
            xx, xy, xz = xx + a * a, xy + a * b, xz + a * c
            yy, yz, zz = yy + b * b, yz + b * c, zz + c * c
        scatter[0, 0], scatter[1, 1], scatter[2, 2] = xx - x * x / n, yy - y * y / n, zz - z * z / n
        scatter[0, 1] = scatter[1, 0] = xy - x * y / n
        scatter[0, 2] = scatter[2, 0] = xz - x * z / n
        scatter[1, 2] = scatter[2, 1] = yz - y * z / n
        diagonalise(scatter, axes)
        put(centres, i, (seeds[i, 0] + x / n, seeds[i, 1] + y / n, seeds[i, 2] + z / n))
        put(normals, i, (axes[0, 2], axes[1, 2], axes[2, 2]))
    return centres, normals


@kernel
def _count_pairs(centres: Doubles, normals: Doubles, counts: Doubles) -> float:
    """Share each pair among its nearest bins, whichever way normals point. Returns the longest."""
    longest = 0.0
    for i in range(len(centres)):
        for j in range(i):
            line = minus(row(centres, i), row(centres, j))
            first, second = row(normals, i), row(normals, j)
            length = math.sqrt(dot(line, line)) + 1e-9
            longest = max(longest, length)
            slope = max(abs(dot(first, line)), abs(dot(second, line))) / length
            u = min(length / 2.8, 0.9999) * (_LENGTHS - 1)
            v = min(dot(first, second) ** 2, 0.9999) * (_BENDS - 1)
            w = min(slope, 0.9999) * (_SLOPES - 1)
            for a in range(2):
                for b in range(2):
                    for c in range(2):
                        share = (
                            abs(1 - a - u + int(u))
                            * abs(1 - b - v + int(v))
                            * abs(1 - c - w + int(w))
                        )
                        counts[int(u) + a, int(v) + b, int(w) + c] += share
    return longest
