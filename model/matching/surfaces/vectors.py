"""Three-vectors as tuples, which kernels keep in registers, and 4 x 4 poses."""

import math

import numpy as np

from ...geometry.kernel import Doubles, kernel

Vector = tuple[float, float, float]


@kernel
def row(array: Doubles, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@kernel
def put(array: Doubles, index: int, a: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = a


@kernel
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def unit(a: Vector) -> Vector:
    """Zero stays zero."""
    return times(a, 1 / math.sqrt(dot(a, a) + 1e-60))


@kernel
def carry(pose: Doubles, a: Vector) -> Vector:
    return (
        pose[0, 0] * a[0] + pose[0, 1] * a[1] + pose[0, 2] * a[2] + pose[0, 3],
        pose[1, 0] * a[0] + pose[1, 1] * a[1] + pose[1, 2] * a[2] + pose[1, 3],
        pose[2, 0] * a[0] + pose[2, 1] * a[1] + pose[2, 2] * a[2] + pose[2, 3],
    )


def moved(points: Doubles, pose: Doubles) -> Doubles:
    """(n, 3) points under a pose, or (k, n, 3) under k poses."""
    return points @ pose[..., :3, :3].mT + pose[..., None, :3, 3]


def inverse(pose: Doubles) -> Doubles:
    return np.asarray(np.linalg.inv(pose), np.float64)


def scale_of(pose: Doubles) -> float:
    return float(pose[0, :3] @ pose[0, :3]) ** 0.5
