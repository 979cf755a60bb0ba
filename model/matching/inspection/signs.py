"""Which side of a cloud is out."""

from itertools import product

import numpy as np

from ...geometry.kernel import Doubles
from ..surfaces.cloud import Cloud
from ..surfaces.grid import cells
from ..surfaces.surface import Surface, once_each
from ..surfaces.vectors import inverse, moved

_DIRECTIONS = np.array([step for step in product((-1.0, 0.0, 1.0), repeat=3) if step > (0, 0, 0)])
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)


def sides_of(surface: Surface, points: Doubles) -> Doubles:
    """For points in a cloud's frame, 1 outside it and -1 inside."""
    cloud = surface.skin
    assert isinstance(cloud, Cloud)
    rows = cloud.nearest_rows(points)
    normals = _outward_normals(surface).take(rows, axis=0)
    away = points - cloud.samples.take(rows, axis=0)
    return np.where(np.einsum("ij,ij->i", away, normals) < 0, -1.0, 1.0)


@once_each
def _outward_normals(surface: Surface) -> Doubles:
    """They face the sensor, or else the directions from which their points can be seen."""
    cloud = surface.skin
    assert isinstance(cloud, Cloud)
    points, normals = cloud.samples, cloud.normals
    if surface.viewpoint is not None:
        eye = moved(surface.viewpoint[None], inverse(surface.placement))
        return normals * np.where(np.einsum("ij,ij->i", normals, eye - points) < 0, -1, 1)[:, None]
    # An open sheet is seen from both sides, and is taken to bulge outwards.
    votes = 0.3 * np.tanh(20 * np.einsum("ij,ij->i", normals, points))
    for direction in _DIRECTIONS:
        depths = points @ direction
        across = np.linalg.svd(direction[None]).Vh.T * [0, 1, 1]
        pixel, counts = cells(points @ across, 0.7 * cloud.reach)
        for sign in (1, -1):
            nearest = np.full(len(counts), -np.inf)
            np.maximum.at(nearest, pixel, sign * depths)
            facing = sign * normals @ direction
            votes += facing * (sign * depths > nearest[pixel] - cloud.reach) * (abs(facing) > 0.5)
    return normals * np.where(votes < 0, -1, 1)[:, None]
