"""Rotations to try between two whole shapes that lie on their principal axes."""

from functools import cache
from itertools import permutations, product

import numpy as np

from ...geometry.kernel import Doubles

_CLOSE = 0.88  # spreads in a ratio above this leave their two axes in doubt
_SPINS, _TUMBLES = 24, 1200
FLIPS = np.array([np.diag([x, y, x * y, 1.0]) for x, y in product((1, -1), repeat=2)])


def axis_turns(spread: Doubles) -> Doubles:
    """(k, 4, 4): the axes with each choice of signs, and more where the axes are in doubt."""
    free = free_axes(spread)
    if len(free) == 2:
        return np.concatenate([_cube(), _tumbles()])
    return np.concatenate([FLIPS, *(spins(axis, _SPINS) for axis in free)])


def free_axes(spread: Doubles) -> list[int]:
    """The axes about which a turn hardly changes a shape's spread."""
    return [axis for axis, a, b in ((2, 0, 1), (0, 1, 2)) if spread[b] >= _CLOSE * spread[a]]


@cache
def spins(axis: int, count: int) -> Doubles:
    """(2 count, 4, 4): even turns about an axis, either end up."""
    a, b = (axis + 1) % 3, (axis + 2) % 3
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    turns = np.tile(np.eye(4), (count, 1, 1))
    turns[:, a, a] = turns[:, b, b] = np.cos(angles)
    turns[:, b, a], turns[:, a, b] = np.sin(angles), -np.sin(angles)
    flip = np.ones(4)
    flip[[axis, a]] = -1
    return np.concatenate([turns, turns * flip])


@cache
def _cube() -> Doubles:
    """The 24 turns of a cube."""
    choices = product(permutations(range(3)), product((1, -1), repeat=3))
    turns = np.array([np.eye(4)[[*order, 3]] * [*signs, 1] for order, signs in choices])
    return turns[np.linalg.det(turns) > 0]


@cache
def _tumbles() -> Doubles:
    """Turns spread over all rotations, along Alexa's super-Fibonacci spiral."""
    from scipy.spatial.transform import Rotation  # slow to import, and seldom needed

    steps = np.arange(_TUMBLES) + 0.5
    first = np.sqrt(steps / _TUMBLES) * np.exp(2j * np.pi * steps / 2**0.5)
    second = np.sqrt(1 - steps / _TUMBLES) * np.exp(2j * np.pi * steps / 1.533751168755204)
    quaternions = np.column_stack([first.real, first.imag, second.real, -second.imag])
    turns = np.tile(np.eye(4), (_TUMBLES, 1, 1))
    turns[:, :3, :3] = Rotation.from_quat(quaternions).as_matrix()
    return turns
