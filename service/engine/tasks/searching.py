"""The tasks of a verified search."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from ....model.errors import InputError
from ....model.matching import Findings, Inspection, Surface, compare
from ....model.matching.comparing import may_be_piece, piece_misfit
from ....model.matching.scales import Length
from ....model.matching.surfaces.tables import without_tables
from ....model.scenes.locating.queries import ViewQuery
from ..task import Task, Workspace
from ..upload import Input, Stored
from .storing import Describe, Described


def warm_up() -> None:
    """Its kernels are those of the other tasks."""


class Query(NamedTuple):
    surface: Surface
    area: float | None  # of a mesh, over the square of its size
    view: ViewQuery | None  # unless it is a closed mesh

    @classmethod
    def of(cls, surface: Surface) -> Self:
        area = surface.skin.area if surface.kind == "mesh" else None
        return cls(surface, area, None if surface.is_closed else ViewQuery.of(surface))


@dataclass(frozen=True)
class ReadQuery(Task[tuple[Described, Query]]):
    describe: Describe

    lengthy = True

    def run(self, workspace: Workspace) -> tuple[Described, Query]:
        described = self.describe.run(workspace)
        assert described.surface
        return described, Query.of(described.surface)

    def inputs(self) -> list[Input]:
        return self.describe.inputs()


@dataclass(frozen=True)
class StoredQuery(Task[Query]):
    input: Stored

    lengthy = True

    def run(self, workspace: Workspace) -> Query:
        return Query.of(workspace.surface(self.input))


@dataclass(frozen=True)
class WithoutTables(Task[list[ViewQuery]]):
    query: Surface

    lengthy = True

    def run(self, workspace: Workspace) -> list[ViewQuery]:
        return [*map(ViewQuery.of, without_tables(self.query))]


@dataclass(frozen=True)
class Screen(Task[list[float]]):
    """Roughly how far a query lies off each of some stored shapes, as a piece of it."""

    query: Surface
    candidates: list[Stored]

    lengthy = True

    def run(self, workspace: Workspace) -> list[float]:
        return [self._misfit(workspace, candidate) for candidate in self.candidates]

    def _misfit(self, workspace: Workspace, candidate: Stored) -> float:
        try:
            stored = workspace.surface(candidate)
        except InputError:
            return math.inf
        with workspace.timings.stage("alignment"):
            return piece_misfit(self.query, stored)

    def inputs(self) -> list[Input]:
        return [*self.candidates]


class Verified(NamedTuple):
    rank: tuple[int, float]
    findings: Findings
    may_be_piece: bool  # of the stored shape, which a search for pieces could show
    is_one_body: bool  # the stored shape


@dataclass(frozen=True)
class Verify(Task[list[Verified | None]]):
    """Lay a query on each of some stored shapes. A damaged one gives None."""

    query: Surface
    candidates: list[Stored]
    tolerance: Length | None
    allow_scale: bool
    pieces: bool

    lengthy = True

    def run(self, workspace: Workspace) -> list[Verified | None]:
        return [self._verify(workspace, candidate) for candidate in self.candidates]

    def _verify(self, workspace: Workspace, candidate: Stored) -> Verified | None:
        try:
            stored = workspace.surface(candidate)
        except InputError:
            return None
        with workspace.timings.stage("alignment"):
            found = compare(
                self.query, stored, self.tolerance, self.allow_scale, pieces=self.pieces
            )
            findings = Inspection.of(found, brief=True).answer()
            return Verified(found.rank, findings, may_be_piece(found), stored.is_one_body)

    def inputs(self) -> list[Input]:
        return [*self.candidates]
