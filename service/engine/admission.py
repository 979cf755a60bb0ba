"""The queue's bounds. Room is taken before an upload is, so memory is bounded too."""

import threading
from concurrent.futures import Future
from typing import Self

from ...model.errors import LimitError
from ..errors import BusyError
from ..metrics import QUEUE_BYTES, QUEUE_SHAPES


class Admission:
    def __init__(self, most_shapes: int, most_bytes: int) -> None:
        self.most_shapes, self.most_bytes = most_shapes, most_bytes
        self.shapes = self.bytes = 0
        self._lock = threading.Lock()
        QUEUE_SHAPES.set_function(lambda: self.shapes)
        QUEUE_BYTES.set_function(lambda: self.bytes)

    def take(self, shapes: int, size: int) -> None:
        with self._lock:
            if self.shapes + shapes > self.most_shapes or self.bytes + size > self.most_bytes:
                raise BusyError("The queue is full. Try again in a moment.")
            self.shapes, self.bytes = self.shapes + shapes, self.bytes + size

    def give_back(self, shapes: int, size: int) -> None:
        with self._lock:
            self.shapes, self.bytes = self.shapes - shapes, self.bytes - size


class Ticket:
    """One request's room in the queue, and the work that was started for it."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._shapes = self._bytes = 0
        self.work: list[Future] = []

    def grow_to(self, shapes: int = 0, size: int = 0) -> None:
        if shapes > self._admission.most_shapes:
            raise LimitError(
                f"The request has {shapes:,} shapes, and the limit is "
                f"{self._admission.most_shapes:,}. Split it, or raise ANYPOSE_QUEUE_SHAPES."
            )
        shapes, size = max(shapes, self._shapes), max(size, self._bytes)
        if (shapes, size) != (self._shapes, self._bytes):
            self._admission.take(shapes - self._shapes, size - self._bytes)
            self._shapes, self._bytes = shapes, size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drop the work that has not begun, and give the room back when the rest has ended."""
        running = [future for future in self.work if not future.cancel() and not future.done()]

        def release(_: object = None) -> None:
            if running:
                running.pop().add_done_callback(release)
            else:
                self._admission.give_back(self._shapes, self._bytes)

        release()
