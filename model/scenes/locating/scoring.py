"""The probability that a pose is right: a logistic model of its evidence."""

import math

from .evidence import Evidence

# Of each cue, with a viewpoint and without. benchmarks/locate_fit.py fits them on simulated scenes.
WEIGHTS = {
    "constant": (2.32, 1.83),
    "seen through": (-19.34, 0.0),
    "buried": (-2.19, 0.0),
    "not seen": (-1.21, 0.0),
    "misfit": (-4.52, -8.25),
    "tilt": (0.0, 0.0),
    "object left": (-0.32, 0.0),
    "patch left": (-17.14, -20.21),
    "astray": (0.0, -0.02),
    "runs on": (-0.93, -0.24),
    "outline met": (2.32, 0.0),
    "outline": (1.47, 0.0),
    "sunk": (-26.66, -51.76),
    "solid": (8.0, 5.29),
    "bent": (0.0, 0.0),
    "detail": (2.0, 2.0),
    "coverage": (1.28, 2.54),
}
_USUAL_MODELS = 8


def probability(evidence: Evidence, blind: bool, models: int) -> float:
    """The more models are looked for, the less likely each is to be there."""
    odds = sum(WEIGHTS[name][blind] * cue for name, cue in cues(evidence).items())
    odds -= math.log(min(max(models, 3), 32) / _USUAL_MODELS)
    return 1 / (1 + math.exp(min(-odds, 100)))


def cues(e: Evidence) -> dict[str, float]:
    """None of them depends on the scan's unit, and few on its resolution."""
    read = e.seen + e.seen_through + 1e-3
    return {
        "constant": 1.0,
        "seen through": math.sqrt(e.seen_through / read + 0.005),
        "buried": e.buried / (read + e.buried),
        "not seen": 1 - e.visible,
        "misfit": math.sqrt(e.misfit / e.claimed),
        "tilt": math.sqrt(max(e.tilt, 0) / e.claimed),
        # An object that is nearly all left is more likely a fault of the split.
        "object left": min(e.objects_left, 1.1 - e.objects_left),
        "patch left": e.patches_left,
        "astray": math.sqrt(e.astray / e.claimed),
        "runs on": math.sqrt(e.runs_on / math.sqrt(e.claimed) + 0.03),
        "outline met": (e.rims_met + 2) / (e.rims + 4),
        "outline": math.log((e.rims_met + 1) / math.sqrt(e.points) + 0.5),
        "sunk": e.sunk,
        "solid": math.sqrt(e.least_spread),
        "bent": math.sqrt(e.middle_spread),
        "detail": min(math.log(e.claimed / e.tolerance**2) - 5.3, 0.0),
        "coverage": min(math.log(e.claimed / e.area) + 1.8, 0.0),
    }
