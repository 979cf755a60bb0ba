"""One side of an object as a query to the index of views."""

from typing import NamedTuple, Self

from ...geometry.kernel import Floats
from ...matching import Surface
from .descriptors import describe_query


class ViewQuery(NamedTuple):
    surface: Surface
    vectors: Floats  # (guesses at the unit, VIEW_WIDTH)

    @classmethod
    def of(cls, surface: Surface) -> Self:
        points = surface.skin.samples[: surface.skin.even] * surface.size
        return cls(surface, describe_query(points, surface.units))
