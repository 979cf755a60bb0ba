"""Distances in small clouds. At a few thousand points, vectorised scans beat any tree."""

import numpy as np
from numpy.typing import NDArray

from .kernel import Floats, Indices, kernel

_LANES = 64
_FARTHEST = 0x7FFFFFFF


@kernel
def nearest(cloud: Floats, queries: Indices, among: int, k: int) -> Indices:
    """(queries, k): each query's nearest of the first `among` points, nearest first.

    A query counts as its own neighbour. With fewer than k points, the list repeats. Distances
    that agree to about 0.01% count as tied, and then the earlier point comes first.
    """
    # A key is a squared distance, whose bits order as it does, with an index in the lowest of them.
    index_bits = 1
    while index_bits < among - 1:
        index_bits = 2 * index_bits + 1
    found = np.empty((len(queries), k), np.int32)
    # Rows of _LANES values, one for each query in hand.
    at = np.empty(3 * _LANES, np.float32)
    keys = np.empty(4 * _LANES, np.int32)
    best = np.empty((k + 3) // 4 * 4 * _LANES, np.int32)
    for start in range(0, len(queries), _LANES):
        count = min(_LANES, len(queries) - start)
        for q in range(_LANES):
            for axis in range(3):
                at[axis * _LANES + q] = cloud[axis, queries[start + q % count]]
        best.fill(_FARTHEST)
        for first in range(0, among, 4):
            for i in range(4):
                j = min(first + i, among - 1)
                tag = np.int32(j if first + i < among else _FARTHEST)
                x, y, z = cloud[0, j], cloud[1, j], cloud[2, j]
                for q in range(_LANES):
                    dx, dy, dz = at[q] - x, at[_LANES + q] - y, at[2 * _LANES + q] - z
                    bits = np.float32(dx * dx + dy * dy + dz * dz).view(np.int32)
                    keys[i * _LANES + q] = bits & ~index_bits | tag
            # Sort four keys into four ranks at a time, in registers and with no branches.
            for rank in range(0, k, 4):
                row = best[rank * _LANES :]
                for q in range(_LANES):
                    a, b, c, d = row[q], row[_LANES + q], row[2 * _LANES + q], row[3 * _LANES + q]
                    for i in range(4):
                        key = keys[i * _LANES + q]
                        a, key = min(a, key), max(a, key)
                        b, key = min(b, key), max(b, key)
                        c, key = min(c, key), max(c, key)
                        d, keys[i * _LANES + q] = min(d, key), max(d, key)
                    row[q], row[_LANES + q], row[2 * _LANES + q], row[3 * _LANES + q] = a, b, c, d
        for rank in range(k):
            for q in range(count):
                found[start + q, rank] = best[rank % among * _LANES + q] & index_bits
    return found


@kernel
def has_company(cloud: Floats, reach: float, others: int) -> NDArray[np.bool_]:
    """Which points have at least `others` other points within `reach`."""
    xs, ys, zs = cloud[0], cloud[1], cloud[2]
    n, block = np.uint64(len(xs)), np.uint64(128)  # unsigned indices let the scan vectorise
    limit = np.float32(reach * reach)
    accompanied = np.empty(n, np.bool_)
    for i in range(n):
        x, y, z = xs[i], ys[i], zs[i]
        count = np.int32(0)
        # Scanners list neighbours together, so the point's own block comes first.
        start = first = i // block * block
        while True:
            for j in range(start, min(start + block, n)):
                dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                count = np.int32(count + np.int32(dx * dx + dy * dy + dz * dz <= limit))
            start = start + block if start + block < n else np.uint64(0)
            if count > others or start == first:
                break
        accompanied[i] = count > others
    return accompanied
