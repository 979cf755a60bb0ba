"""Prepared batches. Each depends only on the seed and its number, so a resumed run sees it too."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from ...model.errors import InputError
from ...model.geometry.kernel import Doubles, Floats
from ...model.geometry.patches import EvenSample, Patches, even_sample, patches_of, stack
from ...model.geometry.upsampling import blend
from ...model.network.inputs import PatchTensors
from ...model.shape import conversion
from ..presets import Preset
from . import augmentation, scans, synthetic
from .datasets.dataset import Dataset, Labels
from .distortions import distort

_QUERIES = 256  # points of a view whose parts are asked for
UNNAMED, UNSEEN = -1, -2  # a query's part is not known, or it lies where the view shows nothing


class Queries(NamedTuple):
    """The fields of a `Blend`, and each point's part."""

    rows: Tensor
    terms: Tensor
    parts: Tensor


class Batch(NamedTuple):
    patches: PatchTensors
    targets: Tensor  # (batch, classes): each class's share of the shape; all 0 if it is of none
    ways: Tensor  # (batch,): the way up that is nearest to the data's, as `Ways` counts them
    queries: Queries | None

    @classmethod
    def of(cls, fields: Sequence[Tensor]) -> Self:
        count = len(PatchTensors._fields)
        targets, ways, *queries = fields[count:]
        patches = PatchTensors(*fields[:count])
        return cls(patches, targets, ways, Queries(*queries) if queries else None)

    def fields(self) -> list[Tensor]:
        return [*self.patches, self.targets, self.ways, *(self.queries or ())]

    def to(self, device: torch.device) -> Self:
        return self.of([field.to(device, non_blocking=True) for field in self.fields()])


class _Subject(NamedTuple):
    """A shape that is about to be viewed."""

    points: Doubles  # in the unit sphere
    target: Floats
    radius: float = 1.0  # of that sphere, in the model's unit
    scanned: float = 1.0  # how much oftener than the recipe says it is scanned
    asked: tuple[Doubles, Labels] | None = None  # points, and their parts


class _View(NamedTuple):
    patches: Patches
    way: int
    queries: tuple[np.ndarray, ...] = ()


class Batches(torch.utils.data.Dataset):
    """With `pairing`, rows 2i and 2i + 1 are two views of a shape. An epoch is one view each."""

    def __init__(self, data: Dataset, preset: Preset, others: Dataset | None = None) -> None:
        self.data, self.geometry, self.recipe = data, preset.geometry, preset.recipe
        self.others = others or data
        self.views = 2 if self.recipe.pairing else 1
        shapes = max(2, self.recipe.batch_size // self.views)
        self.from_others = int(shapes * self.recipe.others) if others else 0
        self.made_up = int(shapes * self.recipe.invented)
        self.distorted = int(shapes * self.recipe.distorted)
        own = shapes - self.from_others - self.made_up - self.distorted
        self.shapes = min(own, max(len(data), 2))
        self.kinds = data.labels
        if data.parts:  # a shape with a rare set of parts is like one of a rare class
            sets = [str(np.unique(data.part_labels(row))) for row in range(len(data))]
            self.kinds = np.unique(sets, return_inverse=True)[1]
        self.steps_per_epoch = math.ceil(len(data) / (self.shapes * self.views))

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, 0, step])
        subjects: list[_Subject] = []
        for data, count in ((self.data, self.shapes), (self.others, self.from_others)):
            for place in range(step * count, (step + 1) * count):
                row = _order(self, data is self.data, place // len(data))[place % len(data)]
                subjects += [self._subject(data, row, rng)] * self.views
        for _ in range(self.made_up):
            relatives, scanned = synthetic.relatives(rng, self.views)
            for points in relatives:
                points = np.roll(
                    self._refinished(points, rng, 0.75), self.data.up - synthetic.UP, axis=1
                )
                subject = _Subject(points, self._target(-1), scanned=scanned)
                subjects.append(self._asking(subject, None, rng))
        for _ in range(self.distorted):
            subjects += [self._distorted(rng)] * self.views
        views, ways, queries = zip(*(self._view(each, rng) for each in subjects), strict=True)
        return Batch(
            PatchTensors.of(stack(views)),
            _tensor([subject.target for subject in subjects]),
            torch.tensor(ways),
            Queries(*map(_tensor, zip(*queries, strict=True))) if self.data.parts else None,
        )

    def _subject(self, data: Dataset, row: int, rng: Generator) -> _Subject:
        recipe, target, cloud = self.recipe, self._target(data.labels[row]), data.cloud(row)
        stretched = augmentation.stretch(self._refinished(cloud, rng, 0.45), rng, recipe.stretch)
        points, radius = augmentation.unit_sphere(stretched)
        if not data.parts and rng.random() < recipe.grafted:
            donors, other = self.data, int(rng.integers(len(self.data)))
            if not target.any() or rng.random() < 0.5:  # a new shape of its own kind
                kin = np.flatnonzero(data.labels == data.labels[row])
                donors, other = data, int(rng.choice(kin))
            piece, share = augmentation.unit_sphere(donors.cloud(other))[0], rng.uniform(0.1, 0.5)
            points = augmentation.graft(points, piece, rng, share)
            target = (1 - share) * target + share * self._target(donors.labels[other])
        if rng.random() < recipe.bent:
            points = augmentation.bend(points, rng, 0.1)
        radius *= conversion(data.examples[row].unit, self.geometry.unit)
        parts = data.part_labels(row) if data.parts else None
        return self._asking(_Subject(points, target, radius), parts, rng)

    def _distorted(self, rng: Generator) -> _Subject:
        kin = np.flatnonzero(self.data.labels == rng.choice(np.unique(self.data.labels)))
        cloud = self._refinished(self.data.cloud(int(rng.choice(kin))), rng, 0.45)
        points = distort(augmentation.unit_sphere(cloud)[0], rng)
        return self._asking(_Subject(points, self._target(-1), scanned=1.4), None, rng)

    def _refinished(self, points: np.ndarray, rng: Generator, grainy: float) -> np.ndarray:
        return augmentation.refinish(points, rng, grainy) if self.recipe.rough else points

    def _any_shape(self, rng: Generator) -> Doubles:
        return augmentation.unit_sphere(self.data.cloud(int(rng.integers(len(self.data)))))[0]

    def _target(self, label: int) -> Floats:
        return (np.arange(len(self.data.classes)) == label).astype(np.float32)

    def _asking(self, subject: _Subject, parts: Labels | None, rng: Generator) -> _Subject:
        if not self.data.parts:
            return subject
        rows = rng.integers(len(subject.points), size=_QUERIES)
        known = np.full(_QUERIES, UNNAMED) if parts is None else parts[rows]
        return subject._replace(asked=(subject.points[rows], known))

    def _view(self, subject: _Subject, rng: Generator) -> _View:
        turn = augmentation.rotation(rng, self.recipe.protocol, self.data.up)
        sample = self._sample(subject, turn, rng)
        patches = patches_of(sample, self.geometry, subject.radius)
        placement = sample.placement(patches)
        up = turn[self.data.up] @ placement.matrix
        way = int(np.concatenate([up, -up]).argmax())
        if subject.asked is None:
            return _View(patches, way)
        points, parts = subject.asked
        rows, terms, gaps = blend(patches.centres, placement.apply(points @ turn))
        seen = gaps < patches.traits[:, 0].mean()  # within a patch's reach
        return _View(patches, way, (rows, terms, np.where(seen, parts, UNSEEN)))

    def _sample(self, subject: _Subject, turn: Doubles, rng: Generator) -> EvenSample:
        points, scanned = subject.points @ turn, self.recipe.scanned * subject.scanned
        with suppress(InputError):  # a small cloud may have too few points left
            if scanned and rng.random() < scanned:
                whole = augmentation.thin(subject.points, rng, self.geometry.candidates)
                seen = scans.scan(whole, rng, self.data.up, lambda: self._any_shape(rng))
                return even_sample(seen @ turn, self.geometry)
            # Losing a few points is enough to change the even sample.
            count = min(int(len(points) * rng.uniform(0.85, 1)), self.geometry.candidates)
            changed = augmentation.thin(points, rng, count)
            if rng.random() < self.recipe.rough:
                changed = augmentation.roughen(changed, rng)
            return even_sample(changed, self.geometry)
        return even_sample(points, self.geometry)


def _tensor(rows: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.array(rows))


@lru_cache(maxsize=4)
def _order(batches: Batches, own: bool, round_: int) -> NDArray[np.intp]:
    """One pass over the data, shuffled, with rare classes' shapes repeated as `balance` asks."""
    data, recipe = batches.data if own else batches.others, batches.recipe
    labels = batches.kinds if own else data.labels + 1  # shapes of no class count as one more
    rng = np.random.default_rng([recipe.seed, 2 - own, round_])
    shuffled = rng.permutation(len(labels))
    ends = np.cumsum(np.bincount(labels)[labels[shuffled]] ** -float(recipe.balance))
    marks = (np.arange(len(labels)) + 0.5) * ends[-1] / len(labels)
    return rng.permutation(shuffled[np.searchsorted(ends, marks)])
