"""Patches where material was added or removed. Lengths are in the target's frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...geometry.kernel import Doubles
from ..surfaces.facets import connected
from ..surfaces.grid import cells

MAX_REGIONS = 50
_LINK, _LEAST_LINK = 2.5, 0.012  # samples within so many spacings, or this length, are one region


class Marks(NamedTuple):
    """The samples of one surface that are off the other."""

    points: Doubles  # (n, 3)
    depths: Doubles  # positive where the source stands proud of the target
    areas: Doubles
    spacing: float  # of all the samples
    deep: float  # a depth that stands out from an offset of the whole surface


class Region(NamedTuple):
    centre: Doubles
    deepest: Doubles  # where the depth is
    depth: float
    area: float


def find_regions(sides: Sequence[Marks], tolerance: float) -> list[Region]:
    """The largest first, by volume beyond the tolerance.

    A change shows on both surfaces, and the two sightings are one region.
    """
    from scipy.spatial import KDTree

    if not (sides := [side for side in sides if len(side.points)]):
        return []
    points, depths, areas = (np.concatenate([side[i] for side in sides]) for i in range(3))
    link = max(_LINK * max(side.spacing for side in sides), _LEAST_LINK)
    # Each sign, and what is deep, is set apart from the rest, far beyond any link.
    kinds = np.sign(depths) * (1 + (depths / sides[0].deep > 1))
    apart = points.clip(-50, 50) + 200 * kinds[:, None]
    cell, counts = cells(apart, link / 2)
    members = np.empty(len(counts), np.intp)
    members[cell] = np.arange(len(cell))
    pairs = KDTree(apart[members]).query_pairs(1.2 * link, output_type="ndarray")
    labels = np.unique(connected(len(counts), *pairs.T), return_inverse=True)[1][cell]

    count, masses = int(labels.max()) + 1, areas * np.abs(depths) + 1e-300
    owners = np.repeat(np.arange(len(sides)), [len(side.points) for side in sides])
    seen = np.bincount(labels * 2 + owners, areas, 2 * count).reshape(-1, 2).max(axis=1)
    peaks = np.zeros(count)
    np.maximum.at(peaks, labels, np.abs(depths))
    at_peak = np.flatnonzero(np.abs(depths) == peaks[labels])
    deepest = np.empty(count, np.intp)
    deepest[labels[at_peak]] = at_peak
    moments = np.column_stack([np.bincount(labels, masses * axis) for axis in points.T])
    centres = moments / np.bincount(labels, masses)[:, None]
    volumes = np.bincount(labels, areas * (np.abs(depths) - tolerance).clip(tolerance / 100))
    return [
        Region(centres[i], points[deepest[i]], float(depths[deepest[i]]), float(seen[i]))
        for i in np.argsort(-volumes)[:MAX_REGIONS]
    ]
