"""Feeding a GPU: dynamic batching with no timer and no thread of its own."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...model.geometry.patches import Patches
from ...model.runtime.session import Inference
from ..metrics import BATCH_SIZE


@dataclass(eq=False)
class _Call:
    views: Sequence[Patches]
    outcome: Inference | Exception | None = None


class Batcher:
    """A caller that finds the GPU free runs the network itself, for all who are waiting by then.

    So a lone request never waits, and batches grow exactly when the device is the bottleneck.
    """

    def __init__(self, run: Callable[[list[Patches]], Inference], most: int) -> None:
        self._run, self._free, self._most = run, True, most
        self._waiting: list[_Call] = []
        self._changed = threading.Condition()

    def infer(self, views: Sequence[Patches]) -> Inference:
        call = _Call(views)
        with self._changed:
            self._waiting.append(call)
        while batch := self._next_batch(call):
            try:
                self._answer(batch)
            finally:
                with self._changed:
                    self._free = True
                    self._changed.notify_all()
        if isinstance(call.outcome, Inference):
            return call.outcome
        raise RuntimeError("The network failed.") from call.outcome

    def _next_batch(self, call: _Call) -> list[_Call]:
        """The calls to run next, or none once `call` has its answer."""
        with self._changed:
            self._changed.wait_for(
                lambda: call.outcome is not None or (self._free and call in self._waiting)
            )
            if call.outcome is not None:
                return []
            self._free = False
            batch = [self._waiting.pop(0)]
            room = self._most - len(batch[0].views)
            while self._waiting and (room := room - len(self._waiting[0].views)) >= 0:
                batch.append(self._waiting.pop(0))
            return batch

    def _answer(self, batch: list[_Call]) -> None:
        views = [view for call in batch for view in call.views]
        BATCH_SIZE.observe(len(views))
        try:
            outputs = self._run(views)
        except Exception as error:
            for call in batch:
                call.outcome = error
            return
        start = 0
        for call in batch:
            rows = slice(start, start + len(call.views))
            call.outcome, start = Inference(*(output[rows] for output in outputs)), rows.stop
