"""What training minimises."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..model.network.classifier import Output
from ..model.network.config import NetworkConfig
from ..model.network.layers import Mlp
from .presets import Recipe


def registration_loss(integrated: Tensor, code: Tensor, temperature: float) -> Tensor:
    """Eqs. 9 and 10 on projected (batch, n, width) codes, as a mean over tokens.

    Each token of `code` must pick its own row of `integrated` from those of its shape.
    """
    similarity = F.normalize(code, dim=-1) @ F.normalize(integrated, dim=-1).mT
    correspondence = (similarity.float() / temperature).log_softmax(dim=-1)
    return -correspondence.diagonal(dim1=-2, dim2=-1).mean()


def pairing_loss(output: Output) -> Tensor:
    """Two views of a shape (rows 2i and 2i + 1) should find each other, and agree on its class."""
    rows = torch.arange(len(output.logits), device=output.logits.device)
    unit = F.normalize(output.shape_code.float(), dim=-1)
    similarity = (unit @ unit.T).float().fill_diagonal_(-torch.inf)
    beliefs = output.logits.float().log_softmax(dim=-1)
    disagreement = F.kl_div(beliefs, beliefs[rows ^ 1], reduction="batchmean", log_target=True)
    return 0.2 * F.cross_entropy(similarity / 0.1, rows ^ 1) + disagreement


class Objective(nn.Module):
    """The whole loss, with the layers that only training needs."""

    def __init__(self, config: NetworkConfig, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.recipe = recipe
        wanted = {"local_code": config.register_local, "global_code": config.register_global}
        self.registered = [name for name, on in wanted.items() if on and recipe.registration]
        widths = (config.width, config.projection_width, config.projection_width)
        self.projections = nn.ModuleDict(
            {
                name: Mlp(widths, norm=False, linear_end=True)
                for name in (["integrated", *self.registered] if self.registered else [])
            }
        )
        self.token_head = nn.Linear(config.width, classes) if recipe.token_loss else None

    def forward(self, output: Output, labels: Tensor) -> Tensor:
        recipe = self.recipe
        loss = F.cross_entropy(output.logits.float(), labels, label_smoothing=recipe.smoothing)
        projected = {name: phi(getattr(output, name)) for name, phi in self.projections.items()}
        for name in self.registered:
            term = registration_loss(projected["integrated"], projected[name], recipe.temperature)
            loss = loss + recipe.registration * term
        if recipe.pairing:
            loss = loss + recipe.pairing * pairing_loss(output)
        if self.token_head:
            guesses = self.token_head(output.integrated).float()
            targets = labels.repeat_interleave(guesses.shape[1])
            term = F.cross_entropy(guesses.flatten(0, 1), targets, label_smoothing=0.1)
            loss = loss + recipe.token_loss * term
        return loss
