"""Made-up things that scanners meet: fruit, stones, tins, packets and cloths, and terrain."""

import numpy as np
from numpy.random import Generator

from ....model.geometry.kernel import Doubles
from .solids import BOX, POINTS, ROUND, Prism, surface


def small_object(rng: Generator) -> Doubles:
    kind = rng.random()
    if kind < 0.25:  # a tin or a stick, standing or lying
        points = surface([Prism(ROUND, (1, 1, 0.4 * 20 ** rng.random()))], rng)
        return points[:, ::-1] if np.ptp(points[:, 2]) > rng.uniform(2, 8) else points
    if kind < 0.45:  # a packet, or a book or a cloth that lies flat
        halves = np.array([1, rng.uniform(0.45, 1), 0.02 * 18 ** rng.random()])
        points = surface([Prism(BOX, rng.permutation(halves) if halves[2] > 0.1 else halves)], rng)
        return points + rng.uniform(0, 0.04) * _waves(points, rng, rng.uniform(2, 6))[:, None]
    points = rng.normal(size=(POINTS, 3))
    power = rng.choice((2, 2, 2, 3, 5))
    points /= (np.abs(points) ** power).sum(axis=1, keepdims=True) ** (1 / power)
    points *= 1 + 0.2 * rng.random() ** 2 * _waves(points, rng, rng.uniform(1, 4))[:, None]
    points[:, :2] *= 1 + max(0, rng.uniform(-0.5, 0.5)) * points[:, 2:]
    points *= np.exp(rng.normal(0, 0.6 * rng.random() ** 2, 3))
    return points[:, rng.permutation(3)]


def terrain(rng: Generator) -> Doubles:
    """Ground, from flat to hilly, with buildings and trees, as seen from the air."""
    points = rng.uniform(-1, 1, (POINTS, 3)) * [1, rng.uniform(0.3, 1), 0]
    points[:, 2] = 0.15 * rng.random() ** 2 * _waves(points, rng, rng.uniform(1, 7))
    tallest = 0.4 * rng.random() ** 2
    for _ in range(rng.integers(25)):
        offsets = (points[:, :2] - rng.uniform(-1, 1, 2)) / rng.uniform(0.05, 0.3, 2)
        tree = rng.random() < 0.5
        under = np.linalg.norm(offsets, 2 if tree else np.inf, axis=1) < 1
        points[under, 2] += tallest * rng.random() * (rng.random(under.sum()) ** 0.5 if tree else 1)
    return points


def _waves(points: Doubles, rng: Generator, frequency: float) -> Doubles:
    """A smooth random field, of about unit variance."""
    return np.sin(points @ rng.normal(0, frequency, (3, 8)) + rng.uniform(0, 7, 8)).sum(axis=1) / 2
