"""What meshes and clouds have in common, once they are ready to be measured against."""

from typing import NamedTuple, Protocol

from ...geometry.kernel import Doubles


class Nearest(NamedTuple):
    """How each of n points lies to a surface."""

    distances: Doubles  # (n,)
    directions: Doubles  # (n, 3) unit vectors, from the surface to the point
    slack: Doubles  # (n,) how far the true surface may be from the one held, just there


class Skin(Protocol):
    samples: Doubles  # (n, 3); any prefix of the first `even` is spread evenly
    normals: Doubles  # (n, 3), of either sign
    weights: Doubles  # (n,) the share of the surface that each stands for
    slack: Doubles  # (n,) large where a normal is in doubt
    even: int
    area: float
    noise: float  # standard deviation across the surface

    def closest(self, points: Doubles) -> Nearest: ...

    def leeway(self, directions: Doubles) -> Doubles:
        """How far the true surface may be from each of the first samples, in its direction."""
        ...
