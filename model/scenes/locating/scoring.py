"""The probability of each instance, by its own odds and by its model's fits elsewhere in the scan.

From one side, a near twin of a model may look just like it. Other copies in the scan show other
sides, so those that fit confirm the model, and those that only nearly fit betray the twin.
"""

import math

import numpy as np
from scipy.special import expit

from ...geometry.kernel import Doubles
from .cues import rough_odds
from .scene import Scene
from .search import Found, choose

# Of each column of `terms`. benchmarks/locate_fit.py fits them on simulated scenes.
WEIGHTS = (-0.29, 0.82, 0.13, 0.22, -2.13)
_USUAL_MODELS = 8


def scored(pool: list[Found], scene: Scene, models: int) -> list[tuple[float, Found]]:
    """Best first."""
    chosen = choose(pool, len(scene.foreground.objects))
    scores = expit(terms(chosen, scene.blind) @ WEIGHTS + prior(models)).tolist()
    return sorted(zip(scores, chosen, strict=True), key=lambda pair: -pair[0])


def prior(models: int) -> float:
    """The more models are looked for, the less likely each is to be there."""
    return -math.log(min(max(models, 3), 32) / _USUAL_MODELS)


def terms(chosen: list[Found], blind: bool) -> Doubles:
    """For each: 1, its odds, and of its model's other poses the best, the fits and near misses."""
    odds, models = np.array([f.odds for f in chosen]), np.array([f.model for f in chosen])
    alike = expit([rough_odds(found.candidate.evidence, blind) for found in chosen])
    others = (models[:, None] == models) & ~np.eye(len(chosen), dtype=bool)
    best = (others * odds).max(axis=1, initial=0).clip(0, 6)
    fits, misses = others @ expit(odds - 1), others @ (alike * -odds.clip(-4, 0))
    return np.column_stack([np.ones(len(odds)), odds, best, np.log1p(fits), np.log1p(misses)])
