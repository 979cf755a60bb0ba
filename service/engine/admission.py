"""The queue's bounds. Bytes are counted as they arrive, so memory is bounded too."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future

from ...model.errors import LimitError
from ..errors import BusyError
from ..metrics import QUEUE_BYTES, QUEUE_SHAPES

SMALL_BYTES = 1 << 20
_FOR_SMALL = 32  # one part in this many of the bytes is kept from large requests


class Admission:
    def __init__(self, most_shapes: int, most_bytes: int, largest_upload: int) -> None:
        self.most_shapes, self.most_bytes = most_shapes, max(most_bytes, largest_upload)
        self._most_for_large = max(most_bytes - most_bytes // _FOR_SMALL, largest_upload)
        self.shapes = self.bytes = 0
        self._lock = threading.Lock()
        QUEUE_SHAPES.set_function(lambda: self.shapes)
        QUEUE_BYTES.set_function(lambda: self.bytes)

    def check(self, shapes: int, size: int, large: bool = False) -> None:
        most = self._most_for_large if large else self.most_bytes
        if (shapes and self.shapes + shapes > self.most_shapes) or (
            size and self.bytes + size > most
        ):
            raise BusyError("The queue is full. Try again in a moment.")

    def take(self, shapes: int, size: int, large: bool = False) -> None:
        with self._lock:
            self.check(shapes, size, large)
            self.shapes, self.bytes = self.shapes + shapes, self.bytes + size

    def give_back(self, shapes: int, size: int) -> None:
        with self._lock:
            self.shapes, self.bytes = self.shapes - shapes, self.bytes - size


class Ticket:
    """One request's room in the queue."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._shapes = self._bytes = 0

    def grow_to(self, shapes: int = 0, size: int = 0) -> None:
        if shapes > self._admission.most_shapes:
            raise LimitError(
                f"The request has {shapes:,} shapes, and the limit is "
                f"{self._admission.most_shapes:,}. Split it, or raise ANYPOSE_QUEUE_SHAPES."
            )
        shapes, size = max(shapes, self._shapes), max(size, self._bytes)
        self._admission.take(shapes - self._shapes, size - self._bytes, size > SMALL_BYTES)
        self._shapes, self._bytes = shapes, size

    def release(self, running: Iterable[Future] = ()) -> None:
        """Give the room back, once the work that is still running has ended."""
        left = iter(running)

        def next_one(_: object = None) -> None:
            if future := next(left, None):
                future.add_done_callback(next_one)
            else:
                self._admission.give_back(self._shapes, self._bytes)

        next_one()
