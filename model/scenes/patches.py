"""The local surface of a thinned scan, and its division into nearly flat patches."""

import math
from typing import NamedTuple

import numpy as np

from ..geometry.eigen import diagonalise
from ..geometry.kernel import Doubles, Indices, kernel
from ..matching.surfaces.vectors import dot, minus, put, row, times, unit
from .neighbours import nearest

NEIGHBOURS = 12
_BEND = math.cos(math.radians(22))  # how far a normal may lie from its patch's
_SMALLEST = 6  # points in a patch


class Surface(NamedTuple):
    points: Doubles  # (n, 3)
    normals: Doubles  # (n, 3)
    neighbours: Indices  # (n, NEIGHBOURS), nearest first, without the point itself
    spacing: Doubles  # (n,) between points there
    noise: Doubles  # (n,) RMS distance from the surface there


def local_surface(points: Doubles, counts: Doubles) -> tuple[Surface, Doubles]:
    """With normals of either sign. Also each point's own misfit, which is high on edges."""
    reaches, found = nearest(points, NEIGHBOURS + 1)
    neighbours = found[:, 1:].copy()
    normals, misfit = _fit(points, counts, neighbours)
    # The least nearby, so that neither an edge nor a stray point passes for coarse sampling.
    spacing = _lowest(reaches * math.sqrt(math.pi / NEIGHBOURS), neighbours)
    noise = 1.5 * _lowest(misfit, neighbours)
    return Surface(points, normals, neighbours, spacing, noise), misfit


@kernel
def _fit(points: Doubles, counts: Doubles, neighbours: Indices) -> tuple[Doubles, Doubles]:
    normals, misfit = np.empty_like(points), np.empty(len(points))
    spread, axes = np.empty((3, 3)), np.empty((3, 3))
    for i in range(len(points)):
        n, x, y, z = counts[i], 0.0, 0.0, 0.0
        xx = xy = xz = yy = yz = zz = 0.0
        for j in neighbours[i]:
            (a, b, c), w = minus(row(points, j), row(points, i)), counts[j]
            n, x, y, z = n + w, x + w * a, y + w * b, z + w * c
            xx, xy, xz = xx + w * a * a, xy + w * a * b, xz + w * a * c
            yy, yz, zz = yy + w * b * b, yz + w * b * c, zz + w * c * c
        put(spread, 0, (xx - x * x / n, xy - x * y / n, xz - x * z / n))
        put(spread, 1, (spread[0, 1], yy - y * y / n, yz - y * z / n))
        put(spread, 2, (spread[0, 2], spread[1, 2], zz - z * z / n))
        diagonalise(spread, axes)
        put(normals, i, (axes[0, 2], axes[1, 2], axes[2, 2]))
        misfit[i] = math.sqrt(max(spread[2, 2], 1e-6 * spread[0, 0]) / n)
    return normals, misfit


@kernel
def _lowest(values: Doubles, neighbours: Indices) -> Doubles:
    """The least among each point's neighbours, then the mean of that among them."""
    least, smooth = np.full(len(values), np.inf), np.zeros(len(values))
    for i in range(len(values)):
        for j in neighbours[i]:
            least[i] = min(least[i], values[j])
    for i in range(len(values)):
        for j in neighbours[i]:
            smooth[i] += least[j] / NEIGHBOURS
    return smooth


def flat_patches(surface: Surface, misfit: Doubles) -> Indices:
    """Each point's patch, or -1 for a stray point. Turns normals to one side of their patch."""
    points, normals, neighbours, spacing, noise = surface
    order = np.argsort((misfit / spacing).astype(np.float32), kind="stable")
    return _grow(points, normals, neighbours, spacing, 0.35 * spacing + 2 * noise, order)


@kernel
def _grow(
    points: Doubles,
    normals: Doubles,
    neighbours: Indices,
    spacing: Doubles,
    slack: Doubles,
    order: np.ndarray,
) -> Indices:
    """Grow a patch from each seed in `order`. Points on edges then join the nearest plane."""
    patches, queue = np.full(len(points), -1, np.int32), np.empty(len(points), np.int32)
    facing, count = np.empty_like(points), 0
    for seed in order:
        if patches[seed] >= 0:
            continue
        patches[seed], queue[0], head, size = count, seed, 0, 1
        centre, total = row(points, seed), row(normals, seed)
        while head < size:
            i, normal = queue[head], unit(total)
            head += 1
            for j in neighbours[i, :8]:
                if patches[j] >= 0:
                    continue
                cosine, step = dot(normal, row(normals, j)), minus(row(points, j), row(points, i))
                offset = minus(row(points, j), centre)
                if (
                    abs(cosine) > _BEND
                    and dot(step, step) < (3 * spacing[i]) ** 2
                    and abs(dot(offset, normal)) < slack[j] + 0.02 * math.sqrt(dot(offset, offset))
                ):
                    put(normals, j, times(row(normals, j), math.copysign(1, cosine)))
                    patches[j], queue[size] = count, j
                    size += 1
                    centre = minus(centre, times(offset, -1 / size))
                    total = minus(total, times(row(normals, j), -1.0))
        for i in queue[:size]:
            patches[i] = count if size >= _SMALLEST else -1
            put(facing, i, unit(total))
        count += size >= _SMALLEST
    source = np.arange(len(points))  # the point of a patch by which each one joined it
    for _ in range(4):
        before = patches.copy()
        for i in range(len(points)):
            if before[i] >= 0:
                continue
            best = np.inf
            for j in neighbours[i]:
                step = minus(row(points, i), row(points, j))
                if before[j] >= 0 and dot(step, step) < (3 * spacing[j]) ** 2:
                    k = source[j]
                    offset = minus(row(points, i), row(points, k))
                    cost = abs(dot(offset, row(facing, k))) + 0.2 * math.sqrt(dot(offset, offset))
                    if cost < best:
                        best, patches[i], source[i] = cost, before[j], k
            if dot(row(normals, i), row(facing, source[i])) < 0:
                put(normals, i, times(row(normals, i), -1.0))
    return patches


def sums(labels: np.ndarray, values: np.ndarray, count: int = 0) -> Doubles:
    """The sum of the (n, k) values under each label."""
    return np.stack([np.bincount(labels, column, count) for column in values.T], axis=1)
