"""Which of the verdicts holds. Each is tried in turn, the strongest first."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from ..geometry.kernel import Doubles
from . import doubts
from .fit import Fit, measure_all, measure_fit
from .registration.icp import refine
from .registration.identical_clouds import twin_pose
from .registration.overlap import overlapping
from .registration.pose_search import Registration, badness
from .registration.revisions import on_unchanged
from .scales import MAX_TOLERANCE, Length, mix_up, read_tolerance, unit_factor
from .sensor_noise import deviation, most_sensor_error
from .surfaces.surface import Surface
from .surfaces.vectors import inverse, scale_of
from .tolerances import MAX_NOISE, Tolerance
from .verdict import MATCHES, Comparison, Verdict

_LEAST_PIECE = 0.02  # of the target's size
_PIECE_RMS = 0.006
_NEARLY, _SYMMETRIC = 0.8, 0.97  # agreements
_ALL_ROUND = 0.9  # coverage, which no one view has
_UNRELATED = 0.01  # a rough mean distance
_SMOOTH = 1.5  # a view's whole error over its white noise, from which the sensor is blamed
_MAX_RATIO = 1e6  # of sizes; beyond it, one shape is a point beside the other


def compare(
    source: Surface,
    target: Surface,
    tolerance: Length | float | None = None,
    allow_scale: bool = False,
    hasty: bool = False,
    pieces: bool = True,
) -> Comparison:
    """Lay the source on the target, and say how alike they are.

    A bare `tolerance` is in the target's units. A copy that is larger or smaller by a ratio of
    units, such as 25.4, is always `scaled`; with `allow_scale`, so is one of any size. `hasty`
    looks only for duplicates: all else is `different`, and is not well aligned. Without `pieces`,
    the two are only laid on each other whole, and only roughly unless they are alike.
    """
    asked = tolerance if isinstance(tolerance, Length) else read_tolerance(tolerance)
    factor, assumed = unit_factor(source, target)
    if asked and asked.unit and not (source.units or target.units):
        assumed = "mm"
    scale = min(max(factor * source.size / target.size, 1 / _MAX_RATIO), _MAX_RATIO)
    share = asked and asked.to(target.units or assumed) / target.size
    # In a library, a tolerance that suits most parts would swallow a tiny one.
    local = None if share is None or share > MAX_TOLERANCE else Tolerance(max(share, 1e-9))
    search = Registration(source, target, local, hasty, unrelated=np.inf if pieces else _UNRELATED)
    verdict, fit = _judge(search, scale, allow_scale, pieces and not hasty)
    if verdict != "different" and not fit.tolerance.of_sensor:
        fit = measure_all(source, target, fit)
        verdict = verdict if _holds(verdict, fit) else "different"
    overlap = None
    if verdict == "different" and not hasty:
        if pieces and not (source.is_closed or target.is_closed):
            fit, overlap = _with_overlap(search, fit, scale)
        if not overlap and (pieces or fit.source.is_complete):
            fit = _on_unchanged(search, fit)
    found = Comparison(verdict, source, target, fit, factor, assumed, overlap)
    reason = _doubt(found)
    return replace(found, verdict="undecided", reason=reason) if reason else found


def may_be_piece(found: Comparison) -> bool:
    """Whether a comparison that was made without `pieces` could turn out otherwise with them."""
    source, target = found.source, found.target
    scale = found.unit_factor * source.size / target.size
    if found.standing != "different" or (source.is_closed and target.is_one_body):
        return False
    return _may_hold(source, scale) and _is_smaller(source, target, scale)


def piece_misfit(source: Surface, target: Surface) -> float:
    """Quickly, about how far the source lies off the target as a piece of it, over its own size."""
    scale = unit_factor(source, target)[0] * source.size / target.size
    if not _may_hold(source, scale):
        return math.inf
    return Registration(source, target, None).piece_misfit(_start(scale)) / scale


def _holds(verdict: Verdict, fit: Fit) -> bool:
    return fit.source.lies_on if verdict == "partial" else fit.matches


def _doubt(found: Comparison) -> str | None:
    if found.verdict in MATCHES:
        return doubts.doubt_of_match(found.source, found.target, found.fit)
    if found.verdict == "partial":
        return doubts.doubt_of_piece(found.source, found.target, found.fit)
    return (
        None if found.overlap else doubts.doubt_of_difference(found.source, found.target, found.fit)
    )


def _judge(
    search: Registration, scale: float, allow_scale: bool, pieces: bool
) -> tuple[Verdict, Fit]:
    source, target = search.source, search.target
    # How much the source would have to grow, and how far sampling can throw that estimate off.
    growth = float(np.linalg.norm(target.spread) / np.linalg.norm(source.spread)) / scale
    asked = search.tolerance.base if search.tolerance else 0.0
    doubt = (0.03 if source.kind == target.kind == "mesh" else 0.15) + 4 * asked
    alike = np.abs(target.spread - source.spread * growth * scale).max() < doubt * target.spread[0]
    as_large = abs(math.log(growth)) < doubt and _have_like_spreads(source, target, scale, asked)
    alike = alike and _have_like_spreads(source, target, growth * scale, asked)

    @cache
    def whole() -> Fit:
        if search.hasty and not as_large:
            return search.measured(_start(scale), 16)
        found = _whole(search if as_large or pieces else replace(search, retries=0), _start(scale))
        return (
            found if isinstance(found, Fit) else search.measured(found, 16 if search.hasty else 192)
        )

    if (as_large or pieces) and whole().matches and not _is_mirrored_swarm(source, target, scale):
        return "same", whole()
    if alike and as_large and (fit := _match(search, _start(scale, mirror=True))) and fit.matches:
        proper = _unmirrored(search, whole(), fit)
        return ("same", proper) if proper else ("mirrored", fit)
    revision = None  # at another size, and nearly a match
    if alike and (ratio := growth if allow_scale else mix_up(growth, doubt)):
        tolerance = search.tolerance and search.tolerance.for_scaled_copy(
            Tolerance.default(source, target, scale * ratio), ratio
        )
        scaled = replace(search, tolerance=tolerance, rescale=allow_scale)
        for mirror in (False, True):
            fit = _match(scaled, _start(scale * ratio, mirror))
            if fit and fit.matches:
                return "scaled", fit
            if fit and not mirror and abs(math.log(growth)) >= doubt:
                revision = fit if fit.source.agreement > _NEARLY else None
    best = whole()
    if pieces and not best.source.lies_on:
        best = min([best, *_pieces(search, scale)], key=badness)
    if best.matches:
        return "same", best
    if not search.hasty and _is_piece(search, best, scale):
        return "partial", best
    if pieces and (view := _as_depth_view(search, best)):
        return "partial", view
    return "different", revision or best


def _have_like_spreads(source: Surface, target: Surface, scale: float, asked: float) -> bool:
    """Two meshes have exact spreads, which agree about as well as their surfaces do."""
    gaps = np.abs(target.spread - source.spread * scale)
    if not source.kind == target.kind == "mesh":
        return bool((gaps < 0.15 * target.spread + 0.005 + 2 * asked).all())
    sag = sum(float(each.skin.weights @ each.skin.slack) + each.error for each in (source, target))
    reach = 2 * (sag + (asked or Tolerance.default(source, target, scale).base))
    return bool((gaps < reach + 0.004 * target.spread).all())


def _unmirrored(search: Registration, best: Fit, mirrored: Fit) -> Fit | None:
    """A symmetric part that only just fitted as a mirror image fits without mirroring too."""
    for axis in range(3) if best.source.agreement > _NEARLY and not best.matches else ():
        pose = mirrored.pose * np.where(np.arange(4) == axis, -1, 1)[:, None]
        promising = search.measured(pose, 128).source.agreement > _SYMMETRIC
        if promising and (fit := search.measured(pose)).matches:
            return fit
    return None


def _is_piece(search: Registration, fit: Fit, scale: float) -> bool:
    """Lying on the target is not enough, for a speck or a loose fit to a sparse cloud does that.

    And a mesh that lacks only a small feature is a revision.
    """
    asked = search.tolerance.base if search.tolerance else 0.0
    close = fit.source.rms < max(asked, _PIECE_RMS * min(scale, 1) ** 0.5)
    lacking = search.source.kind == "cloud" or fit.target.coverage < 0.97
    return fit.source.lies_on and close and lacking and scale > _LEAST_PIECE


def _as_depth_view(search: Registration, fit: Fit) -> Fit | None:
    """The fit under a real sensor's error, if that explains what is off."""
    source, target, scale = search.source, search.target, scale_of(fit.pose)
    most = most_sensor_error(source, target, scale)
    if deviation(fit.source.heights) >= 1.5 * most or scale <= _LEAST_PIECE:
        return None
    points = source.skin.samples[:1024]
    pose = refine(points, target.skin, fit.pose, np.full(len(points), 1e-3), 8, False)
    plain = measure_fit(source, target, pose, None)
    error, white = deviation(plain.source.heights), plain.tolerance.noise
    if not _SMOOTH * white < error <= most:
        return None
    tolerance = search.tolerance or plain.tolerance._replace(noise=error)
    view = measure_fit(source, target, pose, tolerance._replace(of_sensor=True))
    return view if view.source.lies_on and view.target.coverage < _ALL_ROUND else None


def _with_overlap(search: Registration, fit: Fit, scale: float) -> tuple[Fit, float]:
    found = overlapping(search, _start(scale)) if _LEAST_PIECE < scale < 1 / _LEAST_PIECE else None
    if found is None:
        return fit, 0.0
    return search.measured(found[0]), found[1]


def _on_unchanged(search: Registration, fit: Fit) -> Fit:
    if not _moves_target(search):
        return on_unchanged(search, fit)
    return on_unchanged(search.swapped(scale_of(fit.pose)), fit.turned_round()).turned_round()


def _is_mirrored_swarm(source: Surface, target: Surface, scale: float) -> bool:
    """Points that fill a volume fit loosely in any pose, so there only their twins count."""
    return (
        min(source.skin.noise, target.skin.noise) > MAX_NOISE / 2
        and twin_pose(source, target, _start(scale)) is None
        and twin_pose(source, target, _start(scale, mirror=True)) is not None
    )


def _start(scale: float, mirror: bool = False) -> Doubles:
    return np.diag([scale, scale, -scale if mirror else scale, 1.0])


def _moves_target(search: Registration) -> bool:
    """A cloud moves, since distances to a mesh are exact. Of two alike, the order is no matter."""

    def weight(surface: Surface) -> tuple[bool, int, float]:
        return surface.kind == "mesh", len(surface.points), float(surface.spread[0])

    return weight(search.source) > weight(search.target)


def _whole(search: Registration, start: Doubles) -> Fit | Doubles:
    if not _moves_target(search):
        return search.whole(start)
    found = search.swapped(scale_of(start)).whole(inverse(start))
    return found.turned_round() if isinstance(found, Fit) else inverse(found)


def _match(search: Registration, start: Doubles) -> Fit | None:
    """A fit, unless there is no hope that it matches."""
    found = _whole(replace(search, hasty=True), start)
    return found if isinstance(found, Fit) else None


def _pieces(search: Registration, scale: float) -> list[Fit]:
    """Fits of one shape within the other, where their sizes allow that."""
    source, target, start = search.source, search.target, _start(scale)
    fits = []
    if _may_hold(source, scale) and _is_smaller(source, target, scale):
        fits.append(search.piece(start))
    if source.kind == "mesh" and target.kind == "cloud" and _may_hold(target, 1 / scale):
        fit = search.swapped(scale).piece(inverse(start))
        fits.append(fit and fit.turned_round())
    return [fit for fit in fits if fit]


def _is_smaller(source: Surface, target: Surface, scale: float) -> bool:
    """A cloud's area is only roughly known."""
    most = 0.97 if source.kind == target.kind == "mesh" else 3.0
    return source.skin.area * scale**2 < most * target.skin.area


def _may_hold(piece: Surface, scale: float) -> bool:
    """Whether the most of the piece is no longer than a shape of size 1, and it can be placed."""
    low, high = np.quantile(piece.skin.samples[:512, 0], [0.02, 0.98])
    return scale > _LEAST_PIECE and scale * float(high - low) < 1.05
