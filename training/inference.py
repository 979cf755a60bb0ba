"""A network in torch, run on shapes as they are."""

import itertools
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from ..model.errors import AnyposeError, InputError
from ..model.geometry.patches import Patches, even_sample, patches_of, stack
from ..model.geometry.settings import GeometrySettings
from ..model.network.classifier import Classifier, Output
from ..model.network.inputs import PatchTensors
from ..model.shape import conversion
from .datasets.dataset import Dataset

_BATCH = 16


def unchanged(data: Dataset, geometry: GeometrySettings, seed: int = 0) -> Iterator[Patches]:
    for row, example in enumerate(data.examples):
        try:
            sample = even_sample(data.cloud(row), geometry, seed)
        except InputError as error:
            raise AnyposeError(f"{example.name} of {data.name} cannot be used. {error}") from error
        yield patches_of(sample, geometry, conversion(example.unit, geometry.unit))


@torch.no_grad()
def run(network: Classifier, patches: PatchTensors) -> Output:
    return network.eval()(patches.to(next(network.parameters()).device))


def infer(network: Classifier, shapes: Iterable[Patches]) -> tuple[Tensor, Tensor]:
    """Logits and pooled features, on the CPU."""
    logits, pooled, shapes = [], [], iter(shapes)
    while batch := list(itertools.islice(shapes, _BATCH)):
        output = run(network, PatchTensors.of(stack(batch)))
        logits.append(output.logits.cpu())
        pooled.append(output.pooled.cpu())
    return torch.cat(logits), torch.cat(pooled)
