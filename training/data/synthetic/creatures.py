"""Families of made-up objects, to teach the embedding likeness beyond the data's classes.

A family is a body with limbs. Its members differ in proportions and posture.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ....model.geometry.kernel import Doubles
from ..augmentation import rotation, unit_sphere

_POINTS = 2048
_MIRROR = np.diag([1.0, -1, 1])


@dataclass(frozen=True)
class _Limb:
    """A rounded box along z, which tapers and bows."""

    halves: Doubles  # half of its extent on each axis
    squareness: float  # 2 is an ellipsoid
    taper: float
    bow: float
    root: Doubles  # where it starts, in its parent's halves
    turn: Doubles
    copies: tuple[Doubles, ...]  # itself, and its mirror image or its turns about the parent
    children: tuple[_Limb, ...]


def family(rng: Generator, depth: int = 0) -> _Limb:
    length = rng.uniform(0.25, 1) / max(depth, 1) if depth else 1.0
    girth = length * 10 ** rng.uniform(-1.3 if depth else -1.1, -0.1)
    breadth = girth if rng.random() < 0.55 else length * 10 ** rng.uniform(-1.3, 0)
    kind, root, turn = rng.random(), rng.uniform(-1, 1, 3) * [0.6, 0.6, 1], rotation(rng)
    copies = [np.eye(3)]
    if kind < 0.5:
        copies.append(_MIRROR)
    elif kind < 0.65:
        count = rng.integers(3, 7)
        copies += [_about(np.array([0, 0, 2 * np.pi * k / count])) for k in range(1, count)]
    else:  # alone, and so in the plane of symmetry
        angle = rng.choice([0, np.pi / 2, np.pi, rng.uniform(0, 2 * np.pi)])
        root, turn = root * [1, 0, 1], _about(np.array([0, angle, 0]))
    limbs = (rng.integers(1, 5), rng.random() < 0.35, 0)[depth]
    return _Limb(
        halves=np.array([girth, breadth, length]) / (2 if depth else 1),
        squareness=int(rng.choice([2, 2, 3, 12])),
        taper=rng.uniform(-0.7, 0.3) * (rng.random() < 0.6),
        bow=rng.normal(0, 0.3) * (rng.random() < 0.4),
        root=root,
        turn=turn,
        copies=tuple(copies),
        children=tuple(family(rng, depth + 1) for _ in range(limbs)),
    )


def member(body: _Limb, rng: Generator) -> Doubles:
    """(n, 3) points on the surface of one member of a family."""
    pieces = _pieces(body, rng, rng.uniform(0.08, 0.3), limb=False)
    halves, forms, turns, shifts = map(np.array, zip(*pieces, strict=True))
    ends = np.cumsum(halves.prod(axis=1, keepdims=True) / halves)  # of the boxes' faces, by area
    piece, axis = np.divmod(np.searchsorted(ends, rng.random(_POINTS) * ends[-1]), 3)
    points = rng.uniform(-1, 1, (_POINTS, 3))
    points[np.arange(_POINTS), axis] = rng.choice([-1, 1], _POINTS)
    squareness, taper, bow = forms[piece].T[..., None]
    points /= (np.abs(points) ** squareness).sum(axis=1, keepdims=True) ** (1 / squareness)
    along = points[:, 2:].copy()
    points[:, :2] *= 1 + taper * along
    points *= halves[piece]
    points[:, :1] += bow * halves[piece, 2:] * (along**2 - 1)
    return unit_sphere(np.einsum("nij,nj->ni", turns[piece], points) + shifts[piece])[0]


_Piece = tuple[Doubles, tuple[float, float, float], Doubles, Doubles]


def _pieces(part: _Limb, rng: Generator, spread: float, limb: bool) -> list[_Piece]:
    """The part and all that hangs on it, in a frame at a limb's root or a body's centre."""
    halves = part.halves * np.exp(rng.normal(0, spread, 3))
    centre = halves * [0, 0, limb]
    form = (part.squareness, part.taper, part.bow + rng.normal(0, spread / 3))
    pieces: list[_Piece] = [(halves, form, np.eye(3), centre)]
    for child in part.children:
        if rng.random() < spread / 2:
            continue
        turn = _about(rng.normal(0, spread, 3)) @ child.turn
        root = (child.root + rng.normal(0, spread / 3, 3)) * halves
        for size, shape, inner, shift in _pieces(child, rng, spread, limb=True):
            pieces += [
                (size, shape, copy @ turn @ inner, centre + copy @ (root + turn @ shift))
                for copy in child.copies
            ]
    return pieces


def _about(vector: Doubles) -> Doubles:
    return Rotation.from_rotvec(vector).as_matrix()
