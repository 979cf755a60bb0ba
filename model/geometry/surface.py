"""The surface of a triangle mesh: its areas, and points spread over it."""

import math

import numpy as np

from .kernel import Doubles, Indices, kernel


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
    """(count, 3) points, drawn independently by area, and the same in every pose.

    A stratified draw would be more even than the clouds that models train on, and cost accuracy.
    """
    rows, u, v = sample_faces(areas, count, seed)
    a, b, c = vertices[faces[rows].T]
    return a + np.sqrt(u)[:, None] * (b - a + v[:, None] * (c - b))


def sample_faces(areas: Doubles, count: int, seed: int = 0) -> tuple[np.ndarray, Doubles, Doubles]:
    """The face of each point of `sample_surface`, and two numbers that place it there."""
    shares, u, v = np.random.default_rng(seed).random((3, count))
    ends = np.cumsum(areas)
    return np.searchsorted(ends, shares * ends[-1]), u, v
