"""A pinhole camera, and what it sees of a mesh. It has x right, y down and z forward."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.kernel import Doubles, Indices, kernel
from ..matching.surfaces.vectors import cross, dot, row


class Camera(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float
    rows: int
    columns: int

    @classmethod
    def centred(cls, rows: int = 480, columns: int = 640, focal: float = 0.82) -> Camera:
        """`focal` is in widths of the image. The defaults are a Kinect's."""
        length = focal * columns
        return cls(length, length, (columns - 1) / 2, (rows - 1) / 2, rows, columns)

    def points(self, depth: Doubles) -> Doubles:
        """(rows, columns, 3): the point that each pixel's depth stands for."""
        u, v = np.arange(self.columns), np.arange(self.rows)[:, None]
        x, y = (u - self.cx) / self.fx, (v - self.cy) / self.fy
        return np.stack([x * depth, y * depth, depth], axis=-1)


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0, 0, 1)) -> Doubles:
    """The 4 x 4 pose that takes the world to the coordinates of a camera at `eye`."""
    forward = np.subtract(target, eye, dtype=float)
    right = np.cross(forward, np.asarray(up))
    axes = np.array([right, np.cross(forward, right), forward])
    pose = np.eye(4)
    pose[:3, :3] = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    pose[:3, 3] = -pose[:3, :3] @ np.asarray(eye)
    return pose


def render(vertices: Doubles, faces: Indices, camera: Camera) -> tuple[Doubles, Indices]:
    """Each pixel's z and triangle, for a mesh in camera coordinates: inf and -1 for a miss."""
    depth = np.full((camera.rows, camera.columns), np.inf)
    seen = np.full(depth.shape, -1, np.int32)
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    _cast(vertices @ matrix.T, np.ascontiguousarray(faces, np.int32), depth, seen)
    return depth, seen


@kernel
def _cast(vertices: Doubles, faces: Indices, depth: Doubles, seen: Indices) -> None:
    """Vertices are (u z, v z, z), so that the ray of a pixel runs along (u, v, 1)."""
    rows, columns = depth.shape
    for face in range(len(faces)):
        a, b = row(vertices, faces[face, 0]), row(vertices, faces[face, 1])
        c = row(vertices, faces[face, 2])
        if max(a[2], b[2], c[2]) <= 0:
            continue
        left, right, top, bottom = 0.0, columns - 1.0, 0.0, rows - 1.0
        if min(a[2], b[2], c[2]) > 0:
            us = a[0] / a[2], b[0] / b[2], c[0] / c[2]
            vs = a[1] / a[2], b[1] / b[2], c[1] / c[2]
            left, right = max(left, min(us)), min(right, max(us))
            top, bottom = max(top, min(vs)), min(bottom, max(vs))
        if left > right or top > bottom:
            continue
        bc, ca, ab = cross(b, c), cross(c, a), cross(a, b)
        volume = dot(a, bc)
        for v in range(math.ceil(top), int(bottom) + 1):
            for u in range(math.ceil(left), int(right) + 1):
                ray = float(u), float(v), 1.0
                wa, wb, wc = dot(ray, bc), dot(ray, ca), dot(ray, ab)
                if min(wa * volume, wb * volume, wc * volume) >= 0:
                    z = volume / (wa + wb + wc)
                    if 0 < z < depth[v, u]:
                        depth[v, u], seen[v, u] = z, face
