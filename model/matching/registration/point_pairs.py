"""Poses for a piece of a surface, from pairs of points that lie alike on both."""

import math
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from ...geometry.sampling import farthest_points
from ..surfaces.distance_query import Skin
from ..surfaces.field import Field, from_field
from ..surfaces.vectors import Vector, carry, cross, dot, minus, row, times, unit

_ANCHORS = 320
_LENGTHS, _ANGLES = 32, 7
_KEYS = _LENGTHS * _ANGLES**3 * 2
_TRIALS, _MATCHES = 500, 48  # source pairs, and the most target pairs tried for each
_PROBES = 40
_OFF = 0.06  # a probe that is farther from the target counts as this far


class PairTable(NamedTuple):
    """Every pair of a few hundred points of a surface, sorted by how the two lie."""

    points: Doubles
    normals: Doubles
    order: Indices  # of pairs, each numbered first * len(points) + second
    starts: Indices  # where in the order each key begins

    @classmethod
    def of(cls, skin: Skin) -> Self:
        points, normals = _anchors(skin, _ANCHORS)
        keys = np.empty(len(points) ** 2, np.uint16)
        _all_keys(points, normals, keys)
        starts = np.concatenate([[0], np.bincount(keys, minlength=_KEYS + 1).cumsum()])
        order = keys.argsort(kind="stable")
        return cls(points, normals, order.astype(np.int32), starts.astype(np.int32))


def matched_poses(
    source: Skin, table: PairTable, field: Field, start: Doubles, overlap: float = 0.67
) -> Doubles:
    """(k, 4, 4) likely poses, best first, each a rigid motion after the linear map `start`.

    Each lays at least that share of the source on the target.
    """
    points, normals = _anchors(source, 128)
    points, normals = points @ start[:3, :3].T, normals @ np.sign(start[:3, :3]).T
    trials = np.random.default_rng(0).integers(len(points), size=(_TRIALS, 2))
    poses, misfits = np.tile(np.eye(4), (_TRIALS, 1, 1)), np.full(_TRIALS, np.inf)
    _match(points, normals, trials, table, field, _OFF * (1 - overlap), poses, misfits, np.eye(4))
    return poses[misfits.argsort()[: np.isfinite(misfits).sum()]] @ start


def _anchors(skin: Skin, count: int) -> tuple[Doubles, Doubles]:
    """Points far apart, from where the normals are sound."""
    slack = skin.slack[: min(skin.even, 2048)]
    sound = np.flatnonzero(slack <= max(np.quantile(slack, 0.6), 0.002))
    chosen = sound[farthest_points(skin.samples[sound].T.astype(np.float32, "C"), count, 0)]
    return skin.samples[chosen], skin.normals[chosen]


@kernel
def _key(line: Vector, first: Vector, second: Vector) -> int:
    """The bin of a pair's length and angles, whichever way its two normals point."""
    length = math.sqrt(dot(line, line)) + 1e-30
    a, b = dot(first, line) / length, dot(second, line) / length
    sign = 1.0 if a * b >= 0 else -1.0
    key = min(int(length * _LENGTHS), _LENGTHS - 1)
    for share in (abs(a), abs(b), (1 + sign * dot(first, second)) / 2):
        key = key * _ANGLES + min(int(share * _ANGLES), _ANGLES - 1)
    return 2 * key + (sign * dot(cross(first, second), line) > 0.15 * length)


@kernel
def _all_keys(points: Doubles, normals: Doubles, keys: np.ndarray) -> None:
    for i in range(len(points)):
        for j in range(len(points)):
            key = _key(minus(row(points, j), row(points, i)), row(normals, i), row(normals, j))
            keys[i * len(points) + j] = _KEYS if i == j else key


@kernel
def _frame(points: Doubles, normals: Doubles, i: int, j: int) -> tuple[Vector, ...]:
    """A pair's midpoint, and three axes from its line and first normal."""
    line, normal = minus(row(points, j), row(points, i)), row(normals, i)
    x = unit(line)
    y = unit(cross(x, times(normal, 1.0 if dot(normal, x) >= 0 else -1.0)))
    return minus(row(points, j), times(line, 0.5)), x, y, cross(x, y)


@kernel
def _match(
    points: Doubles,
    normals: Doubles,
    trials: np.ndarray,
    table: PairTable,
    field: Field,
    worst_mean: float,
    poses: Doubles,
    misfits: Doubles,
    pose: Doubles,
) -> None:
    """For each trial pair of the source, the best of the poses that lay it on a pair like it."""
    count, probes = len(table.points), min(_PROBES, len(points))
    for t in range(len(trials)):
        i, j = trials[t, 0], trials[t, 1]
        line = minus(row(points, j), row(points, i))
        if dot(unit(line), row(normals, i)) ** 2 > 0.8 or i == j:
            continue
        key = _key(line, row(normals, i), row(normals, j))
        first, last = table.starts[key], table.starts[key + 1]
        middle, x, y, z = _frame(points, normals, i, j)
        tries = min(last - first, _MATCHES)
        for k in range(tries):
            pair = int(table.order[first + (t + k * (last - first) // tries) % (last - first)])
            centre, u, v, w = _frame(table.points, table.normals, pair // count, pair % count)
            for a in range(3):
                for b in range(3):
                    pose[a, b] = u[a] * x[b] + v[a] * y[b] + w[a] * z[b]
                pose[a, 3] = centre[a] - dot(row(pose, a), middle)
            total = 0.0 if dot(v, v) * dot(y, y) > 0.5 else math.inf
            for n in range(probes):
                away = from_field(field, carry(pose, row(points, n)))
                total += min(math.sqrt(dot(away, away)), _OFF)
                if total > min(misfits[t], 0.08 + worst_mean * n):
                    total = math.inf
                    break
            if total < misfits[t]:
                misfits[t] = total
                for a in range(3):
                    for b in range(4):
                        poses[t, a, b] = pose[a, b]
