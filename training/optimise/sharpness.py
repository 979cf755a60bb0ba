"""Sharpness-aware steps (Foret et al., 2021), which seek weights whose neighbours are good too."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def uphill(network: nn.Module, share: float) -> Iterator[None]:
    """For the block, the matrices move along their gradients. The norms' statistics return too.

    Each move is measured as a share of its matrix, and together those shares have this length.
    """
    kept = {name: value.clone() for name, value in network.state_dict().items()}
    with torch.no_grad():
        slopes = {
            matrix: matrix.grad * matrix.norm()
            for matrix in network.parameters()
            if matrix.ndim == 2 and matrix.grad is not None
        }
        length = nn.utils.get_total_norm(slopes.values()).clamp_min(1e-12)
        for matrix, slope in slopes.items():
            matrix.add_(slope * (share * matrix.norm() / length))
    yield
    network.load_state_dict(kept)
