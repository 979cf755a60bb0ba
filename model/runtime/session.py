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
from .binding import SIZES, BoundSession
from .resources import Device

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime

_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4
_TOLERANCE = 0.01  # between a GPU's outputs and a CPU's


class Inference(NamedTuple):
    """The graph's outputs, by name, with a row for each shape. Those that it lacks are empty."""

    scores: Floats  # (batch, labels), calibrated probabilities
    embedding: Floats  # (batch, width), unit vectors
    familiarity: Floats  # (batch,), 0 to 1
    saliency: Floats  # (batch, tokens), each one's share in the best class's logit
    parts: Floats  # (batch, centres, 4, parts), the fields of the part logits
    ways: Floats  # (batch, 6), the probability that +x, +y, +z, -x, -y or -z of `Patches` is up

    def gap(self, other: Inference) -> float:
        """The largest difference. Outputs that exceed 1 count in shares of their largest value."""
        gaps = [
            np.abs(own - theirs).max() / max(1, np.abs(theirs).max())
            for own, theirs in zip(self, other, strict=True)
            if own.size
        ]
        return float(np.max(gaps))


class Session:
    """Safe to run from many threads. On a CPU each run keeps to its caller's thread."""

    def __init__(self, graph: bytes, example: Patches, device: Device = "auto") -> None:
        if device not in get_args(Device):
            raise DeviceError(f"The device must be auto, cuda or cpu, not {device!r}.")
        self._bound: BoundSession | None = None
        self.device: Literal["cuda", "cpu"] = "cpu"
        self.reason = "it was asked for"  # why it runs there, and in that way
        self.nodes_on_cpu: list[str] = []  # those that CUDA has left to it
        try:
            self._session = open_graph(graph, "cpu")
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._outputs = [each.name for each in self._session.get_outputs()]
            expected = self.run([example])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise BundleError(f"The bundle's graph does not run: {error}") from error
        if device == "cpu":
            return
        try:
            self._open_cuda(graph, example, expected)
        except Exception as error:
            self._bound, self.reason = None, f"CUDA does not work here: {error}"
            if device == "cuda":
                raise DeviceError(
                    f"{self.reason}. It needs an NVIDIA GPU, a driver for CUDA 13, and the extra "
                    "`cuda`. Or choose the device auto or cpu."
                ) from error

    def run(self, shapes: Sequence[Patches]) -> Inference:
        inputs = self._feed(shapes)
        found = self._bound.run(inputs) if self._bound else self._session.run(self._outputs, inputs)
        outputs = dict(zip(self._outputs, found, strict=True))
        nothing = np.empty((len(shapes), 0), np.float32)
        return Inference(*(outputs.get(name, nothing) for name in Inference._fields))

    def _open_cuda(self, graph: bytes, example: Patches, expected: Inference) -> None:
        plain = open_graph(graph, "cuda", SIZES[0])
        try:
            self._bind(graph, example, expected, captured=True)
            self.reason = "CUDA works, with CUDA graphs"
        except Exception as error:
            self._bind(graph, example, expected, captured=False)
            self.reason = f"CUDA works, but CUDA graphs do not: {error}"
        self.device = "cuda"
        self.nodes_on_cpu = [
            f"{node.op_type} {node.name}"
            for part in plain.get_provider_graph_assignment_info()
            if part.ep_name == _CPU
            for node in part.get_nodes()
        ]

    def _bind(self, graph: bytes, example: Patches, expected: Inference, captured: bool) -> None:
        sessions = {size: open_graph(graph, "cuda", size, captured) for size in SIZES}
        outputs = {name: getattr(expected, name) for name in self._outputs}
        self._bound = BoundSession(sessions, self._feed([example]), outputs, "cuda")
        for size in SIZES:
            if not (gap := self.run([example] * size).gap(expected)) <= _TOLERANCE:
                raise DeviceError(f"its answers differ from the CPU's by {gap:.2g}")

    def _feed(self, shapes: Sequence[Patches]) -> dict[str, np.ndarray]:
        batch = stack(shapes)
        return {name: getattr(batch, name) for name in self._inputs}


def open_graph(
    graph: bytes, device: Literal["cuda", "cpu"], size: int = 0, captured: bool = False
) -> onnxruntime.InferenceSession:
    """On CUDA, `size` fixes the batch axis, and `captured` asks for a CUDA graph."""
    if device == "cpu":
        return _open(graph, [_CPU])
    if _CUDA not in onnxruntime.get_available_providers():
        raise DeviceError("this build of ONNX Runtime has no CUDA provider")
    # TF32 keeps 10 bits, which would let pose and batch size show in the answers.
    settings = {"use_tf32": 0, "enable_cuda_graph": int(captured)}
    # A missing library is reported by printing, and the session then quietly uses the CPU.
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        onnxruntime.preload_dlls()
        session = _open(graph, [(_CUDA, settings), _CPU], size)
    if _CUDA not in session.get_providers():
        cause = printed.getvalue().strip().partition("\n")[0]
        raise DeviceError(cause or "ONNX Runtime could not start its CUDA provider")
    return session


def _open(graph: bytes, providers: list[Any], size: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the graph is too small to gain from more
    options.log_severity_level = _FATAL_ONLY
    if size:  # the nodes that work out shapes, which only a CPU runs, then fold away
        options.add_free_dimension_override_by_name("batch", size)
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
