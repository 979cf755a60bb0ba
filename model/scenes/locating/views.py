"""What a sensor would see of a shape, from all round it."""

from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Indices
from ...matching import Surface
from ...matching.surfaces.vectors import moved
from ..depth import Camera, look_at, render

VIEW_COUNT = 40
_PIXELS = 64
_DISTANCE = 4.0  # in sizes of the shape
_GRAZING = 0.15  # the cosine below which a sensor gets no reading
_DISCS = 3000  # of a cloud
_CORNERS = np.radians([0, 120, 240])


class Triangles(NamedTuple):
    """A shape that can be rendered, in its own frame."""

    vertices: Doubles
    faces: Indices
    normals: Doubles  # of either sign
    centres: Doubles | None  # the points of a cloud, for which the triangles stand

    @classmethod
    def of(cls, surface: Surface) -> Self:
        if surface.faces is None:
            centres, normals, vertices = _as_triangles(surface)
            faces = np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)
            return cls(vertices, faces, normals, centres)
        a, b, c = surface.points[surface.faces.T]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
        return cls(surface.points, surface.faces, normals, None)


def all_views(triangles: Triangles, count: int = VIEW_COUNT) -> list[tuple[Doubles, Doubles]]:
    """The points that each view sees, and their normals, which face it."""
    vertices, faces, normals, centres = triangles
    camera = Camera.centred(_PIXELS, _PIXELS, 0.98 * _DISTANCE)
    rays, views = camera.points(np.ones((_PIXELS, _PIXELS))).reshape(-1, 3), []
    for eye in _DISTANCE * _directions(count):
        pose = look_at(eye, (0, 0, 0), (0.3, 0.5, 0.8))
        depth, seen = render(moved(vertices, pose), faces, camera)
        pixels = np.flatnonzero(seen >= 0)
        hit, along = seen.take(pixels), rays[pixels] @ pose[:3, :3]
        points = eye + along * depth.take(pixels)[:, None] if centres is None else centres[hit]
        cosines = np.einsum("ij,ij->i", normals[hit], along)
        read = np.abs(cosines) > _GRAZING
        views.append((points[read], (normals[hit] * -np.sign(cosines)[:, None])[read]))
    return views


def _directions(count: int) -> Doubles:
    """Unit vectors, spread evenly along a Fibonacci spiral."""
    steps = np.arange(count) + 0.5
    z, turn = 1 - 2 * steps / count, np.pi * (1 + 5**0.5) * steps
    ring = np.sqrt(1 - z * z)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), z])


def _as_triangles(surface: Surface) -> tuple[Doubles, Doubles, Doubles]:
    """Points of a cloud, their normals, and the corners of triangles about them that overlap."""
    skin = surface.skin
    centres, normals = skin.samples[:_DISCS], skin.normals[:_DISCS]
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    across *= 1.5 * (skin.area / len(centres)) ** 0.5 / np.linalg.norm(across, axis=1)[:, None]
    spokes = np.stack([across, np.cross(normals, across)], axis=1)
    corners = centres[:, None] + np.column_stack([np.cos(_CORNERS), np.sin(_CORNERS)]) @ spokes
    return centres, normals, corners.reshape(-1, 3)
