"""From uploads to answers, on all cores. The routes and the commands both call this."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import Self, TypeVar

from ..model import formats, preparation
from ..model.answers import Analysis
from ..model.bundle import Bundle, shipped
from ..model.geometry.patches import Patches
from ..model.inference import Model
from ..model.limits import Limits
from ..model.runtime import Inference
from ..model.shape import Shape
from .admission import Admission
from .batching import Batcher
from .errors import NotFoundError, SetupError
from .isolation import Worker, preload_for_serving
from .metrics import Timings
from .settings import Settings
from .upload import Upload

_Result = TypeVar("_Result")

SMALL_BYTES = 1 << 20


class Engine:
    """Small and large uploads have threads of their own, so neither waits behind the other.

    Work is a plain function given to `submit`. On its thread it may call `read`, `infer` and
    `analyse`, which block. Plain files of up to `inline_bytes` are read on that thread; all others
    in the thread's own worker process.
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
        self._workers: list[Worker] = []
        self._thread = threading.local()
        # Threads that wait for a GPU make up its next batch, so there must be more than cores.
        on_gpu = any(model.session.device == "cuda" for model in self.models.values())
        threads = settings.workers + on_gpu * settings.max_batch
        self._small = ThreadPoolExecutor(threads, "small", self._give_worker, (0,))
        self._large = ThreadPoolExecutor(settings.workers, "large", self._give_worker, (10,))

    def warm_up(self) -> None:
        """Do now whatever would slow a first request."""
        from ..model import comparison, pictures

        preload_for_serving()
        started = self._small.submit(lambda: self._thread.worker.run(int))
        formats.warm_up()
        started.result()
        comparison.warm_up()
        pictures.warm_up()

    def model(self, name: str | None, task: str) -> Model:
        """The model of that name, or the first that does the task."""
        able = {key: model for key, model in self.models.items() if task in model.manifest.tasks}
        if found := able.get(name or next(iter(able), "")):
            return found
        raise NotFoundError(
            f"No model named {name!r} is loaded that can {task}. These can: {', '.join(able)}."
        )

    def submit(self, size: int, work: Callable[[], _Result]) -> Future[_Result]:
        """Queue work on uploads of `size` bytes."""
        return (self._small if size <= SMALL_BYTES else self._large).submit(work)

    def read(self, upload: Upload, then: Callable[[Shape], _Result], timings: Timings) -> _Result:
        """`then(shape)`. It may run in another process, so it must pickle, and return little."""
        arguments = (upload, self.limits, then)
        if len(upload.data) <= self._inline_bytes and upload.is_plain():
            result, reading, geometry = _read_then(*arguments)
        else:
            result, reading, geometry = self._thread.worker.run(_read_then, *arguments)
        timings.add("read", reading)
        timings.add("geometry", geometry)
        return result

    def infer(self, model: Model, views: Sequence[Patches], timings: Timings) -> Inference:
        if model not in self._batchers:
            slots = 1 if model.session.device == "cuda" else self.settings.workers
            batcher = Batcher(model.session.run, slots, self.settings.max_batch)
            self._batchers.setdefault(model, batcher)
        with timings.stage("network"):
            return self._batchers[model].infer(views)

    def analyse(
        self, upload: Upload, model: Model, views: int, timings: Timings, whole: bool = False
    ) -> Analysis:
        """`whole` keeps the shape, for its parts or saliency."""
        geometry, located = model.manifest.geometry, None
        if whole:
            locate = partial(preparation.locate, settings=geometry, views=views)
            located = self.read(upload, locate, timings)
            summary, patches = located.prepared
        else:
            prepare = partial(preparation.prepare, settings=geometry, views=views)
            summary, patches = self.read(upload, prepare, timings)
        return Analysis(model.manifest, summary, self.infer(model, patches, timings), located)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for lane in (self._small, self._large):
            lane.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _give_worker(self, niceness: int) -> None:
        settings = self.settings
        self._thread.worker = Worker(
            settings.max_parse_seconds, settings.max_reader_bytes, niceness
        )
        self._workers.append(self._thread.worker)


def _read_then(
    upload: Upload, limits: Limits, then: Callable[[Shape], _Result]
) -> tuple[_Result, float, float]:
    start = perf_counter()
    shape = upload.read(limits)
    middle = perf_counter()
    return then(shape), middle - start, perf_counter() - middle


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
