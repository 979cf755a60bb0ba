"""Rays that met nothing, which sensors write as one point, many times over."""

import numpy as np
from numpy.typing import NDArray

from ..shape import Shape

Points = NDArray[np.float64]

_LEAST_COPIES = 8
_LARGE_SHARE = 0.05
_SAMPLE = 1 << 14
_MOST_STACKS = 64
_BLEND = np.sqrt([1 / 3, 1 / 5, 1 / 7])  # one number a point, which no grid makes equal
_ORIGIN = np.zeros(3)


def without_no_returns(shape: Shape) -> Shape:
    """Drop the stacks of equal points that stand clear of the surface, or are zeros in bulk."""
    points = shape.points
    sample = points[:: len(points) // _SAMPLE | 1]
    keys = np.sort(sample @ _BLEND)
    least = _LEAST_COPIES if shape.grid is None else 2  # no two pixels see the same point
    stacked = keys[least - 1 :] == keys[: 1 - least]
    if len(sample) == len(points) and not stacked.any():
        return shape
    repeated, counts = np.unique(keys[least - 1 :][stacked], return_counts=True)
    keys = sample @ _BLEND
    places = [sample[(keys == key).argmax()] for key in repeated[counts.argsort()[-_MOST_STACKS:]]]
    sample = sample[~np.isin(keys, repeated) & (keys != 0)]
    if len(sample) <= _LEAST_COPIES or (shape.grid is None and _is_soup(points, repeated)):
        return shape
    dropped = np.zeros(len(points), bool)
    for place in (_ORIGIN, *(place for place in places if place.any())):
        rows = np.flatnonzero(points[:, 0] == place[0])
        rows = rows[(points[rows] == place).all(axis=1)]
        in_bulk = shape.grid or len(rows) >= max(_LARGE_SHARE * len(points), 4 * least)
        if len(rows) >= least and ((in_bulk and place is _ORIGIN) or _stands_clear(place, sample)):
            dropped[rows] = True
    return shape.without(dropped)


def _is_soup(points: Points, stacks: Points) -> bool:
    """Whether points repeat all over, as triangles' corners do. A fan's hub is then no stack."""
    runs = np.array_split(points, min(len(points) // _SAMPLE + 1, 8))
    keys = np.concatenate([run[:_SAMPLE] @ _BLEND for run in runs])
    _, counts = np.unique(keys[keys != 0], return_counts=True)
    counts = np.sort(counts)[: max(len(counts) - min(len(stacks), _MOST_STACKS), 0)]
    return len(stacks) > len(counts) or int(counts.sum()) >= 1.9 * len(counts)


def _stands_clear(place: Points, others: Points) -> bool:
    """Whether the way to the nearest point is over three times the reach of its neighbours."""
    gaps = np.square(others - place).sum(axis=1)
    around = np.square(others - others[gaps.argmin()]).sum(axis=1)
    return bool(gaps.min() > 9 * np.partition(around, _LEAST_COPIES)[_LEAST_COPIES])
