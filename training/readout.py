"""What the exported graph adds to the network: calibrated scores, a unit embedding, familiarity."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..model.geometry.settings import GeometrySettings
from ..model.network.classifier import Classifier
from ..model.network.inputs import PatchTensors
from .datasets import Dataset
from .inference import infer, unchanged

_FLAGGED = 0.03  # share of the validation shapes that come out unfamiliar
_EXEMPLARS = 25  # of each class


class Readout(nn.Module):
    """Its outputs are the fields of `runtime.Inference`."""

    exemplars: Tensor

    def __init__(
        self,
        network: Classifier,
        training: Dataset,
        validation: Dataset,
        geometry: GeometrySettings,
    ) -> None:
        super().__init__()
        self.network = network
        ranks = np.zeros(len(training), int)
        for label in np.unique(training.labels):
            rows = np.flatnonzero(training.labels == label)
            ranks[rows] = np.random.default_rng(0).permutation(len(rows))
        exemplars = training.take(np.flatnonzero(ranks < _EXEMPLARS))
        _, known = infer(network, unchanged(exemplars, geometry))
        self.register_buffer("exemplars", F.normalize(known).T.contiguous())
        logits, embeddings = infer(network, unchanged(validation, geometry))
        labels = torch.from_numpy(validation.labels)
        self.temperature = min(
            np.geomspace(0.25, 4, 100).tolist(),
            key=lambda t: float(F.cross_entropy(logits / t, labels)),
        )
        likeness = self._likeness(F.normalize(embeddings))
        self.threshold = float(likeness.quantile(_FLAGGED))
        self.spread = max(float(likeness.median()) - self.threshold, 1e-3) / 3

    def forward(self, *patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output = self.network(PatchTensors(*patches))
        unit = F.normalize(output.embedding)
        familiarity = ((self._likeness(unit) - self.threshold) / self.spread).sigmoid()
        return (output.logits / self.temperature).softmax(dim=1), unit, familiarity

    def _likeness(self, unit: Tensor) -> Tensor:
        return (unit @ self.exemplars).amax(dim=1)
