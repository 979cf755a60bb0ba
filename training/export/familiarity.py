"""Calibrated scores, and how like the training shapes a shape is."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..inference import Features
from .embedding import covariance

_FLAGGED = 0.04  # share of the validation shapes that come out unfamiliar
_AXES = 128  # of the spread within classes, that get a variance of their own


class Judge(nn.Module):
    """Calibrated on held-out shapes and their labels."""

    def __init__(
        self,
        distance: ClassDistance,
        discriminant: Discriminant | None,
        held_out: Features,
        labels: Tensor,
    ) -> None:
        super().__init__()
        self.distance, self.discriminant = distance, discriminant
        # As if one more shape had been wrong: a few that are all right do not prove certainty.
        doubt = 1 / (len(labels) + 2)
        self.temperature = min(
            torch.logspace(-2, 2, 101, base=2).tolist(),
            key=lambda t: float(
                F.cross_entropy(held_out.logits / t, labels, label_smoothing=doubt)
            ),
        )
        # A familiar shape lies near a class, and one logit has a clear lead. Distance matters
        # less to a network that has met shapes of no class.
        signs, weights = self._signs(held_out), [-0.5, 0.5, 1] if discriminant else [-1.5, 1]
        self.weights = nn.Buffer(torch.tensor(weights) / (signs.std(dim=0, correction=0) + 1e-3))
        likeness = signs @ self.weights
        self.threshold = float(likeness.quantile(_FLAGGED))
        self.spread = max(float(likeness.median()) - self.threshold, 1) / 3

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        likeness = (self._signs(features) * self.weights).sum(dim=1)
        familiarity = ((likeness - self.threshold) / self.spread).sigmoid()
        return (features.logits / self.temperature).softmax(dim=1), familiarity

    def _signs(self, features: Features) -> Tensor:
        lead = features.logits.amax(dim=1) - features.logits.mean(dim=1)
        signs = [self.distance(features.overall).log(), lead]
        if self.discriminant:
            signs.append(self.discriminant(features))
        return torch.stack(signs, dim=1)


class Discriminant(nn.Module):
    """A ridge regression, which is higher for views of the classes than for those of none."""

    def __init__(self, views: Features, known: Tensor) -> None:
        super().__init__()
        centred = self._joined(views).double()
        centred -= centred.mean(dim=0)
        spread = covariance(centred) + 0.1 * centred.var(dim=0).diag()
        slopes = torch.linalg.solve(spread, centred.T @ known.double() / len(known))
        self.slopes = nn.Buffer(slopes.float())

    def forward(self, features: Features) -> Tensor:
        return (self._joined(features) * self.slopes).sum(dim=1)

    @staticmethod
    def _joined(features: Features) -> Tensor:
        return torch.cat([features.overall, features.pooled, features.texture], dim=1)


class ClassDistance(nn.Module):
    """The squared Mahalanobis distance from the nearest class's mean, on the unit sphere.

    All but the widest axes share one variance, which spares the graph a large matrix.
    """

    def __init__(self, pooled: Tensor, labels: Tensor) -> None:
        super().__init__()
        unit, labels = F.normalize(pooled.double()), labels.unique(return_inverse=True)[1]
        means = F.one_hot(labels).double().T @ unit / labels.bincount()[:, None]
        variances, axes = torch.linalg.eigh(covariance(unit - means[labels]))
        narrow = max(len(axes) - _AXES, 1)
        self.variance = float(variances[:narrow].mean())
        # What a wide axis takes back from the plain squared distance.
        slack = axes[:, narrow:] * (1 - self.variance / variances[narrow:]).clamp_min(0).sqrt()
        self.slack, self.means = nn.Buffer(slack.float()), nn.Buffer(means.float())
        self.mean_slack = nn.Buffer((means @ slack).float())

    def forward(self, pooled: Tensor) -> Tensor:
        unit = F.normalize(pooled)
        plain, wide = unit[:, None] - self.means, (unit @ self.slack)[:, None] - self.mean_slack
        squares = (plain * plain).sum(dim=2) - (wide * wide).sum(dim=2)
        return (squares.amin(dim=1) / self.variance).clamp_min(1e-6)
