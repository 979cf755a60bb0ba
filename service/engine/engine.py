"""From tasks to their results, on all cores. The routes, jobs and commands all call this."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Literal, Self

from ...model.errors import InputError
from ...model.geometry.patches import Patches
from ...model.pipeline import Model
from ...model.runtime.bundle import Bundle
from ..metrics import Timings
from ..settings import Settings
from .admission import SMALL_BYTES, Admission
from .batcher import Batcher
from .bundles import Bundles
from .pool import Pool
from .task import Task, Workspace
from .tasks.shapes import Load
from .worker import Infer, Worker

_INLINE_BYTES = 256 << 10
_MOST_PICTURES = 64  # in a batch


class Engine:
    """Quick and slow tasks have pools of their own, so neither waits behind the other."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.limits = settings, settings.limits()
        self.admission = Admission(
            settings.queue_shapes, settings.queue_bytes, settings.max_upload_bytes
        )
        self.threads = ThreadPoolExecutor(settings.queue_shapes, "request")  # that wait for tasks
        self._batchers: dict[str, Infer | None] = {}
        self._loading = threading.Lock()
        self._inline = Workspace(self.limits, lambda _: "cpu")
        self._quick, self._slow = (
            Pool([Worker(settings, self._on_gpu, niceness) for _ in range(settings.workers)])
            for niceness in (0, 10)
        )

    @cached_property
    def bundles(self) -> Bundles:
        return Bundles(self.settings.model)

    @cached_property
    def device(self) -> Literal["cuda", "cpu"]:
        """Where graphs really run."""
        wanted = self.settings.device
        return "cpu" if wanted == "cpu" else Model(Bundle.open(), wanted).session.device

    def warm_up(self) -> None:
        """Start the workers with the first model, so that a first request is as quick as any."""
        task = Load(next(iter(self.bundles.values())))
        started = self._quick.run_in_each(task)
        if self.device == "cpu":
            self._inline.run(task)
        for future in started:
            future.result()

    def submit[Result](
        self, task: Task[Result], timings: Timings, alone: bool = False, background: bool = False
    ) -> Future[Result]:
        """`alone` says that the engine has nothing else to do until this task has ended."""
        if background or task.is_lengthy() or task.size() > SMALL_BYTES:
            return self._slow.submit(task, timings)
        if not (alone and self._is_light(task)):
            return self._quick.submit(task, timings)
        # The one shortcut. The way to a worker and back would add a fifth to a small request.
        future = Future[Result]()
        try:
            result, spent = self._inline.run(task)
            timings.add({"queue": 0.0} | spent)
            future.set_result(result)
        except Exception as error:
            future.set_exception(error)
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._quick.close()
        self._slow.close()
        self.threads.shutdown(wait=False, cancel_futures=True)

    def _is_light(self, task: Task) -> bool:
        """Whether it is sure to take a few milliseconds, and to meet no foreign parser."""
        try:
            plain = all(each.is_plain() for each in task.inputs())
        except InputError:  # running it will say why
            return False
        return plain and task.size() <= _INLINE_BYTES and self.device == "cpu"

    def _on_gpu(self, bundle: Bundle) -> Infer | None:
        with self._loading:
            if bundle.key not in self._batchers:
                on_gpu = self.device == "cuda"
                self._batchers[bundle.key] = (
                    self._batched(Model(bundle, "cuda")) if on_gpu else None
                )
            return self._batchers[bundle.key]

    def _batched(self, model: Model) -> Infer:
        patches = Batcher(model.session.run, self.settings.max_batch)
        if not model.manifest.words:
            return patches.infer
        pictures = Batcher(model.image_tower.run, min(self.settings.max_batch, _MOST_PICTURES))
        return lambda views: (patches if isinstance(views[0], Patches) else pictures).infer(views)
