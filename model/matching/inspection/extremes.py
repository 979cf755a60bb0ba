"""The place on one surface that is farthest from another."""

import numpy as np

from ...geometry.kernel import Doubles
from ..surfaces.mesh import Mesh
from ..surfaces.surface import Surface
from ..surfaces.vectors import inverse, moved, scale_of
from ..survey import Side
from ..verdict import Comparison

_SAMPLES, _STARTS = 1024, 3
_STRIDES = np.array([0.5, 0.15, 0.04])  # shares of the way to a corner of the face


def greatest_distance(found: Comparison) -> float:
    """Either way, in the target's units. A cloud's gaps and strays do not count."""
    source, target, fit = found.source, found.target, found.fit
    if source.kind == target.kind == "mesh":
        there = farthest(source, target, fit.pose, fit.source, 1.0)
        back = farthest(target, source, inverse(fit.pose), fit.target, scale_of(fit.pose))
        return max(there[0], back[0]) * target.size
    sides = [
        side for side, own in ((fit.source, source), (fit.target, target)) if own.faces is None
    ]
    return max(float(side.distances[side.weights > 0].max()) for side in sides) * target.size


def farthest(
    own: Surface, other: Surface, pose: Doubles, side: Side, unit: float
) -> tuple[float, Doubles]:
    """The distance and the place, over every point, in one surface's frame.

    The side's samples give a start, which spares most other points a full search. `unit` is the
    other surface's size in the side's lengths.
    """
    distances, skin = side.distances / unit, own.skin
    found = [(distances, side.points)]

    def offer(points: Doubles) -> Doubles:
        enough = max(float(distances.max()) for distances, _ in found)
        found.append((other.skin.distances(moved(points, pose), enough), points))
        return np.where(found[-1][0] > enough, found[-1][0], 0)

    if isinstance(skin, Mesh) or len(side.points) < len(own.every_point):
        offer(own.every_point)
    if isinstance(skin, Mesh) and isinstance(other.skin, Mesh):
        points, faces = side.points, side.faces
        if not side.is_complete:
            more = slice(len(points), _SAMPLES)
            points, faces = skin.samples[:_SAMPLES], skin.held.faces[:_SAMPLES]
            distances = np.append(distances, offer(skin.samples[more]))
        best = np.argpartition(-distances, _STARTS)[:_STARTS]
        found.append(_climbed(points[best], skin.corners[faces[best]], other.skin, pose))
    distances, points = max(found, key=lambda pair: float(pair[0].max()))
    return float(distances.max()) * unit, points[distances.argmax()]


def _climbed(
    points: Doubles, corners: Doubles, other: Mesh, pose: Doubles
) -> tuple[Doubles, Doubles]:
    """Each point moves within its face, to where it is farther from the other mesh."""
    rows = np.arange(len(points))
    goals = np.concatenate([corners, (corners + np.roll(corners, 1, axis=1)) / 2], axis=1)
    for strides in (_STRIDES, _STRIDES / 6):
        steps = (goals - points[:, None])[:, None] * strides[:, None, None]
        tries = points[:, None] + np.hstack([steps.reshape(len(rows), -1, 3), 0 * goals[:, :1]])
        distances = other.distances(moved(tries.reshape(-1, 3), pose)).reshape(len(rows), -1)
        points = tries[rows, distances.argmax(axis=1)]
    return distances.max(axis=1), points
