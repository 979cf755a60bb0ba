"""Choosing points of a cloud, in ways that depend neither on its pose nor on its order."""

import math

import numpy as np
from numpy.typing import NDArray

from .kernel import Floats, Indices, kernel


@kernel
def farthest_points(cloud: Floats, count: int, skip: int) -> Indices:
    """Farthest-point order of a centred (3, n) cloud, from the point farthest from the origin.

    Every prefix of the result is an even sample too. With `skip`, the order starts afresh from
    the point that would have had that place in it, which gives another sample of the same cloud.
    """
    n = cloud.shape[1]
    xs, ys, zs = cloud[0], cloud[1], cloud[2]
    order = np.empty(min(count, n), np.int32)
    gaps = np.empty(n, np.int32)  # squared distances, as bits: integer maxima vectorise
    x = y = z = np.float32(0)
    for step in range(-skip, len(order)):
        if step in (-skip, 1):  # what chose the start is then forgotten
            for j in range(n):
                gaps[j] = 0x7FFFFFFF
        widest = np.int32(0)
        for j in range(n):
            dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
            gap = min(gaps[j], np.float32(dx * dx + dy * dy + dz * dz).view(np.int32))
            gaps[j] = gap
            widest = max(widest, gap)
        chosen = np.int32(0)
        for j in range(n):
            chosen = max(chosen, np.int32(j) if gaps[j] == widest else np.int32(0))
        order[max(step, 0)] = chosen
        x, y, z = xs[chosen], ys[chosen], zs[chosen]
    return order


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
