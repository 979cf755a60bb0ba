"""The tasks that lay one shape on another."""

from dataclasses import dataclass
from typing import Any

from ....model import matching
from ....model.errors import InputError
from ....model.matching import Surface, compare
from ....model.matching.duplicates.descriptors import Key
from ....model.matching.duplicates.grouping import Criteria, Outcome, judge
from ....model.render.pictures import picture
from ....model.shape import Unit, conversion
from ..task import Task, Workspace
from ..upload import Input, Stored

warm_up = matching.warm_up


@dataclass(frozen=True)
class Compare(Task[dict[str, Any]]):
    source: Input
    target: Input
    tolerance: float | None
    allow_scale: bool
    deviations: bool = False
    unit: Unit | None = None  # of the tolerance, if that is not the target's

    lengthy = True

    def run(self, workspace: Workspace) -> dict[str, Any]:
        source, target = (self._surface(workspace, name) for name in ("source", "target"))
        tolerance = self.tolerance and self.tolerance * conversion(self.unit, target.units)
        with workspace.timings.stage("alignment"):
            return compare(source, target, tolerance, self.allow_scale).answer(self.deviations)

    def _surface(self, workspace: Workspace, name: str) -> Surface:
        try:
            return workspace.surface(getattr(self, name))
        except InputError as error:
            raise type(error)(f"In `{name}`: {error}") from error


@dataclass(frozen=True)
class Verify(Task[list[tuple[Any, dict[str, Any]]]]):
    """Lay a query on each of some stored shapes. It gives each comparison's rank and answer."""

    query: Surface
    candidates: list[Stored]
    tolerance: float | None
    allow_scale: bool
    unit: Unit  # of the tolerance

    lengthy = True

    def run(self, workspace: Workspace) -> list[tuple[Any, dict[str, Any]]]:
        results = []
        for stored in map(workspace.surface, self.candidates):
            tolerance = self.tolerance and self.tolerance * conversion(self.unit, stored.units)
            with workspace.timings.stage("alignment"):
                found = compare(self.query, stored, tolerance, self.allow_scale)
            results.append((found.rank, found.answer()))
        return results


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
