"""A scan's own readings by direction, so that a rendered model can be laid over them."""

from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Floats, Indices, kernel
from ...matching.surfaces.vectors import carry, minus, put, row, times
from ..sight import RangeImage, project, range_image


class Readings(NamedTuple):
    image: RangeImage
    nearest: Floats  # for each pixel, its nearest point less the eye, and that point's object

    @classmethod
    def of(cls, points: Doubles, spacing: Doubles, objects: Indices, eye: Doubles) -> Self:
        """Points in no object have the label 0."""
        image = range_image(points, spacing, eye)
        nearest = np.zeros((*image.ranges.shape, 4), np.float32)
        _keep_nearest(points, objects, *image, nearest)
        return cls(image, nearest)

    @classmethod
    def none(cls) -> Self:
        return cls(RangeImage(np.zeros((5, 3)), np.empty((0, 0))), np.empty((0, 0, 4), np.float32))

    def along(self, rays: Doubles, to_camera: Doubles) -> tuple[Doubles, Indices]:
        """For (n, 3) rays of a camera at the eye: each reading in that camera, and its object.

        The object is -1 where there is no reading.
        """
        points, objects = np.zeros_like(rays), np.full(len(rays), -1, np.int32)
        to_scan = np.linalg.inv(to_camera)
        _look_up(rays, to_scan, to_camera, *self.image, self.nearest, points, objects)
        return points, objects


@kernel
def _keep_nearest(
    points: Doubles, objects: Indices, frame: Doubles, ranges: Doubles, nearest: Floats
) -> None:
    for i in range(len(points)):
        u, v, length = project(frame, row(points, i))
        if length <= ranges[int(u), int(v)] * (1 + 1e-12):
            pixel = nearest[int(u), int(v)]
            pixel[0], pixel[1], pixel[2] = minus(row(points, i), row(frame, 0))
            pixel[3] = objects[i]


@kernel
def _look_up(
    rays: Doubles,
    to_scan: Doubles,
    to_camera: Doubles,
    frame: Doubles,
    ranges: Doubles,
    nearest: Floats,
    points: Doubles,
    objects: Indices,
) -> None:
    behind = times(row(frame, 0), -1.0)
    for i in range(len(rays)):
        x, y, _ = project(frame, carry(to_scan, row(rays, i)))
        u, v = int(x), int(y)
        if 0 <= x < ranges.shape[0] and 0 <= y < ranges.shape[1] and ranges[u, v] < np.inf:
            ray = float(nearest[u, v, 0]), float(nearest[u, v, 1]), float(nearest[u, v, 2])
            put(points, i, carry(to_camera, minus(ray, behind)))
            objects[i] = nearest[u, v, 3]
