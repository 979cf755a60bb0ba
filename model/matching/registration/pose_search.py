"""Finding the pose that lays one surface on another: many rough tries, then a few exact ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...geometry.kernel import Doubles
from ..fit import Fit, measure_fit
from ..surfaces.surface import Surface
from ..surfaces.vectors import inverse, moved, scale_of
from ..survey import Side
from ..tolerances import Tolerance
from .candidate_rotations import FLIPS, axis_turns, free_axes, spins
from .icp import refine, refine_on_flats, settle
from .identical_clouds import twin_pose
from .point_pairs import matched_poses

_GLANCE = 256  # samples that show whether a pose deserves a full measurement
_PROMISING = 0.8  # the agreement at a glance that does
_OFFSET = 0.008  # or the median distance that does, as for a part that is oversize all round
_MATCHING = 0.96  # the agreement that does, where only a match is of use
_WITNESSES = 24
_NO_GAIN = 0.1
_MANY_POSES = 64
_ROUGH_POSE = 0.004  # the mean distance of a right pose that is not yet refined
_EXACT, _ON_AXES = 3e-5, 0.005  # mean distances
_INEXACT = 0.3  # of the tolerance
_ROUGH_ERROR = 0.008  # the mean distance that the field may show for a true match
_NO_POINTS = np.empty((0, 3))


@dataclass(frozen=True)
class Registration:
    """Each search begins with a pose that only scales and mirrors, and keeps that handedness."""

    source: Surface
    target: Surface
    tolerance: Tolerance | None  # in the target's frame
    hasty: bool = False  # give up on a pose as soon as it cannot be a match
    rescale: bool = False
    retries: int = 4  # further poses, for a fit that is nearly a match
    unrelated: float = np.inf  # a rough mean distance, from which a pose is not worth refining

    @property
    def is_thorough(self) -> bool:
        return not self.hasty and self.unrelated == np.inf

    def whole(self, start: Doubles) -> Fit | Doubles:
        """For two whole shapes, whose centroids and axes therefore agree.

        Where there is no hope of what is looked for, it gives only a rough pose.
        """
        if (twin := twin_pose(self.source, self.target, start, self.rescale)) is not None:
            return self.measured(twin)
        if (fit := self._on_axes(FLIPS @ start)) is not None:
            return fit
        most = _ROUGH_ERROR + self._tolerance(start) if self.hasty else self.unrelated
        poses, misfit = self.shortlist(axis_turns(self.target.spread) @ start, hopeless=1.5 * most)
        return poses[0] if misfit > most else self._best_of(poses, whole=True)

    def piece(self, start: Doubles) -> Fit | None:
        """For a source that may be any piece of the target."""
        poses = self._piece_poses(start)
        return self._best_of(poses, whole=False) if len(poses) else None

    def piece_misfit(self, start: Doubles) -> float:
        """The mean distance in the best pose that `piece` would begin with."""
        samples, poses = self.source.skin.samples, self._piece_poses(start)[:6]
        if not len(poses):
            return np.inf
        pose = poses[_misfits(samples[:128], poses, self.target).argmin()]
        pose = refine(samples[:192], self.target.skin, pose, np.array([1e-3]), 2, False)
        return float(self.target.skin.distances(moved(samples[:512], pose)).mean())

    def _piece_poses(self, start: Doubles) -> Doubles:
        target = self.target
        poses = matched_poses(self.source.skin, target.pairs, target.field, start)[:96]
        return self.shortlist(poses)[0] if len(poses) else poses

    def swapped(self, scale: float) -> Self:
        """For the target to move, where the source has that scale in its frame."""
        tolerance = self.tolerance and self.tolerance.times(1 / scale)
        return replace(self, source=self.target, target=self.source, tolerance=tolerance)

    def measured(self, pose: Doubles, count: int | None = None) -> Fit:
        return measure_fit(self.source, self.target, pose, self.tolerance, count)

    def _tolerance(self, pose: Doubles) -> float:
        default = Tolerance.default
        return (self.tolerance or default(self.source, self.target, scale_of(pose))).distance

    def _on_axes(self, poses: Doubles) -> Fit | None:
        """The axes of a shape and of its copy mostly agree so well that no search is needed."""
        misfits = _misfits(self.source.skin.samples[:24], poses, self.target) / 24
        poses, least = poses[misfits.argsort()], misfits.min()
        if least < _EXACT:
            fit = self.measured(poses[0])
            if fit.matches and fit.source.excess.max() < _INEXACT:
                return fit
        elif least < _ON_AXES and self.source.kind == self.target.kind == "mesh":
            # Exact moments align two tessellations better than their facets do.
            promising = self.measured(poses[0], _GLANCE).source.coverage > _MATCHING
            if promising and (fit := self.measured(poses[0])).matches:
                return fit
        if least < _ON_AXES:
            fit = self._best_of(poses[: np.count_nonzero(misfits < 3 * _ON_AXES)], whole=True)
            # With one free axis, its spins have been tried.
            settled = fit.source.agreement > _PROMISING and len(free_axes(self.target.spread)) < 2
            if fit.matches or settled:
                return fit
        return None

    def shortlist(self, poses: Doubles, hopeless: float = np.inf) -> tuple[Doubles, float]:
        """Roughly refined: the distinct poses that fit about as well as the best, and how well."""
        samples, field = self.source.skin.samples, self.target.field
        for keep, count, steps in ((192, 32, 0), (48, 48, 4), (0, 160, 5)):
            if len(poses) > keep:
                misfits = settle(samples[:count], field, poses, steps)
                poses = poses[misfits.argsort()[: keep or None]]
                if steps and misfits.min() > hopeless:
                    return poses, float(misfits.min())
        poses = poses[: np.count_nonzero(misfits <= 1.5 * misfits.min() + 0.001)]
        marks = moved(samples[:8], poses).reshape(len(poses), -1)
        alike = np.abs(marks[:, None] - marks).max(axis=2) < 0.02
        return poses[~np.tril(alike, -1).any(axis=1)], float(misfits.min())

    def _best_of(self, poses: Doubles, whole: bool) -> Fit:
        """Refine the likeliest pose. Where that almost fits, the points that do not pick the next.

        The poses of a nearly symmetric part differ only at a few points, which a small sample
        would miss.
        """
        if whole and len(poses) > 1:  # the field is too coarse to choose between them
            misfits = _misfits(self.source.skin.samples[:32], poses[:6], self.target)
            poses = np.concatenate([poses[misfits.argsort()], poses[6:]])
        best = fit = self._polished(poses[0], _NO_POINTS)
        others, ours, theirs = poses[1:], _NO_POINTS, _NO_POINTS
        two_way = whole and self.source.kind == self.target.kind
        for attempt in range(self.retries):
            differs = best.source.differs.any() or (two_way and best.target.differs.any())
            # Two meshes that agree only just may agree exactly the other way up.
            inexact = two_way and self.source.kind == "mesh" and best.source.excess.max() > _INEXACT
            if not (differs or (inexact and attempt < 2)):
                break
            if best.source.agreement < (0.4 if self.is_thorough else _PROMISING):
                break
            if attempt == 0 and differs and best.source.agreement >= _PROMISING:
                turns = [spins(axis, 120) @ best.pose for axis in free_axes(self.target.spread)]
                others = np.concatenate([others, *(turn[1:] for turn in turns)])
            if not len(others):
                break
            ours = np.concatenate([ours, _witnesses(fit.source)])
            if len(others) > _MANY_POSES and fit.source.differs.any():
                rough = _misfits(ours[:: len(ours) // 6 + 1], others, self.target)
                others = others[rough.argsort()[:_MANY_POSES]]
            probes = np.concatenate([ours, fit.source.points[:12]])
            misfits = _misfits(probes, others, self.target)
            now = _misfits(probes, best.pose[None], self.target)[0]
            if misfits.min() > max(0.7 * now, _ROUGH_POSE * len(probes)):
                break  # no other pose brings them home
            if two_way and not fit.source.differs.any():
                theirs = np.concatenate([theirs, _witnesses(fit.target)])
                misfits += _misfits(theirs, inverse(others), self.source)
            order = misfits.argsort()[:32]
            fit, others = self._polished(others[order[0]], ours), others[order[1:]]
            gain = 1 - badness(fit, two_way)[2] / (badness(best, two_way)[2] + 1e-30)
            best = min(best, fit, key=lambda f: badness(f, two_way))
            if abs(gain) < _NO_GAIN and (attempt or best.source.coverage < _PROMISING):
                break  # it is as far off in one pose as in another
        return best

    def _polished(self, pose: Doubles, witnesses: Doubles) -> Fit:
        source, target, scale = self.source, self.target, scale_of(pose)
        samples, skin, rescale = source.skin.samples, target.skin, self.rescale
        least = self._tolerance(pose) / 3
        softness = least + scale * source.skin.slack * (source.kind == "mesh")
        if len(witnesses):
            points = np.concatenate([witnesses, samples[:64]])
            pose = refine(points, skin, pose, np.full(len(points), 0.01), 5, rescale)
        pose = refine(samples[:192], skin, pose, softness[:192], 8, rescale)
        glance = self.measured(pose, _GLANCE)
        offset = float(np.median(glance.source.distances))
        promising = glance.source.agreement >= (_PROMISING if self.is_thorough else _MATCHING)
        if not (promising or (self.is_thorough and offset < _OFFSET)):
            return self._or_on_flats(glance, softness)
        if glance.source.distances.max() > 0.1 * least:
            count = 768 if target.kind == "mesh" else 4096
            if source.kind == "cloud" and self.is_thorough and (source.is_dense or offset > least):
                count = 10_000  # an offset all round is centred only as well as the sample is even
            pose = refine(samples[:count], skin, pose, softness[:count], 6, rescale)
        return self._or_on_flats(self.measured(pose), softness)

    def _or_on_flats(self, fit: Fit, softness: Doubles) -> Fit:
        """A mesh that is mostly coarse facets may match only when its flat faces align it."""
        skin, least = self.source.skin, fit.tolerance.distance
        if fit.matches or fit.source.coverage < _PROMISING or self.source.kind == "cloud":
            return fit
        sag = max(np.median(skin.slack), np.median(self.target.skin.slack))
        if sag < least:
            return fit
        pose = refine_on_flats(skin.samples[:512], self.target.skin, fit.pose, softness[:512])
        if self.measured(pose, _GLANCE).source.coverage < _MATCHING:
            return fit
        other = self.measured(pose)
        return other if other.matches else fit


def badness(fit: Fit, whole: bool = False) -> tuple[bool, bool, float]:
    """A sort key for fits of the same two surfaces."""
    sides = (fit.source, fit.target) if whole else (fit.source,)
    misfit = sum(float(side.weights @ side.distances.clip(0, 0.02)) for side in sides)
    misfit += 0.02 * sum(float(side.weights @ side.differs) for side in sides)
    return not fit.matches, not fit.source.lies_on, misfit


def _witnesses(side: Side) -> Doubles:
    """The points that are farthest off the other surface."""
    excess = side.excess * side.differs if side.differs.any() else side.excess
    off = np.flatnonzero(excess > excess.max() / 3)
    return side.points[off[:: len(off) // _WITNESSES + 1]]


def _misfits(points: Doubles, poses: Doubles, surface: Surface) -> Doubles:
    distances = surface.skin.distances(moved(points, poses).reshape(-1, 3))
    return distances.reshape(len(poses), -1).sum(axis=1)
