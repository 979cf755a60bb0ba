"""Far from a depth camera, its steps outgrow the points' spacing, and a wall becomes terraces."""

import numpy as np

from ..geometry.kernel import Doubles
from .patches import Surface, local_surface
from .sight import facing, hidden_from

_OVERLAP = 0.07  # the share of points that lie behind their neighbours, where there are terraces
_SQUASH = 4  # how much ranges are compressed, so that neighbours are found across steps


def level_terraces(surface: Surface, counts: Doubles, eye: Doubles) -> Doubles | None:
    """The points, smoothed past the range at which terraces begin. None if there are none."""
    rays = surface.points - eye
    ranges = np.sqrt(np.einsum("ij,ij->i", rays, rays))
    inwards = np.argsort(-ranges)
    square = np.abs(facing(eye, surface.points, surface.normals)) > 0.7  # a slope overlaps too
    overlapping = hidden_from(eye, surface.points, surface.spacing)[0] & square
    excess = np.cumsum(overlapping[inwards] - _OVERLAP)
    if excess.max() < max(0.002 * len(rays), 20):
        return None
    far = inwards[: excess.argmax()]
    far = far[ranges[far] > 0]
    squashed = rays[far] * ranges[far, None] ** (1 / _SQUASH - 1)
    for _ in range(2):
        _, normals, neighbours, *_ = local_surface(squashed, counts[far])[0]
        for _ in range(2):
            pull = squashed[neighbours].mean(axis=1) - squashed
            squashed += normals * np.einsum("ij,ij->i", pull, normals)[:, None]
    points = surface.points.copy()
    points[far] = eye + squashed * np.linalg.norm(squashed, axis=1, keepdims=True) ** (_SQUASH - 1)
    return points
