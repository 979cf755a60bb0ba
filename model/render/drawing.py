"""A mesh or cloud as triangles, ready to be seen from any side."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..geometry.cleaning import distinct, drop_far
from ..geometry.kernel import Doubles, Indices
from ..shape import Shape
from .cloud_surface import thinned, triangulate
from .raster import FINE, Colours, draw_faces, shade, smoothed

_FILL = 0.88  # of the picture's side
_PIXELS_A_POINT = 4.5  # a denser cloud is thinned to about this spacing
_DOT = np.array([[0.0, -1, 0], [0.87, 0.5, 0], [-0.87, 0.5, 0]])


@dataclass(frozen=True)
class Drawing:
    """A view is a rotation whose rows are right, up and toward the eye, in the shape's axes."""

    size: int  # pixels along a side
    origin: Doubles  # in the file's coordinates
    heights: Doubles  # takes z to the unit of x and y
    points: Doubles  # from `origin`
    faces: Indices
    framed: Doubles  # (3, n), the points that must be in the picture
    # For a cloud:
    rows: np.ndarray | None = None  # the shape's point that each of `points` stands for
    loose: np.ndarray | None = None  # of `points`, those in no triangle
    spacing: float = 0.0

    @classmethod
    def of(cls, shape: Shape, size: int) -> Self:
        faces, heights = shape.faces, np.array([1, 1, shape.height_scale])
        origin = shape.points[0 if faces is None else faces[0, 0]]
        points = (shape.points - origin) * heights
        if faces is not None:
            framed = points.compress(_used(faces, len(points)), axis=0).T
            return cls(size, origin, heights, points, faces, framed)
        points, rows = thinned(points, size / _PIXELS_A_POINT)
        faces, spacing = triangulate(points)
        used = _used(faces, len(points))
        # Strays do not shrink the picture, but a cloud that is mostly loose points is shown whole.
        framed = drop_far(distinct(points[used] if used.mean() > 0.9 else points))
        return cls(size, origin, heights, points, faces, framed, rows, ~used, spacing)

    def pixels(self, view: Doubles, colours: Colours) -> Colours:
        """RGBA. `colours` has one row, or one for each face or cloud point."""
        matrix, offset, zoom = self._screen(view)
        points, side = self.points @ matrix + offset, self.size * FINE
        if self.rows is None or self.loose is None:
            return shade(*draw_faces(points, self.faces, False, side), colours, 0.0)
        spacing, loose = self.spacing * zoom, np.flatnonzero(self.loose)
        dots = (points[loose, None] + _DOT * np.clip(spacing / 2, 2, side / 100 + 2)).reshape(-1, 3)
        corners = np.arange(len(points), len(points) + len(dots), dtype=np.int32).reshape(-1, 3)
        points, faces = np.vstack([points, dots]), np.vstack([self.faces, corners])
        depths, lights, owners = draw_faces(points, faces, True, side)
        for step in {1, max(round(min(spacing, side) * 0.35), 1)}:
            lights = smoothed(lights, depths, step, 2.5 * spacing)
        if len(colours) > 1:
            colours = colours[np.concatenate([self.rows, self.rows[loose].repeat(3)])]
        return shade(depths, lights, owners, colours, 0.7 * spacing)

    def project(self, view: Doubles, places: Doubles) -> Doubles:
        """(k, 2): where (k, 3) places lie in the picture, as shares of it from the top left."""
        matrix, offset, _ = self._screen(view)
        return (((places - self.origin) * self.heights) @ matrix + offset)[:, :2] / self.size / FINE

    def _screen(self, view: Doubles) -> tuple[Doubles, Doubles, float]:
        turn, side = view * [[1], [-1], [1]], self.size * FINE
        seen = turn @ self.framed
        low, high = seen.min(axis=1), seen.max(axis=1)
        zoom = _FILL * side / (((high - low) * [1, 1, 1e-3]).max() or 1.0)
        return turn.T * zoom, (side - (low + high) * zoom) / 2, zoom


def camera(azimuth: float, elevation: float) -> Doubles:
    """The view of a shape whose z is up, from so many degrees round from x, and above."""
    around, above = np.radians([azimuth, elevation])
    right = np.array([-np.sin(around), np.cos(around), 0])
    eye = np.array([np.cos(around) * np.cos(above), np.sin(around) * np.cos(above), np.sin(above)])
    return np.array([right, np.cross(eye, right), eye])


def _used(faces: Indices, count: int) -> np.ndarray:
    used = np.zeros(count, bool)
    used[faces] = True
    return used
