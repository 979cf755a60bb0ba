"""What training minimises."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...model.network.classifier import Classifier, Output
from ...model.network.layers import Mlp
from ..data.batches import UNNAMED, Batch, Queries
from ..presets import Recipe

_CONTRAST_WIDTH = 128
_CONFIDENT = 0.8  # a part is believed from this probability


def registration_loss(integrated: Tensor, code: Tensor, temperature: float) -> Tensor:
    """Eqs. 9 and 10 on projected (batch, n, width) codes, as a mean over tokens.

    Each token of `code` must pick its own row of `integrated` from those of its shape.
    """
    similarity = F.normalize(code, dim=-1) @ F.normalize(integrated, dim=-1).mT
    correspondence = (similarity.float() / temperature).log_softmax(dim=-1)
    return -correspondence.diagonal(dim1=-2, dim2=-1).mean()


def contrast_loss(codes: Tensor) -> Tensor:
    """Two views of a shape (rows 2i and 2i + 1) should find each other in the batch."""
    with torch.autocast(codes.device.type, enabled=False):
        unit = F.normalize(codes.float(), dim=-1)
        similarity = (unit @ unit.T).fill_diagonal_(-torch.inf)
    return F.cross_entropy(similarity / 0.1, _partners(codes))


def pairing_loss(output: Output) -> Tensor:
    """They should also agree on its class."""
    beliefs = output.logits
    theirs = beliefs[_partners(beliefs)]
    disagreement = F.kl_div(beliefs, theirs, reduction="batchmean", log_target=True)
    return 0.2 * contrast_loss(output.shape_code) + disagreement


def _partners(rows: Tensor) -> Tensor:
    return torch.arange(len(rows), device=rows.device) ^ 1


def class_loss(beliefs: Tensor, targets: Tensor, smoothing: float, exposure: float) -> Tensor:
    """Cross-entropy of (batch, n, classes) log probabilities. A shape of no class favours none."""
    known = targets.sum(dim=1, keepdim=True)
    even = (smoothing * known + exposure * (1 - known)) / targets.shape[1]
    wanted = (1 - smoothing) * targets + even
    return -(wanted * beliefs.mean(dim=1)).sum() / known.sum().clamp_min(1)


def part_logits(network: Classifier, output: Output, queries: Queries) -> Tensor:
    """(batch, queries, parts): what `upsampling.evaluate` gives in serving."""
    assert network.parts and output.fields is not None
    batch, count, _ = queries.rows.shape
    rows = queries.rows.long()[..., None].expand(queries.terms.shape)
    dense = output.fields.new_zeros(batch, count, *output.fields.shape[1:3])
    dense.scatter_add_(2, rows, queries.terms.to(dense.dtype))
    return network.parts.classify(dense.flatten(2) @ output.fields.flatten(1, 2)).float()


def part_loss(logits: Tensor, parts: Tensor, owned: Tensor, recipe: Recipe) -> Tensor:
    """Among the parts that each shape's category owns.

    Where a point's part is not known, what the two views of its shape agree on stands in for it.
    """
    beliefs = logits.masked_fill(~owned[:, None], -1e4).log_softmax(dim=-1)
    agreed = beliefs.detach().exp()
    if recipe.pairing:
        agreed = (agreed + agreed[_partners(agreed)]) / 2
    confidence, guesses = agreed.max(dim=-1)
    guessed = (parts == UNNAMED) & (confidence > _CONFIDENT)
    wanted = torch.where(parts >= 0, parts, guesses)
    counts = torch.ones_like(agreed[:, 0]).scatter_add_(1, wanted, torch.ones_like(confidence))
    weights = counts.gather(1, wanted).rsqrt()  # a small part's points count for more
    weights *= ((parts >= 0) + recipe.self_training * guessed) / weights.mean(dim=1, keepdim=True)
    chosen = beliefs.gather(2, wanted[..., None])[..., 0]
    return -(weights * chosen).sum() / (parts >= 0).sum().clamp_min(1)


def ownership(classes: Sequence[str], parts: Sequence[str]) -> Tensor:
    """(classes, parts): whose each part is."""
    return torch.tensor([[part.partition("/")[0] == name for part in parts] for name in classes])


class Objective(nn.Module):
    """The whole loss, with the layers that only training needs."""

    def __init__(self, network: Classifier, recipe: Recipe, owned: Tensor) -> None:
        super().__init__()
        self.recipe, config = recipe, network.config
        self.owned = nn.Buffer(owned.bool(), persistent=False)
        wanted = {"local_code": config.register_local, "global_code": config.register_global}
        self.registered = [name for name, on in wanted.items() if on and recipe.registration]
        widths = (config.width, config.projection_width, config.projection_width)
        self.projections = nn.ModuleDict(
            {
                name: Mlp(widths, norm=False, linear_end=True)
                for name in (["integrated", *self.registered] if self.registered else [])
            }
        )
        self.token_head = nn.Linear(config.width, len(owned)) if recipe.token_loss else None
        self.teller = nn.Linear(network.pooled_width, 1) if recipe.telling else None
        self.contrast = None
        if recipe.contrast and recipe.pairing:
            self.contrast = Mlp((network.pooled_width, _CONTRAST_WIDTH), linear_end=True)

    def forward(self, network: Classifier, batch: Batch) -> Tensor:
        recipe, targets, output = self.recipe, batch.targets, network(batch.patches)
        either = output.logits[:, None]
        loss = class_loss(either, targets, recipe.smoothing, recipe.exposure)
        if recipe.upright and network.ways:
            upright = output.joint.take_along_dim(batch.ways[:, None, None], dim=1)
            term = class_loss(upright, targets, recipe.smoothing, 0)
            loss = loss + recipe.upright * (term - class_loss(either, targets, recipe.smoothing, 0))
        projected = {name: phi(getattr(output, name)) for name, phi in self.projections.items()}
        for name in self.registered:
            term = registration_loss(projected["integrated"], projected[name], recipe.temperature)
            loss = loss + recipe.registration * term
        if recipe.pairing:
            loss = loss + recipe.pairing * pairing_loss(output)
        if self.contrast:
            loss = loss + recipe.contrast * contrast_loss(self.contrast(output.overall))
        if self.teller:
            told, known = self.teller(output.overall)[:, 0].float(), targets.any(dim=1).float()
            loss = loss + recipe.telling * F.binary_cross_entropy_with_logits(told, known)
        if self.token_head:
            beliefs = self.token_head(output.integrated).float().log_softmax(dim=-1)
            loss = loss + recipe.token_loss * class_loss(beliefs, targets, 0.1, 0)
        if batch.queries:
            owned = self.owned[targets.argmax(dim=1)] & targets.any(dim=1, keepdim=True)
            logits = part_logits(network, output, batch.queries)
            loss = loss + 2 * part_loss(logits, batch.queries.parts, owned, recipe)
        return loss
