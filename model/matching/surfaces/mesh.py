"""A mesh, ready to be measured against."""

from functools import cached_property

import numpy as np

from ...geometry.kernel import Doubles, Indices
from .distance_query import Nearest
from .tree import Tree, closest_faces

_EVEN, _DETAIL = 3072, 1024  # samples by area, and by face so that small features have some
_CREASE = np.radians(42)  # a sharper bend is an edge of the part, not a facet of a curve
_MAX_SLACK = 0.015
# Multiples of these fill the unit cube evenly, however many are taken.
_STEPS = np.array([0.6180339887498949, 0.7548776662466927, 0.5698402909980532])
_LOTS = (0.5 + np.arange(_EVEN + _DETAIL)[:, None] * _STEPS) % 1


class Mesh:
    noise = 0.0
    even = _EVEN

    def __init__(self, points: Doubles, faces: Indices) -> None:
        self._corners = points.take(faces, axis=0)
        sides = self._corners[:, [1, 2, 0]] - self._corners
        products = np.cross(sides[:, 0], sides[:, 1])
        areas = np.sqrt(np.einsum("ij,ij->i", products, products)) / 2 + 1e-30
        self._normals = products / (2 * areas[:, None])
        self._slack = _sag(faces, sides, self._normals, areas)
        at_vertices = np.zeros(len(points))
        np.maximum.at(at_vertices, faces.ravel(), self._slack.repeat(3))
        self._rim_slack = at_vertices[faces.T.copy()].max(axis=0)
        ends = areas.cumsum()
        self.area = float(ends[-1])
        lots, u, v = _LOTS.T
        by_area = ends.searchsorted(lots[:_EVEN] * self.area)
        chosen = np.concatenate([by_area, (lots[_EVEN:] * len(faces)).astype(int)])
        self._chosen = chosen
        a, b, c = self._corners.take(chosen, axis=0).transpose(1, 0, 2)
        self.samples = a + np.sqrt(u)[:, None] * (b - a + v[:, None] * (c - b))
        self.normals, self.slack = self._normals.take(chosen, axis=0), self._slack[chosen]
        weights = 1 / (_EVEN + _DETAIL * areas.mean() / areas[chosen])
        self.weights = weights / weights.sum()

    def closest(self, points: Doubles) -> Nearest:
        distances, directions, faces = closest_faces(
            points, self._corners, self._normals, *self._tree
        )
        return Nearest(distances, directions, self._leeway(faces, directions))

    def leeway(self, directions: Doubles) -> Doubles:
        return self._leeway(self._chosen[: len(directions)], directions)

    def _leeway(self, faces: np.ndarray, directions: Doubles) -> Doubles:
        """Across a face, its own sag. Along it, that of the faces that cut its outline."""
        across = np.einsum("ij,ij->i", self._normals.take(faces, axis=0), directions)
        return np.maximum(
            self._slack[faces], self._rim_slack[faces] * (1 - np.square(across * across))
        )

    @cached_property
    def _tree(self) -> Tree:
        a, b, c = self._corners.transpose(1, 0, 2)
        return Tree.of(np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), leaf=4)


def _sag(faces: Indices, sides: Doubles, normals: Doubles, areas: Doubles) -> Doubles:
    """How far each face may lie from the curved surface that it is a facet of.

    A chord of width w, which meets the next at an angle a, sags by w a / 8.
    """
    starts, ends = faces.astype(np.int64).ravel(), faces[:, [1, 2, 0]].astype(np.int64).ravel()
    edges = np.minimum(starts, ends) << 32 | np.maximum(starts, ends)
    order = edges.argsort()
    shared = np.flatnonzero(np.diff(edges[order]) == 0)
    one, other = order[shared], order[shared + 1]
    cosines = np.einsum("ij,ij->i", normals.take(one // 3, 0), normals.take(other // 3, 0))
    cosines *= np.where(starts[one] == starts[other], -1, 1)  # the two are wound opposite ways
    angles = np.arccos(cosines.clip(-1, 1))
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", sides, sides)).ravel()[one] + 1e-30
    widths = 2 * np.minimum(areas[one // 3], areas[other // 3]) / lengths
    sags = np.zeros(faces.shape)
    sags.ravel()[one] = sags.ravel()[other] = widths * angles / 8 * (angles < _CREASE)
    # A doubly curved facet sags along two directions.
    return np.minimum(sags @ np.ones(3), _MAX_SLACK)
