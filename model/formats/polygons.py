"""From polygons and strips to triangles, in the order of the file."""

import numpy as np
from numpy.typing import NDArray

from ..limits import Limits
from .faults import damaged

Indices = NDArray[np.integer]
_BLOCK = 1 << 15


def runs(starts: Indices, sizes: Indices, step: int = 1) -> NDArray[np.int64]:
    """Several ranges, one after another."""
    ends = np.cumsum(sizes, dtype=np.int64)
    return np.repeat(starts - (ends - sizes) * step, sizes) + np.arange(sizes.sum()) * step


class Polygons:
    """Gathers faces as they are read, within the limit on triangles."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._parts: list[tuple[Indices, Indices]] = []
        self._count = 0

    def add(self, sizes: Indices, corners: Indices) -> None:
        """Add faces, given the number of corners of each and all their corners in a row."""
        self._count += max(corners.size - 2 * len(sizes), len(sizes))
        self._limits.check("faces", self._count)
        self._parts.append((sizes, corners))

    def triangles(self, points: NDArray[np.float64]) -> Indices:
        """(m, 3) triangles that cover the faces. Those with under three corners are left out."""
        parts = [_triangulate(points, *part) for part in self._parts]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, 3), np.int32), *parts])


def strip_triangles(strips: Indices) -> Indices:
    """The triangles of strips, each of which ends at a negative index."""
    place = np.arange(len(strips))
    within = place - np.maximum.accumulate(np.where(strips < 0, place, -1)) - 1
    last = place[within >= 2]
    odd = within[last] % 2
    triangles = np.stack([strips[last - 2 + odd], strips[last - 1 - odd], strips[last]], axis=1)
    return triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]  # less the joints


def _triangulate(points: NDArray[np.float64], sizes: Indices, corners: Indices) -> Indices:
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    corners, sizes = corners.ravel(), sizes.astype(np.int64)
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(points):
        raise damaged(f"A face uses a vertex that is not among the file's {len(points):,}")
    starts = (np.cumsum(sizes) - sizes)[sizes >= 3]
    sizes = sizes[sizes >= 3]
    blocks = [
        _cover(points, corners, starts[at : at + _BLOCK], sizes[at : at + _BLOCK])
        for at in range(0, len(sizes), _BLOCK)
    ]
    return np.concatenate([np.empty((0, 3), np.int32), *blocks], dtype=np.int32)


def _cover(
    points: NDArray[np.float64], corners: Indices, starts: Indices, sizes: Indices
) -> Indices:
    """Fan each polygon out from its first corner, and mend those whose fan folds over itself."""
    counts = sizes - 2
    firsts = np.cumsum(counts) - counts
    second = runs(starts + 1, counts)
    fans = np.stack([np.repeat(corners[starts], counts), corners[second], corners[second + 1]], 1)
    a, b, c = (points.take(fans[:, corner], axis=0) for corner in range(3))
    areas = np.cross(b - a, c - a)
    normals = np.add.reduceat(areas, firsts)
    facing = np.einsum("ij,ij->i", areas, np.repeat(normals, counts, axis=0))
    folded = (np.minimum.reduceat(facing, firsts) < 0) & np.isfinite(normals).all(axis=1)

    quads = folded & (sizes == 4)  # the other diagonal lies inside
    fans[firsts[quads]] = corners[starts[quads, None] + np.array([1, 2, 3])]
    fans[firsts[quads] + 1] = corners[starts[quads, None] + np.array([1, 3, 0])]

    keep = np.ones(len(fans), bool)
    for polygon in np.flatnonzero(folded & (sizes > 4)):
        ring = corners[starts[polygon] : starts[polygon] + sizes[polygon]]
        ears = ring[_clip_ears(points[ring], normals[polygon])][: counts[polygon]]
        first = firsts[polygon]
        fans[first : first + len(ears)] = ears
        keep[first + len(ears) : first + counts[polygon]] = False
    return fans if keep.all() else fans[keep]


def _clip_ears(ring: NDArray[np.float64], normal: NDArray[np.float64]) -> Indices:
    from mapbox_earcut import triangulate_float64

    axis = int(np.abs(normal).argmax())
    plane = [(axis + 1) % 3, (axis + 2) % 3][:: 1 if normal[axis] > 0 else -1]
    flat = np.ascontiguousarray((ring - ring[0])[:, plane])
    return triangulate_float64(flat, np.array([len(ring)], np.uint32)).reshape(-1, 3)
