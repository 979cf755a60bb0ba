"""A task is plain data that says what is wanted. A worker runs it in its workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter
from typing import Any, ClassVar

from pydantic_core import to_json

from ...model.errors import BundleError
from ...model.limits import Limits
from ...model.matching import Surface
from ...model.pipeline import Model, Network
from ...model.runtime.bundle import Bundle
from ...model.runtime.resources import Device
from ...model.runtime.session import Inference
from ...model.shape import Shape
from ..errors import ConflictError
from ..metrics import Timings
from .upload import Input, Stored

_HELD_SURFACES, _HELD_BYTES = 64, 2 << 20  # the second is for each one's input


class Task[Result]:
    """A subclass is a frozen dataclass of uploads, bundles, options and arrays: no functions."""

    lengthy: ClassVar[bool] = False  # it may take long, however small its input is

    def run(self, workspace: Workspace) -> Result:
        raise NotImplementedError

    def inputs(self) -> list[Input]:
        return [value for value in vars(self).values() if isinstance(value, Input)]

    def size(self) -> int:
        return sum(each.size for each in self.inputs())

    def is_lengthy(self) -> bool:
        bundles = (value for value in vars(self).values() if isinstance(value, Bundle))
        return self.lengthy or any(bundle.manifest.words for bundle in bundles)


@dataclass(frozen=True)
class AsJson(Task[bytes]):
    """Another task's answer, encoded where that holds up no other request."""

    task: Task[Any]

    def run(self, workspace: Workspace) -> bytes:
        return to_json(self.task.run(workspace))

    def inputs(self) -> list[Input]:
        return self.task.inputs()

    def is_lengthy(self) -> bool:
        return self.task.is_lengthy()


class Workspace:
    """One process's limits and loaded models. It runs one task at a time."""

    def __init__(self, limits: Limits, network: Callable[[Bundle], Device | Network]) -> None:
        self.limits, self._network = limits, network
        self.timings = Timings()
        self._models: dict[str, Model] = {}
        self._held_surface = lru_cache(_HELD_SURFACES)(self._surface)

    def run[Result](self, task: Task[Result]) -> tuple[Result, Timings]:
        """All time that the task gives to no other stage counts as geometry."""
        self.timings, start = Timings(), perf_counter()
        try:
            result = task.run(self)
        except BundleError as error:  # large files are read only now
            raise ConflictError(str(error)) from error
        self.timings["geometry"] = perf_counter() - start - sum(self.timings.values())
        return result, self.timings

    def read(self, input: Input) -> Shape:
        with self.timings.stage("read"):
            return input.read(self.limits)

    def surface(self, input: Input) -> Surface:
        """Recent small ones are kept, with their search trees."""
        return (self._held_surface if input.size <= _HELD_BYTES else self._surface)(input)

    def model(self, bundle: Bundle) -> Model:
        """Loaded when first wanted."""
        if bundle.key not in self._models:
            model = Model(bundle, self._network(bundle))
            model.session = _Timed(model.session, self)
            if bundle.manifest.words:
                model.image_tower = _Timed(model.image_tower, self)
            self._models[bundle.key] = model
        return self._models[bundle.key]

    def _surface(self, input: Input) -> Surface:
        if not isinstance(input, Stored):
            return Surface.of(self.read(input))
        # A kept file that cannot be read gives way to the sample, which knows its own error.
        if input.file and (shape := self.read(input)).format != "sample":
            return Surface.of(shape)
        return Surface.from_bytes(input.sample)


class _Timed:
    def __init__(self, network: Network, workspace: Workspace) -> None:
        self.device, self._network, self._workspace = network.device, network, workspace

    def run(self, shapes: Sequence[Any]) -> Inference:
        with self._workspace.timings.stage("network"):
            return self._network.run(shapes)
