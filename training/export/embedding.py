"""From a network's features to an embedding for search."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..inference import Features

_RIDGE = 0.02  # of the mean variance, so that few shapes give a covariance of full rank
_DENOISING = 3  # a direction with this ratio of variance to noise is halved
_WHITENING = 0.5  # 0 leaves the directions' variances as they are, and 1 makes them equal
_PULL = 0.3  # how far a familiar shape is drawn toward its class
# One coordinate is constant. It changes no ranking, only the scale of cosines: about 0.75 between
# unrelated shapes and 0.99 between samplings of one, which is what users' thresholds are set for.
_SHARED = 0.4


class Embedder(nn.Module):
    """Fitted to two samplings of the same shapes. Their label is -1 where they have no class."""

    def __init__(self, first: Features, second: Features, labels: Tensor, width: int) -> None:
        super().__init__()
        self.project = denoiser(_joined(first), _joined(second), width - 1)
        vectors = F.normalize(self.project(_joined(first))).detach()
        members = labels == torch.arange(first.logits.shape[1])[:, None]
        self.classes = nn.Buffer(_PULL * F.normalize(members.float() @ (vectors - vectors.mean(0))))

    def forward(self, features: Features, beliefs: Tensor | None) -> Tensor:
        vectors = F.normalize(self.project(_joined(features)))
        if beliefs is not None:
            vectors = F.normalize(vectors + beliefs @ self.classes)
        return F.pad(vectors * (1 - _SHARED) ** 0.5, (0, 1), value=_SHARED**0.5)


def _joined(features: Features) -> Tensor:
    return torch.cat([features.overall, features.texture], dim=1)


def denoiser(first: Tensor, second: Tensor, width: int) -> nn.Linear:
    """A Wiener filter damps the directions in which samplings differ. The others are partly evened
    out, so that a few do not decide every cosine, and the `width` strongest are kept.
    """
    first, second = first.double(), second.double()
    noise, total = covariance((first - second) / 2**0.5), covariance(first - first.mean(dim=0))
    variances, axes = torch.linalg.eigh(total)
    gain = torch.linalg.solve(total + _DENOISING * noise, total)
    # Few shapes show few of the directions, and whitening would swell the unseen ones.
    whitening = _WHITENING * min(1, len(first) / len(total) / 2)
    gain = gain @ (axes * variances ** (-whitening / 2)) @ axes.T
    basis = torch.linalg.eigh(gain.T @ total @ gain)[1][:, -width:]
    layer = nn.Linear(len(basis), basis.shape[1], bias=False)
    layer.load_state_dict({"weight": (gain @ basis).T})
    return layer


def covariance(deviations: Tensor) -> Tensor:
    matrix = deviations.T @ deviations / len(deviations)
    return matrix + torch.eye(len(matrix)) * (_RIDGE * matrix.diagonal().mean() + 1e-7)
