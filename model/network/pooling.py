"""Max pooling, with a fast path for training in bfloat16 on a CPU.

There, torch's own maximum and its gradient take as long as the rest of the network together.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..geometry.kernel import kernel

_Bits = NDArray[np.int16]


def rectified_max(values: Tensor) -> Tensor:
    """relu(max) over the last axis but one."""
    if values.dtype == torch.bfloat16 and values.device.type == "cpu":
        pooled = _RectifiedMax.apply(values.reshape(-1, *values.shape[-2:]))
        return pooled.reshape(*values.shape[:-2], -1)
    return values.amax(dim=-2).relu()


class _RectifiedMax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        pooled, context.winners = _pool(_bits(values))
        context.members = values.shape[1]
        return torch.from_numpy(pooled).view(torch.bfloat16)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        spread = _spread(_bits(gradients[0]), context.winners, context.members)
        return torch.from_numpy(spread).view(torch.bfloat16)


def _bits(values: Tensor) -> _Bits:
    return values.detach().contiguous().view(torch.int16).numpy()


@kernel
def _pool(values: _Bits) -> tuple[_Bits, _Bits]:
    """Positive floats order as their bits do, and negative ones have negative bits."""
    rows, members, width = values.shape
    pooled, winners = np.empty((rows, width), np.int16), np.empty((rows, width), np.int16)
    keys = np.empty(width, np.int32)  # the value above, the member below
    for row in range(rows):
        keys.fill(0xFFFF)
        for member in range(members):
            for c in range(width):
                keys[c] = max(keys[c], np.int32(np.int32(values[row, member, c]) << 16 | member))
        for c in range(width):
            pooled[row, c], winners[row, c] = keys[c] >> 16, keys[c] & 0xFFFF
    return pooled, winners


@kernel
def _spread(gradient: _Bits, winners: _Bits, members: int) -> _Bits:
    rows, width = gradient.shape
    spread = np.zeros((rows, members, width), np.int16)
    for row in range(rows):
        for c in range(width):
            winner = winners[row, c]  # -1 where no member was positive
            spread[row, max(winner, 0), c] = gradient[row, c] * (winner >= 0)
    return spread
