"""The pose between two clouds that hold the very same points, which need not lie on a surface."""

import numpy as np

from ...geometry.kernel import Doubles
from ..surfaces.cloud import Cloud
from ..surfaces.surface import Surface
from ..surfaces.vectors import inverse, moved
from .candidate_rotations import FLIPS

_CLOSE = 0.3  # of the spacing. Another sample of the same surface is about 1.
_ROUNDING = 2e-4


def twin_pose(
    source: Surface, target: Surface, start: Doubles, rescale: bool = False
) -> Doubles | None:
    """Even a symmetric shape's sample has definite axes, so only their signs are in question."""
    if not isinstance(source.skin, Cloud) or not isinstance(target.skin, Cloud):
        return None
    poses, points, cloud = FLIPS @ start, source.skin.samples[:128], target.skin
    gaps = cloud.nearest(moved(points[:32], poses).reshape(-1, 3))[0]
    pose = poses[gaps.reshape(len(poses), -1).mean(axis=1).argmin()]
    for _ in range(3):
        at = moved(points, pose)
        gaps, partners = cloud.nearest(at)
        close = gaps <= 2 * np.median(gaps)
        pose = _motion(at[close], partners[close], rescale) @ pose
    gaps = cloud.nearest(moved(source.skin.samples[-256:], pose))[0]
    return pose if np.quantile(gaps, 0.75) <= _CLOSE * cloud.spacing else None


def are_twins(source: Surface, target: Surface, pose: Doubles) -> bool:
    """Whether each point of one cloud is a point of the other, but for rounding or jitter.

    Two revisions sampled with one seed have close points too, but neighbours are off alike.
    """
    if not isinstance(source.skin, Cloud) or not isinstance(target.skin, Cloud):
        return False
    if source.skin.even > target.skin.even:
        return are_twins(target, source, inverse(pose))
    at = moved(source.skin.samples, pose)
    gaps, partners = target.skin.nearest(at)
    if np.quantile(gaps, 0.75) > _CLOSE * target.skin.spacing:
        return False
    if gaps.max() <= _ROUNDING:
        return True
    offsets = at - partners
    alike = np.einsum("ij,ij->", offsets, offsets[source.skin.neighbours[:, 1]]) / (gaps @ gaps)
    return bool(alike < 0.15 and gaps.max() < 6 * np.median(gaps))


def _motion(points: Doubles, partners: Doubles, rescale: bool) -> Doubles:
    """Kabsch's motion from points to their partners."""
    here, there = points.mean(axis=0), partners.mean(axis=0)
    u, _, vt = np.linalg.svd((partners - there).T @ (points - here))
    motion = np.eye(4)
    motion[:3, :3] = u * [1, 1, np.sign(np.linalg.det(u @ vt))] @ vt
    if rescale and (spread := points.var(axis=0).sum()) and partners.var(axis=0).any():
        motion[:3, :3] *= (partners.var(axis=0).sum() / spread) ** 0.5
    motion[:3, 3] = there - motion[:3, :3] @ here
    return motion
