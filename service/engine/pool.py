"""A queue of work, with its threads and a worker process for each."""

import threading
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from ..settings import Settings
from .worker import Worker

_Result = TypeVar("_Result")

_thread = threading.local()


class Lane:
    """The thread that worked last gets the next job, as its core's cache still holds the model."""

    def __init__(self, name: str, width: int, settings: Settings, niceness: int = 0) -> None:
        bounds = settings.max_parse_seconds, settings.max_reader_bytes
        self._workers = [Worker(*bounds, niceness) for _ in range(width)]
        self._threads = [
            ThreadPoolExecutor(1, name, partial(setattr, _thread, "worker", worker))
            for worker in self._workers
        ]
        self._idle = self._threads[::-1]
        self._waiting: deque[tuple[Future, Callable[[], Any]]] = deque()
        self._lock = threading.Lock()

    def start(self, count: int, calls: Collection[Callable[[], None]]) -> list[Future[None]]:
        """Start the first workers, and make the calls in each."""

        def ready() -> None:
            in_worker(int)
            for call in calls:
                in_worker(int, first=call)

        return [thread.submit(ready) for thread in self._threads[:count]]

    def submit(self, job: Callable[[], _Result]) -> Future[_Result]:
        future = Future[_Result]()
        with self._lock:
            if self._idle:
                self._idle[-1].submit(self._work, self._idle[-1])  # it refuses, once closed
                self._idle.pop()
            self._waiting.append((future, job))
        return future

    def close(self) -> None:
        with self._lock:
            dropped, self._waiting, self._idle = self._waiting, deque(), [*self._threads]
            for thread in self._threads:
                thread.shutdown(wait=False)
        for future, _ in dropped:
            future.cancel()
        for worker in self._workers:
            worker.close()

    def _work(self, thread: ThreadPoolExecutor) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._idle.append(thread)
                    return
                future, job = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)


def in_worker(
    function: Callable[..., _Result], *arguments: Any, first: Callable[[], None] | None = None
) -> _Result:
    """`Worker.run`, for a lane's threads."""
    return _thread.worker.run(function, *arguments, first=first)
