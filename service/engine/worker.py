"""Work in another process, so that a reader that hangs, crashes or bloats costs one request."""

import multiprocessing
import multiprocessing.forkserver
import os
import pickle
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

from ...model.errors import AnyposeError, InputError, LimitError

_Result = TypeVar("_Result")

if sys.platform == "win32":
    _context = multiprocessing.get_context("spawn")
else:
    # Workers are forked from a process that has the kernels loaded: they start at once, and share.
    _context = multiprocessing.get_context("forkserver")
    _context.set_forkserver_preload([f"{__package__}.preload"])
    # For that process: with huge pages, a large file does not spend a third of its time in faults.
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")


def preload_for_serving() -> None:
    """Call it before the first worker starts. The loading goes on beside the caller."""
    if sys.platform != "win32":
        _context.set_forkserver_preload([f"{__package__}.preload_serving"])
        multiprocessing.forkserver.ensure_running()


class Worker:
    """One process, started on first use and again after a failure. For one thread at a time."""

    def __init__(self, seconds: float, memory: int, niceness: int = 0) -> None:
        self._seconds, self._memory, self._niceness = seconds, memory, niceness
        self._process: BaseProcess | None = None
        self._had: set[Callable[[], None]] = set()

    def run(
        self,
        function: Callable[..., _Result],
        *arguments: Any,
        first: Callable[[], None] | None = None,
    ) -> _Result:
        """Call an importable function there, and return or raise what it does.

        `first` is called beforehand, and off the clock, unless this process has had it.
        """
        if self._process is None or not self._process.is_alive():
            self._start()
        if first and first not in self._had:
            self._socket.settimeout(None)
            self._call(first, ())
            self._socket.settimeout(self._seconds)
            self._had.add(first)
        return self._call(function, arguments)

    def _call(self, function: Callable[..., _Result], arguments: tuple[Any, ...]) -> _Result:
        try:
            _send(self._stream, (function, arguments))
            failed, value = pickle.load(self._stream)  # from our own child
        except TimeoutError:
            self.close()
            raise LimitError(
                f"Reading the file took over {self._seconds:g} s. Send a simpler one, or raise "
                "ANYPOSE_MAX_PARSE_SECONDS."
            ) from None
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise InputError(
                "The reader crashed on this file, or ran out of memory. The file may be damaged: "
                "export it again, or in another format."
            ) from None
        if not failed:
            return value
        if isinstance(value, MemoryError):
            self.close()
            raise LimitError(
                f"Reading the file needs over {self._memory:,} bytes of memory. Send a smaller "
                "one, or raise ANYPOSE_MAX_READER_BYTES."
            )
        raise value

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()
            with suppress(OSError):  # closing flushes what the process never took
                self._stream.close()
            self._socket.close()

    def _start(self) -> None:
        self.close()
        self._had.clear()
        self._socket, theirs = socket.socketpair()
        with theirs:
            arguments = (theirs, self._memory, self._niceness)
            process = _context.Process(target=_serve, args=arguments, daemon=True)
            process.start()
        self._process, self._stream = process, self._socket.makefile("rwb")
        self._stream.read(1)  # it is ready, and the clock may run
        self._socket.settimeout(self._seconds)


def _send(stream: Any, message: Any) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _serve(connection: socket.socket, memory: int, niceness: int) -> None:
    from . import preload  # noqa: F401  (already done, where there is a fork server)

    # Ctrl-C reaches the whole process group. The service finishes its requests, then ends this.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # native readers print; `--json` must stay JSON
    _confine(memory, niceness)
    with suppress(EOFError, OSError), connection.makefile("rwb") as stream:
        stream.write(b"\0")
        stream.flush()
        while True:
            _send(stream, _attempt(stream))


def _attempt(stream: Any) -> tuple[bool, Any]:
    function, arguments = pickle.load(stream)
    try:
        return False, function(*arguments)
    except AnyposeError as error:
        return True, error.with_traceback(None)
    except MemoryError:
        return True, MemoryError()
    except Exception:
        return True, RuntimeError(traceback.format_exc())


def _confine(memory: int, niceness: int) -> None:
    if sys.platform == "linux":
        import resource

        os.nice(niceness)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the upload
        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        with suppress(OSError):  # when the container runs out, the kernel takes a worker first
            Path("/proc/self/oom_score_adj").write_text("1000")
