"""Training batches. Each is a function of the seed and the step, so a resumed run sees the same."""

import math
from contextlib import suppress
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from ..model.errors import InputError
from ..model.geometry.kernel import Doubles
from ..model.geometry.patches import Patches, make_patches, stack
from ..model.network.inputs import PatchTensors
from . import augmentation
from .datasets import Dataset
from .presets import Preset

# The four ways to point three principal axes that make a rotation.
_FLIPS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], np.float32)


class Batches(torch.utils.data.Dataset):
    """With `pairing`, rows 2i and 2i + 1 are two views of a shape. An epoch is one view each."""

    def __init__(self, data: Dataset, preset: Preset) -> None:
        self.data, self.geometry, self.recipe = data, preset.geometry, preset.recipe
        self.views = 2 if self.recipe.pairing else 1
        self.shapes = max(2, self.recipe.batch_size // self.views)
        self.steps_per_epoch = math.ceil(len(data) / (self.shapes * self.views))

    def __getitem__(self, step: int) -> tuple[PatchTensors, Tensor]:
        recipe, size = self.recipe, len(self.data)
        rng = np.random.default_rng([recipe.seed, 0, step])
        places = range(step * self.shapes, (step + 1) * self.shapes)
        rows = [_order(self, place // size)[place % size] for place in places]
        views = []
        for row in rows:
            points = augmentation.stretch(self.data.clouds[row], rng, recipe.stretch)
            points = augmentation.unit_sphere(points)
            if rng.random() < recipe.bent:
                points = augmentation.bend(points, rng, 0.1)
            views += [self._view(points, rng) for _ in range(self.views)]
        labels = self.data.labels[rows].repeat(self.views)
        return PatchTensors.of(stack(views)), torch.from_numpy(labels)

    def _view(self, points: Doubles, rng: Generator) -> Patches:
        turn = augmentation.rotation(rng, self.recipe.protocol, self.data.up)
        patches = None
        with suppress(InputError):  # a small cloud may have too few points left
            if rng.random() < self.recipe.rough:
                changed = augmentation.roughen(points, rng)
            else:  # losing a few points is enough to change the even sample
                changed = augmentation.thin(points, rng, int(len(points) * rng.uniform(0.85, 1)))
            patches = make_patches(changed @ turn, self.geometry)
        patches = patches or make_patches(points @ turn, self.geometry)
        if not self.recipe.flips:
            return patches
        signs = _FLIPS[rng.integers(4)]
        return patches._replace(
            centres=patches.centres * signs, frames=patches.frames * signs[:, None]
        )


@lru_cache(maxsize=2)
def _order(batches: Batches, round_: int) -> NDArray[np.intp]:
    """One pass over the data, shuffled, with rare classes' shapes repeated as `balance` asks."""
    labels, recipe = batches.data.labels, batches.recipe
    rng = np.random.default_rng([recipe.seed, 1, round_])
    shuffled = rng.permutation(len(labels))
    ends = np.cumsum(np.bincount(labels)[labels[shuffled]] ** -float(recipe.balance))
    marks = (np.arange(len(labels)) + 0.5) * ends[-1] / len(labels)
    return rng.permutation(shuffled[np.searchsorted(ends, marks)])
