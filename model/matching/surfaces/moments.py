"""Moments of a surface. A mesh's are integrated exactly, so its tessellation does not show."""

import numpy as np

from ...errors import InputError
from ...geometry.kernel import Doubles, Indices
from ...geometry.surface import triangle_areas

# Six points of a triangle, and their weights, that integrate polynomials up to degree 4.
_INNER, _OUTER = 0.445948490915965, 0.091576213509771
_NODES = np.vstack([a + (1 - 3 * a) * np.eye(3) for a in (_INNER, _OUTER)])
_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)


def principal_frame(points: Doubles, faces: Indices | None) -> tuple[Doubles, Doubles, Doubles]:
    """The centroid, right-handed axes as columns, and the spread along each, largest first."""
    nodes, weights = _quadrature(points - points[:1], faces)
    centre = weights @ nodes
    nodes -= centre
    variances, axes = np.linalg.eigh((nodes.T * weights) @ nodes)
    axes = axes[:, ::-1] * np.sign(-np.linalg.det(axes))
    return centre + points[0], axes, np.sqrt(variances[::-1].clip(0))


def proportions(points: Doubles, faces: Indices | None) -> Doubles:
    """Numbers of order 1 for a centred shape, which no turn, mirror or scale changes."""
    nodes, weights = _quadrature(points, faces)
    squares = np.einsum("ij,ij->i", nodes, nodes)
    variance = weights @ squares
    nodes, squares = nodes / variance**0.5, squares / variance
    weighted = nodes.T * weights
    second, fourth = weighted @ nodes, (weighted * squares) @ nodes
    third = np.array([(weighted * nodes[:, axis]) @ nodes for axis in range(3)])
    spreads = np.sqrt(np.linalg.eigvalsh([second, fourth]).clip(0)).ravel()
    return np.array([*spreads, np.linalg.norm(third), np.linalg.norm(weighted @ squares)])


def _quadrature(points: Doubles, faces: Indices | None) -> tuple[Doubles, Doubles]:
    """Points on the surface, and weights that sum to 1."""
    if faces is None:
        return points, np.full(len(points), 1 / len(points))
    areas = triangle_areas(points, faces)
    if not areas.sum() > 0:
        raise InputError(
            "The mesh's faces have next to no area. Export it again, or send its points alone."
        )
    nodes = _NODES @ points.take(faces.T, axis=0).reshape(3, -1)
    return nodes.reshape(-1, 3), np.outer(_WEIGHTS, areas / areas.sum()).ravel()
