"""Which of the verdicts holds. Each is tried in turn, the strongest first."""

import math
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..geometry.kernel import Doubles
from .fit import Fit
from .registration import Registration, badness
from .scales import mix_up, unit_factor
from .surface import Surface
from .vectors import inverse
from .verdict import Comparison, Verdict

_MAX_RATIO = 1e6  # of sizes; beyond it, one shape is a point beside the other


def compare(
    source: Surface,
    target: Surface,
    tolerance: float | None = None,
    allow_scale: bool = False,
    pieces: bool = True,
) -> Comparison:
    """Lay the source on the target, and say how alike they are.

    `tolerance` is in the target's units. A copy that is larger or smaller by a ratio of units, such
    as 25.4, is always `scaled`; with `allow_scale`, so is one of any size. Without `pieces`, the
    source is not looked for within the target.
    """
    check_tolerance(tolerance)
    factor, assumed = unit_factor(source, target)
    scale = min(max(factor * source.size / target.size, 1 / _MAX_RATIO), _MAX_RATIO)
    local = None if tolerance is None else min(max(tolerance / target.size, 1e-9), _MAX_RATIO)
    verdict, fit = _judge(Registration(source, target, local), scale, allow_scale, pieces)
    return Comparison(verdict, source, target, fit, factor, assumed)


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise InputError(f"tolerance must be a positive length, not {tolerance}.")


def _judge(
    search: Registration, scale: float, allow_scale: bool, pieces: bool
) -> tuple[Verdict, Fit]:
    source, target = search.source, search.target
    # How much the source would have to grow, and how far sampling can throw that estimate off.
    growth = float(np.linalg.norm(target.spread) / np.linalg.norm(source.spread)) / scale
    doubt = (0.03 if source.kind == target.kind == "mesh" else 0.15) + 4 * (search.tolerance or 0)
    alike = np.abs(target.spread - source.spread * growth * scale).max() < doubt * target.spread[0]

    best = _whole(search, _start(scale))
    if best.matches:
        return "same", best
    if alike and abs(math.log(growth)) < doubt:
        mirror = _whole(search, _start(scale, mirror=True))
        if mirror.matches:
            return "mirrored", mirror
    if alike:
        tries = [(search, ratio)] if (ratio := mix_up(growth, doubt)) else []
        tries += [(replace(search, rescale=True), growth)] * allow_scale
        for sized, ratio in tries:
            for mirrored in (False, True):
                fit = _whole(sized, _start(scale * ratio, mirrored))
                if fit.matches:
                    return "scaled", fit
    if pieces and not best.source.lies_on:
        best = min(best, *_pieces(search, scale, best), best, key=badness)
    if best.matches:
        return "same", best
    return "partial" if best.source.lies_on else "different", best


def _start(scale: float, mirror: bool = False) -> Doubles:
    return np.diag([scale, scale, -scale if mirror else scale, 1.0])


def _whole(search: Registration, start: Doubles) -> Fit:
    """A cloud is always the one that moves, since distances to a mesh are exact."""
    if search.source.kind == "mesh" and search.target.kind == "cloud":
        return _turned_round(search, _swapped(search, start).whole(inverse(start)))
    return search.whole(start)


def _pieces(search: Registration, scale: float, whole: Fit) -> list[Fit]:
    """Fits of one shape within the other, where their sizes allow that."""
    source, target, start = search.source, search.target, _start(scale)
    fits = []
    smaller = source.skin.area * scale**2 < 0.97 * target.skin.area
    if 0.02 < scale < 1.4 and (smaller or "cloud" in (source.kind, target.kind)):
        fits.append(search.piece(start))
    if 0.7 < scale < 50 and source.kind == "mesh" and target.kind == "cloud":
        fit = _swapped(search, start).piece(inverse(start))
        fits.append(fit and _turned_round(search, fit))
    return [fit for fit in fits if fit]


def _swapped(search: Registration, start: Doubles) -> Registration:
    tolerance = search.tolerance and search.tolerance / start[0, 0]
    return Registration(search.target, search.source, tolerance, search.rescale)


def _turned_round(search: Registration, fit: Fit) -> Fit:
    return search.measured(inverse(fit.pose))
