"""A network in torch, run on shapes as they are."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..model.errors import AnyposeError, InputError
from ..model.geometry.patches import Patches, make_patches, stack
from ..model.geometry.settings import GeometrySettings
from ..model.network.classifier import Classifier
from ..model.network.inputs import PatchTensors
from .datasets import Dataset

_BATCH = 16


def unchanged(data: Dataset, geometry: GeometrySettings, seed: int = 0) -> list[Patches]:
    try:
        return [make_patches(cloud, geometry, seed) for cloud in data.clouds]
    except InputError as error:
        raise AnyposeError(f"A shape of {data.name} cannot be used. {error}") from error


@torch.no_grad()
def infer(network: Classifier, shapes: Sequence[Patches]) -> tuple[Tensor, Tensor]:
    """Logits and pooled features, on the CPU."""
    network.eval()
    device = next(network.parameters()).device
    logits, pooled = [], []
    for start in range(0, len(shapes), _BATCH):
        output = network(PatchTensors.of(stack(shapes[start : start + _BATCH])).to(device))
        logits.append(output.logits.cpu())
        pooled.append(output.pooled.cpu())
    return torch.cat(logits), torch.cat(pooled)
