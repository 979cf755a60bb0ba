"""ONNX Runtime sessions, on the device that really works."""

import contextlib
import io
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ..errors import BundleError, DeviceError
from ..geometry.kernel import Floats
from ..geometry.patches import Patches, stack
from .binding import BoundSession
from .resources import Device

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime

_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4


class Inference(NamedTuple):
    """The graph's outputs, by name, with a row for each shape. Those that it lacks are empty."""

    scores: Floats  # (batch, labels), calibrated probabilities
    embedding: Floats  # (batch, width), unit vectors
    familiarity: Floats  # (batch,), 0 to 1
    saliency: Floats  # (batch, tokens), each one's share in the best class's logit
    parts: Floats  # (batch, centres, 4, parts), the fields of the part logits
    ways: Floats  # (batch, 6), the probability that +x, +y, +z, -x, -y or -z of `Patches` is up


class Session:
    """Safe to run from many threads. On a CPU each run keeps to its caller's thread."""

    def __init__(self, graph: bytes, example: Patches, device: Device = "auto") -> None:
        if device not in get_args(Device):
            raise DeviceError(f"The device must be auto, cuda or cpu, not {device!r}.")
        self._bound: BoundSession | None = None
        self.device: Literal["cuda", "cpu"] = "cuda"
        if device != "cpu":
            try:
                self._open_cuda(graph, example)
                return
            except Exception as error:  # ONNX Runtime's errors share no other base
                if device == "cuda":
                    raise DeviceError(
                        f"CUDA does not work here: {error}. It needs an NVIDIA GPU, a driver for "
                        "CUDA 13, and the extra `cuda`. Or choose the device auto or cpu."
                    ) from error
        self.device = "cpu"
        try:
            self._take(_open(graph, [_CPU]))
            self.run([example])
        except Exception as error:
            raise BundleError(f"The bundle's graph does not run: {error}") from error

    def _open_cuda(self, graph: bytes, example: Patches) -> None:
        if _CUDA not in onnxruntime.get_available_providers():
            raise DeviceError("this build of ONNX Runtime has no CUDA provider")
        # A missing library is reported by printing, and the session then quietly uses the CPU.
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        with contextlib.redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()
            # TF32 keeps 10 bits, which would let pose and batch size show in the answers.
            self._take(_open(graph, [(_CUDA, {"use_tf32": 0}), _CPU]))
        if _CUDA not in self._session.get_providers():
            raise DeviceError("ONNX Runtime could not start its CUDA provider")
        self._bound = BoundSession(self._session, self._outputs, self._feed([example]), "cuda")

    def run(self, shapes: Sequence[Patches]) -> Inference:
        inputs = self._feed(shapes)
        found = self._bound.run(inputs) if self._bound else self._session.run(self._outputs, inputs)
        outputs = dict(zip(self._outputs, found, strict=True))
        nothing = np.empty((len(shapes), 0), np.float32)
        return Inference(*(outputs.get(name, nothing) for name in Inference._fields))

    def _take(self, session: onnxruntime.InferenceSession) -> None:
        self._session = session
        self._bound = None
        self._inputs = [each.name for each in session.get_inputs()]
        self._outputs = [each.name for each in session.get_outputs()]

    def _feed(self, shapes: Sequence[Patches]) -> dict[str, np.ndarray]:
        batch = stack(shapes)
        return {name: getattr(batch, name) for name in self._inputs}


def _open(graph: bytes, providers: list[Any]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the graph is too small to gain from more
    options.log_severity_level = _FATAL_ONLY
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
