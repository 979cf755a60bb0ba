"""What neighbouring triangles tell: which side of a mesh is out, and where it is curved."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...geometry.kernel import Doubles, Indices, kernel

_FLAT = 2e-3  # radians
_CREASE = np.radians(42)  # a sharper bend is an edge of the part, not a facet of a curve
_MAX_SAG = 0.015
_CLOSED = 0.97  # the share of the triangles' sides that meet another


class Edges(NamedTuple):
    """The pairs of triangles' sides that meet. A side is numbered 3 * face + corner."""

    one: NDArray[np.intp]
    other: NDArray[np.intp]
    opposed: NDArray[np.bool_]  # the two faces are wound opposite ways
    manifold: NDArray[np.bool_]  # no third side meets them
    closed: bool

    @classmethod
    def of(cls, faces: Indices) -> Self:
        starts, ends = faces.astype(np.int64).ravel(), faces[:, [1, 2, 0]].astype(np.int64).ravel()
        keys = np.minimum(starts, ends) << 32 | np.maximum(starts, ends)
        order = keys.argsort()
        meets = np.concatenate([[False], np.diff(keys[order]) == 0, [False]])
        shared = np.flatnonzero(meets[1:])
        one, other = order[shared], order[shared + 1]
        manifold, closed = ~(meets[shared] | meets[shared + 2]), 2 * len(one) >= _CLOSED * len(keys)
        return cls(one, other, starts[one] == starts[other], manifold, closed)


def outward(edges: Edges, volumes: Doubles, areas: Doubles) -> Doubles:
    """For each face, 1 if its normal points out and else -1, given the signed volume under it.

    Only a closed mesh can be seen to be inside out. In an open one, the greater area is right.
    """
    signs, count = np.ones(len(areas)), len(areas)
    if (edges.opposed & edges.manifold).any():
        # Each face has two nodes, one for each of its sides.
        one, other, opposed = (column[edges.manifold] for column in edges[:3])
        starts = np.concatenate([one // 3, one // 3 + count])
        ends = np.concatenate([other // 3 + count * opposed, other // 3 + count * ~opposed])
        fronts, backs = connected(2 * count, starts, ends).reshape(2, -1)
        if edges.closed:
            votes = np.bincount(fronts, volumes, 2 * count) - np.bincount(backs, volumes, 2 * count)
        else:
            votes = np.bincount(fronts, areas, 2 * count)
        signs[votes[fronts] < votes[backs]] = -1
    return -signs if edges.closed and signs @ volumes < 0 else signs


def connected(count: int, starts: np.ndarray, ends: np.ndarray) -> Indices:
    """For each of `count` nodes, the first node that the links join it to."""
    return _union_find(np.arange(count, dtype=np.int32), starts.astype("i4"), ends.astype("i4"))


@kernel
def _union_find(roots: Indices, starts: Indices, ends: Indices) -> Indices:
    """SciPy's takes as long to check a small graph as a whole comparison may take."""
    for i in range(len(starts)):
        a, b = starts[i], ends[i]
        while a != b:
            a, b = max(a, b), min(a, b)
            parent, roots[a] = roots[a], min(roots[a], b)
            a = b if parent == a else parent
    for i in range(len(roots)):
        roots[i] = roots[roots[i]]
    return roots


class Facets(NamedTuple):
    """The flat pieces of a mesh, which may stand for a curved surface. For each face:"""

    labels: Indices  # its facet
    sag: Doubles  # how far it may lie from that surface
    freeform: NDArray[np.bool_]  # it lies in no plane with a neighbour

    @classmethod
    def of(cls, edges: Edges, corners: Doubles, normals: Doubles, areas: Doubles) -> Self:
        """A chord of width w, which meets the next at an angle a, sags by w a / 8."""
        one, other, count = edges.one // 3, edges.other // 3, len(areas)
        cosines = np.einsum("ij,ij->i", normals.take(one, axis=0), normals.take(other, axis=0))
        angles = np.arccos(np.where(edges.opposed, -cosines, cosines).clip(-1, 1))
        labels = connected(count, one[angles < _FLAT], other[angles < _FLAT])
        bent = np.flatnonzero((angles >= _FLAT) & (angles < _CREASE))
        pairs, angles, starts = np.stack([one[bent], other[bent]]), angles[bent], edges.one[bent]
        ends, vertices = starts - starts % 3 + (starts + 1) % 3, corners.reshape(-1, 3)
        sides = vertices.take(starts, axis=0) - vertices.take(ends, axis=0)
        lengths = np.sqrt(np.einsum("ij,ij->i", sides, sides)) + 1e-30
        # A doubly curved triangle sags along two directions.
        sags = np.tile(2 * areas[pairs].min(axis=0) / lengths * angles / 8, 2)
        own = np.bincount(pairs.ravel(), sags, count)
        # A strip that is cut in many triangles sags as a whole. A flat beside a fillet does not.
        bends = np.bincount(labels[pairs].ravel(), np.tile(lengths, 2), count) + 1e-30
        widths = (2 * np.bincount(labels, areas, count) / bends)[labels[pairs]]
        narrow, shared = widths.min(axis=0), np.zeros(count)
        sags = narrow * angles / 8 * (widths < 3 * narrow)
        np.maximum.at(shared, labels[pairs].ravel(), sags.ravel())
        freeform = (np.bincount(labels)[labels] == 1) & (own > 0)
        return cls(labels, np.minimum(np.maximum(own, shared[labels]), _MAX_SAG), freeform)
