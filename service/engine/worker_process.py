"""What a worker's process does: take a task from its socket, run it, and send the outcome back."""

import os
import pickle
import signal
import socket
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...model.errors import AnyposeError
from ...model.geometry.patches import Patches
from ...model.limits import Limits
from ...model.runtime.bundle import Bundle, Manifest
from ...model.runtime.session import Inference
from .task import Workspace

DONE, FAILED, INFER = "done", "failed", "infer"

_bundles: dict[str, Bundle] = {}
_on_gpu: set[str] = set()


def hold(folder: Path, manifest: Manifest, files: Mapping[str, bytes], on_gpu: bool) -> Bundle:
    bundle = Bundle(folder, manifest, files)
    _bundles[bundle.key] = bundle
    if on_gpu:
        _on_gpu.add(bundle.key)
    return bundle


def held(key: str) -> Bundle:
    return _bundles[key]


def serve(connection: socket.socket, limits: Limits, memory: int, niceness: int) -> None:
    # Ctrl-C reaches the whole process group. The service finishes its requests, then ends this.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # native readers print; `--json` must stay JSON
    _confine(memory, niceness)
    with suppress(EOFError, OSError), connection.makefile("rwb") as stream:
        workspace = Workspace(
            limits, lambda bundle: _Batched(stream, bundle.key) if bundle.key in _on_gpu else "cpu"
        )
        stream.write(b"\0")
        stream.flush()
        while True:
            _send(stream, _attempt(workspace, pickle.load(stream)))


@dataclass
class _Batched:
    """The graph as the service's batcher runs it."""

    stream: Any
    key: str
    device = "cuda"

    def run(self, shapes: Sequence[Patches]) -> Inference:
        _send(self.stream, (INFER, (self.key, shapes)))
        return pickle.load(self.stream)


def _send(stream: Any, message: Any) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _attempt(workspace: Workspace, task: Any) -> tuple[str, Any]:
    try:
        return DONE, workspace.run(task)
    except AnyposeError as error:
        return FAILED, error.with_traceback(None)
    except MemoryError:
        return FAILED, MemoryError()
    except Exception:
        return FAILED, RuntimeError(traceback.format_exc())


def _confine(memory: int, niceness: int) -> None:
    if sys.platform == "linux":
        import resource

        os.nice(niceness)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the upload
        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        with suppress(OSError):  # when the container runs out, the kernel takes a worker first
            Path("/proc/self/oom_score_adj").write_text("1000")
