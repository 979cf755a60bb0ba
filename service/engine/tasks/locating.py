"""The tasks that find stored shapes in a scan."""

from dataclasses import dataclass, field

from ....model.geometry.kernel import Floats
from ....model.scenes.locating import api
from ....model.scenes.locating.answers import Instances, instances
from ....model.scenes.locating.scene import Scene
from ....model.shape import Unit
from ..task import Task, Workspace
from ..upload import Upload


def warm_up() -> None:
    api.warm_up()


@dataclass(frozen=True)
class Survey(Task[tuple[Scene, Floats]]):
    """Prepare a scan, and describe its objects."""

    scan: Upload
    units: Unit | None  # the likeliest, if the scan states none

    lengthy = True

    def run(self, workspace: Workspace) -> tuple[Scene, Floats]:
        scene = Scene.of(workspace.read(self.scan))
        return scene, scene.vectors(self.units)


@dataclass(frozen=True)
class Locate(Task[Instances]):
    scan: Upload | Scene = field(repr=False)
    samples: dict[str, bytes] = field(repr=False)
    min_score: float | None

    lengthy = True

    def run(self, workspace: Workspace) -> Instances:
        scene = self.scan if isinstance(self.scan, Scene) else Scene.of(workspace.read(self.scan))
        return instances(scene, self.samples, self.min_score)
