"""Generated shapes to try, in metres."""

from collections.abc import Callable
from itertools import product

import numpy as np

from .geometry.kernel import Doubles
from .shape import Shape

_Corner = tuple[float, float, float]
# A box's sides, by corner number; a corner's bits say which end of x, y and z it is at.
_SIDES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)


def _triangles(quads: Doubles) -> Doubles:
    return quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)


def _box(low: _Corner, high: _Corner) -> Doubles:
    return _triangles(np.array(list(product(*zip(low, high, strict=True))))[_SIDES])


def _legs(width: float, depth: float, height: float, thickness: float) -> list[Doubles]:
    corners = product((0, width - thickness), (0, depth - thickness))
    return [_box((x, y, 0), (x + thickness, y + thickness, height)) for x, y in corners]


def _turned(*profile: tuple[float, float]) -> Doubles:
    """The surface swept by a line of (radius, height) points about the z axis."""
    radius, height = np.array(profile).T[:, :, None]
    angle = np.linspace(0, 2 * np.pi, 49)
    grid = np.stack([radius * np.cos(angle), radius * np.sin(angle), height + 0 * angle], axis=-1)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return _triangles(quads.reshape(-1, 4, 3))


def _chair() -> list[Doubles]:
    posts = [_box((x, 0.41, 0.47), (x + 0.04, 0.45, 0.92)) for x in (0, 0.4)]
    rails = [_box((0.04, 0.42, z), (0.4, 0.44, z + 0.09)) for z in (0.56, 0.695, 0.83)]
    return [*_legs(0.44, 0.45, 0.43, 0.04), _box((0, 0, 0.43), (0.44, 0.45, 0.47)), *posts, *rails]


def _table() -> list[Doubles]:
    return [*_legs(1.4, 0.8, 0.71, 0.07), _box((-0.1, -0.05, 0.71), (1.5, 0.85, 0.75))]


def _bottle() -> list[Doubles]:
    body = [(0, 0), (0.038, 0), (0.038, 0.18), (0.033, 0.2), (0.016, 0.23), (0.014, 0.3), (0, 0.3)]
    return [_turned(*body)]


def _lamp() -> list[Doubles]:
    stand = _turned((0, 0), (0.15, 0), (0.15, 0.03), (0.015, 0.04), (0.015, 1.45), (0, 1.45))
    return [stand, _turned((0.23, 1.25), (0.13, 1.6))]


SAMPLES: dict[str, Callable[[], list[Doubles]]] = {
    "chair": _chair,
    "table": _table,
    "bottle": _bottle,
    "lamp": _lamp,
}


def sample_mesh(name: str) -> Shape:
    vertices = np.concatenate(SAMPLES[name]()).reshape(-1, 3)
    return Shape.mesh(vertices, np.arange(len(vertices)).reshape(-1, 3), "stl")


def binary_stl(mesh: Shape) -> bytes:
    triangles = mesh.points[mesh.faces]
    records = np.zeros(len(triangles), [("normal", "<3f4"), ("corners", "<(3,3)f4"), ("_", "<u2")])
    records["corners"] = triangles
    return b"anypose".ljust(80) + len(records).to_bytes(4, "little") + records.tobytes()
