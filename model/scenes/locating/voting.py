"""Poses by voting with point pair features (Drost et al., 2010; Hinterstoisser et al., 2016).

A reference point of the scan pairs with those around it. Each pair looks up the model's pairs of
the same length and angles, and each of those votes for a model point and a spin about its normal.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from ...matching.surfaces.vectors import Vector, cross, dot, minus, row, times, unit
from .surfels import Surfels, within

PEAKS = 3  # poses from each reference point
_LENGTHS, _ANGLES, _SPINS = 24, 10, 32
_KEYS = _LENGTHS * _ANGLES**3
_BINS = (np.arccos(np.linspace(-1, 1, 256)) / np.pi * (_ANGLES - 1) + 0.5).astype(np.int64)
_OPPOSED = -0.7  # two faces with a lower cosine are seldom seen at once
_CROWDED = 192  # the most pairs that one key keeps
_NEARBY = 0.55  # of the model's size


class PairIndex(NamedTuple):
    points: Doubles
    normals: Doubles
    starts: Indices  # where each key's entries begin
    entries: Indices  # a pair's first point times 256, plus its spin in 256ths of a turn

    @classmethod
    def of(cls, points: Doubles, normals: Doubles) -> Self:
        keys, entries = np.empty((2, len(points) ** 2), np.int32)
        count = _all_pairs(points, normals, keys, entries)
        counts = np.bincount(keys[:count], minlength=_KEYS)
        starts = np.concatenate([[0], counts.clip(0, _CROWDED).cumsum()]).astype(np.int32)
        kept = np.empty(starts[-1], np.int32)
        _file(keys[:count], entries, counts, np.zeros_like(counts), starts, kept)
        return cls(points, normals, starts, kept)


def vote(
    index: PairIndex, size: float, scan: Surfels, objects: Indices, references: Indices
) -> Doubles:
    """(references * PEAKS, 4, 4) poses, from the scan to the model's frame, in which its size is 1.

    Every other reference point pairs only within its object. The rest do not trust the split.
    """
    poses = np.tile(np.eye(4), (len(references) * PEAKS, 1, 1))
    votes, near = np.zeros(len(index.points) * _SPINS, np.uint16), np.empty(len(objects) + 1, "i4")
    _vote(index, size, scan, objects, references, poses, votes, near, np.empty(_KEYS, np.uint32))
    return poses


@kernel
def _tangents(n: Vector) -> tuple[Vector, Vector]:
    u = unit(cross(n, (1.0, 0.0, 0.0) if abs(n[0]) < 0.7 else (0.0, 1.0, 0.0)))
    return u, cross(n, u)


@kernel
def _feature(line: Vector, n: Vector, other: Vector, u: Vector, v: Vector) -> tuple[int, int]:
    """A pair's key, and its line's spin about the first normal."""
    length = math.sqrt(dot(line, line)) + 1e-12
    key = min(int(length * _LENGTHS), _LENGTHS - 1)
    for cosine in (dot(n, line) / length, dot(other, line) / length, dot(n, other)):
        key = key * _ANGLES + _BINS[int(127.5 * cosine + 128)]
    return key, int(math.atan2(dot(line, v), dot(line, u)) * (128 / math.pi) + 256.5) & 255


@kernel
def _all_pairs(points: Doubles, normals: Doubles, keys: Indices, entries: Indices) -> int:
    count = 0
    for i in range(len(points)):
        n = row(normals, i)
        u, v = _tangents(n)
        for j in range(len(points)):
            if i != j and dot(n, row(normals, j)) > _OPPOSED:
                line = minus(row(points, j), row(points, i))
                keys[count], spin = _feature(line, n, row(normals, j), u, v)
                entries[count] = i << 8 | spin
                count += 1
    return count


@kernel
def _file(
    keys: Indices,
    entries: Indices,
    counts: np.ndarray,
    met: np.ndarray,
    starts: Indices,
    kept: Indices,
) -> None:
    """Sort the entries by key. A crowded key keeps an even share of them."""
    for k, key in enumerate(keys):
        kept[starts[key] + met[key] * (starts[key + 1] - starts[key]) // counts[key]] = entries[k]
        met[key] += 1


@kernel
def _vote(
    index: PairIndex,
    size: float,
    scan: Surfels,
    objects: Indices,
    references: Indices,
    poses: Doubles,
    votes: np.ndarray,
    near: Indices,
    voted: np.ndarray,
) -> None:
    points, normals, starts, entries = scan.points, scan.normals, index.starts, index.entries
    for r in range(len(references)):
        i = int(references[r])
        p, n, trusting = row(points, i), row(normals, i), r % 2 == 0
        count = within(scan, p, size * (1.0 if trusting else _NEARBY), near)
        # Spins count from a point of the scan, so that their bins turn with it.
        u = unit(cross(n, minus(row(points, int(i == 0)), p)))
        if dot(u, u) < 0.5:
            u = _tangents(n)[0]
        v = cross(n, u)
        votes.fill(0)
        voted.fill(0)
        for k in range(count):
            j = int(near[k])
            if j == i or (trusting and objects[j] != objects[i]):
                continue
            line = times(minus(row(points, j), p), 1 / size)
            key, spin = _feature(line, n, row(normals, j), u, v)
            if voted[key] >> (spin >> 3) & 1:
                continue
            voted[key] |= 1 << (spin >> 3)
            for e in range(np.uint32(starts[key]), np.uint32(starts[key + 1])):
                entry = entries[e]
                votes[np.uint32(entry >> 8 << 5 | (entry - spin & 255) >> 3)] += 1
        for peak in range(PEAKS):
            anchor, turn = _take_peak(votes)
            m = row(index.normals, anchor)
            a, b = _tangents(m)
            a = minus(times(a, math.cos(turn)), times(b, -math.sin(turn)))
            b, pose = cross(m, a), poses[r * PEAKS + peak]
            for y in range(3):
                for x in range(3):
                    pose[y, x] = (m[y] * n[x] + a[y] * u[x] + b[y] * v[x]) / size
                pose[y, 3] = index.points[anchor, y] - dot(row(pose, y), p)


@kernel
def _take_peak(votes: np.ndarray) -> tuple[int, float]:
    """The model point and the spin with most votes. That point's votes are then cleared."""
    best = np.int32(0)
    for k in range(len(votes)):
        best = max(best, np.int32(np.int32(min(votes[k], 0x7FFF)) << 16 | np.int32(k)))
    anchor, spin = int(best & 0xFFFF) // _SPINS, int(best) % _SPINS
    own = votes[anchor * _SPINS : (anchor + 1) * _SPINS]
    before, after = float(own[spin - 1]), float(own[(spin + 1) % _SPINS])
    middle = spin + 0.5 + (after - before) / (before + own[spin] + after + 1)
    own.fill(0)
    return anchor, middle * 2 * math.pi / _SPINS
