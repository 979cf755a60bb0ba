"""A queue of tasks, and the workers that run them. Each worker has a thread that waits for it."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter
from typing import Any

from ..metrics import Timings
from .task import Task
from .worker import Worker


class Pool:
    """The worker that worked last gets the next task, as its core's cache still holds the model."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self._threads = {worker: ThreadPoolExecutor(1, "pool") for worker in workers}
        self._idle = [*reversed(workers)]
        self._waiting: deque[tuple[Future, Task[Any], Timings, float]] = deque()
        self._lock = threading.Lock()

    def run_in_each(self, task: Task[Any]) -> list[Future]:
        return [thread.submit(worker.run, task) for worker, thread in self._threads.items()]

    def submit[Result](self, task: Task[Result], timings: Timings) -> Future[Result]:
        future = Future[Result]()
        with self._lock:
            if self._idle:
                worker = self._idle[-1]
                self._threads[worker].submit(self._work, worker)  # it refuses, once closed
                self._idle.pop()
            self._waiting.append((future, task, timings, perf_counter()))
        return future

    def close(self) -> None:
        with self._lock:
            dropped, self._waiting, self._idle = self._waiting, deque(), [*self._threads]
            for thread in self._threads.values():
                thread.shutdown(wait=False)
        for future, *_ in dropped:
            future.cancel()
        for worker in self._threads:
            worker.close()

    def _work(self, worker: Worker) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._idle.append(worker)
                    return
                future, task, timings, queued = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                timings.setdefault("queue", perf_counter() - queued)
                try:
                    result, spent = worker.run(task)
                    timings.add(spent)
                    future.set_result(result)
                except BaseException as error:
                    future.set_exception(error)
