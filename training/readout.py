"""What the exported graph adds to the network: calibrated scores, the embedding and familiarity.

All three are fitted at export, in closed form, to the trained network's outputs.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..model.geometry.patches import Patches
from ..model.geometry.settings import GeometrySettings
from ..model.network.classifier import Classifier
from ..model.network.inputs import PatchTensors
from .datasets import Dataset
from .inference import infer, unchanged

_PER_CLASS = 40  # training shapes to fit to
_RIDGE = 0.02  # of the mean variance, so that few shapes give a covariance of full rank
_DENOISING = 12  # a direction with this ratio of variance to noise is halved
_FLAGGED = 0.03  # share of the validation shapes that come out unfamiliar


class Readout(nn.Module):
    """Its outputs are the fields of `runtime.Inference`. `labels` are those of `validation`."""

    def __init__(
        self,
        network: Classifier,
        training: Dataset,
        validation: Sequence[Patches],
        labels: Tensor,
        geometry: GeometrySettings,
    ) -> None:
        super().__init__()
        self.network = network
        known = training.at_most(_PER_CLASS)
        _, first = infer(network, unchanged(known, geometry))
        _, second = infer(network, unchanged(known, geometry, seed=1))
        self.denoise = denoiser(first, second, network.config.embedding_width)
        self.distance = ClassDistance(first, torch.from_numpy(known.labels))

        logits, pooled = infer(network, validation)
        self.temperature = min(
            torch.logspace(-2, 2, 101, base=2).tolist(),
            key=lambda temperature: float(F.cross_entropy(logits / temperature, labels)),
        )
        # A familiar shape lies near a class and has a high logit. The first counts double.
        signs = self._signs(logits, pooled)
        self.weights = nn.Buffer(torch.tensor([-2, 1]) / (signs.std(dim=0, correction=0) + 1e-3))
        likeness = signs @ self.weights
        self.threshold = float(likeness.quantile(_FLAGGED))
        self.spread = max(float(likeness.median()) - self.threshold, 1) / 3

    def forward(self, *patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output = self.network(PatchTensors(*patches))
        likeness = (self._signs(output.logits, output.pooled) * self.weights).sum(dim=1)
        return (
            (output.logits / self.temperature).softmax(dim=1),
            F.normalize(self.denoise(output.pooled)),
            ((likeness - self.threshold) / self.spread).sigmoid(),
        )

    def _signs(self, logits: Tensor, pooled: Tensor) -> Tensor:
        return torch.stack([self.distance(pooled).log(), logits.amax(dim=1)], dim=1)


def denoiser(first: Tensor, second: Tensor, width: int) -> nn.Linear:
    """From pooled features to an embedding, given those of two samplings of the same shapes.

    A Wiener filter damps the directions in which samplings differ. The `width` strongest are kept.
    """
    first, second = first.double(), second.double()
    mean = first.mean(dim=0)
    noise = _covariance((first - second) / 2**0.5)
    total = _covariance(first - mean)
    gain = torch.linalg.solve(total + _DENOISING * noise, total)
    basis = torch.linalg.eigh(gain.T @ total @ gain + mean.outer(mean))[1][:, -width:]
    layer = nn.Linear(*basis.shape)
    layer.load_state_dict({"weight": (gain @ basis).T, "bias": (mean - mean @ gain) @ basis})
    return layer


class ClassDistance(nn.Module):
    """The squared Mahalanobis distance from the nearest class's mean, on the unit sphere."""

    def __init__(self, pooled: Tensor, labels: Tensor) -> None:
        super().__init__()
        unit, labels = F.normalize(pooled.double()), labels.unique(return_inverse=True)[1]
        means = F.one_hot(labels).double().T @ unit / labels.bincount()[:, None]
        whitening = torch.linalg.cholesky(torch.linalg.inv(_covariance(unit - means[labels])))
        self.whitening = nn.Buffer(whitening.float())
        self.means = nn.Buffer((means @ whitening).float())

    def forward(self, pooled: Tensor) -> Tensor:
        offsets = (F.normalize(pooled) @ self.whitening)[:, None] - self.means
        return (offsets * offsets).sum(dim=2).amin(dim=1) + 1e-6


def _covariance(deviations: Tensor) -> Tensor:
    matrix = deviations.T @ deviations / len(deviations)
    return matrix + torch.eye(len(matrix)) * (_RIDGE * matrix.diagonal().mean() + 1e-7)
