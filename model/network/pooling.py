"""Max pooling, with a fast path for training on a CPU.

There, torch's own maximum and its gradient take as long as the rest of the network together.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..geometry.kernel import kernel

_Bits = NDArray[np.signedinteger]
_INTEGERS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


def rectified_max(values: Tensor) -> Tensor:
    """relu(max) over the last axis but one."""
    learning = values.requires_grad and not torch.compiler.is_exporting()
    if learning and values.dtype in _INTEGERS and values.device.type == "cpu":
        pooled = _RectifiedMax.apply(values.reshape(-1, *values.shape[-2:]))
        return pooled.reshape(*values.shape[:-2], -1)
    return values.amax(dim=-2).relu()


class _RectifiedMax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        pooled, context.winners = _pool(_bits(values))
        context.members = values.shape[1]
        return torch.from_numpy(pooled).view(values.dtype)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        spread = _spread(_bits(gradients[0]), context.winners, context.members)
        return torch.from_numpy(spread).view(gradients[0].dtype)


def _bits(values: Tensor) -> _Bits:
    return values.detach().contiguous().view(_INTEGERS[values.dtype]).numpy()


@kernel
def _pool(values: _Bits) -> tuple[_Bits, _Bits]:
    """Positive floats order as their bits do, and negative ones have negative bits."""
    rows, members, width = values.shape
    pooled = np.zeros((rows, width), values.dtype)
    winners = np.full((rows, width), -1, values.dtype)  # stays so where no member is positive
    for row in range(rows):
        best, winner = pooled[row], winners[row]
        for member in range(members):
            own = values[row, member]
            for c in range(width):
                value, before, holder = own[c], best[c], winner[c]
                winner[c] = holder ^ ((holder ^ member) & -(value > before))
                best[c] = max(value, before)
    return pooled, winners


@kernel
def _spread(gradient: _Bits, winners: _Bits, members: int) -> _Bits:
    rows, width = gradient.shape
    spread = np.zeros((rows, members, width), gradient.dtype)
    for row in range(rows):
        for c in range(width):
            winner = winners[row, c]
            spread[row, max(winner, 0), c] = gradient[row, c] * (winner >= 0)
    return spread
