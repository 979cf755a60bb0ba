"""An assembly's distinct components, and how two assemblies differ in them."""

from typing import Any

import numpy as np

from ..limits import Limits
from ..shape import Shape
from ..sources import Source, as_shape
from .bill import Bill, Item, bill_of_materials, find_components, labels
from .changes import Changes, compare_components, compare_items

__all__ = [
    "Bill",
    "Changes",
    "Item",
    "bill_of_materials",
    "compare_components",
    "compare_items",
    "components",
    "find_components",
    "labels",
    "warm_up",
]


def components(source: Source, **reading: Any) -> Bill:
    """The body that POST /v1/components returns. The options are `ReadOptions`."""
    return bill_of_materials(as_shape(source, **reading), Limits())[0]


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, on two solids of which one has a cavity."""
    corners = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    faces = np.array([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]])
    points = np.vstack([corners, corners / 2, corners + 3])
    find_components(Shape.mesh(points, np.vstack([faces, faces + 4, faces + 8]), "npz"), Limits())
