"""A quick figure on the validation shapes, for the curve of a run."""

import torch
import torch.nn.functional as F

from ...model.network.classifier import Classifier
from ..data.batches import Batches
from ..data.datasets.dataset import Dataset
from ..inference import run
from ..presets import Preset, Task
from .losses import ownership, part_logits

_PLAIN = {"stretch": 1, "bent": 0, "rough": 0, "grafted": 0, "invented": 0, "balance": 0}
_PLAIN |= {"batch_size": 16, "scanned": 0, "distorted": 0}
_MOST = 640  # shapes
FIGURES = {"classify": "accuracy", "segment": "point accuracy", "embed": "rank 1 of a resampling"}


class Validation:
    def __init__(self, data: Dataset, preset: Preset, task: Task) -> None:
        plain = _PLAIN | {"pairing": int(task == "embed")}
        batches = Batches(data, preset.changed(plain))
        self._count = min(len(data), _MOST) * batches.views
        steps = -(-self._count // (batches.shapes * batches.views))
        self._batches = [batches[step] for step in range(steps)]
        self._task, self._owned = task, ownership(data.classes, data.parts)

    @torch.no_grad()
    def measure(self, network: Classifier) -> float:
        rows, device = [], next(network.parameters()).device
        for batch in (each.to(device) for each in self._batches):
            output = run(network, batch.patches)
            guesses = output.logits.argmax(dim=1)
            if self._task == "embed":
                rows.append(F.normalize(output.overall))
            elif batch.queries:
                owned = self._owned.to(device)[guesses, None]
                logits = part_logits(network, output, batch.queries).masked_fill(~owned, -1e4)
                right = logits.argmax(dim=2) == batch.queries.parts
                rows.append(right.sum(dim=1) / (batch.queries.parts >= 0).sum(dim=1).clamp_min(1))
            else:
                rows.append(guesses == batch.targets.argmax(dim=1))
        found = torch.cat(rows)[: self._count].cpu()
        if self._task == "embed":
            found = (found[::2] @ found[1::2].T).argmax(dim=1) == torch.arange(len(found) // 2)
        return float(found.float().mean())
