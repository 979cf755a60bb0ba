"""Laying a revision on the faces that did not change, where a best fit would split the change."""

import numpy as np
from numpy.typing import NDArray

from ...geometry.kernel import Doubles
from ..fit import Fit
from ..surfaces.distance_query import Skin
from ..surfaces.grid import cells
from ..surfaces.vectors import inverse, moved
from .candidate_rotations import FLIPS
from .icp import refine
from .pose_search import Registration

_POINTS = 1000
_OFF, _ON, _SHIFTS = 96, 160, 6  # samples that judge a shift, and shifts that are tried
_RELATED = 0.2  # the least agreement of a revision
# A part that is oversize all round can be shifted until half of it fits.
_UNCHANGED = 0.56
_GAIN = 0.004  # of the samples


def on_unchanged(search: Registration, fit: Fit) -> Fit:
    """Until it slides into place, a revision's outline may fit as well turned over."""
    if fit.source.agreement < _RELATED or not fit.source.differs.any():
        return fit
    samples, skin, tolerance = (
        search.source.skin.samples,
        search.target.skin,
        fit.tolerance.distance,
    )
    # A mesh's last samples are drawn by face, so its holes and bosses weigh more than their area.
    points = samples[:: -(len(samples) // _POINTS + 1)]
    poses = FLIPS @ fit.pose
    misfits = skin.distances(moved(samples[:48], poses).reshape(-1, 3)).reshape(4, -1).mean(axis=1)
    soft = np.full(len(samples[:128]), tolerance)
    turned = poses[1:][misfits[1:] < 2 * misfits[0] + 0.01] if search.is_thorough else poses[:0]
    starts = [fit.pose, *(refine(samples[:128], skin, pose, soft, 6, False) for pose in turned)]
    share, pose = max(
        (_slid(search, points, each, tolerance) for each in starts), key=lambda p: p[0]
    )
    if share < _fits(moved(points, fit.pose), skin, tolerance).mean() + _GAIN:
        return fit
    slid = search.measured(pose)
    return slid if slid.source.coverage >= _UNCHANGED else fit


def _slid(
    search: Registration, points: Doubles, pose: Doubles, tolerance: float
) -> tuple[float, Doubles]:
    """Moved along up to three directions, by the samples' offsets, and the share that fits."""
    pose, skin = pose.copy(), search.target.skin
    on = _fits(moved(points, pose), skin, tolerance)
    for _ in range(3):
        at = moved(points, pose)
        off, rest = _spread(at[~on], _OFF), _spread(at[on], _ON)
        # A face that lies inside a thin part is nearest to the wrong one, and its partner is not.
        theirs = moved(skin.samples[:_POINTS], inverse(pose))
        back = -_usual_shifts(theirs, search.source.skin, tolerance) @ pose[:3, :3].T
        shifts = np.concatenate([_usual_shifts(at[~on], skin, tolerance), back])
        probes = np.concatenate([off, rest])
        landed = _fits((probes + shifts[:, None]).reshape(-1, 3), skin, tolerance)
        landed = landed.reshape(len(shifts), len(probes))
        gains = landed[:, : len(off)].sum(axis=1) * (1 - on.mean()) / max(len(off), 1)
        gains -= (~landed[:, len(off) :]).sum(axis=1) * on.mean() / max(len(rest), 1)
        if gains.max(initial=0) < _GAIN:
            break
        pose[:3, 3] += shifts[gains.argmax()]
        on = _fits(moved(points, pose), skin, tolerance)
    if len(kept := _spread(points[on], 512)) >= 16:
        pose = refine(kept, skin, pose, np.full(len(kept), tolerance / 3), 4, False, strict=True)
    return float(_fits(moved(points, pose), skin, tolerance).mean()), pose


def _usual_shifts(points: Doubles, skin: Skin, tolerance: float) -> Doubles:
    """The commonest ways from the points to the surface. A face that moved has one for all."""
    distances, directions, _ = skin.closest(points)
    shifts = (-distances[:, None] * directions)[distances > tolerance]
    cell, counts = cells(shifts, max(tolerance, 0.002))
    sums = np.column_stack([np.bincount(cell, axis) for axis in shifts.T])
    return np.asarray(sums / counts[:, None])[np.argsort(-counts)[:_SHIFTS]]


def _fits(points: Doubles, skin: Skin, tolerance: float) -> NDArray[np.bool_]:
    distances, _, slack = skin.closest(points)
    return distances <= tolerance + slack


def _spread(points: Doubles, count: int) -> Doubles:
    return points[:: len(points) // count + 1]
