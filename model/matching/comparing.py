"""Which of the verdicts holds. Each is tried in turn, the strongest first."""

import math
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..geometry.kernel import Doubles
from .fit import MAX_NOISE, Fit
from .registration.identical_clouds import twin_pose
from .registration.pose_search import Registration, badness
from .scales import mix_up, unit_factor
from .surfaces.surface import Surface
from .surfaces.vectors import inverse
from .verdict import Comparison, Verdict

_LEAST_PIECE = 0.02  # of the target's size
_PIECE_RMS = 0.006
_NEARLY = 0.8  # coverage
_MAX_RATIO = 1e6  # of sizes; beyond it, one shape is a point beside the other


def compare(
    source: Surface,
    target: Surface,
    tolerance: float | None = None,
    allow_scale: bool = False,
    hasty: bool = False,
) -> Comparison:
    """Lay the source on the target, and say how alike they are.

    `tolerance` is in the target's units. A copy that is larger or smaller by a ratio of units, such
    as 25.4, is always `scaled`; with `allow_scale`, so is one of any size. `hasty` looks only for
    duplicates: all else is `different`, and is not well aligned.
    """
    check_tolerance(tolerance)
    factor, assumed = unit_factor(source, target)
    scale = min(max(factor * source.size / target.size, 1 / _MAX_RATIO), _MAX_RATIO)
    local = None if tolerance is None else min(max(tolerance / target.size, 1e-9), _MAX_RATIO)
    verdict, fit = _judge(Registration(source, target, local, hasty), scale, allow_scale)
    return Comparison(verdict, source, target, fit, factor, assumed)


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise InputError(f"tolerance must be a positive length, not {tolerance}.")


def _judge(search: Registration, scale: float, allow_scale: bool) -> tuple[Verdict, Fit]:
    source, target = search.source, search.target
    # How much the source would have to grow, and how far sampling can throw that estimate off.
    growth = float(np.linalg.norm(target.spread) / np.linalg.norm(source.spread)) / scale
    doubt = (0.03 if source.kind == target.kind == "mesh" else 0.15) + 4 * (search.tolerance or 0)
    alike = np.abs(target.spread - source.spread * growth * scale).max() < doubt * target.spread[0]
    as_large = abs(math.log(growth)) < doubt

    if as_large or not search.hasty:
        best = _whole(search, _start(scale))
    else:
        best = search.measured(_start(scale), 16)
    if best.matches and not _is_mirrored_swarm(source, target, scale):
        return "same", best
    if alike and as_large and (fit := _whole(search, _start(scale, mirror=True))).matches:
        return "mirrored", fit
    revision = None  # at another size, and nearly a match
    if alike and (ratio := growth if allow_scale else mix_up(growth, doubt)):
        for mirror in (False, True):
            fit = _whole(replace(search, rescale=allow_scale), _start(scale * ratio, mirror))
            if fit.matches:
                return "scaled", fit
            if not (mirror or as_large) and fit.source.coverage > _NEARLY:
                revision = fit
    if search.hasty:
        return "different", best
    if not best.source.lies_on:
        best = min([best, *_pieces(search, scale)], key=badness)
    if best.matches:
        return "same", best
    return ("partial", best) if _is_piece(search, best, scale) else ("different", revision or best)


def _is_piece(search: Registration, fit: Fit, scale: float) -> bool:
    """Lying on the target is not enough, for a speck or a loose fit to a sparse cloud does that.

    And a mesh that lacks only a small feature is a revision.
    """
    close = fit.source.rms < max(search.tolerance or 0, _PIECE_RMS * min(scale, 1) ** 0.5)
    lacking = search.source.kind == "cloud" or fit.target.coverage < 0.97
    return fit.source.lies_on and close and lacking and scale > _LEAST_PIECE


def _is_mirrored_swarm(source: Surface, target: Surface, scale: float) -> bool:
    """Points that fill a volume fit loosely in any pose, so there only their twins count."""
    return (
        min(source.skin.noise, target.skin.noise) > MAX_NOISE / 2
        and twin_pose(source, target, _start(scale)) is None
        and twin_pose(source, target, _start(scale, mirror=True)) is not None
    )


def _start(scale: float, mirror: bool = False) -> Doubles:
    return np.diag([scale, scale, -scale if mirror else scale, 1.0])


def _whole(search: Registration, start: Doubles) -> Fit:
    """A cloud is always the one that moves, since distances to a mesh are exact."""
    if search.source.kind == "mesh" and search.target.kind == "cloud":
        return _turned_round(search, _swapped(search, start).whole(inverse(start)))
    return search.whole(start)


def _pieces(search: Registration, scale: float) -> list[Fit]:
    """Fits of one shape within the other, where their sizes allow that."""
    source, target, start = search.source, search.target, _start(scale)
    fits = []
    smaller = source.skin.area * scale**2 < 0.97 * target.skin.area
    if _may_hold(source, scale) and (smaller or "cloud" in (source.kind, target.kind)):
        fits.append(search.piece(start))
    if source.kind == "mesh" and target.kind == "cloud" and _may_hold(target, 1 / scale):
        fit = _swapped(search, start).piece(inverse(start))
        fits.append(fit and _turned_round(search, fit))
    return [fit for fit in fits if fit]


def _may_hold(piece: Surface, scale: float) -> bool:
    """Whether the piece is no longer than a shape of size 1, and large enough to place."""
    return scale > _LEAST_PIECE and scale * float(np.ptp(piece.points[:, 0])) < 1.05


def _swapped(search: Registration, start: Doubles) -> Registration:
    tolerance = search.tolerance and search.tolerance / start[0, 0]
    return replace(search, source=search.target, target=search.source, tolerance=tolerance)


def _turned_round(search: Registration, fit: Fit) -> Fit:
    return search.measured(inverse(fit.pose))
