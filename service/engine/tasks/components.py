"""The tasks that list an assembly's components."""

from dataclasses import dataclass, replace
from typing import Literal

from ....model import assemblies
from ....model.assemblies import Bill, bill_of_materials, find_components
from ....model.errors import InputError
from ....model.matching import Surface
from ....model.matching.duplicates.descriptors import Key
from ....model.render.painting import as_ply
from ....model.samples import binary_stl
from ....model.shape import Shape, conversion
from ..task import Task, Workspace
from ..upload import Input

warm_up = assemblies.warm_up


@dataclass(frozen=True)
class ListComponents(Task[Bill]):
    input: Input

    lengthy = True

    def run(self, workspace: Workspace) -> Bill:
        return bill_of_materials(workspace.read(self.input), workspace.limits)[0]


@dataclass(frozen=True)
class ExtractComponents(Task[tuple[Bill, list[bytes]]]):
    """List them, and with `output` also give a file of each."""

    input: Input
    output: Literal["ply", "stl"] | None

    lengthy = True

    def run(self, workspace: Workspace) -> tuple[Bill, list[bytes]]:
        bill, items = bill_of_materials(workspace.read(self.input), workspace.limits)
        write = as_ply if self.output == "ply" else _as_stl
        return bill, [write(item.shape) for item in items if self.output]


@dataclass(frozen=True)
class FindComponentKeys(Task[list[tuple[str, bytes, bytes]]]):
    """Of each component: its name, its descriptors, and a whole sample, or else a PLY."""

    input: Input

    lengthy = True

    def run(self, workspace: Workspace) -> list[tuple[str, bytes, bytes]]:
        found = []
        for item in find_components(workspace.read(self.input), workspace.limits):
            surface = Surface.of(item.shape)
            data = surface.to_bytes() if surface.stores_whole else as_ply(item.shape)
            found.append((item.name, Key.of(surface).to_bytes(), data))
        return found


def _as_stl(shape: Shape) -> bytes:
    """STL states no unit, and is taken to be in millimetres."""
    if shape.faces is None:
        raise InputError("A cloud cannot be written as STL. Choose --output ply.")
    return binary_stl(replace(shape, points=shape.points * conversion(shape.units, "mm")))
