"""What meshes and clouds have in common, once they are ready to be measured against."""

from typing import NamedTuple, Protocol

import numpy as np

from ...geometry.kernel import Doubles, Indices

NO_FACES = np.empty(0, np.int32)


class Nearest(NamedTuple):
    """How each of n points lies to a surface."""

    distances: Doubles  # (n,)
    directions: Doubles  # (n, 3) unit vectors, from the surface to the point
    slack: Doubles  # (n,) how far the true surface may be from the one held, just there


class Samples(NamedTuple):
    points: Doubles  # (n, 3)
    weights: Doubles  # (n,) the share of the surface that each stands for
    faces: Indices = NO_FACES  # (n,) for a mesh

    def first(self, count: int) -> Samples:
        points = self.points[:count]
        return Samples(points, np.full(len(points), 1 / len(points)), self.faces[:count])


class Skin(Protocol):
    samples: Doubles  # (n, 3); any prefix of the first `even` is spread evenly
    even: int
    area: float
    noise: float  # standard deviation across the surface

    @property
    def normals(self) -> Doubles:
        """(n, 3), of either sign."""

    @property
    def slack(self) -> Doubles:
        """(n,) large where a normal is in doubt."""

    def closest(self, points: Doubles) -> Nearest: ...
