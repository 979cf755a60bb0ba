"""A data set's shapes in random poses, through a bundle's serving path, one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from rich.progress import track

from ...model.answers import Analysis
from ...model.geometry.kernel import Doubles
from ...model.pipeline import Model
from ...model.runtime.session import Inference
from ...model.shape import Shape
from ..console import console
from ..data import augmentation
from ..data.datasets.dataset import Dataset
from ..presets import Protocol

Change = Callable[[Doubles, Generator], Doubles]  # of a cloud in the unit sphere


@dataclass(frozen=True)
class Trial:
    model: Model
    data: Dataset
    protocol: Protocol = "so3"
    seed: int = 0

    def analyses(
        self, change: Change | None = None, draw: int = 0, whole: bool = False
    ) -> Iterator[Analysis]:
        """Each `draw` has other poses."""
        rng, data = np.random.default_rng([self.seed, draw]), self.data
        for row in track(range(len(data)), "Measuring", console=console, transient=True):
            points, radius = augmentation.unit_sphere(data.cloud(row))
            points = points @ augmentation.rotation(rng, self.protocol, data.up)
            points = change(points, rng) if change else points
            shape = Shape.cloud(points * radius, "npy", data.examples[row].unit)
            yield self.model.analyse(shape, whole=whole)

    def outputs(self, change: Change | None = None, draw: int = 0) -> Inference:
        rows = (
            each.views._replace(parts=each.views.parts[:, :0].copy())
            for each in self.analyses(change, draw)
        )
        return Inference(*map(np.concatenate, zip(*rows, strict=True)))

    @cached_property
    def clean(self) -> Inference:
        return self.outputs()
