"""Which side of a scanned surface is outside, also where nobody says where the sensor stood."""

import numpy as np

from ..geometry.kernel import Doubles, Indices
from .patches import Surface
from .sight import facing, hidden_from, looks_seen_from
from .supports import Mask, Plane

_DIRECTIONS = 48
_JUDGES = 8000  # points by which a viewpoint is judged


def turn_outwards(
    surface: Surface, patches: Indices, eye: Doubles | None, supports: list[Plane], background: Mask
) -> None:
    """Turn normals to the eye or, in a scan from many sides, to where a patch can be seen from."""
    points, normals, _, spacing, _ = surface
    if eye is not None:
        votes = facing(eye, points, normals)
    else:
        votes, rows = np.zeros(len(points)), np.flatnonzero(~background)
        own, sides, steps = points[rows], normals[rows], spacing[rows]
        for far in _around(points, supports, 8) if len(rows) else ():
            votes[rows] += facing(far, own, sides) * ~hidden_from(far, own, steps)[0]
        for plane in supports:
            votes[plane.members] = normals[plane.members] @ plane.axes[2]
    votes = np.where(patches < 0, votes, np.bincount(patches + 1, votes)[patches + 1])
    normals[votes < 0] *= -1


def likeliest_viewpoint(surface: Surface, supports: list[Plane]) -> Doubles | None:
    """The place from which the least is hidden, if the scan looks seen from there."""
    stride = len(surface.points) // _JUDGES + 1
    points, spacing = surface.points[::stride].copy(), surface.spacing[::stride] * stride**0.5
    centre = points.mean(axis=0)

    def hidden(eye: Doubles) -> float:
        behind = any((eye - plane.centre) @ plane.axes[2] <= 0 for plane in supports)
        return 1 if behind else hidden_from(eye, points, spacing)[0].mean()

    eye = min([*_around(points, supports, 2), *_around(points, supports, 5)], key=hidden)
    moves = np.concatenate([np.zeros((1, 3)), _axes(points), -_axes(points)])
    for step in 0.25 * 0.8 ** np.arange(12):
        eye = min(eye + moves * step * np.linalg.norm(eye - centre), key=hidden)
    return eye if looks_seen_from(eye, surface) else None


def _around(points: Doubles, supports: list[Plane], radii: float) -> Doubles:
    """Places spread evenly about the cloud, and above its first support."""
    index = np.arange(_DIRECTIONS) + 0.5
    z, angle = 1 - 2 * index / _DIRECTIONS, np.pi * (3 - 5**0.5) * index
    ring = np.sqrt(1 - z * z)
    ways = np.stack([ring * np.cos(angle), ring * np.sin(angle), z], axis=1) @ _axes(points)
    for plane in supports[:1]:
        ways -= 2 * np.minimum(ways @ plane.axes[2], 0)[:, None] * plane.axes[2]
    return points.mean(axis=0) + ways * radii * np.sqrt(points.var(axis=0).sum())


def _axes(points: Doubles) -> Doubles:
    """Three axes that turn with the cloud, since the order of thinned points ignores its pose."""
    q, r = np.linalg.qr((points[[0, len(points) // 3]] - points.mean(axis=0)).T)
    first, second = (q * np.where(r.diagonal() < 0, -1, 1)).T
    return np.array([first, second, np.cross(first, second)])
