"""Machine parts for tests of comparison, in millimetres, and poses to put them in."""

from dataclasses import replace

import mapbox_earcut
import numpy as np
from scipy.spatial.transform import Rotation

from anypose.model.geometry.summary import measure
from anypose.model.shape import Shape

_ELL = np.array([[0, 0], [60, 0], [60, 15], [20, 15], [20, 40], [0, 40]])


def circle(x, y, radius, sides=32):
    ring = radius * np.exp(2j * np.pi * np.arange(sides) / sides)
    return np.column_stack([x + ring.real, y + ring.imag])


def extruded(rings, low, high):
    """(m, 3, 3) triangles of a prism. The first ring is its outline, and the rest are holes."""
    flat = np.vstack(rings).astype(float)
    ends = np.cumsum([len(ring) for ring in rings])
    cap = mapbox_earcut.triangulate_float64(flat, ends.astype("u4")).reshape(-1, 3)
    here, count = np.arange(len(flat)), len(flat)
    beside = np.concatenate([np.roll(ring, -1) for ring in np.split(here, ends[:-1])])
    walls = np.column_stack([here, beside, beside + count, here, beside + count, here + count])
    points = np.column_stack([np.tile(flat, (2, 1)), np.repeat([low, high], count)])
    return points[np.vstack([cap[:, ::-1], cap + count, walls.reshape(-1, 3)])]


def solid(*bodies, units=None):
    points = np.concatenate(bodies).reshape(-1, 3)
    return Shape.mesh(points, np.arange(len(points)).reshape(-1, 3), "stl", units)


def bracket(hole=(45, 7), sides=32, thickness=6.0, units=None):
    """An L with a hole and a boss, which is not its own mirror image."""
    plate = extruded([_ELL, circle(*hole, 3, sides)], 0, thickness)
    return solid(plate, extruded([circle(10, 30, 6, sides)], -8, 0), units=units)


def disc(sides=64, pin=(20, 0)):
    """Round but for one small hole."""
    return solid(extruded([circle(0, 0, 30, sides), circle(*pin, 1.5)], 0, 5))


def bolt(diameter, length):
    head = extruded([circle(0, 0, 0.9 * diameter, 6)], -0.65 * diameter, 0)
    return solid(head, extruded([circle(0, 0, diameter / 2)], 0, length))


def rod(diameter, length=1000, bore=None, sides=32):
    rings = [circle(0, 0, size / 2, sides) for size in (diameter, bore) if size]
    return solid(extruded(rings, 0, length))


def block(x, y, z):
    return solid(extruded([np.array([[0, 0], [x, 0], [x, y], [0, y]])], 0, z))


def revolved(radii, heights, sides):
    turns = np.exp(2j * np.pi * (np.arange(sides + 1) % sides) / sides)
    rings = np.outer(radii, turns)
    grid = np.stack([rings.real, rings.imag, np.outer(heights, np.ones(sides + 1))], axis=-1)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return solid(quads[:, :, [[0, 1, 2], [0, 2, 3]]])


def ridged_rod(pitch, height=0.4, sides=64, steps=160):
    """20 by 40, in more triangles than a collection keeps."""
    heights = np.linspace(0, 40, steps + 1)
    radii = 10 + height / 2 * np.sin(2 * np.pi * heights / pitch)
    return revolved([0, *radii, 0], [0, *heights, 40], sides)


def split(shape, times=1):
    """The same surface, with each triangle cut in four."""
    triangles = shape.points[shape.faces]
    for _ in range(times):
        six = np.hstack([triangles, (triangles + triangles[:, [1, 2, 0]]) / 2])
        triangles = six[:, [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]].reshape(-1, 3, 3)
    return solid(triangles, units=shape.units)


def scan(shape, count=5000, noise=0.07, seed=0):
    points = measure(shape, count, range(seed, seed + 1))[1][0]
    return Shape.cloud(points + np.random.default_rng(seed).normal(0, noise, points.shape), "ply")


def pose(seed, scale=1.0):
    """A negative scale mirrors."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.random(rng=seed).as_matrix() * scale
    matrix[:3, 3] = np.random.default_rng(seed).normal(0, 50 * abs(scale), 3)
    return matrix


def placed(shape, matrix):
    return replace(shape, points=shape.points @ matrix[:3, :3].T + matrix[:3, 3])
