"""A model, made ready to be looked for."""

from typing import NamedTuple, Self

import numpy as np

from ...matching import Surface
from .field import FacingField
from .surfels import spaced
from .views import Triangles, all_views
from .voting import PairIndex

_VIEWS = 24
_FINE = 0.016  # the spacing of discs, as a share of the size
_AREA_OF_DISC = 1.35  # in squares of the spacing
_ANCHORS = 600  # the most points that pairs are made of
_MOST_DISCS = 20_000


class Template(NamedTuple):
    """Only what can be seen from outside, with normals that point out. Its size is 1."""

    field: FacingField  # any prefix of its discs is spread evenly
    pairs: PairIndex
    spacing: float  # of the points that are paired
    area: float
    triangles: Triangles

    @classmethod
    def of(cls, surface: Surface) -> Self | None:
        """None for a shape that shows nothing, such as a line."""
        triangles = Triangles.of(surface)
        points, normals = map(np.concatenate, zip(*all_views(triangles, _VIEWS), strict=True))
        if len(points) < 4 * _VIEWS:
            return None
        fine = _FINE
        if surface.faces is None:
            fine = max(fine, (surface.skin.area / len(surface.points)) ** 0.5)
        points, normals, _ = spaced(points, normals, _FINE)
        order = np.random.default_rng(0).permutation(len(points))[:_MOST_DISCS]
        points, normals = points[order], normals[order]
        area = len(points) * _AREA_OF_DISC * _FINE**2
        if surface.faces is None:
            area = surface.skin.area
        spacing = float(np.clip((area / 450) ** 0.5, 0.025, 0.07))
        anchors, facing, _ = spaced(points, normals, spacing, least=0.15)
        pairs = PairIndex.of(anchors[:_ANCHORS], facing[:_ANCHORS])
        return cls(FacingField.of(points, normals, fine), pairs, spacing, area, triangles)
