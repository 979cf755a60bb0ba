"""The cues in a pose's evidence, and a logistic model of them that picks poses for a close look."""

import math

from .evidence import Evidence

# Of each cue, with a viewpoint and without. They were fitted on simulated scenes.
WEIGHTS = {
    "constant": (0.08, 0.86),
    "seen through": (-16.35, 0.0),
    "buried": (-1.88, 0.0),
    "not seen": (0.0, 0.0),
    "misfit": (-2.13, -9.31),
    "tilt": (0.0, -0.39),
    "object left": (-0.5, 0.0),
    "patch left": (-8.81, -13.04),
    "astray": (0.0, -2.94),
    "runs on": (-1.64, -1.08),
    "outline met": (0.78, 0.0),
    "outline": (0.81, 0.0),
    "sunk": (-120.54, -76.3),
    "solid": (4.41, 5.17),
    "bent": (1.68, 1.61),
    "detail": (2.0, 2.25),
    "coverage": (0.7, 2.7),
}


def rough_odds(evidence: Evidence, blind: bool) -> float:
    """The log odds that the pose is right."""
    return sum(WEIGHTS[name][blind] * cue for name, cue in cues(evidence).items())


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
