"""Finding the pose that lays one surface on another: many rough tries, then a few exact ones."""

from dataclasses import dataclass

import numpy as np

from ..geometry.kernel import Doubles
from .fit import Fit, default_tolerance, measure_fit, scale_of
from .pairs import matched_poses
from .refining import refine, settle
from .surface import Surface
from .turns import axis_turns, free_axes, spins
from .vectors import moved

_GLANCE = 256  # samples that show whether a pose deserves a full measurement
_PROMISING = 0.8  # the coverage at a glance that does
_WITNESSES = 24
_RETRIES = 4


@dataclass(frozen=True)
class Registration:
    """Each search begins with a pose that only scales and mirrors, and keeps that handedness."""

    source: Surface
    target: Surface
    tolerance: float | None  # in the target's frame
    rescale: bool = False

    def whole(self, start: Doubles) -> Fit:
        """For two whole shapes, whose centroids and axes therefore agree."""
        poses = axis_turns(self.target.spread) @ start
        return self._best_of(self._shortlist(poses), whole=True)

    def piece(self, start: Doubles) -> Fit | None:
        """For a source that may be any piece of the target."""
        target = self.target
        poses = matched_poses(self.source.skin, target.pairs, target.field, start)[:96]
        return self._best_of(self._shortlist(poses), whole=False) if len(poses) else None

    def measured(self, pose: Doubles, count: int | None = None) -> Fit:
        return measure_fit(self.source, self.target, pose, self.tolerance, count)

    def _shortlist(self, poses: Doubles) -> Doubles:
        """The distinct poses that fit about as well as the best, once roughly refined."""
        samples, field = self.source.skin.samples, self.target.field
        for keep, count, steps in ((192, 32, 0), (48, 48, 4), (0, 160, 5)):
            if len(poses) > keep:
                misfits = settle(samples[:count], field, poses, steps)
                poses = poses[misfits.argsort()[: keep or None]]
        poses = poses[: np.count_nonzero(misfits <= 1.5 * misfits.min() + 0.001)]
        marks = moved(samples[:8], poses).reshape(len(poses), -1)
        alike = np.abs(marks[:, None] - marks).max(axis=2) < 0.02
        return poses[~np.tril(alike, -1).any(axis=1)]

    def _best_of(self, poses: Doubles, whole: bool) -> Fit:
        """Refine the likeliest pose. Where that almost fits, the points that do not pick the next.

        The poses of a nearly symmetric part differ only at a few points, which a small sample
        would miss.
        """
        best = fit = self._polished(poses[0], np.empty((0, 3)))
        others, witnesses = poses[1:], np.empty((0, 3))
        for attempt in range(_RETRIES):
            if best.matches or (best.source.lies_on and not whole):
                break
            if best.source.coverage < (0.5 if whole else 0.7):
                break
            witnesses = np.concatenate([witnesses, _witnesses(fit)])
            if attempt == 0 and best.source.coverage >= _PROMISING:
                turns = [spins(axis, 90) @ best.pose for axis in free_axes(self.target.spread)]
                others = np.concatenate([others, *(turn[1:] for turn in turns)])
            if not len(others) or not len(witnesses):
                break
            misfits = self._misfits(np.concatenate([witnesses, fit.source.points[:12]]), others)
            order = misfits.argsort()[:32]
            fit, others = self._polished(others[order[0]], witnesses), others[order[1:]]
            best = min(best, fit, key=lambda f: badness(f, whole))
        return best

    def _misfits(self, points: Doubles, poses: Doubles) -> Doubles:
        distances = self.target.skin.closest(moved(points, poses).reshape(-1, 3)).distances
        return distances.reshape(len(poses), -1).mean(axis=1)

    def _polished(self, pose: Doubles, witnesses: Doubles) -> Fit:
        source, target = self.source, self.target
        softness = (self.tolerance or default_tolerance(source, target, scale_of(pose))) / 3
        if len(witnesses):
            points = np.concatenate([witnesses, source.skin.samples[:64]])
            pose = refine(points, target.skin, pose, 0.01, 5, self.rescale)
        pose = refine(source.skin.samples[:192], target.skin, pose, softness, 8, self.rescale)
        glance = self.measured(pose, _GLANCE)
        if glance.source.coverage < _PROMISING:
            return glance
        if glance.source.distances.max() > 0.1 * softness:
            pose = refine(source.skin.samples[:768], target.skin, pose, softness, 6, self.rescale)
        return self.measured(pose)


def badness(fit: Fit, whole: bool = False) -> tuple[bool, bool, float]:
    """A sort key for fits of the same two surfaces."""
    sides = (fit.source, fit.target) if whole else (fit.source,)
    misfit = sum(float(side.weights @ side.distances.clip(0, 0.02)) for side in sides)
    return not fit.matches, not fit.source.lies_on, misfit


def _witnesses(fit: Fit) -> Doubles:
    """Source points that are well off the target."""
    excess = fit.source.excess
    off = np.flatnonzero(excess > max(1, excess.max() / 4))
    return fit.source.points[off[:: len(off) // _WITNESSES + 1]]
