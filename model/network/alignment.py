"""What the transformer knows of how frames relate (Eqs. 4 and 5)."""

import math

import torch
from torch import Tensor

PAIR_POSE = 10


def rotation_angles(first: Tensor, second: Tensor) -> Tensor:
    """(batch, n, m) angles in radians between (batch, n, 3, 3) and (batch, m, 3, 3) (Eq. 4)."""
    # The trace of A @ B.T is the dot product of the flattened matrices.
    traces = first.flatten(-2) @ second.flatten(-2).mT
    return ((traces - 1) / 2).clamp(-1, 1).acos()


def angular_embedding(angles: Tensor, width: int, step: float) -> Tensor:
    """(batch, n, m) angles to (batch, n, width, m): sines, then cosines (Eq. 5).

    `step` is t_alpha, in degrees.
    """
    rates = [180 / math.pi / step / 10000 ** (k / width) for k in range(0, width, 2)]
    phases = angles[:, :, None] * angles.new_tensor(rates)[:, None]
    return torch.cat([phases.sin(), phases.cos()], dim=2)


def pair_poses(centres: Tensor, frames: Tensor) -> Tensor:
    """(batch, n, PAIR_POSE, n): each key's place and normal, seen from each query's frame."""
    n = centres.shape[1]
    axes = frames.mT.reshape(-1, 3 * n, 3)
    places = (axes @ centres.mT).reshape(-1, n, 3, n)
    places = places - (frames * centres[..., None]).sum(dim=2)[..., None]
    normals = (axes @ frames[..., 2].mT).reshape(-1, n, 3, n)
    distances = (places * places).sum(dim=2, keepdim=True).sqrt()
    unsigned = [places[:, :, 1:].abs(), normals[:, :, 2:].abs()]
    return torch.cat([places, normals, distances, *unsigned], dim=2)
