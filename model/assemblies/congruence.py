"""Telling whether two meshes are the same part, and which rigid motion takes one to the other.

This is far stricter than the verdict `same`: a part with a hole a tenth wider is another part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.kernel import Doubles, Indices
from ..geometry.surface import triangle_areas
from ..matching import Surface, compare
from ..matching.surfaces.moments import principal_frame
from ..shape import Shape

_TOLERANCE = 2e-4  # of the size
_ROUNDING, _MAX_ROUNDING = 5e-7, 2e-3  # of the largest coordinate, and of the size
_KEY_REACH = 5.0  # tolerances
_TRIED_IN_ORDER, _TRIED_BY_SEARCH = 16, 3
_MAX_VARIANTS = 4


@dataclass(frozen=True, eq=False)
class Piece:
    """A mesh without unused vertices."""

    shape: Shape
    faces: Indices
    centre: Doubles
    key: Doubles  # measures that no motion changes, whose differences are shares of the size
    size: float
    tolerance: float

    @classmethod
    def of(cls, shape: Shape) -> Piece | None:
        """None for a mesh without area."""
        points, faces = shape.points, shape.faces
        if faces is None or not 1e-100 < (area := triangle_areas(points, faces).sum()) < 1e100:
            return None
        centre, _, spread = principal_frame(points, faces)
        size = 2 * float(np.square(points - centre).sum(axis=1).max()) ** 0.5
        rounding = min(_ROUNDING * np.abs(centre).max(), _MAX_ROUNDING * size)
        key = np.array([np.log(size), area**0.5 / size / 4, *spread / size])
        return cls(shape, faces, centre, key, size, _TOLERANCE * size + rounding)

    @cached_property
    def surface(self) -> Surface:
        return Surface.of(self.shape)


class Catalogue:
    """Distinct parts, numbered as they come."""

    def __init__(self) -> None:
        self.parts: list[Piece] = []
        self._keys = np.empty((0, 5))
        self._labels: list[str] = []
        # For each part, its meshes whose faces come in another order, and the motion onto each.
        self._variants: list[list[tuple[Piece, Doubles]]] = []

    def nearest(self, piece: Piece, reach: float) -> list[int]:
        """The parts whose keys are within a share of the size from the piece's, nearest first."""
        gaps = np.abs(self._keys - piece.key).max(axis=1)
        close = np.flatnonzero(gaps < reach)
        return close[gaps[close].argsort()].tolist()

    def add(self, piece: Piece, label: str = "") -> tuple[int, Doubles]:
        """The number of the piece's part, and the motion that takes that part to the piece.

        Pieces with different labels are different parts.
        """
        near = self.nearest(piece, _KEY_REACH * piece.tolerance / piece.size)
        near = [number for number in near if self._labels[number] == label]
        for number in near[:_TRIED_IN_ORDER]:
            for variant, onto in self._variants[number]:
                if (motion := _motion_in_order(variant, piece)) is not None:
                    return number, motion @ onto
        for number in near[:_TRIED_BY_SEARCH]:
            if (motion := _motion_by_search(self.parts[number], piece)) is not None:
                if len(self._variants[number]) < _MAX_VARIANTS:
                    self._variants[number].append((piece, motion))
                return number, motion
        self.parts.append(piece)
        self._labels.append(label)
        self._keys = np.vstack([self._keys, piece.key])
        self._variants.append([(piece, np.eye(4))])
        return len(self.parts) - 1, np.eye(4)


def _motion_in_order(source: Piece, target: Piece) -> Doubles | None:
    """For copies of one mesh, whose corners correspond as they come."""
    if len(source.faces) != len(target.faces):
        return None
    here, there = ((p.shape.points - p.centre).take(p.faces.ravel(), 0) for p in (source, target))
    u, _, vt = np.linalg.svd(there.T @ here)
    turn = u * [1, 1, np.sign(np.linalg.det(u @ vt))] @ vt
    if np.abs(here @ turn.T - there).max() > max(source.tolerance, target.tolerance):
        return None
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = turn, target.centre - turn @ source.centre
    return motion


def _motion_by_search(source: Piece, target: Piece) -> Doubles | None:
    tolerance = max(source.tolerance, target.tolerance)
    found = compare(source.surface, target.surface, tolerance, hasty=True)
    return found.transform if found.verdict == "same" else None
