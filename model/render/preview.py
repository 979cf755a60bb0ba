"""A bounded drawing of any shape, in a form that WebGL takes as it is. docs/page.md defines it."""

import json
import struct

import numpy as np

from ..elements import element_of
from ..geometry.cleaning import drop_far
from ..geometry.kernel import Doubles, Indices
from ..geometry.summary import measure
from ..geometry.surface import sample_faces, sample_surface, triangle_areas
from ..shape import Shape

DEFAULT_LIMIT, MAX_LIMIT = 200_000, 500_000  # points or triangles

_MAGIC, _VERSION = b"APPV", 1
_NO_FACES = np.empty((0, 3), np.int32)
_FARTHEST = 1e30  # a stray must stay finite in float32

# Vertices, triangles, and the shape's element that each triangle, or else each vertex, stands for.
_Drawing = tuple[Doubles, Indices, np.ndarray]


def preview(shape: Shape, limit: int = DEFAULT_LIMIT) -> bytes:
    summary, _ = measure(shape, 0, range(0))
    count = len(shape.points if shape.faces is None else shape.faces)
    faces: np.ndarray
    if shape.faces is None:
        sources = np.random.default_rng(0).choice(count, min(count, limit), replace=False)
        points, faces = shape.points[sources], _NO_FACES
    elif count <= limit:
        used, corners = np.unique(shape.faces.ravel(), return_inverse=True)
        points, faces, sources = shape.points[used], corners.reshape(-1, 3), np.arange(count)
    else:
        points, faces, sources = _coarse(shape.points, shape.faces, summary["size"], limit)
    if shape.kept is not None:
        sources = np.flatnonzero(shape.kept)[sources]
    origin, scale = _frame(points, shape)
    header = {
        "vertices": len(points),
        "triangles": len(faces),
        "origin": origin.tolist(),
        "scale": scale.tolist(),
        "element": element_of(shape),
        "whole": count <= limit,
        "shape": summary,
    }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 4)
    positions = ((points - origin) / scale).clip(-_FARTHEST, _FARTHEST)
    arrays = positions.astype("<f4"), faces.astype("<u4"), sources.astype("<u4")
    head = struct.pack("<4sII", _MAGIC, _VERSION, len(text))
    return b"".join([head, text, *(array.tobytes() for array in arrays)])


def _coarse(points: Doubles, faces: Indices, size: float, limit: int) -> _Drawing:
    """The mesh welded on a grid or, if that leaves too many triangles or none, points on it."""
    # Only a large mesh needs these, and a worker process has not loaded them.
    from scipy.spatial import KDTree

    from ..matching.surfaces.simplifying import weld

    areas = triangle_areas(points, faces)
    samples, rows = sample_surface(points, faces, areas, limit), sample_faces(areas, limit)[0]
    corners, welded = weld(points, faces, max((4 * areas.sum() / limit) ** 0.5, size * 2e-6))
    if not 0 < len(welded) <= limit:
        return samples, _NO_FACES, rows
    nearest = KDTree(samples, balanced_tree=False).query(corners[welded].mean(axis=1), eps=1)[1]
    return corners, welded, rows[nearest]


def _frame(points: Doubles, shape: Shape) -> tuple[Doubles, Doubles]:
    """The origin, and the scale of each axis, that put all but far strays in the unit ball."""
    heights = np.array([1, 1, shape.height_scale])
    cloud = np.ascontiguousarray((points * heights).T)
    if shape.faces is None:
        cloud = drop_far(cloud)
    centre = (cloud.min(axis=1) + cloud.max(axis=1)) / 2
    radius = np.linalg.norm(cloud.T - centre, axis=1).max() or 1.0
    return centre / heights, radius / heights
