"""How far apart two surfaces may be and still count as one. Lengths are shares of a size."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..geometry.kernel import Doubles
from .surfaces.mesh import Mesh
from .surfaces.surface import Surface

MAX_NOISE = 0.01
SIGMAS = 3.5
NOISE_IN_WALL = 0.25  # the most noise, in walls, through which a scan shows their thickness
_MOST_SCALED = 0.01
# Shares of the smaller shape's size, and of the thickness of its walls.
_EXACT_SIZE, _EXACT_WALL = 0.0004, 0.02  # for two meshes
_SCAN_SIZE, _SCAN_WALL = 0.0025, 0.04
_SLENDER_SIZE, _LEAST_SPREAD = 0.001, 0.15  # two clouds show no walls, so their spread serves


class Tolerance(NamedTuple):
    """In the target's frame. One that was asked for has only a `base`."""

    base: float
    noise: float = 0.0  # a standard deviation
    wall_share: float = 0.0  # of a wall's thickness, which lowers the base where that is thin
    floor: float = 0.0  # for rounding, below which no wall lowers it
    of_sensor: bool = False  # the noise is a depth sensor's, which is smooth and has long tails

    @classmethod
    def default(cls, source: Surface, target: Surface, scale: float) -> Self:
        noise = min(math.hypot(source.skin.noise * scale, target.skin.noise), MAX_NOISE)
        size, floor = min(scale, 1), source.precision * scale + target.precision
        sized = (source.skin, scale), (target.skin, 1)
        walls = [skin.wall * factor for skin, factor in sized if isinstance(skin, Mesh)]
        if not walls:
            slender = _LEAST_SPREAD * max(source.spread[2], target.spread[2])
            return cls(size * min(max(slender, _SLENDER_SIZE), _SCAN_SIZE), noise, 0.0, floor)
        most, share = (_EXACT_SIZE, _EXACT_WALL) if len(walls) == 2 else (_SCAN_SIZE, _SCAN_WALL)
        return cls(max(min(most * size, share * min(walls)), floor), noise, share, floor)

    def for_scaled_copy(self, default: Self, shrinking: float) -> Self:
        """One that was asked for holds at both sizes, or shrinking would make any part fit."""
        both = min(self.base * min(shrinking, 1), _MOST_SCALED)
        return self._replace(base=min(self.base, max(both, default.distance)))

    @property
    def is_default(self) -> bool:
        return self.floor > 0

    @property
    def distance(self) -> float:
        return math.hypot(self.base, SIGMAS * self.noise)

    def at_walls(self, walls: Doubles) -> Doubles:
        return np.hypot((self.wall_share * walls).clip(self.floor, self.base), SIGMAS * self.noise)

    def times(self, factor: float) -> Self:
        return self._replace(
            base=self.base * factor, noise=self.noise * factor, floor=self.floor * factor
        )
