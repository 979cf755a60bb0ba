"""Layers that act on the last axis of a tensor of any rank."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class Mlp(nn.Sequential):
    """Linear layers with ReLU between them, and after the last unless `linear_end`."""

    def __init__(self, widths: Sequence[int], norm: bool = True, linear_end: bool = False) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise(widths):
            layers.append(nn.Linear(before, after, bias=not norm))
            if norm:
                layers.append(nn.BatchNorm1d(after))
            layers.append(nn.ReLU(inplace=True))
        super().__init__(*(layers[:-1] if linear_end else layers))
        self.width = widths[-1]

    def forward(self, input: Tensor) -> Tensor:
        # On a matrix, each layer exports as one Gemm with its norm and activation folded in.
        rows = super().forward(input.reshape(-1, input.shape[-1]))
        return rows.reshape(-1, *input.shape[1:-1], self.width)


def linear(before: int, after: int) -> Mlp:
    return Mlp((before, after), norm=False, linear_end=True)
