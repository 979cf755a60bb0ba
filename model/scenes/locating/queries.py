"""One side of an object as a query, with and without the table that may be left in its crop."""

from typing import NamedTuple

from ...geometry.kernel import Floats
from ...matching import Surface
from ...matching.surfaces.tables import without_tables
from .descriptors import describe_query


class ViewQuery(NamedTuple):
    surface: Surface
    vectors: Floats  # (guesses at the unit, VIEW_WIDTH)


def view_queries(surface: Surface) -> list[ViewQuery]:
    """The query as it came, and then without each plane that may be a table."""
    return [
        ViewQuery(one, describe_query(one.skin.samples[: one.skin.even] * one.size, one.units))
        for one in (surface, *without_tables(surface))
    ]
