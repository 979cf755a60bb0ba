"""A network in torch, run on shapes as they are."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..model.errors import AnyposeError, InputError
from ..model.geometry.patches import Patches, even_sample, patches_of, stack
from ..model.geometry.settings import GeometrySettings
from ..model.network.classifier import Classifier, Output
from ..model.network.inputs import PatchTensors
from ..model.shape import conversion
from .data.augmentation import thin
from .data.datasets.dataset import Dataset

_BATCH = 16


class Features(NamedTuple):
    """What export fits its readings to. Each has a row for a shape."""

    logits: Tensor
    pooled: Tensor
    overall: Tensor  # it needs no way up, which a shape of no class does not have
    texture: Tensor  # of the tokens' earlier codes, which know less of the classes

    @classmethod
    def of(cls, output: Output) -> Self:
        local = output.local_code
        texture = [
            4 * local.mean(dim=1),
            1.5 * local.amax(dim=1),
            1.5 * output.global_code.mean(dim=1),
            0.7 * output.integrated.mean(dim=1),
        ]
        return cls(output.logits, output.pooled, output.overall, torch.cat(texture, dim=1))


def patches_in(data: Dataset, geometry: GeometrySettings, share: float = 1) -> Iterator[Patches]:
    """Of each shape, or of a random share of its points."""
    rng = np.random.default_rng(0)
    for row, example in enumerate(data.examples):
        points = data.cloud(row).astype(float)
        try:
            points = thin(points, rng, int(share * len(points))) if share < 1 else points
            sample = even_sample(points, geometry)
        except InputError as error:
            raise AnyposeError(f"{example.name} of {data.name} cannot be used. {error}") from error
        yield patches_of(sample, geometry, conversion(example.unit, geometry.unit))


@torch.no_grad()
def run(network: Classifier, patches: PatchTensors) -> Output:
    return network.eval()(patches.to(next(network.parameters()).device))


def infer(network: Classifier, shapes: Iterable[Patches]) -> Features:
    shapes = iter(shapes)
    groups = iter(lambda: list(itertools.islice(shapes, _BATCH)), [])
    return infer_batches(network, (PatchTensors.of(stack(group)) for group in groups))


def infer_batches(network: Classifier, batches: Iterable[PatchTensors]) -> Features:
    """The result is on the CPU."""
    rows = [Features.of(run(network, batch)) for batch in batches]
    return Features(*(torch.cat(column).cpu() for column in zip(*rows, strict=True)))
