"""A process that runs tasks, so that one that hangs, crashes or bloats costs one request."""

import pickle
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any

from ...model.errors import InputError, LimitError
from ...model.geometry.patches import Patches
from ...model.runtime.bundle import Bundle
from ...model.runtime.session import Inference
from ..errors import UnavailableError
from ..metrics import Timings
from ..settings import Settings
from . import worker_process
from .forking import CONTEXT
from .task import Task

Infer = Callable[[Sequence[Patches]], Inference]

_FROM_OUTSIDE = {-signal.SIGTERM, -getattr(signal, "SIGKILL", signal.SIGTERM)}


class _KilledError(Exception):
    pass


class Worker:
    """Started on first use, and again after a failure. For one thread at a time.

    `on_gpu` gives the function that runs a bundle's graph on a GPU, or None if the worker is to.
    """

    def __init__(
        self, settings: Settings, on_gpu: Callable[[Bundle], Infer | None], niceness: int = 0
    ) -> None:
        self._settings, self._on_gpu, self._niceness = settings, on_gpu, niceness
        self._process: BaseProcess | None = None
        self._sent: dict[str, Infer | None] = {}  # the bundles that the process has, by key
        self._closed = False

    def run[Result](self, task: Task[Result]) -> tuple[Result, Timings]:
        """A task stores nothing, so it can be run again if its process is killed."""
        for _ in range(2):
            with suppress(_KilledError):
                return self._attempt(task)
        raise UnavailableError(
            "The worker was killed twice, perhaps because the machine is out of memory. Try again, "
            "or give the service more memory."
        )

    def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()

    def _attempt[Result](self, task: Task[Result]) -> tuple[Result, Timings]:
        if self._closed:
            raise UnavailableError("The service is stopping. Try again when it is back.")
        seconds, memory = self._settings.max_parse_seconds, self._settings.max_reader_bytes
        try:
            if self._process is None:
                self._start()
            kind, value = self._exchange(task)
            while kind == worker_process.INFER:
                infer = self._sent[value[0]]
                assert infer
                kind, value = self._exchange(infer(value[1]))
        except TimeoutError:
            self._stop()
            raise LimitError(
                f"The work on the file took over {seconds:g} s. Send a simpler one, or raise "
                "ANYPOSE_MAX_PARSE_SECONDS."
            ) from None
        except OSError, EOFError, pickle.UnpicklingError:
            if self._stop() in _FROM_OUTSIDE:
                raise _KilledError from None
            raise InputError(
                "The reader crashed on this file, or ran out of memory. The file may be damaged: "
                "export it again, or in another format."
            ) from None
        except BaseException:  # the process is in the middle of the task
            self._stop()
            raise
        if kind == worker_process.DONE:
            return value
        if isinstance(value, MemoryError):
            self._stop()
            raise LimitError(
                f"The work on the file needs over {memory:,} bytes of memory. Send a smaller "
                "one, or raise ANYPOSE_MAX_READER_BYTES."
            )
        raise value

    def _exchange(self, message: Any) -> tuple[str, Any]:
        pickler = pickle.Pickler(self._stream, protocol=5)
        pickler.dispatch_table = {Bundle: self._reduce}
        pickler.dump(message)
        self._stream.flush()
        return pickle.load(self._stream)  # from our own child

    def _reduce(self, bundle: Bundle) -> tuple[Any, ...]:
        """A bundle crosses once, and from then on only its key does."""
        if bundle.key in self._sent:
            return worker_process.held, (bundle.key,)
        infer = self._sent[bundle.key] = self._on_gpu(bundle)
        return worker_process.hold, (bundle.folder, bundle.manifest, bundle.files, bool(infer))

    def _start(self) -> None:
        self._sent.clear()
        self._socket, theirs = socket.socketpair()
        self._stream = self._socket.makefile("rwb")
        with theirs:
            settings = self._settings
            arguments = theirs, settings.limits(), settings.max_reader_bytes, self._niceness
            process = CONTEXT.Process(target=worker_process.serve, args=arguments, daemon=True)
            process.start()
        self._process = process
        self._stream.read(1)  # it is ready, and the clock may run
        self._socket.settimeout(settings.max_parse_seconds)

    def _stop(self) -> int | None:
        """The exit code. A process that is already ending keeps its own."""
        process, self._process = self._process, None
        if process is None:
            return -signal.SIGTERM  # it could not be started
        process.kill()
        process.join()
        with suppress(OSError):  # closing flushes what the process never took
            self._stream.close()
        self._socket.close()
        return process.exitcode
