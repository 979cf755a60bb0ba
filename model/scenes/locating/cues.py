"""The cues in a pose's evidence, and a logistic model of them that picks poses for a close look."""

import math

from .evidence import Evidence

# Of each cue, with a viewpoint and without. They were fitted on simulated scenes.
WEIGHTS = {
    "constant": (0.64, 1.43),
    "seen through": (-16.88, 0.0),
    "buried": (-2.14, 0.0),
    "not seen": (0.0, 0.0),
    "misfit": (-3.54, -12.14),
    "tilt": (0.0, -2.06),
    "object left": (-0.76, -0.22),
    "patch left": (-9.93, -17.25),
    "astray": (-0.46, -2.49),
    "runs on": (-0.96, -0.46),
    "outline met": (0.0, 0.0),
    "outline": (0.9, 0.0),
    "sunk": (-138.92, -89.17),
    "solid": (5.62, 5.66),
    "bent": (2.02, 3.45),
    "detail": (2.0, 2.54),
    "coverage": (0.83, 4.96),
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
