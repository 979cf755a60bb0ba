"""Several networks that learn from the same batches.

Views are scarce beside a GPU, and one small network leaves most of the card idle. So each has a
stream of its own, and they run at once.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..data.batches import Batch
from .trainer import Trainer


class SideBySide:
    def __init__(self, trainers: Sequence[Trainer]) -> None:
        self._backend = torch.get_device_module(trainers[0].device)
        self._lanes = [(trainer, self._backend.Stream()) for trainer in trainers]

    def step(self, batch: Batch) -> Tensor:
        """Each one's loss."""
        main, losses = self._backend.current_stream(), []
        for trainer, stream in self._lanes:
            stream.wait_stream(main)
            with self._backend.stream(stream):
                losses.append(trainer.step(batch))
        for _, stream in self._lanes:
            main.wait_stream(stream)
        return torch.stack(losses)
