"""Points with normals: spacing them evenly, and finding those near a place."""

import math
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from ...matching.surfaces.vectors import Vector, dot, minus, row, unit

_BLOCK = 32
_ALIKE = math.cos(math.radians(35))


class Surfels(NamedTuple):
    """They come in an order that keeps neighbours together, so a ball bounds each block of them."""

    points: Doubles
    normals: Doubles
    balls: Doubles  # (blocks, 4) centres and radii

    @classmethod
    def of(cls, points: Doubles, normals: Doubles) -> Self:
        padded = np.concatenate([points, points[-1:].repeat(-len(points) % _BLOCK, axis=0)])
        blocks = padded.reshape(-1, _BLOCK, 3)
        centres = blocks.mean(axis=1)
        radii = np.linalg.norm(blocks - centres[:, None], axis=2).max(axis=1, initial=0)
        return cls(points, normals, np.column_stack([centres, radii]))


@kernel
def within(surfels: Surfels, centre: Vector, radius: float, found: Indices) -> int:
    """Write the indices of the points in a ball into `found`, and return their count."""
    points, balls, count = surfels.points, surfels.balls, 0
    for block in range(len(balls)):
        away = minus(row(balls, block), centre)
        if dot(away, away) <= (radius + balls[block, 3]) ** 2:
            for i in range(block * _BLOCK, min((block + 1) * _BLOCK, len(points))):
                away = minus(row(points, i), centre)
                found[count] = i
                count += dot(away, away) <= radius * radius
    return count


def spaced(
    points: Doubles, normals: Doubles, spacing: float, least: float = 0.0
) -> tuple[Doubles, Doubles, Indices]:
    """Means of groups of points that are close and face alike, and each group's first point.

    No grid shapes the groups, so they do not depend on pose. Those with less than `least` of the
    usual number of points are left out: they are noise, or the rounding of an edge.
    """
    slots = np.full(2 << len(points).bit_length(), -1, np.int32)
    sums, (seeds, chain) = np.zeros((len(points), 7)), np.empty((2, len(points)), np.int32)
    count = _group((points - points[:1]) / spacing, normals, slots, chain, seeds, sums)
    sums, seeds = sums[:count], seeds[:count]
    kept = sums[:, 6] >= least * np.square(sums[:, 6]).sum() / max(len(points), 1)
    means = points[:1] + sums[kept, :3] / sums[kept, 6:] * spacing
    return means, np.ascontiguousarray(sums[kept, 3:6]), seeds[kept]


@kernel
def _group(
    points: Doubles, normals: Doubles, slots: Indices, chain: Indices, seeds: Indices, sums: Doubles
) -> int:
    """Each point joins the nearest seed within 1 that faces alike, or else is a seed.

    Equal distances, of which a sensor's grid makes many, are settled as in `neighbours.nearest`.
    """
    count = 0
    for i in range(len(points)):
        p, n = row(points, i), row(normals, i)
        x, y, z = math.floor(p[0] / 2 - 0.5), math.floor(p[1] / 2 - 0.5), math.floor(p[2] / 2 - 0.5)
        best, least = count, np.float32(1)
        for k in range(8):
            group = slots[_hash(x + (k & 1), y + (k >> 1 & 1), z + (k >> 2)) & len(slots) - 1]
            while group >= 0:
                away = minus(row(points, int(seeds[group])), p)
                square = np.float32(dot(away, away))
                nearer = square < least or (square == least and group < best)
                if nearer and dot(row(normals, int(seeds[group])), n) > _ALIKE:
                    best, least = group, square
                group = chain[group]
        if best == count:
            slot = _hash(math.floor(p[0] / 2), math.floor(p[1] / 2), math.floor(p[2] / 2))
            slot &= len(slots) - 1
            seeds[count], chain[count], slots[slot] = i, slots[slot], count
            count += 1
        for axis in range(3):
            sums[best, axis] += p[axis]
            sums[best, 3 + axis] += n[axis]
        sums[best, 6] += 1
    for group in range(count):
        facing = unit((sums[group, 3], sums[group, 4], sums[group, 5]))
        sums[group, 3], sums[group, 4], sums[group, 5] = facing
    return count


@kernel
def _hash(x: int, y: int, z: int) -> int:
    return x * 73856093 + y * 19349663 + z * 83492791
