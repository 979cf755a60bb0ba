"""A generated scan to try: furniture on a floor, as a depth camera sees it."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..matching.surfaces.vectors import moved
from ..samples import sample_mesh
from ..shape import Shape
from .depth import Camera, look_at, render

_FLOOR = np.array([[-2, -1.3, 0], [2, -1.3, 0], [2, 1.6, 0], [-2, 1.6, 0]])[[0, 1, 2, 0, 2, 3]]
# A sample's name, how far it is turned in degrees, and where it stands.
_FURNITURE = [
    ("table", 10, (-0.7, 0.2, 0)),
    ("chair", 35, (-1.25, -0.9, 0)),
    ("chair", -50, (0.6, -0.7, 0)),
    ("lamp", 0, (1.5, 0.7, 0)),
]


def sample_scan(rows: int = 240) -> Shape:
    """A cloud in metres, in the coordinates of the camera, whose image is `rows` high."""
    corners = [_FLOOR]
    for name, degrees, place in _FURNITURE:
        turn = Rotation.from_euler("z", degrees, degrees=True)
        corners.append(turn.apply(sample_mesh(name).points) + place)
    vertices = moved(np.concatenate(corners), look_at((0, -3.2, 2.3), (0, 0, 0.45)))
    camera = Camera.centred(rows, rows * 4 // 3)
    depth, _ = render(vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3), camera)
    seen = np.isfinite(depth)
    depth = np.where(seen, depth, 0) + np.random.default_rng(0).normal(0, 0.001, depth.shape)
    return Shape.cloud(camera.points(depth)[seen], "npy", "m")
