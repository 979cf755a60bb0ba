"""A shape as a file, after the transform that stands it upright."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..samples import binary_stl
from ..shape import Shape
from . import painting
from .pictures import picture, upright_view

StandingFormat = Literal["ply", "glb", "stl", "png"]
MEDIA_TYPES = painting.MEDIA_TYPES | {"stl": "model/stl"}

_PICTURE_SIZE = 768


def standing_file(shape: Shape, transform: ArrayLike, format: StandingFormat) -> bytes:
    matrix = np.asarray(transform)
    points = shape.points @ matrix[:3, :3].T + matrix[:3, 3]
    moved = Shape(points, shape.faces, shape.format, shape.units, shape.dropped_points)
    if format == "png":
        return picture(moved, size=_PICTURE_SIZE, view=upright_view(np.eye(3)))
    if format != "stl":
        return painting.as_ply(moved) if format == "ply" else painting.as_glb(moved)
    if shape.faces is None:
        raise InputError("STL holds only meshes, and this is a point cloud. Ask for ply or glb.")
    return binary_stl(moved)
