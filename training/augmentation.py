"""Changes to an (n, 3) cloud that leave its class as it is. Lengths are in cloud radii."""

import numpy as np
from numpy.random import Generator

from ..model.geometry.kernel import Doubles
from ..model.geometry.patches import MIN_POINTS
from .presets import Protocol


def unit_sphere(points: np.ndarray) -> Doubles:
    points = np.asarray(points, np.float64)
    centred = points - np.ones(len(points)) @ points / len(points)
    return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred).max())


def rotation(rng: Generator, protocol: Protocol = "so3", up: int = 2) -> Doubles:
    """A uniformly random rotation: any at all, or one about the upright axis."""
    quaternion = rng.normal(size=4)
    if protocol == "z":
        quaternion[:3] *= np.eye(3)[up]
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def stretch(points: Doubles, rng: Generator, most: float) -> Doubles:
    """Scale each axis by 1/most to most, and mirror half of the time."""
    factors = most ** rng.uniform(-1, 1, 3)
    factors[0] *= rng.choice((-1, 1))
    return points * factors


def bend(points: Doubles, rng: Generator, most: float) -> Doubles:
    """Shear, taper and bow the shape smoothly: a random polynomial of degree 2 moves each point."""
    terms = np.hstack([points, points * points, points * points[:, [1, 2, 0]]])
    return points + terms @ rng.normal(0, rng.uniform(0, most), (9, 3))


def add_noise(points: Doubles, rng: Generator, sigma: float) -> Doubles:
    return points + sigma * rng.standard_normal(points.shape)


def add_outliers(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Further points, anywhere in the bounding cube."""
    return np.concatenate([points, rng.uniform(-1, 1, (round(share * len(points)), 3))])


def thin(points: Doubles, rng: Generator, count: int) -> Doubles:
    return points.take(rng.permutation(len(points))[: max(count, 2 * MIN_POINTS)], axis=0)


def cut(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Remove a share of the points with a plane."""
    return _lowest(points, points @ rng.normal(size=3), 1 - share)


def puncture(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Remove the share of the points nearest to one of them."""
    offsets = points - points[rng.integers(len(points))]
    return _lowest(points, -np.einsum("ij,ij->i", offsets, offsets), 1 - share)


def fade(points: Doubles, rng: Generator, rate: float) -> Doubles:
    """Make the cloud sparser toward one side, as distance from a scanner does."""
    depth = points @ rotation(rng)[0]
    return points[rng.random(len(points)) < np.exp(-rate * (depth - depth.min()))]


def one_view(points: Doubles, rng: Generator) -> Doubles:
    """The points that a distant depth camera would see."""
    seen = points @ rotation(rng)
    low = seen[:, :2].min(axis=0)
    span = np.ptp(seen[:, :2], axis=0) + 1e-9
    # Pixels are large enough that the front surface leaves few of them empty.
    pixel = max(np.sqrt(span.prod() * 6 / len(points)), span.max() / 64)
    column, row = ((seen[:, :2] - low) / pixel).astype(int).T
    pixels = column * 65 + row
    front = np.full(65 * 65, np.inf)
    np.minimum.at(front, pixels, seen[:, 2])
    return points[seen[:, 2] < front[pixels] + 1.5 * pixel]


def roughen(points: Doubles, rng: Generator) -> Doubles:
    """A mix of what scanners do to a shape."""
    kind = rng.random()
    if kind < 0.25:
        points = cut(points, rng, rng.uniform(0.05, 0.4))
    elif kind < 0.5:
        points = one_view(points, rng)
    elif kind < 0.7:
        points = thin(points, rng, int(2 ** rng.uniform(7.3, 10.3)))
    elif kind < 0.76:
        points = puncture(points, rng, rng.uniform(0.05, 0.3))
    elif kind < 0.82:
        points = fade(points, rng, rng.uniform(0.5, 2))
    if kind >= 0.82 or rng.random() < 0.2:
        points = add_noise(points, rng, rng.uniform(0.003, 0.03))
    if rng.random() < 0.15:
        points = add_outliers(points, rng, rng.uniform(0, 0.05))
    return points


def _lowest(points: Doubles, keys: Doubles, share: float) -> Doubles:
    return points.take(keys.argsort()[: round(share * len(points))], axis=0)
