"""The tasks that answer about one object."""

from dataclasses import dataclass

import numpy as np

from ....model import formats, preparation
from ....model.answers import Classification, Embedding, Orientation, Parts
from ....model.orientation import SAMPLINGS
from ....model.render import pictures
from ....model.render.painting import Painting, paint
from ....model.render.standing import StandingFormat, standing_file
from ....model.runtime.bundle import Bundle
from ..task import Task, Workspace
from ..upload import Input


def warm_up() -> None:
    formats.warm_up()
    preparation.warm_up(Bundle.open().manifest.geometry)
    pictures.warm_up()


@dataclass(frozen=True)
class Load(Task[int]):
    """Load a model, and give the width of its embeddings."""

    model: Bundle

    def is_lengthy(self) -> bool:
        return False

    def run(self, workspace: Workspace) -> int:
        formats.warm_up()
        return workspace.model(self.model).width


@dataclass(frozen=True)
class Classify(Task[Classification]):
    input: Input
    model: Bundle
    views: int = 1
    top_k: int = 5
    explain: bool = False
    labels: tuple[str, ...] = ()

    def run(self, workspace: Workspace) -> Classification:
        model, shape = workspace.model(self.model), workspace.read(self.input)
        return model.classify(shape, self.top_k, self.explain, self.labels, views=self.views)


@dataclass(frozen=True)
class Embed(Task[Embedding]):
    input: Input
    model: Bundle
    views: int = 1

    def run(self, workspace: Workspace) -> Embedding:
        return workspace.model(self.model).embed(workspace.read(self.input), views=self.views)


@dataclass(frozen=True)
class EmbedText(Task[np.ndarray]):
    model: Bundle
    text: str

    def is_lengthy(self) -> bool:
        """So that a search does not wait behind shapes that are being stored."""
        return False

    def run(self, workspace: Workspace) -> np.ndarray:
        return workspace.model(self.model).embed_text(self.text)


@dataclass(frozen=True)
class Segment(Task[Parts]):
    input: Input
    model: Bundle
    views: int = 1
    category: str | None = None

    def run(self, workspace: Workspace) -> Parts:
        model, shape = workspace.model(self.model), workspace.read(self.input)
        return model.segment(shape, self.category, views=self.views)


@dataclass(frozen=True)
class Paint(Task[tuple[Parts, bytes]]):
    """Segment it, and also give a coloured file."""

    input: Input
    model: Bundle
    views: int = 1
    category: str | None = None
    output: Painting = "ply"

    lengthy = True

    def run(self, workspace: Workspace) -> tuple[Parts, bytes]:
        model, shape = workspace.model(self.model), workspace.read(self.input)
        analysis = model.analyse(shape, views=self.views, whole=True)
        category, parts = analysis.parts(self.category)
        return analysis.describe(category, parts), paint(parts, self.output)


@dataclass(frozen=True)
class Orient(Task[Orientation]):
    input: Input
    model: Bundle
    views: int = SAMPLINGS

    def run(self, workspace: Workspace) -> Orientation:
        return workspace.model(self.model).orient(workspace.read(self.input), self.views)


@dataclass(frozen=True)
class Stand(Task[tuple[Orientation, bytes]]):
    """Orient it, and also give a file of it upright."""

    input: Input
    model: Bundle
    views: int = SAMPLINGS
    output: StandingFormat = "ply"

    lengthy = True

    def run(self, workspace: Workspace) -> tuple[Orientation, bytes]:
        shape = workspace.read(self.input)
        answer = workspace.model(self.model).orient(shape, self.views)
        return answer, standing_file(shape, answer["transform"], self.output)
