"""Taking away the table that a scanned object stood on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...geometry.cleaning import MIN_POINTS
from ...geometry.kernel import Doubles
from .surface import Surface, once_each

_PROBES = 1500
_FACETS, _TABLES = 24, 2  # the most that are tried, and kept
_LEAST_TABLE, _MOST_TABLE = 0.01, 0.85  # shares of the points
_LEAST_CLEAR = 0.3


@once_each
def without_tables(surface: Surface) -> list[Surface]:
    """A cloud without each plane that may be a table, the likeliest first.

    With no viewpoint, a flange looks like a table, so only an alignment can tell which is right.
    """
    if surface.faces is not None:
        return []
    shape, tables = surface.shape(), _tables(surface.points, 3 * surface.skin.noise + 0.002)
    return [Surface.of(replace(shape, points=shape.points[~table])) for table in tables]


def _tables(points: Doubles, thickness: float) -> list[NDArray[np.bool_]]:
    """The points of planes that have all others on one side, and reach out from under them."""
    from scipy.spatial import ConvexHull, QhullError

    probes = points[:: len(points) // _PROBES + 1]
    try:
        hull = ConvexHull(probes)
    except QhullError:  # all is flat
        return []
    a, b, c = probes[hull.simplices.T]
    largest = np.argsort(-np.linalg.norm(np.cross(b - a, c - a), axis=1))[:_FACETS]
    found, taken = [], np.zeros(len(probes), bool)
    for normal, offset in zip(hull.equations[largest, :3], hull.equations[largest, 3], strict=True):
        on = np.abs(probes @ normal + offset) < 2 * thickness
        if taken[on].mean() > 0.7:
            continue
        for _ in range(3):
            centre = probes[on].mean(axis=0)
            axes = np.linalg.eigh((probes[on] - centre).T @ (probes[on] - centre)).eigenvectors
            on = np.abs((probes - centre) @ axes[:, 0]) < thickness
            if not on.any():
                break
        local = (probes - centre) @ axes
        beyond = min((local[:, 0] > thickness).mean(), (local[:, 0] < -thickness).mean())
        if beyond > 0.01 or not _LEAST_TABLE < on.mean() < _MOST_TABLE or taken[on].mean() > 0.7:
            continue
        taken |= on
        table = np.abs((points - centre) @ axes[:, 0]) < 1.3 * thickness
        if (~table).sum() >= 2 * MIN_POINTS:
            found.append((_clear_share(local[:, 1:], on, 2 * thickness), table))
    found.sort(key=lambda pair: -pair[0])
    return [table for clear, table in found[:_TABLES] if clear > _LEAST_CLEAR]


def _clear_share(plan: Doubles, on: NDArray[np.bool_], margin: float) -> float:
    """The share of a plane's points that lie outside the footprint of the others."""
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    along = plan @ np.array([np.cos(turns), np.sin(turns)])
    return float((along[on] > np.quantile(along[~on], 0.995, axis=0) + margin).any(axis=1).mean())
