"""Muon in a precision of one's choice, on many matrices at once.

Torch's own always uses bfloat16, which is slow where it is emulated, and takes the matrices one by
one, which on a GPU is as many kernels as the whole network has.
"""

from collections import defaultdict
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
        stacks = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:  # on a GPU, padding costs less than more kernels do
                stacks[() if matrix.is_cuda else matrix.shape].append(matrix)
        for matrices in stacks.values():
            self._move(matrices, group["lr"], group["momentum"], group["weight_decay"])

    def _move(self, matrices: list[Tensor], rate: Tensor, momentum: float, decay: float) -> None:
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        gradients = [matrix.grad for matrix in matrices if matrix.grad is not None]
        means = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
        torch._foreach_lerp_(means, gradients, 1 - momentum)
        # Rows and columns of zeros change no singular vector.
        sides = (max(side(matrix.shape) for matrix in matrices) for side in (min, max))
        stack = matrices[0].new_zeros(len(matrices), *sides)
        slots = list(map(_slot, stack, matrices, strict=True))
        torch._foreach_copy_(slots, torch._foreach_lerp(gradients, means, momentum))
        torch.mul(self._evened(stack).float(), rate, out=stack)
        torch._foreach_mul_(matrices, 1 - rate * decay)
        for matrix, slot in zip(matrices, slots, strict=True):
            matrix.sub_(slot, alpha=0.2 * max(matrix.shape) ** 0.5)

    def _evened(self, stack: Tensor) -> Tensor:
        """For each wide matrix, the same singular vectors with all singular values near 1."""
        first, third, fifth = self.defaults["ns_coefficients"]
        norms = stack.norm(dim=(1, 2), keepdim=True).clamp_min(self.defaults["eps"])
        stack = (stack / norms).to(self.dtype)
        for _ in range(self.defaults["ns_steps"]):
            square = stack @ stack.mT
            stack = stack.baddbmm(
                square.baddbmm(square, square, beta=third, alpha=fifth), stack, beta=first
            )
        return stack


def _slot(padded: Tensor, matrix: Tensor) -> Tensor:
    """The view of `padded` that holds the matrix, with its longer side across."""
    rows, columns = matrix.shape
    return padded[:rows, :columns] if rows <= columns else padded[:columns, :rows].T
