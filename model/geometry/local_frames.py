"""Local reference frames (Eq. 1), and neighbourhoods expressed in them."""

import math

import numpy as np

from .eigen import diagonalise
from .kernel import Floats, Indices, kernel

TRAITS = 8
POSE = 8


@kernel
def local_frames(cloud: Floats, patches: Indices, from_radius: bool) -> tuple[Floats, Floats]:
    """A frame (axes as columns) and TRAITS invariant numbers for each patch of a centred cloud.

    Each row of `patches` lists a centre and then its neighbours, nearest first.
    """
    count, k = patches.shape
    frames = np.empty((count, 3, 3), np.float32)
    traits = np.empty((count, TRAITS), np.float32)
    covariance, vectors = np.empty((3, 3)), np.empty((3, 3))
    offsets = np.empty((4, k))
    for i in range(count):
        centre = patches[i, 0]
        px, py, pz = cloud[0, centre], cloud[1, centre], cloud[2, centre]
        reach = 1e-9
        for j in range(k):
            other = patches[i, j]
            dx, dy, dz = cloud[0, other] - px, cloud[1, other] - py, cloud[2, other] - pz
            offsets[0, j], offsets[1, j], offsets[2, j] = dx, dy, dz
            offsets[3, j] = math.sqrt(dx * dx + dy * dy + dz * dz)
            reach = max(reach, offsets[3, j])
        xx = xy = xz = yy = yz = zz = bx = by = bz = 0.0
        for j in range(k):
            dx, dy, dz = offsets[0, j], offsets[1, j], offsets[2, j]
            weight = reach - offsets[3, j]  # Eq. 1's divisor changes no eigenvector
            xx, xy, xz = xx + weight * dx * dx, xy + weight * dx * dy, xz + weight * dx * dz
            yy, yz, zz = yy + weight * dy * dy, yz + weight * dy * dz, zz + weight * dz * dz
            bx, by, bz = bx + dx / k, by + dy / k, bz + dz / k
        covariance[0, 0], covariance[0, 1], covariance[0, 2] = xx, xy, xz
        covariance[1, 0], covariance[1, 1], covariance[1, 2] = xy, yy, yz
        covariance[2, 0], covariance[2, 1], covariance[2, 2] = xz, yz, zz
        diagonalise(covariance, vectors)

        height = vectors[0, 2] * px + vectors[1, 2] * py + vectors[2, 2] * pz
        side = -1.0 if height < 0 else 1.0
        nx, ny, nz = side * vectors[0, 2], side * vectors[1, 2], side * vectors[2, 2]
        tx, ty, tz = (float(px), float(py), float(pz)) if from_radius else (-bx, -by, -bz)
        along = tx * nx + ty * ny + tz * nz
        tx, ty, tz = tx - along * nx, ty - along * ny, tz - along * nz
        length = math.sqrt(tx * tx + ty * ty + tz * tz)
        if length < 1e-9:
            tx, ty, tz, length = vectors[0, 0], vectors[1, 0], vectors[2, 0], 1.0
        tx, ty, tz = tx / length, ty / length, tz / length
        frames[i, 0, 0], frames[i, 0, 1], frames[i, 0, 2] = tx, ny * tz - nz * ty, nx
        frames[i, 1, 0], frames[i, 1, 1], frames[i, 1, 2] = ty, nz * tx - nx * tz, ny
        frames[i, 2, 0], frames[i, 2, 1], frames[i, 2, 2] = tz, nx * ty - ny * tx, nz

        radius = math.sqrt(px * px + py * py + pz * pz)
        largest = covariance[0, 0] + 1e-30
        traits[i, 0] = reach
        traits[i, 1] = radius
        traits[i, 2] = abs(height)
        traits[i, 3] = px * tx + py * ty + pz * tz
        traits[i, 4] = abs(height) / (radius + 1e-6)
        traits[i, 5] = math.sqrt(abs(covariance[1, 1]) / largest)
        traits[i, 6] = math.sqrt(abs(covariance[2, 2]) / largest)
        traits[i, 7] = math.sqrt(bx * bx + by * by + bz * bz) / reach
    return frames, traits


def flatness(traits: Floats) -> Floats:
    """From 1 for a flat, round patch to 0 for a ball or a line."""
    return (1 - traits[:, 6]) ** 2 * traits[:, 5]


@kernel
def patch_offsets(cloud: Floats, patches: Indices, frames: Floats, reach: Floats) -> Floats:
    """(patches, k, 4): each neighbour in its centre's frame, and its distance, over the reach."""
    count, k = patches.shape
    out = np.empty((count, k, 4), np.float32)
    for i in range(count):
        scale = np.float32(1) / reach[i]
        for j in range(k):
            x, y, z = _offset(cloud, patches[i, 0], patches[i, j], frames, i)
            out[i, j, 0], out[i, j, 1], out[i, j, 2] = x * scale, y * scale, z * scale
            out[i, j, 3] = math.sqrt(x * x + y * y + z * z) * scale
    return out


@kernel
def group_poses(cloud: Floats, groups: Indices, frames: Floats) -> Floats:
    """(groups, k, POSE): each member's position and normal in the frame of its group's first."""
    count, k = groups.shape
    out = np.empty((count, k, POSE), np.float32)
    for i in range(count):
        centre = groups[i, 0]
        for j in range(k):
            other = groups[i, j]
            x, y, z = _offset(cloud, centre, other, frames, centre)
            nx, ny, nz = frames[other, 0, 2], frames[other, 1, 2], frames[other, 2, 2]
            u, v, w = _in_frame(nx, ny, nz, frames, centre)
            out[i, j, 0], out[i, j, 1], out[i, j, 2] = 3 * x, 3 * y, 3 * z  # about unit size
            out[i, j, 3], out[i, j, 4], out[i, j, 5] = u, v, w
            out[i, j, 6] = 3 * math.sqrt(x * x + y * y + z * z)
            out[i, j, 7] = 3 * (x * u + y * v + z * w)
    return out


@kernel
def _offset(
    cloud: Floats, start: int, end: int, frames: Floats, frame: int
) -> tuple[float, float, float]:
    dx, dy = cloud[0, end] - cloud[0, start], cloud[1, end] - cloud[1, start]
    return _in_frame(dx, dy, cloud[2, end] - cloud[2, start], frames, frame)


@kernel
def _in_frame(x: float, y: float, z: float, frames: Floats, i: int) -> tuple[float, float, float]:
    return (
        x * frames[i, 0, 0] + y * frames[i, 1, 0] + z * frames[i, 2, 0],
        x * frames[i, 0, 1] + y * frames[i, 1, 1] + z * frames[i, 2, 1],
        x * frames[i, 0, 2] + y * frames[i, 1, 2] + z * frames[i, 2, 2],
    )
