"""The task that gives what to draw."""

from contextlib import suppress
from dataclasses import dataclass

from ....model.assemblies import bill_of_materials
from ....model.errors import InputError
from ....model.render.preview import Draw, preview, preview_components
from ....model.runtime.bundle import Bundle
from ....model.shape import Shape
from ..task import Task, Workspace
from ..upload import Input

_SURE = 0.5  # the least score at which a way up is believed


def warm_up() -> None:
    """Its kernels are those of the other tasks."""


@dataclass(frozen=True)
class Preview(Task[bytes]):
    input: Input
    limit: int
    draw: Draw
    model: Bundle | None  # that finds the way up

    def is_lengthy(self) -> bool:
        return self.draw == "components" or self.model is not None

    def run(self, workspace: Workspace) -> bytes:
        shape = workspace.read(self.input)
        up = self._up(workspace, shape)
        if self.draw == "components":
            return preview_components(*bill_of_materials(shape, workspace.limits), self.limit, up)
        return preview(shape, self.limit, up, as_points=self.draw == "points")

    def _up(self, workspace: Workspace, shape: Shape) -> list[float] | None:
        with suppress(InputError):  # too few points to judge can still be drawn
            found = self.model and workspace.model(self.model).orient(shape)
            if found and found["score"] >= _SURE and not found["unfamiliar"]:
                return found["transform"][2][:3]
        return None
