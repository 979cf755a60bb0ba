"""Muon in a precision of one's choice.

Torch's own always uses bfloat16. Where that is emulated, it takes longer than the whole network.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


class Muon(torch.optim.Muon):
    """Its steps are as large as AdamW's at the same learning rate."""

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, weight_decay=weight_decay)
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]  # it takes no closure
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            ahead = matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - momentum), momentum)
            matrix *= 1 - rate * group["weight_decay"]
            matrix -= self._evened(ahead).float() * (0.2 * max(matrix.shape) ** 0.5 * rate)

    def _evened(self, matrix: Tensor) -> Tensor:
        """The same singular vectors, with all singular values near 1."""
        if len(matrix) > matrix.shape[1]:
            return self._evened(matrix.T).T
        first, third, fifth = self.defaults["ns_coefficients"]
        matrix = (matrix / matrix.norm().clamp_min(self.defaults["eps"])).to(self.dtype)
        for _ in range(self.defaults["ns_steps"]):
            square = matrix @ matrix.T
            matrix = matrix.addmm(
                square.addmm(square, square, beta=third, alpha=fifth), matrix, beta=first
            )
        return matrix
