"""What a sensor saw in each direction."""

import math
from typing import NamedTuple

import numpy as np

from ..geometry.kernel import Doubles, kernel
from ..matching.surfaces.vectors import Vector, cross, dot, minus, put, row, unit
from .patches import Surface

_WIDEST = 1024  # pixels
_HIDDEN = 0.004  # the share of a single view that may seem hidden from its own sensor


class RangeImage(NamedTuple):
    """The nearest range in each direction, in an equal-area projection of the whole sphere."""

    frame: Doubles  # rows: the eye, three axes, and (left, top, pixel) of the image
    ranges: Doubles  # inf where nothing was seen


def range_image(points: Doubles, spacing: Doubles, eye: Doubles) -> RangeImage:
    return RangeImage(*_draw(points, spacing, eye))


@kernel
def project(frame: Doubles, point: Vector) -> Vector:
    """A point's place in the image, and its range."""
    ray = minus(point, row(frame, 0))
    length = math.sqrt(dot(ray, ray)) + 1e-300
    scale = math.sqrt(2 / (1.0001 + dot(ray, row(frame, 3)) / length)) / length
    u, v = scale * dot(ray, row(frame, 1)), scale * dot(ray, row(frame, 2))
    return (u - frame[4, 0]) / frame[4, 2], (v - frame[4, 1]) / frame[4, 2], length


@kernel
def _draw(points: Doubles, spacing: Doubles, eye: Doubles) -> tuple[Doubles, Doubles]:
    frame, behind = np.zeros((5, 3)), (0.0, 0.0, 0.0)
    put(frame, 0, (eye[0], eye[1], eye[2]))
    for i in range(len(points)):
        behind = minus(behind, unit(minus(row(points, i), row(frame, 0))))
    put(frame, 3, unit(minus((0.0, 0.0, 0.0), behind)))
    put(frame, 1, unit(cross(row(frame, 3), minus(row(points, 0), row(frame, 0)))))
    put(frame, 2, cross(row(frame, 3), row(frame, 1)))
    frame[4, 2] = 1
    left, right, top, bottom, pixel = 2.0, -2.0, 2.0, -2.0, 0.0
    for i in range(len(points)):
        u, v, length = project(frame, row(points, i))
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
        pixel += 1.3 * min(spacing[i] / length, 0.2) / len(points)
    pixel = max(pixel, max(right - left, bottom - top) / _WIDEST, 1e-12)
    put(frame, 4, (left - 1.5 * pixel, top - 1.5 * pixel, pixel))
    ranges = np.full((int((right - left) / pixel) + 4, int((bottom - top) / pixel) + 4), np.inf)
    for i in range(len(points)):
        u, v, length = project(frame, row(points, i))
        ranges[int(u), int(v)] = min(ranges[int(u), int(v)], length)
    return frame, ranges


@kernel
def clearance(frame: Doubles, ranges: Doubles, point: Vector) -> float:
    """How far past a point the sensor saw: negative where it is hidden, inf for no reading."""
    u, v, length = project(frame, point)
    inside = 0 <= u < ranges.shape[0] and 0 <= v < ranges.shape[1]
    return ranges[int(u), int(v)] - length if inside else np.inf


@kernel
def _buried(points: Doubles, spacing: Doubles, frame: Doubles, ranges: Doubles) -> np.ndarray:
    """Which of an image's own points lie behind their pixel, and which well behind all by it."""
    hidden = np.empty((2, len(points)), np.bool_)
    for i in range(len(points)):
        x, y, length = project(frame, row(points, i))
        u, v = int(x), int(y)
        beside = max(ranges[u - 1, v], ranges[u + 1, v], ranges[u, v - 1], ranges[u, v + 1])
        hidden[0, i] = length - ranges[u, v] > 2 * spacing[i]
        # Noise grows with range, but from far enough away any depth would pass for it.
        margin = min(max(2 * spacing[i], 0.025 * length), 6 * spacing[i])
        hidden[1, i] = hidden[0, i] and length - beside > margin
    return hidden


def hidden_from(eye: Doubles, points: Doubles, spacing: Doubles) -> np.ndarray:
    """(2, n): the points that may be hidden, and those that surely are."""
    return _buried(points, spacing, *_draw(points, spacing, eye))


def facing(eye: Doubles, points: Doubles, normals: Doubles) -> Doubles:
    """The cosine between each normal and the way to the eye."""
    rays = eye - points
    lengths = np.sqrt(np.einsum("ij,ij->i", rays, rays))
    return np.einsum("ij,ij->i", rays, normals) / (lengths + 1e-300)


def looks_seen_from(eye: Doubles, surface: Surface) -> bool:
    """Nothing is hidden from there, and little is edge on."""
    return bool(
        np.median(np.abs(facing(eye, surface.points, surface.normals))) > 0.15
        and hidden_from(eye, surface.points, surface.spacing)[1].mean() < _HIDDEN
    )


def surrounds(points: Doubles, eye: Doubles) -> bool:
    return bool(np.mean((points - eye) @ (points.mean(axis=0) - eye) < 0) > 0.01)
