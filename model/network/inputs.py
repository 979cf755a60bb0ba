"""The network's input."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..geometry.patches import Patches


class PatchTensors(NamedTuple):
    """A batch of `Patches`, field for field."""

    centres: Tensor
    frames: Tensor
    traits: Tensor
    offsets: Tensor
    groups: Tensor
    poses: Tensor
    size: Tensor

    @classmethod
    def of(cls, batch: Patches) -> Self:
        return cls(*map(torch.from_numpy, batch))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(field.to(device, non_blocking=True) for field in self))
