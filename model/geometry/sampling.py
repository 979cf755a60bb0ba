"""Choosing points of a cloud, in ways that depend neither on its pose nor on its order."""

import math

import numpy as np
from numpy.typing import NDArray

from .kernel import Floats, Indices, kernel

_SLAB = 128  # points whose distances are renewed together, or not at all


@kernel
def farthest_points(cloud: Floats, count: int, skip: int) -> Indices:
    """Farthest-point order of a centred (3, n) cloud, from the point farthest from the origin.

    Every prefix of the result is an even sample too. With `skip`, the order starts afresh from
    the point that would have had that place in it, which gives another sample of the same cloud.
    """
    rows = _in_slabs(cloud[0])
    slabs = len(rows) // _SLAB
    xs = np.empty(len(rows), np.float32)
    ys, zs = np.empty_like(xs), np.empty_like(xs)
    lows, highs = np.full(slabs, np.inf, np.float32), np.full(slabs, -np.inf, np.float32)
    for j, row in enumerate(rows):
        xs[j], ys[j], zs[j] = cloud[0, row], cloud[1, row], cloud[2, row]
        lows[j // _SLAB] = min(lows[j // _SLAB], xs[j])
        highs[j // _SLAB] = max(highs[j // _SLAB], xs[j])
    order = np.empty(min(count, cloud.shape[1]), np.int32)
    # Squared distances from the sample, as bits: integer maxima vectorise. Each slab's widest has
    # its point's index below it.
    gaps, widest = np.empty(len(rows), np.int32), np.empty(slabs, np.int64)
    nearby = np.empty(slabs, np.int32)
    x = y = z = np.float32(0)
    for step in range(-skip, len(order)):
        if step in (-skip, 1):  # what chose the start is then forgotten
            gaps.fill(0x7FFFFFFF)
            widest.fill(0x7FFFFFFF << 32)
        near = 0
        for slab in range(slabs):
            apart = max(lows[slab] - x, x - highs[slab], np.float32(0))
            nearby[near] = slab
            near += np.float32(apart * apart).view(np.int32) < widest[slab] >> 32
        for slab in nearby[:near]:  # in the others, no gap can shrink
            most, start = np.int64(0), np.uint64(slab * _SLAB)
            for j in range(start, start + np.uint64(_SLAB)):
                dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                gap = min(gaps[j], np.float32(dx * dx + dy * dy + dz * dz).view(np.int32))
                gaps[j] = gap
                most = max(most, np.int64(np.uint32(gap)) << 32 | np.int64(np.uint32(rows[j])))
            widest[slab] = most
        most = np.int64(0)
        for slab in range(slabs):
            most = max(most, widest[slab])
        chosen = most & 0xFFFFFFFF
        order[max(step, 0)] = chosen
        x, y, z = cloud[0, chosen], cloud[1, chosen], cloud[2, chosen]
    return order


@kernel
def _in_slabs(xs: Floats) -> Indices:
    """The indices, roughly sorted by x. The last one repeats, to fill its slab."""
    bins = np.empty(len(xs), np.int32)
    starts = np.zeros(257, np.int32)
    for j in range(len(xs)):
        bins[j] = int(min(max(xs[j] * 50 + 128, 0), 255))  # for an RMS radius of about 1
        starts[bins[j] + 1] += 1
    for bin_ in range(256):
        starts[bin_ + 1] += starts[bin_]
    rows = np.empty(-(-len(xs) // _SLAB) * _SLAB, np.int32)
    for j in range(len(xs)):
        rows[starts[bins[j]]] = j
        starts[bins[j]] += 1
    for j in range(len(xs), len(rows)):
        rows[j] = rows[j - 1]
    return rows


def scatter(cloud: Floats, count: int, seed: int = 0) -> Indices:
    """Up to `count` points of a canonical cloud, as if drawn at random, in linear time.

    The draw belongs to places, not to indices: space is cut into cells smaller than the points'
    spacing, each cell draws a lot, and the lowest lots give one point each.
    """
    n = cloud.shape[1]
    lots = _lots(cloud, 2 * math.sqrt(n), seed)
    share = 2 * count / n
    while True:
        drawn = np.flatnonzero(lots < min(share, 1) * 2.0**62)
        drawn = drawn[lots[drawn].argsort()]
        cells = lots[drawn] >> 20
        first = np.ones(len(drawn), bool)
        first[1:] = cells[1:] != cells[:-1]
        if share >= 1 or np.count_nonzero(first) >= count:
            return drawn[first][:count].astype(np.int32)
        share *= 4


@kernel
def _lots(cloud: Floats, cells_per_unit: float, seed: int) -> NDArray[np.int64]:
    """62-bit numbers: a hash of each point's cell, above 20 bits for its place in the cell."""
    lots = np.empty(cloud.shape[1], np.int64)
    for j in range(len(lots)):
        state, place = np.uint64(seed), 0.0
        for axis in range(3):
            position = cloud[axis, j] * cells_per_unit + 0.382
            cell = np.floor(position)
            state = mix(state + np.uint64(np.int64(cell)))
            place = place * 0.6 + (position - cell)
        lots[j] = np.int64(state >> np.uint64(22)) << 20 | np.int64(place * 2**19)
    return lots


@kernel
def mix(state: np.uint64) -> np.uint64:
    """Scramble 64 bits."""
    state = (state ^ (state >> np.uint64(31)) ^ np.uint64(0x2545F491)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    state = (state ^ (state >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return state ^ (state >> np.uint64(32))
