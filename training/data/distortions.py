"""Shapes of no class that are made from shapes of a class.

Generated shapes are plain, so a network learns to take any detailed one for familiar. These keep
the detail of real ones, and lose only the whole.
"""

import numpy as np
from numpy.random import Generator

from ...model.geometry.kernel import Doubles
from .augmentation import cut, rotation, unit_sphere


def distort(points: Doubles, rng: Generator) -> Doubles:
    """Both clouds are in the unit sphere."""
    kind = rng.random()
    change = _mirrored if kind < 0.6 else _crumpled if kind < 0.82 else _rosette
    return unit_sphere(change(points, rng))[0]


def _mirrored(points: Doubles, rng: Generator) -> Doubles:
    """A half and its mirror image. Most real things have that symmetry too."""
    points = points @ rotation(rng)
    half = points[points[:, 0].argsort()[len(points) // 2 :]]
    half[:, 0] -= half[:, 0].min()
    return rng.permutation(np.concatenate([half, half * [-1, 1, 1]]))


def _crumpled(points: Doubles, rng: Generator) -> Doubles:
    for _ in range(2):
        points = points + 0.22 * np.sin(points @ rng.normal(0, 2, (3, 3)) + rng.uniform(0, 7, 3))
    return points


def _rosette(points: Doubles, rng: Generator) -> Doubles:
    """Two to six copies of a half, round an axis."""
    half, copies = cut(points[:, rng.permutation(3)], rng, 0.5), rng.integers(2, 7)
    x, y, z = np.tile(half - half.mean(axis=0), (2, 1)).T
    turned = (x + rng.uniform(0, 0.6) + 1j * y) * np.exp(
        2j * np.pi * rng.integers(copies, size=len(x)) / copies
    )
    return rng.permutation(np.column_stack([turned.real, turned.imag, z]))
