"""From prepared batches to the batch of each step, on the network's device.

A CPU prepares views more slowly than the network learns from them. With `echo`, each view serves
in that many steps, in other company and with its axes reversed anew.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ...model.geometry.surroundings import reverse_axes
from ..presets import Preset
from .batches import Batch

_WINDOW = 48  # prepared batches over which a view's echoes are spread
# The four ways to point three principal axes that make a rotation.
_FLIPS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], np.float32)


def feed(prepared: Iterator[Batch], preset: Preset, first_step: int) -> Iterator[Batch]:
    """`prepared` starts at number `first_step // echo`. A resumed run sees the same."""
    recipe = preset.recipe
    batches = _echoed(prepared, preset, first_step) if recipe.echo > 1 else prepared
    for step, batch in enumerate(batches, first_step):
        rng = np.random.default_rng([recipe.seed, 3, step])
        # Fewer tokens are still an even sample. They train faster, and no token is relied on.
        share = rng.choice(np.linspace(recipe.least_tokens, 1, 5), p=(0.3, 0.3, 0.2, 0.1, 0.1))
        patches, kept = batch.patches, slice(math.ceil(share * preset.geometry.tokens))
        patches = patches._replace(groups=patches.groups[:, kept], poses=patches.poses[:, kept])
        batch = batch._replace(patches=patches)
        yield _flipped(batch, rng, bool(preset.geometry.surveyed)) if recipe.flips else batch


def _echoed(prepared: Iterator[Batch], preset: Preset, first_step: int) -> Iterator[Batch]:
    """Each row is taken from the same row of a batch in the window, so the mix of kinds stays."""
    recipe, batch = preset.recipe, next(prepared)
    size, views, device = len(batch.ways), 2 if recipe.pairing else 1, batch.ways.device
    ring = [field.new_empty(_WINDOW * size, *field.shape[1:]) for field in batch.fields()]
    drawn = np.random.default_rng([recipe.seed, 4]).integers(_WINDOW, size=(recipe.echo, size))
    lags = torch.from_numpy(drawn[:, ::views].repeat(views, axis=1)).to(device)
    first, skipped = divmod(first_step, recipe.echo)
    newest = first
    while True:
        for stored, field in zip(ring, batch.fields(), strict=True):
            stored.split(size)[newest % _WINDOW].copy_(field)
        if newest - first >= _WINDOW - 1:
            for lag in lags[skipped:]:
                rows = (newest - lag) % _WINDOW * size + torch.arange(size, device=device)
                yield Batch.of([stored.index_select(0, rows) for stored in ring])
            skipped = 0
        newest, batch = newest + 1, next(prepared)


def _flipped(batch: Batch, rng: Generator, surveyed: bool) -> Batch:
    patches, queries = batch.patches, batch.queries
    device = batch.ways.device
    choices = torch.from_numpy(rng.integers(len(_FLIPS), size=len(batch.ways)))
    choices = choices.to(device, non_blocking=True)

    def chosen(table: np.ndarray) -> Tensor:  # a large copy would wait for the GPU
        return torch.from_numpy(table).to(device, non_blocking=True)[choices]

    signs, traits = chosen(_FLIPS), patches.traits
    if surveyed:
        ones = np.ones((1, traits.shape[2]), np.float32)
        traits = traits * chosen(np.array([reverse_axes(ones, each) for each in _FLIPS]))
    patches = patches._replace(
        centres=patches.centres * signs[:, None],
        frames=patches.frames * signs[:, None, :, None],
        traits=traits,
    )
    reversed_ = signs.gather(1, batch.ways[:, None] % 3)[:, 0] < 0
    if queries:
        factors = chosen(np.insert(_FLIPS, 0, 1, axis=1))[:, None, None]
        queries = queries._replace(terms=queries.terms * factors)
    return Batch(patches, batch.targets, (batch.ways + 3 * reversed_) % 6, queries)
