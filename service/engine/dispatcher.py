"""One caller's way to the engine."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future

from ...model.errors import InputError
from ..metrics import Timings
from .engine import Engine
from .task import Task

_AHEAD_TASKS, _AHEAD_BYTES = 8, 128 << 20  # for each worker


class Dispatcher:
    """The tasks of one request, job or command. `run` and `map` block."""

    def __init__(
        self, engine: Engine, timings: Timings | None = None, background: bool = False
    ) -> None:
        self.engine, self._background = engine, background
        self.timings = Timings() if timings is None else timings
        self.pending: set[Future] = set()
        self._cancelled = False
        self.admitted = (
            False  # its caller holds room in the queue, and so can know that it is alone
        )

    def submit[Result](self, task: Task[Result], alone: bool = False) -> Future[Result]:
        if self._cancelled:
            raise CancelledError
        return self.track(self.engine.submit(task, self.timings, alone, self._background))

    def track[Result](self, future: Future[Result]) -> Future[Result]:
        self.pending.add(future)
        future.add_done_callback(self.pending.discard)
        return future

    def run[Result](self, task: Task[Result]) -> Result:
        return self.submit(task, self.admitted and self.engine.admission.shapes == 1).result()

    def map[Result](
        self, tasks: Iterable[Task[Result] | InputError]
    ) -> Iterator[Result | InputError]:
        """Each one's result or refusal, in order. Tasks are taken only a little ahead of need."""
        ahead: deque[tuple[Future[Result] | InputError, int]] = deque()
        workers = self.engine.settings.workers
        most = workers * (2 if self._background else _AHEAD_TASKS)  # requests get their turns
        for task in tasks:
            ahead.append((self.submit(task), task.size()) if isinstance(task, Task) else (task, 0))
            while len(ahead) > workers and (
                len(ahead) > most or sum(size for _, size in ahead) > _AHEAD_BYTES * workers
            ):
                yield outcome(ahead.popleft()[0])
        while ahead:
            yield outcome(ahead.popleft()[0])

    def cancel(self) -> list[Future]:
        """Drop the work that has not begun, and refuse more. Returns the work that is running."""
        self._cancelled = True
        return [future for future in [*self.pending] if not future.cancel()]


def outcome[Result](future: Future[Result] | InputError) -> Result | InputError:
    try:
        return future if isinstance(future, InputError) else future.result()
    except InputError as error:
        return error
