"""What the transformer knows of how frames relate (Eqs. 4 and 5)."""

import math

import torch
from torch import Tensor

PAIR_POSE = 10
# 2 asin(c / 2) / c, in powers of c squared.
_SERIES = (1.0000001, 0.04166275, 0.00471817, 0.00060959, 0.00023486, -0.00005229, 0.00002439)


def rotation_angles(first: Tensor, second: Tensor) -> Tensor:
    """(batch, n, m) angles in radians between (batch, n, 3, 3) and (batch, m, 3, 3) (Eq. 4)."""
    # The trace of A @ B.T is the dot product of the flattened matrices.
    traces = first.flatten(-2) @ second.flatten(-2).mT
    cosines = ((traces - 1) / 2).clamp(-1, 1)
    return _polynomial_acos(cosines) if torch.compiler.is_exporting() else cosines.acos()


def _polynomial_acos(cosines: Tensor) -> Tensor:
    """Within 1e-6. ONNX Runtime has no CUDA kernel for Acos."""
    # This is 2 sin(pi / 4 - angle / 2), in which the angle is smooth to both ends.
    chord = (1 + cosines).sqrt() - (1 - cosines).sqrt()
    square = chord * chord
    series = _SERIES[-1] * square
    for coefficient in _SERIES[-2:0:-1]:
        series = (series + coefficient) * square
    return math.pi / 2 - chord * (series + _SERIES[0])


def angular_embedding(angles: Tensor, width: int, step: float) -> Tensor:
    """(batch, n, m) angles to (batch, n, width, m): sines, then cosines (Eq. 5).

    `step` is t_alpha, in degrees.
    """
    rates = [180 / math.pi / step / 10000 ** (k / width) for k in range(0, width, 2)]
    phases = torch.stack([angles * rate for rate in rates], dim=2)  # no copy from the host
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
