"""A mesh, ready to be measured against."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ...geometry.kernel import Doubles, Indices
from . import facets
from .distance_query import Nearest, Samples
from .tree import Tree, closest_faces, opposite_faces

_EVEN, _DETAIL = 3072, 1024  # samples by area, and by face so that small features have some
_TOUCHING = 4e-6  # a point this close to a face is on it, and no closer face is looked for
_THINNEST = 1e-4  # parallel faces closer than this are one, such as where two bodies touch
_THICKEST = 0.1
_MAX_SCATTER = 0.0025
_FEW_SAMPLES = 12  # on one facet, too few to show how it lies to another surface
# Multiples of these fill the unit cube evenly, however many are taken.
_STEPS = np.array([0.6180339887498949, 0.7548776662466927, 0.5698402909980532])


class Feet(NamedTuple):
    """How each of n points lies to a mesh."""

    heights: Doubles  # (n,) distances, negative inside
    directions: Doubles  # (n, 3) unit vectors, from the surface to the point
    faces: Indices


class Leeway(NamedTuple):
    """How far the true surface may be from each face of a mesh."""

    normals: Doubles
    sag: Doubles
    rim: Doubles  # the sag of the faces that cut its outline

    def at(self, faces: Indices, directions: Doubles) -> Doubles:
        return np.maximum(self.sag[faces], self.rim[faces] * self.sideways(faces, directions))

    def sideways(self, faces: Indices, directions: Doubles) -> Doubles:
        """1 for a direction along its face, and 0 for one across it."""
        across = np.einsum("ij,ij->i", self.normals.take(faces, axis=0), directions)
        return 1 - np.square(across * across)


class Mesh:
    noise = 0.0
    even = _EVEN

    def __init__(self, points: Doubles, faces: Indices) -> None:
        self._faces, self._vertex_count = faces, len(points)
        self.corners = points.take(faces, axis=0)
        a, b, c = self.corners.transpose(1, 0, 2)
        products = np.cross(b - a, c - a)
        self._areas = np.sqrt(np.einsum("ij,ij->i", products, products)) / 2 + 1e-30
        self._normals = products / (2 * self._areas[:, None])
        self._ends = self._areas.cumsum()
        self.area = float(self._ends[-1])
        detail = (_lots(_DETAIL)[0] * len(faces)).astype(np.int32)
        self.held = self._sampled(_EVEN, detail, _lots(_DETAIL)[1])
        self.samples, self.weights = self.held.points, self.held.weights

    def everywhere(self, even: int) -> Samples:
        """That many samples by area, and the middle of every face."""
        faces = np.arange(len(self._faces), dtype=np.int32)
        return self._sampled(even, faces, np.full((len(faces), 3), 1 / 3))

    def feet(self, points: Doubles, enough: float = _TOUCHING) -> Feet:
        heights, directions, faces = self._search(points, enough)
        return Feet(heights * self._outward[faces], directions, faces)

    def distances(self, points: Doubles, enough: float = _TOUCHING) -> Doubles:
        """Those that are less than `enough` may be overstated, up to that."""
        return np.abs(self._search(points, enough)[0])

    def closest(self, points: Doubles) -> Nearest:
        heights, directions, faces = self._search(points, _TOUCHING)
        return Nearest(np.abs(heights), directions, self.leeway.at(faces, directions))

    def covering(self, points: Doubles) -> Nearest:
        return self.closest(points)

    def normals_near(self, points: Doubles) -> Doubles:
        return self.normals_of(self._search(points, _TOUCHING)[2])

    def walls(self, points: Doubles, faces: Indices) -> Doubles:
        """At points on those faces, the thickness of the wall or the width of the gap, if less."""
        return opposite_faces(
            points, faces, _THINNEST, _THICKEST, self.corners, self._normals, *self._tree
        )

    def leeway_shown(self, faces: Indices, heights: Doubles, noise: float) -> Leeway:
        """Given how far another surface is from points on those faces.

        A curve bulges from its chord, so a facet that is equally far all over is truly flat.
        """
        labels, sag, freeform = self._facets
        counts, sums, squares = (
            np.bincount(labels[faces], power, len(sag)) for power in (None, heights, heights**2)
        )
        variances = (squares - sums**2 / counts.clip(1)) / (counts - 1).clip(1)
        unseen = (_FEW_SAMPLES / counts.clip(1)) ** 2
        shown = 5 * np.sqrt((variances - noise**2).clip(0))[labels] + unseen[labels] * sag
        scatter = 0.0 if noise else _scatter(heights[freeform[faces]])
        return self._leeway(np.minimum(sag, shown) + freeform * scatter)

    @property
    def closed(self) -> bool:
        return self._edges.closed

    @cached_property
    def is_one_body(self) -> bool:
        """Closed and connected, so that no other closed surface is a piece of it."""
        edges = self._edges
        if not (edges.closed and edges.manifold.all()):
            return False
        return not facets.connected(len(self._faces), edges.one // 3, edges.other // 3).any()

    @cached_property
    def wall(self) -> float:
        """The usual thickness."""
        return float(np.sort(self.walls(self.samples[:63], self.held.faces[:63]))[31])

    @cached_property
    def normals(self) -> Doubles:
        return self.normals_of(self.held.faces)

    def facet_of(self, faces: Indices) -> Indices:
        return self._facets.labels[faces]

    def normals_of(self, faces: Indices) -> Doubles:
        return self._normals.take(faces, axis=0)

    @cached_property
    def slack(self) -> Doubles:
        return self._facets.sag[self.held.faces]

    @cached_property
    def leeway(self) -> Leeway:
        return self._leeway(self._facets.sag)

    def _leeway(self, sag: Doubles) -> Leeway:
        at_vertices = np.zeros(self._vertex_count)
        np.maximum.at(at_vertices, self._faces.ravel(), sag.repeat(3))
        return Leeway(self._normals, sag, at_vertices[self._faces.T.copy()].max(axis=0))

    def _sampled(self, even: int, detail: Indices, shares: Doubles) -> Samples:
        lots, even_shares = _lots(even)
        faces = np.concatenate([self._ends.searchsorted(lots * self.area), detail], dtype=np.int32)
        shares = np.concatenate([even_shares, shares])
        points = np.einsum("ij,ijk->ik", shares, self.corners.take(faces, axis=0))
        weights = 1 / (even + len(detail) * self._areas.mean() / self._areas[faces])
        return Samples(points, weights / weights.sum(), faces)

    def _search(self, points: Doubles, enough: float) -> tuple[Doubles, Doubles, Indices]:
        return closest_faces(points, enough, self.corners, self._normals, *self._tree)

    @cached_property
    def _edges(self) -> facets.Edges:
        return facets.Edges.of(self._faces)

    @cached_property
    def _facets(self) -> facets.Facets:
        return facets.Facets.of(self._edges, self.corners, self._normals, self._areas)

    @cached_property
    def _outward(self) -> Doubles:
        volumes = np.einsum("ij,ij->i", self.corners[:, 0], self._normals) * self._areas
        return facets.outward(self._edges, volumes, self._areas)

    @cached_property
    def _tree(self) -> Tree:
        a, b, c = self.corners.transpose(1, 0, 2)
        return Tree.of(np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), leaf=4)


def _scatter(heights: Doubles) -> float:
    """How far a freeform surface strays to both sides of another, as decimating makes it do."""
    if len(heights) < 10 * _FEW_SAMPLES:
        return 0.0
    low, high = np.quantile(heights, [0.1, 0.9])
    return float(np.clip(5 * min(-low, high), 0, _MAX_SCATTER))


@cache
def _lots(count: int) -> tuple[Doubles, Doubles]:
    """For each sample, a number that picks its face, and its shares of that face's corners."""
    lots, u, v = ((0.5 + np.arange(count)[:, None] * _STEPS) % 1).T
    root = np.sqrt(u)
    return lots.copy(), np.column_stack([1 - root, root * (1 - v), root * v])
