"""Generated shapes of no class. They teach the embedding, and what is unfamiliar."""

from numpy.random import Generator

from ....model.geometry.kernel import Doubles
from ..augmentation import unit_sphere
from . import creatures, machine_parts, natural

UP = 2


def relatives(rng: Generator, count: int) -> tuple[list[Doubles], float]:
    """Clouds in the unit sphere that should embed alike, and how much oftener they are scanned."""
    kind = rng.random()
    if kind < 0.3:
        family = creatures.family(rng)
        return [creatures.member(family, rng) for _ in range(count)], 0.3
    if kind < 0.66:
        points, scanned = machine_parts.part(rng), 0.7
    elif kind < 0.96:
        points, scanned = natural.small_object(rng), 3.5
    else:
        points, scanned = natural.terrain(rng), 0
    return [unit_sphere(points)[0]] * count, scanned
