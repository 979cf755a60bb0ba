"""Laying a revision on the faces that did not change, where a best fit would split the change."""

import numpy as np

from ...geometry.kernel import Doubles
from ..fit import Fit
from ..surfaces.vectors import moved
from .icp import refine
from .pose_search import Registration

_OFF, _ON, _SHIFTS = 96, 160, 16  # samples that judge a shift, and shifts that are tried
_RELATED = 0.2  # the least agreement of a revision
# A part that is oversize all round can be shifted until half of it fits.
_UNCHANGED = 0.56
_GAIN = 0.004  # of the samples


def on_unchanged(search: Registration, fit: Fit) -> Fit:
    """Slide the source, along up to three directions, by the offsets of its own samples."""
    if fit.source.agreement < _RELATED or not fit.source.differs.any():
        return fit
    skin, pose, tolerance = search.target.skin, fit.pose, fit.tolerance.distance
    side = fit.source if fit.source.is_complete else search.measured(pose).source
    # A mesh's last samples are drawn by face, so its holes and bosses weigh more than their area.
    points = side.points[:: -(len(side.points) // 1400 + 1)]

    def fits(points: Doubles) -> np.ndarray:
        distances, _, slack = skin.closest(points)
        return np.asarray(distances <= tolerance + slack)

    before = fits(moved(points, pose))
    on = before
    for _ in range(3):
        at = moved(points, pose)
        off, rest = _spread(at[~on], _OFF), _spread(at[on], _ON)
        distances, directions, _ = skin.closest(_spread(off, _SHIFTS))
        shifts, probes = -distances[:, None] * directions, np.concatenate([off, rest])
        landed = fits((probes + shifts[:, None]).reshape(-1, 3)).reshape(len(shifts), len(probes))
        gains = landed[:, : len(off)].sum(axis=1) * (1 - on.mean()) / max(len(off), 1)
        gains -= (~landed[:, len(off) :]).sum(axis=1) * on.mean() / max(len(rest), 1)
        if not len(gains) or gains.max() < _GAIN:
            break
        pose = pose.copy()
        pose[:3, 3] += shifts[gains.argmax()]
        on = fits(moved(points, pose))
    if on is before and on.mean() < _UNCHANGED:
        return fit
    kept = _spread(points[on], 512)
    if len(kept) < 16:
        return fit
    pose = refine(kept, skin, pose, np.full(len(kept), tolerance / 3), 4, False, strict=True)
    if fits(moved(points, pose)).mean() < before.mean() + _GAIN:
        return fit
    slid = search.measured(pose)
    return slid if slid.source.coverage >= _UNCHANGED else fit


def _spread(points: Doubles, count: int) -> Doubles:
    return points[:: len(points) // count + 1]
