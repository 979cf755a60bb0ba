"""Distances in small clouds. At a few thousand points, vectorised scans beat any tree."""

import numpy as np
from numpy.typing import NDArray

from .kernel import Floats, Indices, kernel


@kernel
def nearest(cloud: Floats, queries: Indices, among: int, k: int) -> Indices:
    """(queries, k): each query's nearest of the first `among` points, nearest first.

    A query counts as its own neighbour. With fewer than k points, the list repeats. Distances
    that agree to about 0.01% count as tied, and then the earlier point comes first.
    """
    count = len(queries)
    xs, ys, zs = (
        np.empty(count, np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.float32),
    )
    for q in range(count):
        xs[q], ys[q], zs[q] = cloud[0, queries[q]], cloud[1, queries[q]], cloud[2, queries[q]]
    # A key is a squared distance, whose bits order as it does, with an index in the lowest of them.
    index_bits = 1
    while index_bits < among - 1:
        index_bits = 2 * index_bits + 1
    # Each point is sorted into every query's list at once, four ranks to a pass, with no branches.
    best = np.empty(((k + 3) // 4 * 4, count), np.int32)
    best.fill(0x7FFFFFFF)
    keys = np.empty(count, np.int32)
    for j in range(among):
        x, y, z = cloud[0, j], cloud[1, j], cloud[2, j]
        for q in range(count):
            dx, dy, dz = xs[q] - x, ys[q] - y, zs[q] - z
            keys[q] = np.float32(dx * dx + dy * dy + dz * dz).view(np.int32) & ~index_bits | j
        for rank in range(0, k, 4):
            a, b, c, d = best[rank], best[rank + 1], best[rank + 2], best[rank + 3]
            for q in range(count):
                key = keys[q]
                a[q], key = min(a[q], key), max(a[q], key)
                b[q], key = min(b[q], key), max(b[q], key)
                c[q], key = min(c[q], key), max(c[q], key)
                d[q], keys[q] = min(d[q], key), max(d[q], key)
    found = np.empty((count, k), np.int32)
    for rank in range(k):
        ranked = best[rank % among]
        for q in range(count):
            found[q, rank] = ranked[q] & index_bits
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
