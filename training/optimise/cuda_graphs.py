"""A whole training step as one CUDA graph. Launching its many small kernels takes longer than
running them.
"""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from ..data.batches import Batch

_WARM_UP = 3  # plain steps before a capture, in which libraries and optimisers set themselves up


class Replayed:
    """`learn` must not wait for the device, nor copy from the host."""

    def __init__(self, learn: Callable[[Batch], Tensor]) -> None:
        self._learn, self._stream, self._seen = learn, torch.cuda.Stream(), Counter[int]()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()  # only one of the graphs runs at a time

    def __call__(self, batch: Batch) -> Tensor:
        tokens = batch.patches.groups.shape[1]
        self._seen[tokens] += 1
        if self._seen[tokens] <= _WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                loss = self._learn(batch)
            torch.cuda.synchronize()
            return loss
        if tokens not in self._graphs:
            graph, held = torch.cuda.CUDAGraph(), Batch.of([f.clone() for f in batch.fields()])
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                self._graphs[tokens] = graph, held, self._learn(held)
        graph, held, loss = self._graphs[tokens]
        for buffer, field in zip(held.fields(), batch.fields(), strict=True):
            buffer.copy_(field)
        graph.replay()
        return loss.clone()
