"""The task that gives what a collection keeps of a shape, or searches with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....model.geometry.summary import Summary
from ....model.matching import Surface
from ....model.render.pictures import picture
from ....model.runtime.bundle import Bundle
from ..task import Task, Workspace
from ..upload import Input


def warm_up() -> None:
    """Its kernels are those of the other tasks."""


class Described(NamedTuple):
    summary: Summary
    vectors: dict[str, np.ndarray]  # by the hash that the collection knows the model by
    surface: Surface | None
    blobs: dict[str, bytes]


@dataclass(frozen=True)
class Describe(Task[Described]):
    """The file is read once, however many models there are."""

    input: Input
    models: dict[str, Bundle]
    to_store: bool = False
    to_compare: bool = False

    def run(self, workspace: Workspace) -> Described:
        shape, vectors = workspace.read(self.input), {}
        for hash, bundle in self.models.items():
            analysis = workspace.model(bundle).analyse(shape)
            vectors[hash] = analysis.vector()
        surface = Surface.of(shape) if self.to_store or self.to_compare else None
        if not (surface and self.to_store):
            return Described(analysis.summary, vectors, surface, {})
        blobs = {"surface": surface.to_bytes(), "thumbnail": picture(surface.shape())}
        return Described(analysis.summary, vectors, None, blobs)
