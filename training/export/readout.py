"""What the exported graph adds to the network. All of it is fitted at export, in closed form."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...model.network.classifier import Classifier, Output
from ...model.network.inputs import PatchTensors
from ..data.batches import Batches
from ..data.datasets.dataset import merge
from ..data.datasets.splitting import Division, at_most
from ..inference import Features, infer, infer_batches, patches_in
from ..optimise.trainer import Run
from .embedding import Embedder
from .familiarity import ClassDistance, Discriminant, Judge

_FITTED, _STRANGERS = 1600, 600  # shapes to fit to, about: of the classes, and of none
_BATCHES = 256  # of training views, to tell those of the classes from those of none
_RESAMPLED = 0.6  # share of a shape's points in its second sampling


class Readout(nn.Module):
    """Its outputs are those fields of `runtime.Inference` that the run's task has."""

    def __init__(self, network: Classifier, run: Run, division: Division) -> None:
        super().__init__()
        self.network, self.task, geometry = network, run.task, run.preset.geometry
        self.upright = bool(network.ways and run.preset.recipe.upright)
        training = merge([division.training, *filter(None, [division.others])])
        strangers = np.random.default_rng(0).permutation(np.flatnonzero(training.labels < 0))
        known = at_most(training, max(_FITTED // len(training.classes), 5))
        shapes = merge([known, training.take(strangers[:_STRANGERS])])
        first, labels = (
            infer(network, patches_in(shapes, geometry)),
            torch.from_numpy(shapes.labels),
        )
        if self.task != "segment":
            second = infer(network, patches_in(shapes, geometry, _RESAMPLED))
            self.embedder = Embedder(first, second, labels, network.config.embedding_width)
        if self.task == "classify":
            self.saliency = Saliency(network, first.pooled, labels, len(run.classes))
        if self.task != "embed":
            distance = ClassDistance(first.overall[labels >= 0], labels[labels >= 0])
            held_out = infer(network, patches_in(division.calibration, geometry))
            met_strangers = len(strangers) or run.preset.recipe.invented
            discriminant = _discriminant(network, run, division) if met_strangers else None
            truth = torch.from_numpy(division.calibration.labels)
            self.judge = Judge(distance, discriminant, held_out, truth)

    def forward(self, *patches: Tensor) -> dict[str, Tensor]:
        network = self.network
        output = network(PatchTensors(*patches))
        features = Features.of(output)
        if self.task == "embed":
            return {"embedding": self.embedder(features, None)}
        scores, familiarity = self.judge(features)
        judged = {"scores": scores, "familiarity": familiarity}
        if network.parts:
            return judged | {"parts": network.parts.classify(output.fields)}
        embedding = self.embedder(features, scores * familiarity[:, None] ** 2)
        if self.upright:
            judged["ways"] = output.joint.exp().sum(dim=2)
        return judged | {"embedding": embedding, "saliency": self.saliency(output)}


def _discriminant(network: Classifier, run: Run, division: Division) -> Discriminant:
    """Fitted to views as training drew them, so that being scanned is no sign of either kind.

    Distorted shapes are left to the logits: one plane cannot part both them and machine parts.
    """
    preset = run.preset.changed({"pairing": 0, "grafted": 0, "distorted": 0, "batch_size": 32})
    batches, known = Batches(division.training, preset, division.others), []

    def views() -> Iterator[PatchTensors]:
        for number in range(min(_BATCHES, 4 * batches.steps_per_epoch)):
            batch = batches[number]
            known.append(batch.targets.any(dim=1))
            yield batch.patches

    return Discriminant(infer_batches(network, views()), torch.cat(known))


class Saliency(nn.Module):
    """(batch, tokens): each token's share in the best logit's lead over the mean logit.

    It is feature times gradient, with a maximum shared among tokens by their squares. Each class
    has one gradient, that at the mean of its shapes, so a request pays for no backward pass.
    """

    def __init__(self, network: Classifier, pooled: Tensor, labels: Tensor, classes: int) -> None:
        super().__init__()
        members = (labels == torch.arange(classes)[:, None]).float()
        means = F.normalize(members, p=1) @ pooled
        means = means.to(next(network.parameters()).device).requires_grad_()
        logits = network.eval().classify(network.embed(means))
        leads = logits.diagonal() - logits.mean(dim=1)
        self.gradients = nn.Buffer(torch.autograd.grad(leads.sum(), means)[0])

    def forward(self, output: Output) -> Tensor:
        gradient = self.gradients.index_select(0, output.logits.argmax(dim=1))
        fused = output.maximised.relu()
        squares, (_, tokens, width) = fused * fused, fused.shape
        maxima = (gradient * output.pooled)[:, :width] / squares.sum(dim=1).clamp_min(1e-6)
        shares = squares @ maxima[..., None]
        if gradient.shape[1] > width:  # the mean is pooled too
            shares = shares + output.averaged @ (gradient[:, width:, None] / tokens)
        return shares[..., 0]
