"""Improving a pose by iterated closest points, point to surface."""

import math

import numpy as np

from ...geometry.kernel import Doubles, kernel
from ..surfaces.distance_query import Skin
from ..surfaces.field import Field, from_field
from ..surfaces.vectors import carry, cross, dot, moved, put, row, times, unit

_ROUGH_REACH = 0.03  # a point farther off than this counts as simply off


def refine(
    points: Doubles,
    skin: Skin,
    pose: Doubles,
    softness: Doubles,
    steps: int,
    rescale: bool,
    strict: bool = False,
) -> Doubles:
    """The pose that lays most points on the skin. Past its `softness`, a point pulls ever less.

    Unless `strict`, the softness grows while most points are farther off than that.
    """
    pose, system = pose.copy(), np.empty((7, 8))
    for _ in range(steps):
        at = moved(points, pose)
        distances, directions, slack = skin.closest(at)
        # At twice the median, a surface that is off all round is still centred.
        median, most = np.sort(distances)[[len(at) // 2, len(at) * 2 // 3]]
        typical = 0.0 if strict else max(2 * median, most)
        soft = np.maximum(softness + slack, typical)
        change = gauss_newton_step(pose, at, distances, directions, soft, rescale, system)
        if change < 0.1 * softness.min():
            break
    return pose


def refine_on_flats(points: Doubles, skin: Skin, pose: Doubles, softness: Doubles) -> Doubles:
    """As `refine`, but a point counts the less the more its facets sag.

    The facets of a dome all lie inside its curve, so they pull its flat rim out of place.
    """
    pose, system = pose.copy(), np.empty((7, 8))
    for _ in range(6):
        at = moved(points, pose)
        distances, directions, slack = skin.closest(at)
        trust = softness.min() / (softness + slack)
        scaled = distances * trust, directions * trust[:, None]
        gauss_newton_step(pose, at, *scaled, np.ones(len(at)), False, system)
    return pose


def settle(points: Doubles, field: Field, poses: Doubles, steps: int) -> Doubles:
    """Refine (k, 4, 4) poses in place against the field, and return their mean misfits."""
    misfits = np.empty(len(poses))
    (at, directions), (distances, softness) = (
        np.empty((2, *points.shape)),
        np.empty((2, len(points))),
    )
    _settle(
        points, field, poses, steps, misfits, at, distances, directions, softness, np.empty((7, 8))
    )
    return misfits


@kernel
def _settle(
    points: Doubles,
    field: Field,
    poses: Doubles,
    steps: int,
    misfits: Doubles,
    at: Doubles,
    distances: Doubles,
    directions: Doubles,
    softness: Doubles,
    system: Doubles,
) -> None:
    for k in range(len(poses)):
        pose = poses[k]
        for step in range(steps + 1):
            total = 0.0
            for i in range(len(points)):
                p = carry(pose, row(points, i))
                away = from_field(field, p)
                distances[i] = math.sqrt(dot(away, away))
                put(at, i, p)
                put(directions, i, unit(away))
                total += min(distances[i], _ROUGH_REACH)
            misfits[k] = total / len(points)
            if step < steps:
                softness.fill(2 * misfits[k] + 0.002)
                gauss_newton_step(pose, at, distances, directions, softness, False, system)


@kernel
def gauss_newton_step(
    pose: Doubles,
    at: Doubles,
    distances: Doubles,
    directions: Doubles,
    softness: Doubles,
    rescale: bool,
    system: Doubles,
) -> float:
    """One Gauss-Newton step with Cauchy weights, in place. Returns about how far points moved."""
    for a in range(7):
        for b in range(8):
            system[a, b] = 0.0
    total = 0.0
    for i in range(len(at)):
        p, n = row(at, i), row(directions, i)
        weight = 1 / (1 + (distances[i] / softness[i]) ** 2)
        turn = cross(p, n)
        slopes = (turn[0], turn[1], turn[2], n[0], n[1], n[2], dot(p, n) * rescale, -distances[i])
        for a in range(7):
            for b in range(8):
                system[a, b] += weight * slopes[a] * slopes[b]
        total += weight
    # Damping holds still what the surface leaves free, such as a shaft's spin.
    for a in range(7):
        system[a, a] += 1e-6 * total + 1e-9 * system[a, a] + 1e-30
    for a in range(7):
        for other in range(7):
            factor = system[other, a] / system[a, a] if other != a else 0.0
            for b in range(8):
                system[other, b] -= factor * system[a, b]
    length = 0.0
    for a in range(7):
        system[a, 7] /= system[a, a]
        length += system[a, 7] ** 2
    if not length < math.inf:
        return 0.0
    share = min(1.0, 0.3 / math.sqrt(length + 1e-60))
    half = times((system[0, 7], system[1, 7], system[2, 7]), share / 2)
    growth = math.exp(share * system[6, 7])
    for column in range(4):  # Cayley's rotation
        v = pose[0, column], pose[1, column], pose[2, column]
        once = times(cross(half, v), 2 / (1 + dot(half, half)))
        twice = cross(half, once)
        for a in range(3):
            shift = share * system[3 + a, 7] if column == 3 else 0.0
            pose[a, column] = growth * (v[a] + once[a] + twice[a]) + shift
    return math.sqrt(length)
