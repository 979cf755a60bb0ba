"""Splitting a scan into objects, by merging its flat patches where a small network says so."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from ..geometry.kernel import Doubles
from .cues import Cues
from .scan import Scan

WEIGHTS = Path(__file__).with_name("merging.npz")
# The chance above which each round merges, so that doubts wait until the pieces are larger.
_ROUNDS = (0.97, 0.93, 0.85, 0.7, 0.5, 0.5, 0.5, 0.5)
_SMALLEST = 24  # thinned points in an object

Judge = Callable[[np.ndarray, np.ndarray, np.ndarray, Doubles], Doubles]


def split(scan: Scan) -> np.ndarray:
    """The object of each thinned point, largest first, or -1 for background."""
    labels = np.full(len(scan.points), -1)
    rows = foreground(scan)
    if len(rows) < _SMALLEST:
        return labels
    cues = Cues(scan, rows)
    groups = merge(cues, lambda _groups, _a, _b, table: chances(_layers(), table))[cues.patches]
    sizes = np.bincount(groups)
    ranks = np.argsort(-sizes, kind="stable").argsort()
    labels[rows] = np.where(sizes < _SMALLEST, -1, ranks)[groups]
    return labels


def foreground(scan: Scan) -> np.ndarray:
    return np.flatnonzero(~scan.background & (scan.patches >= 0))


def merge(cues: Cues, judge: Judge) -> np.ndarray:
    """Each patch's group. In every round, a group may join the likeliest of the larger ones."""
    groups, stale = np.arange(len(cues.totals)), True
    for least in _ROUNDS:
        if not groups.any():
            break
        if stale:
            larger, smaller, table = cues.pairs(groups)
            chance = judge(groups, larger, smaller, table)
        order = np.argsort(-chance, kind="stable")[: np.count_nonzero(chance > least)]
        joining, best = np.unique(smaller[order], return_index=True)
        parents = np.arange(groups.max() + 1)
        parents[joining] = larger[order[best]]
        while (parents != parents[parents]).any():
            parents = parents[parents]
        groups, stale = np.unique(parents, return_inverse=True)[1][groups], len(order) > 0
    return groups


def chances(layers: list[Doubles], table: Doubles) -> Doubles:
    """Each layer is a matrix of weights, with its biases as the last row."""
    for layer in layers:
        logits = table @ layer[:-1] + layer[-1]
        table = np.maximum(logits, 0)
    return expit(logits[:, 0])


@cache
def _layers() -> list[Doubles]:
    with np.load(WEIGHTS) as file:
        return [layer.astype(float) for layer in file.values()]
