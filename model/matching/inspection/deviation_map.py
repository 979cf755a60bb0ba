"""The aligned source, with a deviation at each of its points."""

import numpy as np

from ...geometry.kernel import Doubles
from ...shape import Shape
from ..surfaces.cloud import Cloud
from ..surfaces.mesh import Mesh
from ..surfaces.simplifying import weld
from ..surfaces.vectors import inverse, moved
from .inspecting import Inspection, View
from .signs import sides_of

_EDGE = 0.006  # of the size: the longest that is left where the deviation may vary
_MORE_FACES = 150_000


def deviation_map(inspection: Inspection) -> tuple[Shape, Doubles]:
    """In the target's coordinates and units. A mesh's deviation is NaN where no scan covers it.

    A cloud keeps its points in their order. A mesh's faces are cut small where they are off.
    """
    view, target = inspection.views[0], inspection.comparison.target
    points, faces = view.own.every_point, None
    if isinstance(view.own.skin, Mesh):
        corners, off = (
            view.own.skin.corners,
            np.full(len(view.own.skin.corners), not view.is_signed),
        )
        off[view.side.faces[view.side.distances > inspection.comparison.fit.tolerance.distance]] = 1
        points = np.concatenate([corners[~off], _bisected(corners[off])]).reshape(-1, 3)
        points, faces = weld(points, np.arange(len(points), dtype=np.int32).reshape(-1, 3), 2e-6)
        if inspection.comparison.reflected:
            faces = np.ascontiguousarray(faces[:, ::-1])
    at = moved(points, view.pose)
    placed = target.shape()
    shape = Shape(moved(at, target.placement), faces, "ply", target.units, 0, placed.height_scale)
    return shape, _depths(view, at) * target.size


def _depths(view: View, at: Doubles) -> Doubles:
    own, other = view.own.skin, view.other.skin
    if isinstance(other, Mesh):
        return other.feet(at).heights
    if isinstance(own, Cloud):
        return other.covering(at).distances * sides_of(view.other, at)
    # A scan's points are measured against the mesh, and each vertex shows the nearest one's.
    heights = own.feet(moved(other.samples, inverse(view.pose))).heights
    depths = -heights[other.nearest_rows(at)] * np.linalg.norm(view.pose[0, :3])
    return np.where(other.nearest(at)[0] < other.reach + np.abs(depths), depths, np.nan)


def _bisected(corners: Doubles) -> Doubles:
    """(m, 3, 3) triangles, each cut across its longest side until all are short."""
    done, room = [corners[:0]], _MORE_FACES
    while len(corners):
        lengths = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        long = lengths.max(axis=1) > _EDGE
        if (room := room - int(long.sum())) < 0:
            long[:] = False
        done.append(corners[~long])
        order = (lengths[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[long], order[:, :, None], axis=1).transpose(1, 0, 2)
        middle = (a + b) / 2
        corners = np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
    return np.concatenate(done)
