"""A shaded picture of a mesh or cloud, as a PNG."""

import io

import numpy as np

from ..errors import InputError
from ..geometry.kernel import Doubles
from ..geometry.surface import triangle_areas
from ..shape import Shape
from .drawing import Drawing, camera
from .raster import Colours

_MAX_SIZE = 2048
_PLAIN = np.array([[134, 178, 233]], np.uint8)
_AXES_FROM = 20_000  # points or faces
_ABOVE_AXES = camera(-55, 40)  # where x is the longest axis, and z the shortest
_STANDING = camera(-55, 25)


def picture(
    shape: Shape, colours: Colours | None = None, size: int = 256, view: Doubles | None = None
) -> bytes:
    """A square PNG with a clear background. `colours` has a row for each face, or cloud point.

    Without a `view`, it is from a corner that the shape's own axes choose.
    """
    from PIL import Image

    count = len(shape.points if shape.faces is None else shape.faces)
    if not count:
        raise InputError("The shape has no finite points. Check that the export was not empty.")
    if not 8 <= size <= _MAX_SIZE:
        raise InputError(f"A picture's size must be from 8 to {_MAX_SIZE}, not {size}.")
    if colours is not None and np.shape(colours) != (count, 3):
        raise InputError(f"colours must be a ({count}, 3) array, not {np.shape(colours)}.")
    drawing = Drawing.of(shape, size)
    palette = _PLAIN if colours is None else np.require(colours, np.uint8, ["C", "W"])
    pixels = drawing.pixels(_own_view(drawing) if view is None else view, palette)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def upright_view(rotation: Doubles) -> Doubles:
    """The usual view of a shape that `rotation` stands upright."""
    return _STANDING @ rotation


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    picture(Shape.mesh(np.eye(3), [[0, 1, 2]], "npy"), size=8)
    picture(Shape.cloud(np.random.default_rng(0).random((4000, 3)), "npy"), size=8)


def _own_view(drawing: Drawing) -> Doubles:
    if drawing.rows is not None:
        nodes = drawing.framed.T
        weights = np.ones(len(nodes))
    else:
        points, faces = drawing.points, drawing.faces
        some = np.ascontiguousarray(faces[:: len(faces) // _AXES_FROM + 1])
        # The midpoints of its sides have a triangle's own second moments.
        nodes = (points.take(some.ravel(), 0) + points.take(some[:, [1, 2, 0]].ravel(), 0)) / 2
        weights = np.repeat(triangle_areas(points, some), 3) + 1e-300
    axes = _axes(nodes, weights / weights.sum())
    # Left-handed axes would mirror the shape, so the picture is mirrored back.
    return _ABOVE_AXES @ axes.T * [[np.sign(np.linalg.det(axes))], [1], [1]]


def _axes(nodes: Doubles, weights: Doubles) -> Doubles:
    """Principal axes, as columns, each pointing along the shape's longer tail."""
    nodes = nodes - weights @ nodes
    nodes /= np.abs(nodes).max() or 1.0
    axes = np.linalg.eigh((nodes.T * weights) @ nodes).eigenvectors[:, ::-1]
    along = nodes @ axes
    cubes = along * along * along
    skews = weights @ cubes / (weights @ np.abs(cubes) + 1e-12)
    axes = axes * np.where(skews < 0, -1, 1)
    if np.abs(skews).min() < 0.02:  # a symmetric shape is always seen from the same side
        axes[:, np.abs(skews).argmin()] *= np.sign(np.linalg.det(axes))
    return axes
