"""Scans of a lone object, whose flat side is no ground and whose parts belong together."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..geometry.kernel import Doubles
from .outwards import likeliest_viewpoint
from .patches import Surface
from .scan import Scan
from .splitting import SMALLEST
from .supports import Plane

_PARTS = 6  # the most pieces into which one object is split
_SPARSE = 4000  # thinned points, too few for a room
_CROPPED = 5  # a crop's distance from the sensor, in radii; a whole frame's is 2 to 4
_WIDE = 0.75  # of a plane's width


def keep_whole(scan: Scan, labels: np.ndarray) -> np.ndarray:
    """The labels from `split`, or each connected piece if the scan has no real ground."""
    if labels.max() >= _PARTS or not _is_groundless(scan, labels):
        return labels
    count, each = scan.neighbours.shape
    rows, others = np.arange(count).repeat(each), scan.neighbours.ravel()
    gaps = np.linalg.norm(scan.points[rows] - scan.points[others], axis=1)
    near = gaps < 8 * np.median(scan.spacing)
    links = coo_array((gaps[near] + 1, (rows[near], others[near])), (count, count))
    pieces = connected_components(links, directed=False)[1]
    sizes = np.bincount(pieces[scan.owner])
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where(np.bincount(pieces) >= SMALLEST, ranks, -1)[pieces]


def _is_groundless(scan: Scan, labels: np.ndarray) -> bool:
    points, eye, lost = scan.points, scan.viewpoint, labels.max() < 0
    sparse = len(points) < _SPARSE
    if not scan.supports:
        surface = Surface(points, scan.normals, scan.neighbours, scan.spacing, scan.noise)
        return lost or (eye is None and (sparse or likeliest_viewpoint(surface, []) is None))
    if eye is not None:
        radius = np.sqrt(points.var(axis=0).sum())
        if np.linalg.norm(points.mean(axis=0) - eye) < _CROPPED * radius:
            return False
    elif not sparse and (scan.likely_viewpoint is not None or len(scan.supports) > 2):
        return False  # a frame that was moved, or a room
    ground = max(scan.supports, key=lambda plane: np.count_nonzero(plane.members))
    if lost:
        return bool(ground.members.mean() < 0.95)
    whole, largest = (_widths(ground, points[mask], points) for mask in (labels >= 0, labels == 0))
    return bool(largest.max() > _WIDE or whole.min() > _WIDE or (sparse and whole.max() > 1))


def _widths(plane: Plane, points: Doubles, scan: Doubles) -> Doubles:
    """Along the plane, as shares of its own."""
    return np.ptp(plane.places(points, scan), axis=0) / 2
