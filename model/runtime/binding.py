"""Running a graph on a GPU: a few batch sizes, each warmed and bound to buffers of its own."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_SIZES = (1, 2, 4, 8, 16, 32)


class BoundSession:
    """CUDA plans memory and picks kernels anew for each size, so batches are padded to these."""

    def __init__(
        self, session: Any, outputs: Sequence[str], example: Mapping[str, np.ndarray], device: str
    ) -> None:
        from onnxruntime import OrtValue

        self._session, self._lock, self._slots = session, threading.Lock(), {}
        for size in _SIZES:
            binding, buffers = session.io_binding(), {}
            for name, one in example.items():
                buffers[name] = OrtValue.ortvalue_from_numpy(one.repeat(size, axis=0), device)
                binding.bind_ortvalue_input(name, buffers[name])
            for name in outputs:
                binding.bind_output(name, device)
            session.run_with_iobinding(binding)
            self._slots[size] = binding, buffers

    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        count, most = len(next(iter(inputs.values()))), _SIZES[-1]
        pieces = [
            self._run(inputs, np.arange(start, min(start + most, count)))
            for start in range(0, count, most)
        ]
        return [np.concatenate(output) for output in zip(*pieces, strict=True)]

    def _run(self, inputs: Mapping[str, np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
        size = next(size for size in _SIZES if size >= len(rows))
        binding, buffers = self._slots[size]
        with self._lock:
            for name, buffer in buffers.items():
                buffer.update_inplace(inputs[name][np.resize(rows, size)])
            binding.synchronize_inputs()
            self._session.run_with_iobinding(binding)
            return [output[: len(rows)].copy() for output in binding.copy_outputs_to_cpu()]
