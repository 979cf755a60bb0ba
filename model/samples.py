"""Generated shapes to try, in metres. Each is built from arrays of quadrilaterals, (n, 4, 3)."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from .geometry.kernel import Doubles
from .shape import Shape

_Corner = tuple[float, float, float]
_FINE_STEPS = 100  # along the diagonal of a fine mesh's box
# A box's sides, by corner number; a corner's bits say which end of x, y and z it is at.
_SIDES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)


def box(low: _Corner, high: _Corner) -> Doubles:
    return np.array(list(product(*zip(low, high, strict=True))))[_SIDES]


def _legs(width: float, depth: float, height: float, thickness: float) -> list[Doubles]:
    corners = product((0, width - thickness), (0, depth - thickness))
    return [box((x, y, 0), (x + thickness, y + thickness, height)) for x, y in corners]


def revolved(*profile: tuple[float, float]) -> Doubles:
    """The surface swept by a line of (radius, height) points about the z axis."""
    radius, height = np.array(profile).T[:, :, None]
    angle = np.linspace(0, 2 * np.pi, 49)
    grid = np.stack([radius * np.cos(angle), radius * np.sin(angle), height + 0 * angle], axis=-1)
    return sheet(grid)


def sheet(grid: Doubles) -> Doubles:
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return quads.reshape(-1, 4, 3)


def _tube(centres: ArrayLike, across: ArrayLike, along: ArrayLike) -> Doubles:
    """The surface through a row of ellipses, each given by its centre and two half axes."""
    angle = np.linspace(0, 2 * np.pi, 25)[:, None]
    centre, first, second = (np.asarray(rows)[:, None] for rows in (centres, across, along))
    return sheet(centre + first * np.cos(angle) + second * np.sin(angle))


def _wing(root: _Corner, tip: _Corner, chords: tuple[float, float], thick: _Corner) -> Doubles:
    """`thick` is half its thickness, for a chord of 1."""
    chord = np.array([*chords, 0])[:, None]
    return _tube([root, tip, tip], chord * [0.5, 0, 0], chord * thick)


def _chair() -> list[Doubles]:
    posts = [box((x, 0.41, 0.47), (x + 0.04, 0.45, 0.92)) for x in (0, 0.4)]
    rails = [box((0.04, 0.42, z), (0.4, 0.44, z + 0.09)) for z in (0.56, 0.695, 0.83)]
    return [*_legs(0.44, 0.45, 0.43, 0.04), box((0, 0, 0.43), (0.44, 0.45, 0.47)), *posts, *rails]


def _table() -> list[Doubles]:
    return [*_legs(1.4, 0.8, 0.71, 0.07), box((-0.1, -0.05, 0.71), (1.5, 0.85, 0.75))]


def _bottle() -> list[Doubles]:
    body = [(0, 0), (0.038, 0), (0.038, 0.18), (0.033, 0.2), (0.016, 0.23), (0.014, 0.3), (0, 0.3)]
    return [revolved(*body)]


def _lamp() -> list[Doubles]:
    stand = revolved((0, 0), (0.15, 0), (0.15, 0.03), (0.015, 0.04), (0.015, 1.45), (0, 1.45))
    return [stand, revolved((0.23, 1.25), (0.13, 1.6))]


def _cup() -> list[Doubles]:
    outside = [(0, 0), (0.031, 0), (0.036, 0.004), (0.04, 0.03), (0.042, 0.094), (0.04, 0.096)]
    inside = [(0.038, 0.094), (0.036, 0.03), (0.031, 0.007), (0, 0.006)]
    angle = np.linspace(-np.pi / 2, np.pi / 2, 25)
    out = np.stack([np.cos(angle), 0 * angle, np.sin(angle)], axis=1)
    handle = _tube(out * [0.034, 0, 0.028] + [0.04, 0, 0.052], 0.004 * out, [[0, 0.007, 0]])
    return [revolved(*outside, *inside), handle]


def _airplane() -> list[Doubles]:
    nose = [(2, 12), (1.8, 14.5), (1.3, 16.5), (0.6, 17.7), (0, 18)]
    parts = [revolved((0, -18), (0.5, -17.8), (1.5, -13), (2, -8), *nose)[..., [2, 0, 1]]]
    engine = revolved((0, -2.4), (0.7, -1.6), (1.05, 0), (1.05, 1.6), (0.9, 1.9), (0, 1.6))
    for side in (-1, 1):
        parts += [
            _wing((1.5, 1.6 * side, -0.8), (-5.5, 17.5 * side, 0.6), (7.5, 1.8), (0, 0, 0.05)),
            _wing((-14.6, 0.7 * side, 0.2), (-17.6, 6.8 * side, 0.6), (4, 1.4), (0, 0, 0.05)),
            engine[..., [2, 0, 1]] + [2.2, 6.2 * side, -1.4],
        ]
    return [*parts, _wing((-13.8, 0, 0.6), (-17.8, 0, 7.6), (5.8, 2), (0, 0.05, 0))]


SAMPLES: dict[str, Callable[[], list[Doubles]]] = {
    "chair": _chair,
    "table": _table,
    "bottle": _bottle,
    "lamp": _lamp,
    "cup": _cup,
    "airplane": _airplane,
}


def sample_mesh(name: str, fine: bool = False) -> Shape:
    """`fine` divides the same surface into small triangles, since each gets only one part."""
    quads = np.concatenate(SAMPLES[name]())
    vertices = (_divided(quads) if fine else quads)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return Shape.mesh(vertices, np.arange(len(vertices)).reshape(-1, 3), "stl")


def _divided(quads: Doubles) -> Doubles:
    step, grids = np.linalg.norm(np.ptp(quads, axis=(0, 1))) / _FINE_STEPS, []
    for a, b, c, d in quads:
        across, along = (
            int(np.linalg.norm(sides, axis=1).max() / step) + 2
            for sides in ([b - a, c - d], [d - a, c - b])
        )
        near, far = np.linspace(a, b, across), np.linspace(d, c, across)
        grids.append(sheet(np.linspace(near, far, along)))
    return np.concatenate(grids)


def binary_stl(mesh: Shape) -> bytes:
    import trimesh

    return trimesh.exchange.stl.export_stl(trimesh.Trimesh(mesh.points, mesh.faces, process=False))
