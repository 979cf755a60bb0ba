"""What lies around each patch centre: seen along its normal, and along each global axis.

A patch alone cannot tell a table's top from a shelf inside a cupboard. A network can learn that
from attention, but only from far more shapes than there are. Every count here is soft, so that no
answer jumps when a point moves a little.
"""

import math

import numpy as np

from .kernel import Floats, kernel

ALONG_NORMAL = 20
ODD, EVEN = 7, 13  # along an axis: those that change sign with it, and then those that do not
ALONG_AXIS = ODD + EVEN
SURROUNDINGS = ALONG_NORMAL + 3 * ALONG_AXIS

_f = np.float32
_ZERO, _HALF, _ONE = _f(0), _f(0.5), _f(1)
_NARROW, _WIDE = _f(1 / 0.2**2), _f(1 / 0.58**2)  # of columns, from their radii
_THIN, _SLICE = _f(1 / 0.07), _f(1 / 0.1)  # of layers, from their half thicknesses
_FULL = 1024  # counts are scaled to a cloud of this many points


def surroundings(cloud: Floats, centres: Floats, frames: Floats) -> Floats:
    """(centres, SURROUNDINGS): ALONG_NORMAL numbers, and ALONG_AXIS for each axis in turn."""
    found = np.empty((len(centres), SURROUNDINGS), np.float32)
    _along_normals(cloud, centres, frames, found)
    _along_axes(cloud, centres, frames, found)
    return found


def reverse_axes(traits: Floats, signs: Floats) -> Floats:
    """Traits that end in surroundings, as they would be with the global axes times `signs`."""
    factors = np.ones(traits.shape[1], np.float32)
    factors[-3 * ALONG_AXIS :].reshape(3, ALONG_AXIS)[:, :ODD] = signs[:, None]
    return traits * factors


@kernel
def _along_normals(cloud: Floats, centres: Floats, frames: Floats, out: Floats) -> None:
    """What a narrow and a wide column meet ahead and behind, and what shares the patch's plane."""
    xs, ys, zs = cloud[0], cloud[1], cloud[2]
    scale = _FULL / len(xs)
    for i in range(len(centres)):
        px, py, pz = centres[i, 0], centres[i, 1], centres[i, 2]
        nx, ny, nz = frames[i, 0, 2], frames[i, 1, 2], frames[i, 2, 2]
        ahead = behind = height = depth = depth_squared = backing = _ZERO
        wide_ahead = wide_behind = wide_height = wide_depth = _ZERO
        level = narrow_level = wide_level = spread = near = around = squares = _ZERO
        top = bottom = np.int32(0)  # as bits: integer maxima vectorise
        for j in range(len(xs)):
            dx, dy, dz = xs[j] - px, ys[j] - py, zs[j] - pz
            h, apart = dx * nx + dy * ny + dz * nz, dx * dx + dy * dy + dz * dz
            aside = apart - h * h
            narrow, wide = _ramp(_ONE - aside * _NARROW), _ramp(_ONE - aside * _WIDE)
            above, below = _step(h * _THIN - _HALF), _step(-h * _THIN - _HALF)
            beside = _ramp(_ONE - abs(h) * _THIN)
            front, back = narrow * above, narrow * below
            ahead, height = ahead + front, height + front * h
            behind, depth = behind + back, depth - back * h
            depth_squared += back * h * h
            backing += back * _ramp(_ONE + h * _f(4))
            front, back = wide * above, wide * below
            wide_ahead, wide_height = wide_ahead + front, wide_height + front * h
            wide_behind, wide_depth = wide_behind + back, wide_depth - back * h
            level, spread = level + beside, spread + beside * aside
            narrow_level, wide_level = narrow_level + beside * narrow, wide_level + beside * wide
            near, around = near + _ramp(_ONE - apart * _f(4)), around + _ramp(_ONE - apart)
            squares += h * h
            top, bottom = max(top, _f(h).view(np.int32)), max(bottom, _f(-h).view(np.int32))
        row, few = out[i], 0.3 / scale  # a mean over fewer points than that fades to 0
        row[0], row[1] = _count(ahead, scale) / 3, _count(behind, scale) / 3
        row[2], row[3] = height / (ahead + few), depth / (behind + few)
        row[4], row[5] = _count(wide_ahead, scale) / 8, _count(wide_behind, scale) / 8
        row[6], row[7] = wide_height / (wide_ahead + 3 * few), wide_depth / (wide_behind + 3 * few)
        row[8], row[9] = _count(narrow_level, scale) / 3, _count(wide_level, scale) / 6
        row[10], row[11] = _count(spread / level, 1.0), _count(level, scale) / 12
        row[12] = 2 * _count(depth_squared / (behind + few) - row[3] ** 2, 1.0)
        row[13], row[14] = _count(near, scale) / 6, _count(around, scale) / 12
        row[15], row[16] = _count(backing, scale) / 2, math.sqrt(squares / len(xs))
        row[17], row[18] = np.int32(top).view(np.float32), np.int32(bottom).view(np.float32)
        row[19] = row[17] / (row[17] + row[18] + 0.05)


@kernel
def _along_axes(cloud: Floats, centres: Floats, frames: Floats, out: Floats) -> None:
    """The centre's place in the bounding box, its column, its slice and its mirror image."""
    scale = _FULL / cloud.shape[1]
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        along, us, vs = cloud[axis], cloud[second], cloud[third]
        low, high, radii = along.min(), along.max(), us * us + vs * vs
        middle, half = (high + low) * _HALF, (high - low) * _HALF
        lean = math.tanh(6 * middle)  # which way the centroid lies from the box's middle
        for i in range(len(centres)):
            at, u, v = centres[i, axis], centres[i, second], centres[i, third]
            image = middle + middle - at
            ahead = behind = offset = level = radius = mirrored = _ZERO
            for j in range(len(along)):
                h, du, dv, gap = along[j] - at, us[j] - u, vs[j] - v, along[j] - image
                column = _ramp(_ONE - (du * du + dv * dv) * _NARROW)
                beside = _ramp(_ONE - abs(h) * _SLICE)
                ahead += column * _step(h * _THIN - _HALF)
                behind += column * _step(-h * _THIN - _HALF)
                offset += column * h
                level, radius = level + beside, radius + beside * radii[j]
                mirrored += _ramp(column - gap * gap * _NARROW)
            front, back = _count(ahead, scale) / 3, _count(behind, scale) / 3
            place, facing = (at - middle) / (half + 0.02), frames[i, axis, 2]
            row = out[i, ALONG_NORMAL + axis * ALONG_AXIS :]
            row[0], row[1], row[2], row[3] = at, facing, place, 3 * middle
            row[4], row[5] = 2.6 * place * (1 - place * place), front - back
            row[6] = offset / (1 / scale + ahead + behind)
            row[7], row[8], row[9], row[10] = abs(at), abs(facing), abs(place), 3 * abs(middle)
            row[11], row[12], row[13] = half, place * lean, facing * lean
            row[14] = 1 / (1 + 5 * (half - abs(at - middle))) ** 2
            row[15], row[16] = front + back, 2 * min(front, back)
            row[17], row[18] = _count(level, scale) / 10, _count(radius / level, 1.0)
            row[19] = _count(mirrored / (9 * out[i, 8] ** 2 + 0.1), scale)


@kernel
def _ramp(value: np.float32) -> np.float32:
    return value if value > _ZERO else _ZERO


@kernel
def _step(value: np.float32) -> np.float32:
    return _ramp(value if value < _ONE else _ONE)


@kernel
def _count(total: float | np.float32, scale: float) -> float:
    """A root that is not steep at 0, where it would swell rounding errors."""
    return math.sqrt(abs(float(total)) * scale + 0.0025)
