"""The probability that a pose is right: a logistic model of its evidence."""

import math

from .evidence import Evidence

# Of each cue, with a viewpoint and without. benchmarks/locate_fit.py fits them on simulated scenes.
WEIGHTS = {
    "constant": (1.21, 5.46),
    "seen through": (-14.67, 0.0),
    "buried": (-2.44, 0.0),
    "not seen": (0.0, 0.0),
    "misfit": (-3.14, -5.97),
    "tilt": (0.0, 0.0),
    "left": (-4.58, -3.68),
    "astray": (0.0, 0.0),
    "runs on": (-3.67, -3.87),
    "outline met": (0.0, 2.73),
    "outline": (3.61, 5.03),
    "sunk": (-29.18, -37.0),
    "solid": (8.06, 1.13),
    "bent": (0.92, 2.56),
    "detail": (2.0, 2.0),
    "coverage": (0.0, 0.68),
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
        "left": e.left / e.claimed,
        "astray": math.sqrt(e.astray / e.claimed),
        "runs on": math.sqrt(e.runs_on / math.sqrt(e.claimed) + 0.03),
        "outline met": (e.rims_met + 2) / (e.rims + 4),
        "outline": math.log((e.rims_met + 1) / math.sqrt(e.points) + 0.5),
        "sunk": e.sunk,
        "solid": math.sqrt(e.least_spread),
        "bent": math.sqrt(e.middle_spread),
        "detail": min(math.log(e.claimed / e.tolerance**2) - 5.3, 0.0),
        "coverage": math.log(e.claimed / e.area),
    }
