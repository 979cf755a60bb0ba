"""A scan's error, read off its distances to what it shows."""

import numpy as np

from .surfaces.cloud import Cloud
from .surfaces.mesh import Mesh
from .surfaces.surface import Surface
from .survey import Survey

_MAD = 1.48  # standard deviations in a median absolute deviation
_CLOSEST_PAIRS = 0.15
# A depth view's points, and its share of an object. A smaller patch would fit almost anywhere.
_VIEW_POINTS, _LEAST_AREA, _MOST_AREA = 500, 0.1, 0.7
# The most that its error can be: in the object's size, and in the view's roughness or in walls.
_MOST_SIZE, _MOST_ROUGHNESS, _MOST_WALL = 0.018, 7.0, 0.03


def white_noise(scan: Survey) -> float:
    """The standard deviation of the error that differs from one point to the very next.

    Fine relief that the mesh lacks, or a wall that is too thick, is alike at points close together.
    """
    cloud, heights = scan.own.skin, scan.heights
    assert isinstance(cloud, Cloud)
    total = deviation(heights)
    if scan.samples is not cloud.held or 4 * total > cloud.reach * scan.scale:
        return total
    feet = scan.at - np.abs(heights)[:, None] * scan.directions
    others = cloud.neighbours[:4096, 1:]
    apart = feet.take(others, axis=0) - feet[:4096, None]
    squares = np.einsum("ijk,ijk->ij", apart, apart).ravel()
    count = max(int(_CLOSEST_PAIRS * len(others)), min(len(others), 400))
    points, places = np.divmod(squares.argpartition(count)[:count], others.shape[1])
    steps = heights[points] - heights[others[points, places]]
    return min(total, 1.25 * deviation(steps) / 2**0.5)


def most_sensor_error(view: Surface, model: Surface, scale: float) -> float:
    """The largest error that a depth sensor could have put in a view of the model; 0 if it is none.

    On real frames, the smooth error is up to six times the roughness that the view itself shows.
    """
    cloud, skin = view.skin, model.skin
    if not isinstance(cloud, Cloud) or cloud.even < _VIEW_POINTS:
        return 0.0
    if not _LEAST_AREA < cloud.area * scale**2 / skin.area < _MOST_AREA:
        return 0.0
    wall = skin.wall if isinstance(skin, Mesh) else 0.0
    return min(_MOST_SIZE, max(_MOST_ROUGHNESS * cloud.roughness * scale, _MOST_WALL * wall))


def deviation(errors: np.ndarray) -> float:
    """The standard deviation of errors about 0, whatever their outliers."""
    return _MAD * float(np.median(np.abs(errors)))
