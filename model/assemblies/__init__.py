"""An assembly's distinct components, and how two assemblies differ in them."""

import numpy as np

from ..limits import Limits
from ..shape import Shape
from .bill import Item, bill_of_materials, find_components

__all__ = ["Item", "bill_of_materials", "find_components", "warm_up"]


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, on two solids of which one has a cavity."""
    corners = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    faces = np.array([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]])
    points = np.vstack([corners, corners / 2, corners + 3])
    find_components(Shape.mesh(points, np.vstack([faces, faces + 4, faces + 8]), "npz"), Limits())
