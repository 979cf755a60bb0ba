"""Improving many poses at once, each by iterated closest points from the scan to the model."""

import math

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from ...matching.registration.icp import gauss_newton_step
from ...matching.surfaces.vectors import Vector, carry, dot, put, row, times, unit
from .field import REACH, FacingField, facing_disc, offset
from .surfels import Surfels, within

_LOOKED = 6  # points around the model, for each that is fitted
_FACING = 0.6  # the least cosine between the normals of a point and its disc
_ROUNDING = 1e-7  # a vote lays a point right on the model, and that offset has no direction


def fit(
    field: FacingField,
    scan: Surfels,
    poses: Doubles,
    count: int,
    softness: tuple[float, ...],
    either_way: bool = False,
) -> Doubles:
    """Refine poses in place, by `count` points and a step for each softness.

    Returns about how many points of the scan then lie on the model. With `either_way`, the scan's
    normals may point in or out.
    """
    inliers, near = np.empty(len(poses)), np.empty(len(scan.points) + 1, np.int32)
    work = (*np.empty((2, count, 3)), *np.empty((2, count)), np.empty((7, 8)))
    _fit(field, scan, poses, np.array(softness), either_way, inliers, near, *work)
    return inliers


@kernel
def turned(pose: Doubles, n: Vector, size: float) -> Vector:
    return dot(row(pose, 0), n) * size, dot(row(pose, 1), n) * size, dot(row(pose, 2), n) * size


@kernel
def turned_back(pose: Doubles, p: Vector, factor: float) -> Vector:
    x = pose[0, 0] * p[0] + pose[1, 0] * p[1] + pose[2, 0] * p[2]
    y = pose[0, 1] * p[0] + pose[1, 1] * p[1] + pose[2, 1] * p[2]
    z = pose[0, 2] * p[0] + pose[1, 2] * p[1] + pose[2, 2] * p[2]
    return x * factor, y * factor, z * factor


@kernel
def whereabouts(pose: Doubles) -> tuple[Vector, float]:
    """The model's centre and size in the scan."""
    square = 1 / dot(row(pose, 0), row(pose, 0))
    return turned_back(pose, (pose[0, 3], pose[1, 3], pose[2, 3]), -square), math.sqrt(square)


@kernel
def against(field: FacingField, p: Vector, n: Vector, either_way: bool) -> tuple[Vector, float]:
    """A point's offset from the model, and the cosine between their normals, or 0 if far off."""
    away, cosine = (REACH, REACH, REACH), 0.0
    for side in range(1 + either_way):
        facing = times(n, 1.0 - 2 * side)
        disc = facing_disc(field, p, facing)
        if disc >= 0:
            other = offset(field, p, disc)
            if dot(other, other) < dot(away, away):
                away, cosine = other, dot(facing, row(field.normals, disc))
    return away, cosine


@kernel
def _fit(
    field: FacingField,
    scan: Surfels,
    poses: Doubles,
    softness: Doubles,
    either_way: bool,
    inliers: Doubles,
    near: Indices,
    at: Doubles,
    directions: Doubles,
    distances: Doubles,
    soft: Doubles,
    system: Doubles,
) -> None:
    points, normals = scan.points, scan.normals
    for k in range(len(poses)):
        pose, close = poses[k], 0
        centre, size = whereabouts(pose)
        around = within(scan, centre, (0.5 + REACH) * size, near)
        looked = min(around, _LOOKED * len(at))
        for m in range(looked):
            i = int(near[m * around // looked])
            p, n = carry(pose, row(points, i)), turned(pose, row(normals, i), size)
            near[close] = i
            close += facing_disc(field, p, n) >= 0 or (
                either_way and facing_disc(field, p, times(n, -1.0)) >= 0
            )
        for step in range(len(softness) + 1):
            last = step == len(softness)
            tried, used = close if last else min(close, len(at)), 0
            inliers[k] = 0
            for m in range(tried):
                i = int(near[(m * close + step * close // len(softness) * (not last)) // tried])
                p, n = carry(pose, row(points, i)), turned(pose, row(normals, i), size)
                away, cosine = against(field, p, n, either_way)
                if cosine > _FACING and last:
                    closeness = max(1 - dot(away, away) / (2 * softness[-1]) ** 2, 0.0)
                    inliers[k] += closeness * around / looked
                elif cosine > _FACING:
                    put(at, used, p)
                    put(directions, used, unit(away) if dot(away, away) > _ROUNDING**2 else n)
                    distances[used], soft[used] = math.sqrt(dot(away, away)), softness[step]
                    used += 1
            if used > 8:
                gauss_newton_step(pose, at[:used], distances, directions, soft, False, system)
