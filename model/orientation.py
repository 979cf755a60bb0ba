"""Which way is up: the network's vote, settled on a face that the shape could rest on."""

from typing import NamedTuple

import numpy as np

from .geometry.cleaning import drop_far
from .geometry.kernel import Doubles, Floats
from .geometry.surface import triangle_areas
from .preparation import Located
from .shape import Shape

SAMPLINGS = 4  # each has its own axes, and so other directions to vote for
_FACETS = 64  # the largest of the convex hull, which are tried as the base


class Upright(NamedTuple):
    rotation: Doubles  # rows: the upright shape's x, y and z, in the file's coordinates
    score: float  # the share of the vote that lies near z


def upright(located: Located, ways: Floats) -> Upright:
    """`ways` has each sampling's probabilities that its axes, and then their reverses, point up.

    The longest of the first sampling's level axes becomes x, so every pose ends the same.
    """
    axes = _unit(np.array([placement.matrix.T for placement in located.placements]))
    directions = np.concatenate([axes, -axes], axis=1).reshape(-1, 3)
    votes = ways.ravel() / len(ways)
    support = _near(directions, directions, 18) * votes
    voted = _unit(support[support.sum(axis=1).argmax()] @ directions)

    inward, shares = _hull(located.sample.source.T[located.sample.rows])
    bases = _settled(inward[np.argsort(-shares)[:_FACETS]], inward, shares, 3)
    candidates = np.vstack([voted, bases, -bases])
    # These weights were fitted on ModelNet40's training shapes.
    merits = (
        3 * np.log(_near(candidates, directions, 40) @ votes + 1e-3)
        + 2.4 * _near(candidates, directions, 5) @ votes
        + np.log(_near(candidates, inward, 4) @ shares + 0.01)
    )
    up = candidates[merits.argmax()]
    for degrees in (1.5, 0.5, 0.1):  # a flat base ends exactly level
        up = _settled(up, inward, shares, degrees)

    along = axes[0, 0 if abs(axes[0, 0] @ up) < 0.7 else 1]
    across = _unit(np.cross(up, along))
    score = votes[directions @ up > np.cos(np.radians(40))].sum()
    return Upright(np.array([np.cross(across, up), across, up]), min(float(score), 1.0))


def standing(shape: Shape, rotation: Doubles) -> Doubles:
    """The 4 x 4 transform that turns a shape so, rests it on z = 0 and centres it above 0."""
    matrix = rotation * [1, 1, shape.height_scale]
    if shape.faces is None:
        turned = drop_far(matrix @ shape.points.T)
    else:
        turned = matrix @ shape.points[np.bincount(shape.faces.ravel()).nonzero()].T
    low, high = turned.min(axis=1), turned.max(axis=1)
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = matrix, -np.append((low + high)[:2] / 2, low[2])
    return transform


def _hull(points: Doubles) -> tuple[Doubles, Doubles]:
    """Each facet's inward normal, and its share of the area."""
    from scipy.spatial import ConvexHull

    points = points - points.mean(axis=0)
    points = np.ascontiguousarray(points / np.abs(points).max())
    hull = ConvexHull(points, qhull_options="QJ")  # joggled, so a flat shape has one too
    areas = triangle_areas(points, hull.simplices)
    return -hull.equations[:, :3], areas / (areas.sum() or 1.0)


def _settled(directions: Doubles, normals: Doubles, shares: Doubles, degrees: float) -> Doubles:
    """Drawn to the facets that lie about that near, if they have any area."""
    return _unit((_near(directions, normals, degrees) * shares) @ normals + 1e-3 * directions)


def _near(some: Doubles, others: Doubles, degrees: float) -> Doubles:
    return np.exp(np.maximum((some @ others.T - 1) / np.radians(degrees) ** 2, -50))


def _unit(vectors: Doubles) -> Doubles:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
