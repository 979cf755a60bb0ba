"""The engine's work on one upload, in the service's process or in a worker's."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from pydantic_core import to_json

from ...model.answers import Analysis
from ...model.geometry.patches import Patches
from ...model.limits import Limits
from ...model.preparation import Prepared, prepare, warm_up
from ...model.render.painting import Painting, paint
from ...model.runtime.bundle import Manifest
from ...model.runtime.session import Inference, Session
from ...model.shape import Shape
from ..metrics import Timings
from .upload import Upload

_Result = TypeVar("_Result")

_held: dict[str, tuple[Manifest, Session]] = {}  # a worker's models, by name


class Question(NamedTuple):
    """What is wanted of a shape. `answer` may run in another process, so it must pickle."""

    answer: Callable[[Analysis], Any]
    views: int = 1
    whole: bool = False  # the answer is about each point or triangle

    def prepare(self, manifest: Manifest, shape: Shape) -> Prepared:
        return prepare(shape, manifest.geometry, self.views, self.whole)

    def conclude(
        self,
        manifest: Manifest,
        prepared: Prepared,
        infer: Callable[[Sequence[Patches]], Inference],
        timings: Timings,
    ) -> Any:
        with timings.stage("network"):
            inference = infer(prepared.views)
        return self.answer(Analysis(manifest, prepared.summary, inference, prepared.located))


def as_json(answer: Callable[[Analysis], dict[str, Any]], analysis: Analysis) -> bytes:
    return to_json(answer(analysis))


def painted(category: str | None, output: Painting, analysis: Analysis) -> bytes:
    return paint(analysis.parts(category)[1], output)


def read(
    upload: Upload, limits: Limits, then: Callable[[Shape], _Result]
) -> tuple[_Result, Timings]:
    timings = Timings()
    with timings.stage("read"):
        shape = upload.read(limits)
    with timings.stage("geometry"):
        return then(shape), timings


def hold(manifest: Manifest, graph: bytes) -> None:
    """Load a model in a worker. It gets the bytes, as the bundle's folder may have changed."""
    _held[manifest.name] = manifest, Session(graph, warm_up(manifest.geometry), "cpu")


def answer(upload: Upload, limits: Limits, name: str, question: Question) -> tuple[Any, Timings]:
    """The whole of a request, with a model that `hold` has loaded."""
    manifest, session = _held[name]
    prepared, timings = read(upload, limits, lambda shape: question.prepare(manifest, shape))
    return question.conclude(manifest, prepared, session.run, timings), timings
