"""Splitting a scan into objects, by merging its flat patches where a small network says so."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from ..geometry.kernel import Doubles
from .cues import Cues
from .patches import sums
from .scan import Scan

WEIGHTS = Path(__file__).with_name("merging.npz")
# The chance above which each round merges, so that doubts wait until the pieces are larger.
_ROUNDS = (0.97, 0.93, 0.85, 0.7, 0.5, 0.5, 0.5, 0.5)
SMALLEST = 24  # thinned points in an object

Judge = Callable[[np.ndarray, np.ndarray, np.ndarray, Doubles], Doubles]


def split(scan: Scan) -> np.ndarray:
    """The object of each thinned point, largest first, or -1 for background."""
    labels = np.full(len(scan.points), -1)
    rows = foreground(scan)
    if len(rows) < SMALLEST:
        return labels
    cues = Cues(scan, rows)
    groups = merge(cues, lambda _groups, _a, _b, table: chances(_layers(), table))[cues.patches]
    kept = np.flatnonzero(_are_objects(scan, rows, groups))
    sizes = np.bincount(groups, np.bincount(scan.owner)[rows])
    ranks = np.full(len(sizes), -1)
    ranks[kept[np.argsort(-sizes[kept], kind="stable")]] = np.arange(len(kept))
    labels[rows] = ranks[groups]
    return labels


def _are_objects(scan: Scan, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Not a speck, a ripple or seam of the supports, nor wholly under the table."""
    heights = np.reshape([plane.heights[rows] for plane in scan.supports], (-1, len(rows)))
    clear = (np.abs(heights) > 2.5).all(axis=0)
    sharp = 1 / np.maximum(scan.noise[rows] / scan.spacing[rows] / 0.15, 1) ** 2
    above = (heights[:1] > 0).all(axis=0)
    size, clear, sharp, above = sums(groups, np.array([rows >= 0, clear, sharp, above]).T).T
    return (sharp >= SMALLEST) & (clear > 0.4 * size) & (above > 0)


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
