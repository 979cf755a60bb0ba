"""Values for each point or triangle of a shape, from the network's values at its patch centres."""

from collections.abc import Iterator

import numpy as np

from .geometry.kernel import Floats
from .geometry.upsampling import blend, evaluate
from .preparation import Located
from .shape import Shape

_CHUNK = 1 << 15  # elements at a time, so that memory follows the answer's size


def spread(located: Located, fields: Floats) -> Iterator[Floats]:
    """(width, n) values for one run of elements after another: the mean over the views.

    `fields` is (views, centres, 4, width), for the first centres. A triangle counts as its middle.
    """
    shape, fields = located.shape, np.ascontiguousarray(fields)
    for start in range(0, len(shape.points if shape.faces is None else shape.faces), _CHUNK):
        if shape.faces is None:
            points = shape.points[start : start + _CHUNK]
        else:
            a, b, c = shape.points.take(shape.faces[start : start + _CHUNK].T, axis=0)
            points = (a + b + c) / 3
        if shape.height_scale != 1:
            points = points * [1, 1, shape.height_scale]
        total = np.zeros((fields.shape[3], len(points)), np.float32)
        for view, placement, field in zip(located.views, located.placements, fields, strict=True):
            rows, terms, _ = blend(view.centres[: len(field)], placement.apply(points))
            total += evaluate(field, rows, terms)
        total /= len(fields)
        yield total


def in_file_order(shape: Shape, values: np.ndarray) -> list[float]:
    """With -1 for each point or triangle that was dropped."""
    if shape.kept is None:
        return values.tolist()
    whole = np.full(len(shape.kept), -1, values.dtype)
    whole[shape.kept] = values
    return whole.tolist()


def element_of(shape: Shape) -> str:
    return "point" if shape.faces is None else "face"
