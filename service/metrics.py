"""Prometheus metrics, and the time that each stage of a request takes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

REQUESTS = Counter("anypose_requests", "Requests answered", ["route", "status"])
STAGE_SECONDS = Histogram("anypose_stage_seconds", "Time per stage", ["stage"], buckets=_SECONDS)
BATCH_SIZE = Histogram(
    "anypose_batch_size", "Shapes in a run on the GPU", buckets=(1, 2, 4, 8, 16, 32, 64)
)
QUEUE_SHAPES = Gauge("anypose_queue_shapes", "Shapes waiting or in work")
QUEUE_BYTES = Gauge("anypose_queue_bytes", "Uploaded bytes waiting or in work")


class Timings(dict[str, float]):
    """Seconds by stage, for one request."""

    def add(self, stages: Mapping[str, float]) -> None:
        for stage, seconds in stages.items():
            self[stage] = self.get(stage, 0.0) + seconds

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            self.add({name: perf_counter() - start})
