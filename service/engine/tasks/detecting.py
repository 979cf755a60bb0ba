"""The tasks that split a scan into objects."""

from dataclasses import dataclass

from ....model.runtime.bundle import Bundle
from ....model.scenes import detection
from ....model.scenes.detection import Detection, Scene
from ..task import Task, Workspace
from ..upload import Input


def warm_up() -> None:
    detection.warm_up()


@dataclass(frozen=True)
class _OnScene[Result](Task[Result]):
    input: Input
    model: Bundle
    top_k: int = 5

    lengthy = True

    def scene(self, workspace: Workspace) -> Scene:
        model, shape = workspace.model(self.model), workspace.read(self.input)
        return detection.find_objects(shape, model, self.top_k)


class Detect(_OnScene[Detection]):
    def run(self, workspace: Workspace) -> Detection:
        return self.scene(workspace).answer()


class ColourScene(_OnScene[bytes]):
    def run(self, workspace: Workspace) -> bytes:
        return self.scene(workspace).coloured()


class CutOutObjects(_OnScene[tuple[Detection, list[bytes]]]):
    """Also give a file of each object."""

    def run(self, workspace: Workspace) -> tuple[Detection, list[bytes]]:
        scene = self.scene(workspace)
        return scene.answer(), scene.files()
