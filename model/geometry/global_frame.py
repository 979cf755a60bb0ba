"""The global reference frame: principal axes or those of the planes, with Eq. 2's sign rule."""

import math

import numpy as np

from ..errors import InputError
from .eigen import diagonalise
from .kernel import Doubles, Floats, kernel

_TIE = 1e-4  # relative gap under which two variances, or a coordinate and zero, count as equal
_SWEEPS = 4
_PRINCIPAL = 0.15  # the principal axes' say beside the normals', which decides on round shapes


def clumped() -> InputError:
    return InputError(
        "Nearly all the points lie in a few spots, so they show no surface. Send one object, "
        "and check that its coordinates kept their digits."
    )


def canonical(cloud: Doubles) -> Floats:
    """A (3, n) cloud about its centroid, in its global frame, with an RMS radius of 1."""
    centred, covariance = _standardise(cloud)
    if not covariance.trace() < 2:  # it is 1, unless the cloud has no extent to scale by
        raise clumped()
    axes = np.empty((3, 3))
    diagonalise(covariance, axes)
    _settle_tied_axes(centred, covariance.diagonal(), axes)
    return _project(centred, axes)


def facing_planes(cloud: Floats, frames: Floats, flatness: Floats) -> tuple[Floats, Floats]:
    """A canonical cloud and its first points' frames, in axes that face its flat patches.

    Principal axes lie askew in a chair, anywhere in a cube, and swing when a part is cut off.
    """
    axes = _plane_axes(cloud, frames, flatness)
    return _project(cloud.astype(np.float64), axes), axes.T.astype(np.float32) @ frames


@kernel
def _plane_axes(cloud: Floats, frames: Floats, flatness: Floats) -> Doubles:
    """Jacobi sweeps that raise the normals' fourth powers. The longest axis comes first."""
    count = len(frames)
    # Columns: the normals, their centres, and the three axes. All turn together.
    turned = np.zeros((3, 2 * count + 3))
    for a in range(3):
        for i in range(count):
            turned[a, i], turned[a, count + i] = frames[i, a, 2], cloud[a, i % cloud.shape[1]]
        turned[a, 2 * count + a] = 1
    total = flatness.sum() + 1e-6
    for sweep in range(3 * _SWEEPS):
        us, vs = turned[sweep % 3 // 2], turned[min(sweep % 3 + 1, 2)]
        # As complex numbers in this plane, fourth powers agree on vectors at right angles.
        real = imaginary = long = skew = 0.0
        for i in range(count):
            even, odd = us[i] * us[i] - vs[i] * vs[i], 2 * us[i] * vs[i]
            real += flatness[i] * (even * even - odd * odd) / total
            imaginary += flatness[i] * 2 * even * odd / total
            long += (us[count + i] ** 2 - vs[count + i] ** 2) / count
            skew += 2 * us[count + i] * vs[count + i] / count
        real += _PRINCIPAL * (long * long - skew * skew)
        angle = math.atan2(imaginary + _PRINCIPAL * 2 * long * skew, real) / 4
        cos, sin = math.cos(angle), math.sin(angle)
        for i in range(len(us)):
            us[i], vs[i] = cos * us[i] + sin * vs[i], cos * vs[i] - sin * us[i]
    extents = np.zeros(3)
    for a in range(3):
        for i in range(count):
            extents[a] += turned[a, count + i] ** 2
    axes = np.empty((3, 3))
    for a in range(3):
        rank = 0
        for b in range(3):
            rank += extents[b] > extents[a] or (extents[b] == extents[a] and b < a)
        for i in range(3):
            axes[i, rank] = turned[a, 2 * count + i]
    return axes


@kernel
def _standardise(cloud: Doubles) -> tuple[Doubles, Doubles]:
    """The cloud, centred and scaled in float64, and its covariance."""
    n = cloud.shape[1]
    centred = np.empty((3, n))
    squares = 0.0
    for axis in range(3):
        total = 0.0
        for j in range(n):
            total += cloud[axis, j] - cloud[axis, 0]
        mean = cloud[axis, 0] + total / n
        for j in range(n):
            centred[axis, j] = cloud[axis, j] - mean
            squares += centred[axis, j] ** 2
    scale = math.sqrt(n / squares)
    covariance = np.empty((3, 3))
    for a in range(3):
        for j in range(n):
            centred[a, j] *= scale
        for b in range(a + 1):
            total = 0.0
            for j in range(n):
                total += centred[a, j] * centred[b, j]
            covariance[a, b] = covariance[b, a] = total / n
    return centred, covariance


def _settle_tied_axes(centred: Doubles, variances: Doubles, axes: Doubles) -> None:
    """Where variances tie, as on a cube, rounding chose the axes: aim them at far points."""
    for first in (0, 1):
        tied = first + np.count_nonzero(variances[first:] >= variances[first] * (1 - _TIE))
        if tied > first + 1:
            span = axes[:, first:tied]
            within = span.T @ centred
            farthest = within[:, [np.square(within).sum(axis=0).argmax()]]
            axes[:, first:tied] = span @ np.linalg.qr(farthest, mode="complete").Q


@kernel
def _project(centred: Doubles, axes: Doubles) -> Floats:
    """Coordinates along `axes`, each turned in place toward the side with more points (Eq. 2)."""
    n = centred.shape[1]
    posed = np.empty((3, n), np.float32)
    handedness = 0.0
    for a in range(3):
        u, v, w = axes[0, a], axes[1, a], axes[2, a]
        for j in range(n):
            posed[a, j] = u * centred[0, j] + v * centred[1, j] + w * centred[2, j]
        b, c = (a + 1) % 3, (a + 2) % 3
        handedness += u * (axes[1, b] * axes[2, c] - axes[2, b] * axes[1, c])
    votes = np.empty(3)
    for a in range(3):
        along, second, third = posed[a], posed[(a + 1) % 3], posed[(a + 2) % 3]
        margin, moment = 0, 0.0
        for j in range(n):
            margin += int(along[j] > _TIE) - int(along[j] < -_TIE)
            # The product of the other two axes changes sign with this one. It tells the sides
            # apart where the shape is symmetric about its centre, and all odd moments vanish.
            weight = posed[0, j] ** 2 + 0.6 * posed[1, j] ** 2 + 0.3 * posed[2, j] ** 2
            moment += weight * (along[j] + handedness * second[j] * third[j] / 2)
        votes[a] = margin + moment / (n + abs(moment)) / 2  # under half a vote: it only breaks ties
    weakest = 0
    for a in range(3):
        handedness *= -1 if votes[a] < 0 else 1
        if abs(votes[a]) < abs(votes[weakest]):
            weakest = a
    for a in range(3):
        # A reflection becomes a rotation by reversing the axis with the narrowest vote.
        if (votes[a] < 0) != (a == weakest and handedness < 0):
            for i in range(3):
                axes[i, a] = -axes[i, a]
            for j in range(n):
                posed[a, j] = -posed[a, j]
    return posed


@kernel
def break_ties(cloud: Floats) -> None:
    """Bend a canonical cloud in place, by about 0.2% of its radius and always the same way.

    Lattices, planes and lines are full of exact ties, in distances and in directions, which
    rounding would settle differently in each pose. The bend has no symmetry, and depends only on
    canonical coordinates, so it settles them the same way in all.
    """
    for j in range(cloud.shape[1]):
        x, y, z = cloud[0, j], cloud[1, j], cloud[2, j]
        cloud[0, j] += 1e-3 * (
            x * (0.9 + 0.71 * x + 0.53 * y) + y * (0.37 - 0.83 * y) + 0.6 * z * z
        )
        cloud[1, j] += 1e-3 * (
            y * (0.67 * y - 0.4 + 0.47 * z) + z * (0.59 + 0.79 * z) - 0.5 * x * x
        )
        cloud[2, j] += 1e-3 * (
            z * (0.2 + 0.61 * z - 0.43 * x) + x * (0.31 + 0.89 * x) + 0.7 * y * y
        )
