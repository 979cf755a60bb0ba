"""The tasks that give what a collection keeps of a shape, or searches with."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....model import assemblies
from ....model.errors import InputError, LimitError
from ....model.geometry.summary import Summary, measure
from ....model.limits import Limits
from ....model.matching import Surface
from ....model.render.pictures import picture
from ....model.runtime.bundle import Bundle
from ....model.scenes.locating.descriptors import describe_views
from ....model.shape import Shape
from ..task import Task, Workspace
from ..upload import Input, Stored

_SHORT = 1.05  # a sample's size may fall so far short of its cloud's


def warm_up() -> None:
    assemblies.warm_up()
    points = np.random.default_rng(0).normal(size=(64, 3))
    describe_views(Surface.of(Shape.cloud(points, "npy")))


class SampledComponent(NamedTuple):
    name: str
    uses: int
    summary: Summary
    blobs: dict[str, bytes]


class Assembly(NamedTuple):
    components: tuple[SampledComponent, ...] = ()
    warning: str | None = None


class Described(NamedTuple):
    summary: Summary
    vectors: dict[str, np.ndarray]  # by the hash that the collection knows the model by
    surface: Surface | None
    blobs: dict[str, bytes]
    assembly: Assembly = Assembly()


@dataclass(frozen=True)
class Describe(Task[Described]):
    """The file is read once, however many models there are."""

    input: Input
    models: dict[str, Bundle]
    to_store: bool = False
    to_compare: bool = False
    components: bool = False
    slow: bool = False  # it is one of many, which must not hold up other requests

    def is_lengthy(self) -> bool:
        return self.slow or super().is_lengthy()

    def run(self, workspace: Workspace) -> Described:
        shape, vectors = workspace.read(self.input), {}
        for hash, bundle in self.models.items():
            analysis = workspace.model(bundle).analyse(shape, whole=self.to_store)
            vectors[hash] = analysis.vector()
        surface = Surface.of(shape) if self.to_store or self.to_compare else None
        if not (surface and self.to_store):
            return Described(analysis.summary, vectors, surface, {})
        blobs = {"surface": surface.to_bytes(), "camera": analysis.view().astype("<f8").tobytes()}
        assembly = _assembly(shape, workspace.limits) if self.components else Assembly()
        return Described(analysis.summary, vectors, None, blobs, assembly)


@dataclass(frozen=True)
class Thumbnail(Task[bytes]):
    """Drawn when it is asked for, since most never are."""

    input: Stored
    camera: bytes  # a (3, 3) rotation that shows it upright

    def run(self, workspace: Workspace) -> bytes:
        view = np.frombuffer(self.camera, "<f8").reshape(3, 3) if len(self.camera) == 72 else None
        sound = view is not None and np.abs(view).max() < 2
        return picture(workspace.read(self.input), view=view if sound else None)


@dataclass(frozen=True)
class DescribeViews(Task[np.ndarray]):
    input: Stored

    lengthy = True

    def run(self, workspace: Workspace) -> np.ndarray:
        return describe_views(Surface.from_bytes(self.input.sample))


@dataclass(frozen=True)
class Reread(Task[tuple[float | None, Assembly]]):
    """Of a shape of format 1: a kept file's components, and a cloud's size if strays swelled it."""

    input: Stored
    recorded_size: float

    def run(self, workspace: Workspace) -> tuple[float | None, Assembly]:
        if self.input.file:
            try:
                return None, _assembly(workspace.read(self.input.file), workspace.limits)
            except InputError as error:
                return None, Assembly(warning=f"Its components are not indexed. {error}")
        surface = Surface.from_bytes(self.input.sample)
        swollen = surface.kind == "cloud" and self.recorded_size > _SHORT * surface.size
        return surface.size if swollen else None, Assembly()


def _assembly(shape: Shape, limits: Limits) -> Assembly:
    try:
        items = assemblies.find_components(shape, limits)
    except LimitError as error:
        return Assembly(warning=f"It is stored whole, without its components. {error}")
    sampled = []
    for item in items:
        with suppress(InputError):  # it has no area
            summary, _ = measure(item.shape, 0, range(0))
            transforms = item.transforms.astype("<f8").tobytes()
            blobs = {"surface": Surface.of(item.shape).to_bytes(), "transforms": transforms}
            sampled.append(SampledComponent(item.name, item.count, summary, blobs))
    return Assembly(tuple(sampled))
