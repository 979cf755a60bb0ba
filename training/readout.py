"""What the exported graph adds to the network: scores, familiarity, saliency and the embedding.

All are fitted at export, in closed form, to the trained network's outputs.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..model.geometry.settings import GeometrySettings
from ..model.network.classifier import Classifier, Output
from ..model.network.inputs import PatchTensors
from .datasets.dataset import Dataset, merge
from .datasets.splitting import Division, at_most
from .inference import infer, unchanged
from .trainer import Run

_FITTED = 1600  # training shapes to fit to, about
_RIDGE = 0.02  # of the mean variance, so that few shapes give a covariance of full rank
_DENOISING = 12  # a direction with this ratio of variance to noise is halved
_FLAGGED = 0.03  # share of the validation shapes that come out unfamiliar


class Readout(nn.Module):
    """Its outputs are those fields of `runtime.Inference` that the run's task has."""

    def __init__(self, network: Classifier, run: Run, division: Division) -> None:
        super().__init__()
        self.network, self.task, geometry = network, run.task, run.preset.geometry
        training = merge([division.training, *filter(None, [division.others])])
        known = at_most(training, max(_FITTED // len(training.classes), 5))
        _, first = infer(network, unchanged(known, geometry))
        if self.task != "segment":
            _, second = infer(network, unchanged(known, geometry, seed=1))
            self.denoise = denoiser(first, second, network.config.embedding_width)
        if self.task != "embed":
            distance = ClassDistance(first, torch.from_numpy(known.labels))
            self.judge = Judge(network, distance, division.calibration, geometry)

    def forward(self, *patches: Tensor) -> dict[str, Tensor]:
        network = self.network
        output, outputs = network(PatchTensors(*patches)), {}
        if self.task != "embed":
            outputs["scores"], outputs["familiarity"] = self.judge(output.logits, output.pooled)
        if self.task != "segment":
            outputs["embedding"] = F.normalize(self.denoise(output.pooled))
        if self.task == "classify":
            outputs["saliency"] = saliency(network, output)
        if network.parts:
            outputs["parts"] = network.parts.classify(output.fields)
        return outputs


class Judge(nn.Module):
    """Scores and familiarity, calibrated on the validation shapes."""

    def __init__(
        self,
        network: Classifier,
        distance: "ClassDistance",
        validation: Dataset,
        geometry: GeometrySettings,
    ) -> None:
        super().__init__()
        self.distance = distance
        logits, pooled = infer(network, unchanged(validation, geometry))
        # As if one more shape had been wrong: a few that are all right do not prove certainty.
        labels, doubt = torch.from_numpy(validation.labels), 1 / (len(validation) + 2)
        self.temperature = min(
            torch.logspace(-2, 2, 101, base=2).tolist(),
            key=lambda t: float(F.cross_entropy(logits / t, labels, label_smoothing=doubt)),
        )
        # A familiar shape lies near a class and has a high logit. The first counts double.
        signs = self._signs(logits, pooled)
        self.weights = nn.Buffer(torch.tensor([-2, 1]) / (signs.std(dim=0, correction=0) + 1e-3))
        likeness = signs @ self.weights
        self.threshold = float(likeness.quantile(_FLAGGED))
        self.spread = max(float(likeness.median()) - self.threshold, 1) / 3

    def forward(self, logits: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        likeness = (self._signs(logits, pooled) * self.weights).sum(dim=1)
        familiarity = ((likeness - self.threshold) / self.spread).sigmoid()
        return (logits / self.temperature).softmax(dim=1), familiarity

    def _signs(self, logits: Tensor, pooled: Tensor) -> Tensor:
        return torch.stack([self.distance(pooled).log(), logits.amax(dim=1)], dim=1)


def saliency(network: Classifier, output: Output) -> Tensor:
    """(batch, tokens): each token's share in the best logit's lead over the mean logit.

    It is gradient times feature, with a maximum shared among tokens by their squares.
    """
    head = network.embed.state_dict(keep_vars=True)
    weights = network.classify.get_parameter("2.weight")
    towards = (weights - weights.mean(dim=0))[output.logits.argmax(dim=1)]
    gains = head["1.weight"] / (head["1.running_var"] + 1e-5).sqrt()  # of its batch norm
    gradient = (towards * gains * (output.shape_code > 0)) @ head["0.weight"]
    fused, width = output.fused, output.fused.shape[2]
    squares = fused * fused
    maxima = (gradient * output.pooled)[:, :width] / squares.sum(dim=1).clamp_min(1e-6)
    shares = squares @ maxima[..., None]
    if network.config.mean_pooling:
        shares = shares + fused @ (gradient[:, width:, None] / fused.shape[1])
    return shares[..., 0]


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
