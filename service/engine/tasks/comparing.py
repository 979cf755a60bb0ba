"""The tasks that lay one shape on another."""

from dataclasses import dataclass

from ....model import matching
from ....model.comparison import Compared, Output, examine, output_files, shown_units
from ....model.errors import InputError
from ....model.matching import Inspection, Surface
from ....model.matching.duplicates.descriptors import Key
from ....model.matching.duplicates.grouping import Criteria, Outcome, judge
from ....model.matching.scales import Length
from ....model.render.pictures import picture
from ....model.shape import Shape, Unit
from ..task import Task, Workspace
from ..upload import Input, Stored

warm_up = matching.warm_up


@dataclass(frozen=True)
class Compare(Task[Compared]):
    source: Input
    target: Input
    tolerance: Length | None
    allow_scale: bool
    deviations: bool = False

    lengthy = True

    def run(self, workspace: Workspace) -> Compared:
        return self.examined(workspace)[1]

    def examined(self, workspace: Workspace) -> tuple[Inspection, Compared, Unit | None]:
        source, target = (self._read(workspace, name) for name in ("source", "target"))
        options = self.tolerance, self.allow_scale, self.deviations
        with workspace.timings.stage("alignment"):
            return *examine(source, target, *options, workspace.limits), shown_units(target[1])

    def _read(self, workspace: Workspace, name: str) -> tuple[Surface, Shape | None]:
        input = getattr(self, name)
        try:
            if isinstance(input, Stored) and not input.file:
                return workspace.surface(input), None
            shape = workspace.read(input)
            if shape.format == "sample":  # the kept file could not be read
                return Surface.from_bytes(input.sample), None
            return Surface.of(shape), shape
        except InputError as error:
            raise type(error)(f"In `{name}`: {error}") from error


@dataclass(frozen=True)
class Report(Task[tuple[Compared, Unit | None, list[bytes]]]):
    """A comparison, the unit to show its lengths in, and its coloured files or its page."""

    comparison: Compare
    outputs: tuple[Output, ...]
    names: tuple[str, str]
    units: Unit | None

    lengthy = True

    def run(self, workspace: Workspace) -> tuple[Compared, Unit | None, list[bytes]]:
        inspection, body, shown = self.comparison.examined(workspace)
        units = self.units or shown
        return body, units, output_files(inspection, body, self.outputs, self.names, units)

    def inputs(self) -> list[Input]:
        return self.comparison.inputs()


@dataclass(frozen=True)
class FindKey(Task[tuple[Key, bytes | None]]):
    """Its descriptors and, for a file of which a sample would lose nothing, that sample."""

    input: Input

    def run(self, workspace: Workspace) -> tuple[Key, bytes | None]:
        surface = workspace.surface(self.input)
        wanted = surface.stores_whole and not isinstance(self.input, Stored)
        return Key.of(surface), surface.to_bytes() if wanted else None


@dataclass(frozen=True)
class Judge(Task[Outcome]):
    source: Input
    target: Input
    criteria: Criteria

    def run(self, workspace: Workspace) -> Outcome:
        return judge(workspace.surface(self.source), workspace.surface(self.target), self.criteria)


@dataclass(frozen=True)
class Draw(Task[bytes]):
    input: Input
    pixels: int

    def run(self, workspace: Workspace) -> bytes:
        return picture(workspace.surface(self.input).shape(), size=self.pixels)
