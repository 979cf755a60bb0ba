"""Running a graph on a GPU: a session for each of a few batch sizes, with buffers of its own."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

SIZES = (1, 8, 32)
_WARM_UP = 3  # runs, after which a CUDA graph has been captured

# A CUDA graph belongs to the thread that captured it, and other work on the GPU spoils a capture.
_thread = ThreadPoolExecutor(1, "anypose-gpu")

Arrays = Mapping[str, np.ndarray]


class BoundSession:
    """`sessions` are by batch size, and batches are padded to those. The arrays are one shape's."""

    def __init__(
        self, sessions: Mapping[int, Any], inputs: Arrays, outputs: Arrays, device: str
    ) -> None:
        self._slots = {
            size: _thread.submit(_Slot, session, size, inputs, outputs, device).result()
            for size, session in sessions.items()
        }

    def run(self, inputs: Arrays) -> list[np.ndarray]:
        count, most, pieces = len(next(iter(inputs.values()))), max(self._slots), []
        for start in range(0, count, most):
            rows = np.arange(start, min(start + most, count))
            size = min(size for size in self._slots if size >= len(rows))
            padded = {name: values[np.resize(rows, size)] for name, values in inputs.items()}
            outputs = _thread.submit(self._slots[size].run, padded).result()
            pieces.append([output[: len(rows)] for output in outputs])
        return [np.concatenate(output) for output in zip(*pieces, strict=True)]


class _Slot:
    def __init__(
        self, session: Any, size: int, inputs: Arrays, outputs: Arrays, device: str
    ) -> None:
        from onnxruntime import OrtValue

        def buffers(arrays: Arrays) -> dict[str, OrtValue]:
            return {
                name: OrtValue.ortvalue_from_numpy(np.zeros_like(one).repeat(size, axis=0), device)
                for name, one in arrays.items()
            }

        self._session, self._binding = session, session.io_binding()
        self._inputs, self._outputs = buffers(inputs), buffers(outputs)
        for name, buffer in self._inputs.items():
            self._binding.bind_ortvalue_input(name, buffer)
        for name, buffer in self._outputs.items():
            self._binding.bind_ortvalue_output(name, buffer)
        for _ in range(_WARM_UP):
            session.run_with_iobinding(self._binding)

    def run(self, inputs: Arrays) -> list[np.ndarray]:
        for name, buffer in self._inputs.items():
            buffer.update_inplace(inputs[name])
        self._binding.synchronize_inputs()
        self._session.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
        return [buffer.numpy().copy() for buffer in self._outputs.values()]
