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
    matrices = [each for each in network.parameters() if each.ndim == 2 and each.grad is not None]
    changing = [each.detach() for each in (*matrices, *network.buffers())]
    kept = [each.clone() for each in changing]
    with torch.no_grad():
        norms = torch._foreach_norm(changing[: len(matrices)])
        slopes = torch._foreach_mul(
            [each.grad for each in matrices if each.grad is not None], norms
        )
        torch._foreach_mul_(slopes, share / nn.utils.get_total_norm(slopes).clamp_min(1e-12))
        torch._foreach_mul_(slopes, norms)
        torch._foreach_add_(changing[: len(matrices)], slopes)
    yield
    for value, before in zip(changing, kept, strict=True):
        value.copy_(before)
