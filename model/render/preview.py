"""A bounded drawing of any shape, in a form that WebGL takes as it is. docs/page.md defines it."""

import json
import struct
from typing import Any, Literal

import numpy as np

from ..assemblies import Bill, Item
from ..elements import element_of
from ..geometry.cleaning import drop_far
from ..geometry.kernel import Doubles, Indices
from ..geometry.summary import measure
from ..geometry.surface import sample_faces, sample_surface, triangle_areas
from ..shape import Shape

Draw = Literal["shape", "points", "components"]
DEFAULT_LIMIT, MAX_LIMIT = 200_000, 500_000  # points or triangles

_MAGIC, _VERSION = b"APPV", 1
_NO_FACES = np.empty((0, 3), np.int32)
_FARTHEST = 1e30  # a stray must stay finite in float32

# Vertices, triangles, and the shape's element that each triangle, or else each vertex, stands for.
_Drawing = tuple[Doubles, Indices, np.ndarray]


def preview(
    shape: Shape, limit: int = DEFAULT_LIMIT, up: list[float] | None = None, as_points: bool = False
) -> bytes:
    """`as_points` gives an even sample of a mesh's surface in place of its triangles."""
    summary, _ = measure(shape, 0, range(0))
    (points, faces, sources), whole = _thinned(shape, summary["size"], limit, as_points)
    if shape.kept is not None:
        sources = np.flatnonzero(shape.kept)[sources]
    header = {"element": element_of(shape), "whole": whole, "up": up, "shape": summary}
    return _packed((points, faces, sources), shape, header)


def preview_components(bill: Bill, items: list[Item], limit: int, up: list[float] | None) -> bytes:
    """Every placement of each component. A source is an index into the bill's `components`."""
    shape, owners = items[0].shape, None
    if len(items) > 1 or items[0].count > 1:
        shape, owners = _assembled(items)
    (points, faces, rows), whole = _thinned(shape, bill["shape"]["size"], limit, as_points=False)
    sources = np.zeros_like(rows) if owners is None else owners[rows]
    header = {"element": "component", "whole": whole, "up": up, **bill}
    return _packed((points, faces, sources), shape, header)


def _assembled(items: list[Item]) -> tuple[Shape, np.ndarray]:
    """One mesh, and the item of each of its triangles."""
    points, faces, start = [], [], 0
    for item in items:
        own, placed = item.shape, item.transforms[:, :3]
        assert own.faces is not None
        points.append((own.points @ placed[..., :3].mT + placed[:, None, :, 3]).reshape(-1, 3))
        starts = start + len(own.points) * np.arange(item.count)
        faces.append((own.faces + starts[:, None, None]).reshape(-1, 3))
        start += len(points[-1])
    mesh = Shape.mesh(np.concatenate(points), np.concatenate(faces), own.format, own.units)
    return mesh, np.repeat(np.arange(len(items)), [*map(len, faces)])


def _thinned(shape: Shape, size: float, limit: int, as_points: bool) -> tuple[_Drawing, bool]:
    """And whether that is all of it."""
    points, faces = shape.points, shape.faces
    if faces is None:
        rows = np.random.default_rng(0).choice(len(points), min(len(points), limit), replace=False)
        return (points[rows], _NO_FACES, rows), len(points) <= limit
    if as_points:
        return _sampled(points, faces, triangle_areas(points, faces), limit), False
    if len(faces) > limit:
        return _coarse(points, faces, size, limit), False
    used, corners = np.unique(faces.ravel(), return_inverse=True)
    return (points[used], corners.reshape(-1, 3).astype(np.int32), np.arange(len(faces))), True


def _packed(drawing: _Drawing, shape: Shape, more: dict[str, Any]) -> bytes:
    points, faces, sources = drawing
    origin, scale = _frame(points, shape)
    header = {
        "vertices": len(points),
        "triangles": len(faces),
        "origin": origin.tolist(),
        "scale": scale.tolist(),
    }
    text = json.dumps(header | more).encode()
    text += b" " * (-len(text) % 4)
    positions = ((points - origin) / scale).clip(-_FARTHEST, _FARTHEST)
    arrays = positions.astype("<f4"), faces.astype("<u4"), sources.astype("<u4")
    head = struct.pack("<4sII", _MAGIC, _VERSION, len(text))
    return b"".join([head, text, *(array.tobytes() for array in arrays)])


def _sampled(points: Doubles, faces: Indices, areas: Doubles, count: int) -> _Drawing:
    order = np.random.default_rng(0).permutation(count)
    samples, rows = sample_surface(points, faces, areas, count), sample_faces(areas, count)[0]
    return samples[order], _NO_FACES, rows[order]


def _coarse(points: Doubles, faces: Indices, size: float, limit: int) -> _Drawing:
    """The mesh welded on a grid or, if that leaves too many triangles or none, points on it."""
    # Only a large mesh needs these, and a worker process has not loaded them.
    from scipy.spatial import KDTree

    from ..matching.surfaces.simplifying import weld

    areas = triangle_areas(points, faces)
    samples, _, rows = _sampled(points, faces, areas, limit)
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
