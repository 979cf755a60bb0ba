"""The thread that takes up jobs, one at a time. Between them it sweeps, and adds views."""

import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from time import monotonic
from typing import Self

from ....model.errors import AnyposeError
from ....model.scenes.locating.descriptors import VIEW_VERSION
from ...engine.dispatcher import Dispatcher
from ...errors import FullError, StaleError, UnavailableError, problem, problem_of
from ...logs import log
from ..describing import add_views
from ..library import Library
from ..store.job_queue import Job
from . import duplicates, reindexing, upgrading

_POLL, _RENEW, _SWEEP = 1.0, 1.0, 60.0  # seconds
_WORK = {"duplicates": duplicates.run, "reindex": reindexing.run, "upgrade": upgrading.run}
_QUIET = 0.5  # seconds without a write, before views are worked out


class _LostError(Exception):
    """The job is no longer ours."""


class Progress:
    """Work calls this as it goes. The call raises when the work should stop."""

    def __init__(self) -> None:
        self.done = self.total = 0
        self.ended = threading.Event()

    def __call__(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        if self.ended.is_set():
            raise _LostError


class Runner:
    def __init__(self, library: Library) -> None:
        self._library, self._store, self._woken = library, library.store, library.has_work
        self._stopping = False
        with suppress(FullError):  # what is stored can still be read
            if not library.engine.settings.database_url:
                self._store.jobs.free_all()
            self._store.backlog.renew_views(VIEW_VERSION)
            upgrading.start(self._store, again=True)
        self._progress, self._sweep_at = Progress(), 0.0
        self._thread = threading.Thread(target=self._loop, name="jobs", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """The job in hand goes back to the queue."""
        self._stopping = True
        self._progress.ended.set()
        self._woken.set()
        self._thread.join(10)

    def _loop(self) -> None:
        while not self._stopping:
            try:
                if monotonic() >= self._sweep_at:
                    self._sweep_at = monotonic() + _SWEEP
                    self._store.sweep()
                    upgrading.start(self._store)
                if job := self._store.jobs.take():
                    self._run(job)
                    self._woken.set()
                elif self._add_views() and not self._woken.is_set():
                    continue
            except UnavailableError, FullError, StaleError:
                pass  # requests tell of it, and the job is taken up again when its lease ends
            except Exception:
                log.exception("The job runner failed")
            if self._woken.wait(_POLL):
                self._woken.clear()
                self._sweep_at = 0.0

    def _add_views(self) -> int:
        """It gives way to writes, which would be slowed by it."""
        dispatcher = Dispatcher(self._library.engine, background=True)
        quiet = self._store.backlog.collections(outdated=False, quiet=_QUIET)
        return sum(add_views(self._store, collection, dispatcher) for collection in quiet)

    def _run(self, job: Job) -> None:
        jobs, progress = self._store.jobs, Progress()
        self._progress = progress
        threading.Thread(target=self._hold, args=[job, progress], daemon=True).start()
        try:
            if self._stopping:
                raise _LostError
            result = _WORK[job.kind](self._library, job, progress)
            jobs.renew(job, progress.done, progress.total)
            jobs.end(job, result)
        except _LostError, CancelledError:
            jobs.give_back(job)
        except UnavailableError:
            raise
        except AnyposeError as error:
            jobs.end(job, error=problem_of(error))
        except Exception:
            log.exception("Job failed", extra={"fields": {"job": job.id}})
            detail = f"This is a fault in anypose. The log has it under the job {job.id}."
            jobs.end(job, error=problem(500, detail))
        finally:
            progress.ended.set()

    def _hold(self, job: Job, progress: Progress) -> None:
        while not progress.ended.wait(_RENEW):
            with suppress(UnavailableError, FullError):
                if not self._store.jobs.renew(job, progress.done, progress.total):
                    progress.ended.set()
