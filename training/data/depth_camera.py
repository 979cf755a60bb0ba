"""Ray casting of a cloud that has no faces. Lengths are in cloud radii.

Each point stands for a facet: the plane that most of its neighbours lie in, cut to their bounding
box. Unlike round splats, these keep flat faces flat and edges sharp.
"""

from typing import NamedTuple, Self

import numpy as np

from ...model.geometry.kernel import Doubles, Floats, Indices, kernel
from ...model.geometry.neighbours import nearest

_NEIGHBOURS = 16
_FLATNESS = 0.012  # a neighbour farther from a plane is not in it
_MARGIN = 0.008  # round a facet's box
_OFF_CENTRE = 2.5  # a hit counts as farther by this times its squared distance from its point


class Facets(NamedTuple):
    """Each field is (n, 3)."""

    points: Doubles
    normals: Doubles
    lows: Doubles  # the box's corners, from the point
    highs: Doubles

    @classmethod
    def of(cls, points: Doubles) -> Self:
        cloud = np.ascontiguousarray(points.T, np.float32)
        near = nearest(cloud, np.arange(len(points), dtype=np.int32), len(points), _NEIGHBOURS)
        return cls(np.ascontiguousarray(points), *_fit(cloud, near))


def cast(facets: Facets, eye: Doubles, axes: Doubles, across: Doubles, down: Doubles) -> Doubles:
    """The depth of each pixel, or infinity. `axes` has the camera's as rows, the last forward.

    The ray of pixel (i, j) is (across[i], down[j], 1) in those axes. Both are evenly spaced.
    """
    return _cast(*facets, eye, np.ascontiguousarray(axes), across, down)


@kernel
def _fit(cloud: Floats, near: Indices) -> tuple[Doubles, Doubles, Doubles]:
    n, k = near.shape
    normals, lows, highs = np.zeros((n, 3)), np.zeros((n, 3)), np.zeros((n, 3))
    xs, ys, zs = np.empty(k), np.empty(k), np.empty(k)
    for i in range(n):
        for j in range(k):
            xs[j] = cloud[0, near[i, j]] - cloud[0, i]
            ys[j] = cloud[1, near[i, j]] - cloud[1, i]
            zs[j] = cloud[2, near[i, j]] - cloud[2, i]
        best, normal = 0.0, (0.0, 0.0, 1.0)
        for trial in range(k):  # the three axes, which made things favour, then neighbours' planes
            x, y, z, favour = 1.0 * (trial == 0), 1.0 * (trial == 1), 1.0 * (trial == 2), 1.2
            if trial > 2:
                a, b, favour = trial - 1, trial // 2, 1.0
                x, y = ys[a] * zs[b] - zs[a] * ys[b], zs[a] * xs[b] - xs[a] * zs[b]
                z = xs[a] * ys[b] - ys[a] * xs[b]
            square, support = x * x + y * y + z * z, 0.0
            if square < 1e-14:
                continue
            steepness = 1 / (square * _FLATNESS**2)
            for j in range(k):
                support += max(0.0, 1 - (x * xs[j] + y * ys[j] + z * zs[j]) ** 2 * steepness)
            if support * favour > best:
                best, length = support * favour, np.sqrt(square)
                normal = x / length, y / length, z / length
        normals[i, 0], normals[i, 1], normals[i, 2] = x, y, z = normal
        for j in range(k):
            if abs(x * xs[j] + y * ys[j] + z * zs[j]) < 1.5 * _FLATNESS:
                for axis, offset in enumerate((xs[j], ys[j], zs[j])):
                    lows[i, axis] = min(lows[i, axis], offset - _MARGIN)
                    highs[i, axis] = max(highs[i, axis], offset + _MARGIN)
    return normals, lows, highs


@kernel
def _cast(
    points: Doubles,
    normals: Doubles,
    lows: Doubles,
    highs: Doubles,
    eye: Doubles,
    axes: Doubles,
    across: Doubles,
    down: Doubles,
) -> Doubles:
    depths = np.full((len(across), len(down)), np.inf)
    ranks, pixel = depths.copy(), across[1] - across[0]
    for i in range(len(points)):
        px, py, pz = points[i, 0] - eye[0], points[i, 1] - eye[1], points[i, 2] - eye[2]
        nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
        ahead = px * axes[2, 0] + py * axes[2, 1] + pz * axes[2, 2]
        if ahead < 0.3:
            continue
        u = ((px * axes[0, 0] + py * axes[0, 1] + pz * axes[0, 2]) / ahead - across[0]) / pixel
        v = ((px * axes[1, 0] + py * axes[1, 1] + pz * axes[1, 2]) / ahead - down[0]) / pixel
        reach = 0.0
        for axis in range(3):
            reach = max(reach, highs[i, axis], -lows[i, axis])
        reach, level = reach / ahead / pixel, px * nx + py * ny + pz * nz
        for row in range(max(0, int(u - reach + 1)), min(len(across), int(u + reach + 1))):
            for column in range(max(0, int(v - reach + 1)), min(len(down), int(v + reach + 1))):
                a, b = across[row], down[column]
                x = a * axes[0, 0] + b * axes[1, 0] + axes[2, 0]
                y = a * axes[0, 1] + b * axes[1, 1] + axes[2, 1]
                z = a * axes[0, 2] + b * axes[1, 2] + axes[2, 2]
                depth = level / (x * nx + y * ny + z * nz)
                x, y, z = depth * x - px, depth * y - py, depth * z - pz
                rank = depth + _OFF_CENTRE * (x * x + y * y + z * z)
                if (
                    (rank < ranks[row, column])
                    & (lows[i, 0] <= x <= highs[i, 0])
                    & (lows[i, 1] <= y <= highs[i, 1])
                    & (lows[i, 2] <= z <= highs[i, 2])
                ):
                    ranks[row, column], depths[row, column] = rank, depth
    return depths
