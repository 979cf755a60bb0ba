"""Arrays within binary data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .faults import cut_off


def strided(
    data: bytes | memoryview, dtype: DTypeLike, at: int, count: int, stride: int, width: int = 1
) -> NDArray[Any]:
    """A (count, width) view of records that are `stride` bytes apart."""
    dtype = np.dtype(dtype)
    if not count or not width:
        return np.empty((count, width), dtype)
    if min(at, stride) < 0 or at + (count - 1) * stride + width * dtype.itemsize > len(data):
        raise cut_off("records", count, (len(data) - at) // max(stride, 1))
    return np.ndarray((count, width), dtype, data, at, (stride, dtype.itemsize))


def packed(records: NDArray[Any]) -> NDArray[Any]:
    """A strided view as a plain array. NumPy copies whole rows much faster than short runs."""
    if records.flags.c_contiguous:
        return records
    return records.view(f"V{records[0].nbytes}").copy().view(records.dtype)


def require_records(data: bytes | memoryview, at: int, count: int, stride: int, what: str) -> int:
    """The end of `count` records, which must all be there."""
    if at + count * stride > len(data):
        raise cut_off(what, count, (len(data) - at) // max(stride, 1))
    return at + count * stride


def is_padding(data: bytes, at: int, stop: int | None = None) -> bool:
    return not data[at:stop].strip(b"\0\x1a \t\r\n")


def stack_axes(axes: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """Points from their x, y and z, of any type of number."""
    points = np.empty((axes[0].size, len(axes)))
    for at in range(0, len(points), 1 << 14):  # a block that stays in the cache for all three
        for axis, values in enumerate(axes):
            points[at : at + (1 << 14), axis] = values.reshape(-1)[at : at + (1 << 14)]
    return points
