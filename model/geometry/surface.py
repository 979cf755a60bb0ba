"""The surface of a triangle mesh: its areas, and points spread over it."""

import math

import numpy as np

from .kernel import Doubles, Indices, kernel

# Steps of a sequence that fills the unit square evenly: 1/p and 1/p^2, where p^3 = p + 1.
_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


@kernel
def triangle_areas(vertices: Doubles, faces: Indices) -> Doubles:
    areas = np.empty(len(faces))
    for i in range(len(faces)):
        a, b, c = vertices[faces[i, 0]], vertices[faces[i, 1]], vertices[faces[i, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        areas[i] = math.sqrt(x * x + y * y + z * z) / 2
    return areas


def sample_surface(
    vertices: Doubles, faces: Indices, areas: Doubles, count: int, seed: int = 0
) -> Doubles:
    """(count, 3) points, one from each of `count` equal shares of the area.

    The draw is the same in every pose, because it depends on the areas alone.
    """
    rng = np.random.default_rng(seed)
    ends = np.cumsum(areas)
    steps = np.arange(count)
    chosen = np.searchsorted(ends, (steps + rng.random(count)) * (ends[-1] / count))
    a, b, c = vertices[faces[chosen].T]
    u, v = ((rng.random(2) + steps[:, None] * _STEPS) % 1).T[:, :, None]
    return a + np.sqrt(u) * ((1 - v) * (b - a) + v * (c - a))
