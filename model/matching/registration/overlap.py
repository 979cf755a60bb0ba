"""Two views of one thing, each of which holds some that the other lacks."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles
from ..surfaces.surface import Surface
from ..surfaces.tables import without_tables
from ..surfaces.vectors import inverse, moved, scale_of
from ..tolerances import Tolerance
from .icp import refine, settle
from .point_pairs import matched_poses
from .pose_search import Registration

_LEAST = 0.25  # of the source
_PROBES, _POSES = 512, 10
_REACH = 0.08  # of the size: a point that is this close above the other view contradicts it
_MOST_CONFLICT = 0.08  # of the points that agree
_LEAST_RELIEF = 0.02  # a plane or a cylinder overlaps anything that has one


class Evidence(NamedTuple):
    agreeing: float  # the share of the source that lies on the target
    conflicting: float  # the share that lies over it, and off it
    relief: float  # the least share of the agreeing normals that lies along any direction

    @classmethod
    def of(cls, source: Surface, target: Surface, pose: Doubles, tolerance: float) -> Self:
        at = moved(source.skin.samples[:_PROBES], pose)
        distances, directions, slack = target.skin.covering(at)
        normals = target.skin.normals_near(at)
        own = source.skin.normals[:_PROBES] @ pose[:3, :3].T / scale_of(pose)
        near = distances <= tolerance + slack
        agree = near & (np.abs(np.einsum("ij,ij->i", own, normals)) > 0.8)
        above = _are_above(directions, normals)
        scatter = normals[agree].T @ normals[agree] / max(agree.sum(), 1)
        conflicting = float((above & ~near & (distances < _REACH)).mean())
        return cls(float(agree.mean()), conflicting, float(np.linalg.eigvalsh(scatter)[0]))

    @property
    def overlap(self) -> float:
        """The agreeing share, or 0 where chance could have made it."""
        return self.agreeing if self.is_consistent and self.relief >= _LEAST_RELIEF else 0.0

    @property
    def is_consistent(self) -> bool:
        return self.agreeing >= _LEAST and self.conflicting <= _MOST_CONFLICT * self.agreeing

    @property
    def score(self) -> float:
        return self.agreeing - 3 * self.conflicting


def overlapping(search: Registration, start: Doubles) -> tuple[Doubles, float] | None:
    """The pose and the share of the source that overlaps, if the evidence bears one out.

    A table fits a table in any pose, so what stands on it is aligned first.
    """
    source, target = search.source, search.target
    tolerance = search.tolerance or Tolerance.default(source, target, scale_of(start))
    for ours, theirs in zip(without_tables(source)[:1], without_tables(target), strict=False):
        into, out = _between(source, ours), _between(theirs, target)
        scale = scale_of(start) / scale_of(into) / scale_of(out)
        parts = replace(search, source=ours, target=theirs)
        distance = tolerance.distance / scale_of(out)
        poses = _poses(parts, np.diag([scale, scale, scale, 1.0]), distance)
        # What the two show of the part may leave it free to tilt, and the table does not.
        poses = [_refined(search, out @ pose @ into, tolerance.distance) for pose in poses[:4]]
        found = [
            (Evidence.of(ours, theirs, inverse(out) @ pose @ inverse(into), distance), pose)
            for pose in poses
            if Evidence.of(source, target, pose, tolerance.distance).score > _LEAST
        ]
        if found and (best := max(found, key=lambda pair: pair[0].score))[0].is_consistent:
            return best[1], Evidence.of(source, target, best[1], tolerance.distance).agreeing
    for pose in _poses(search, start, tolerance.distance)[:1]:
        if share := Evidence.of(source, target, pose, tolerance.distance).overlap:
            return pose, share
    return None


def _poses(search: Registration, start: Doubles, tolerance: float) -> list[Doubles]:
    """Refined, and best first."""
    source, target = search.source, search.target
    poses = matched_poses(source.skin, target.pairs, target.field, start, _LEAST)[:96]
    poses = poses[settle(source.skin.samples[:160], target.field, poses, 0).argsort()]
    marks = moved(source.skin.samples[:8], poses).reshape(len(poses), 24)
    alike = np.abs(marks[:, None] - marks).max(axis=2, initial=0) < 0.06
    distinct = poses[~np.tril(alike, -1).any(axis=1)][:_POSES]
    refined = [_refined(search, pose, tolerance, 192) for pose in distinct]
    return sorted(refined, key=lambda pose: -Evidence.of(source, target, pose, tolerance).score)


def _refined(search: Registration, pose: Doubles, tolerance: float, count: int = 1024) -> Doubles:
    """On the points that lie close above the target. Those beyond its edge would drag it."""
    points, skin = search.source.skin.samples[:count], search.target.skin
    for reach in (max(0.03, 1.5 * tolerance), max(0.015, tolerance), 2 * tolerance, tolerance):
        at = moved(points, pose)
        distances, directions, _ = skin.closest(at)
        near = points[(distances < reach) & _are_above(directions, skin.normals_near(at))]
        if len(near) >= 12:
            pose = refine(near, skin, pose, np.full(len(near), reach / 3), 4, False, strict=True)
    return pose


def _are_above(directions: Doubles, normals: Doubles) -> np.ndarray:
    return np.asarray(np.abs(np.einsum("ij,ij->i", directions, normals)) > 0.85)


def _between(one: Surface, other: Surface) -> Doubles:
    """From one frame to another, of two surfaces of one file."""
    return inverse(other.placement) @ one.placement
