"""From uploads to answers, on all cores. The routes and the commands both call this."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, Self, TypeVar

from ...model import formats
from ...model.geometry.patches import Patches
from ...model.pipeline import Model
from ...model.runtime.bundle import Bundle, shipped
from ...model.runtime.session import Inference
from ...model.shape import Shape
from ..errors import NotFoundError, SetupError
from ..metrics import BATCH_SIZE, Timings
from ..settings import Settings
from . import tasks
from .admission import Admission
from .batcher import Batcher
from .pool import Lane, in_worker
from .tasks import Question
from .upload import Upload
from .worker import preload_for_serving

_Result = TypeVar("_Result")

SMALL_BYTES = 1 << 20


class Engine:
    """Small and large uploads have lanes of their own, so neither waits behind the other.

    Work is a plain function given to `submit`. On its thread it may call `read`, `infer` and
    `answer`, which block. Plain files of up to `inline_bytes` may be read on that thread; all
    others are read in a worker process.
    """

    def __init__(
        self, settings: Settings, inline_bytes: int = SMALL_BYTES, task: str | None = None
    ) -> None:
        """With `task`, the shipped models for other tasks are not loaded."""
        self.settings, self.limits, self._inline_bytes = settings, settings.limits(), inline_bytes
        self.models = _load_models(settings, task)
        self.admission = Admission(
            settings.queue_shapes, max(settings.queue_bytes, settings.max_upload_bytes)
        )
        self._batchers: dict[Model, Batcher] = {}
        self._loaders: dict[Model, Callable[[], None]] = {}  # of the models that workers run
        # Threads that wait for a GPU make up its next batch, so there must be more than cores.
        on_gpu = any(model.session.device == "cuda" for model in self.models.values())
        self._small = Lane("small", settings.workers + on_gpu * settings.max_batch, settings)
        self._large = Lane("large", settings.workers, settings, niceness=10)

    def warm_up(self) -> None:
        """Do now whatever would slow a first request.

        From here on, workers also run the CPU's networks. They take a second to start, which a
        command would not win back, but they leave the interpreter's lock to the event loop.
        """
        from ...model import matching
        from ...model.render import pictures

        preload_for_serving()
        self._loaders = {
            model: partial(tasks.hold, model.manifest, model.graph)
            for model in self.models.values()
            if model.session.device == "cpu"
        }
        started = self._small.start(self.settings.workers, self._loaders.values())
        formats.warm_up()
        for worker in started:
            worker.result()
        matching.warm_up()
        pictures.warm_up()

    def model(self, name: str | None, task: str) -> Model:
        """The model of that name, or the first that does the task."""
        able = {key: model for key, model in self.models.items() if task in model.manifest.tasks}
        if found := able.get(name or next(iter(able), "")):
            return found
        raise NotFoundError(
            f"No model named {name!r} is loaded that can {task}. These can: {', '.join(able)}."
        )

    def submit(self, size: int, job: Callable[[], _Result]) -> Future[_Result]:
        """Queue work on uploads of `size` bytes."""
        return (self._small if size <= SMALL_BYTES else self._large).submit(job)

    def read(self, upload: Upload, then: Callable[[Shape], _Result], timings: Timings) -> _Result:
        """`then(shape)`. It may run in another process, so it must pickle, and return little."""
        if self._is_inline(upload):
            result, spent = tasks.read(upload, self.limits, then)
        else:
            result, spent = in_worker(tasks.read, upload, self.limits, then)
        timings.add(spent)
        return result

    def infer(self, model: Model, views: Sequence[Patches], timings: Timings) -> Inference:
        with timings.stage("network"):
            return self._batcher(model).infer(views)

    def answer(
        self,
        upload: Upload,
        model: Model,
        question: Question,
        timings: Timings,
        alone: bool = False,
    ) -> Any:
        """A small upload that is `alone` holds up no other, and is spared the way to a worker."""
        manifest, load = model.manifest, self._loaders.get(model)
        if load and not (alone and self._is_inline(upload)):
            arguments = upload, self.limits, manifest.name, question
            result, spent = in_worker(tasks.answer, *arguments, first=load)
            timings.add(spent)
            BATCH_SIZE.observe(question.views)
            return result
        prepared = self.read(upload, partial(question.prepare, manifest), timings)
        return question.conclude(manifest, prepared, self._batcher(model).infer, timings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._small.close()
        self._large.close()

    def _is_inline(self, upload: Upload) -> bool:
        return len(upload.data) <= self._inline_bytes and upload.is_plain()

    def _batcher(self, model: Model) -> Batcher:
        if model not in self._batchers:
            slots = 1 if model.session.device == "cuda" else self.settings.workers
            batcher = Batcher(model.session.run, slots, self.settings.max_batch)
            self._batchers.setdefault(model, batcher)
        return self._batchers[model]


def _load_models(settings: Settings, task: str | None) -> dict[str, Model]:
    """Those asked for, in order, and then the shipped ones whose names are still free."""
    bundles: dict[str, Bundle] = {}
    for bundle in map(Bundle.open, settings.model):
        if bundles.setdefault(bundle.manifest.name, bundle).hash != bundle.hash:
            raise SetupError(
                f"Two bundles are named {bundle.manifest.name!r}. Change `name` in the manifest "
                f"of {bundle.folder}."
            )
    for bundle in map(Bundle.open, shipped()):
        if task is None or task in bundle.manifest.tasks:
            bundles.setdefault(bundle.manifest.name, bundle)
    return {name: Model(bundle, settings.device) for name, bundle in bundles.items()}
