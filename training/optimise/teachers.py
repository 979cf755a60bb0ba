"""Distillation: an ensemble's probabilities stand in for a share of each label."""

from collections.abc import Sequence
from dataclasses import replace

import safetensors.torch
import torch
from torch import Tensor

from ...model.errors import AnyposeError
from ...model.network.classifier import Classifier
from ...model.network.config import NetworkConfig
from ...model.runtime.bundle import WEIGHTS, Bundle
from ...model.runtime.records import from_json
from ..data.batches import Batch
from .trainer import Trainer

_LABEL_WEIGHT = 0.1  # beside a teacher's weight of up to 1


class Teachers:
    def __init__(self, bundles: Sequence[Bundle], student: Trainer) -> None:
        self._student = student
        self._networks = [_network(bundle, student) for bundle in bundles]

    @torch.no_grad()
    def teach(self, batch: Batch) -> Batch:
        if not self._networks:
            return batch
        with self._student.autocast():
            logits = torch.stack([network(batch.patches).logits for network in self._networks])
        taught = blended(logits.float().exp(), batch.targets)
        return batch._replace(targets=batch.targets.lerp(taught, self._student.recipe.taught))


def blended(beliefs: Tensor, targets: Tensor) -> Tensor:
    """(teachers, batch, classes) to (batch, classes).

    A teacher counts by its belief in the label, so it passes on its doubts but not its blind
    spots, such as a kind of scan that it never saw. Shapes of no class stay so.
    """
    weights = (beliefs * targets).sum(dim=2, keepdim=True)
    total = (weights * beliefs).sum(dim=0) + _LABEL_WEIGHT * targets
    return total / (weights.sum(dim=0) + _LABEL_WEIGHT)


def _network(bundle: Bundle, student: Trainer) -> Classifier:
    manifest, run = bundle.manifest, student.run
    geometry = run.preset.geometry
    if run.task != "classify" or manifest.parts or manifest.labels != run.classes:
        raise AnyposeError(f"{manifest.name} cannot teach: both must classify the same classes.")
    if replace(manifest.geometry, tokens=geometry.tokens) != geometry:
        raise AnyposeError(f"{manifest.name} cannot teach: its geometry settings differ.")
    network = Classifier(from_json(NetworkConfig, manifest.network), geometry, len(run.classes))
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    return network.to(student.device).eval()
