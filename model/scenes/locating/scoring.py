"""The probability of each instance, by its own odds and by the other fits in the scan.

From one side, a near twin of a model may look just like it. Other copies in the scan show other
sides, so those that fit confirm the model, and those that only nearly fit betray the twin.
And where other models fit well, the scan is more likely to be of things in the collection.
"""

import math

import numpy as np
from scipy.special import expit

from ...geometry.kernel import Doubles
from .cues import rough_odds
from .scene import Scene
from .search import Found, choose

# Of each column of `terms`. benchmarks/locate_fit.py fits them on simulated scenes.
WEIGHTS = (-0.56, 0.76, 0.13, 0.59, -0.91, 1.67)
_USUAL_MODELS, _MOST_MODELS = 8, 13  # in the scenes of the fit
_LENIENCE = 4.0  # in log odds: a pose that the cues find so unlikely still looks half alike


def scored(pool: list[Found], scene: Scene, models: int) -> list[tuple[float, Found]]:
    """Best first."""
    chosen = choose(pool, len(scene.foreground.objects))
    scores = expit(terms(chosen, scene.blind) @ WEIGHTS + prior(models)).tolist()
    return sorted(zip(scores, chosen, strict=True), key=lambda pair: -pair[0])


def prior(models: int) -> float:
    """The more models are looked for, the less likely each is to be there."""
    return -math.log(min(max(models, 3), _MOST_MODELS) / _USUAL_MODELS)


def terms(chosen: list[Found], blind: bool) -> Doubles:
    """A row for each pose. Another pose counts by how much it looks like its model at a glance."""
    odds, models = np.array([f.odds for f in chosen]), np.array([f.model for f in chosen])
    rough = np.array([rough_odds(found.candidate.evidence, blind) for found in chosen])
    alike, unrelated = expit(rough + _LENIENCE), models[:, None] != models
    copies = ~unrelated & ~np.eye(len(chosen), dtype=bool)
    of_copies = copies @ (alike * odds.clip(-4, 4)) / (copies @ alike + 1)
    near_misses = np.log1p(copies @ (alike * expit(-odds)))
    others_fit = (unrelated @ (alike * expit(odds)) + 0.5) / (unrelated @ alike + 1)
    return np.column_stack([np.ones(len(odds)), odds, rough, of_copies, near_misses, others_fit])
