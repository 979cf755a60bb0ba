"""The figures of a comparison: the body that POST /v1/compare returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles
from ..fit import measure_all
from ..surfaces.surface import Surface
from ..surfaces.vectors import inverse, moved, scale_of
from ..survey import Side
from ..verdict import MATCHES, Comparison
from . import answers
from .extremes import farthest
from .regions import Marks, Region, find_regions
from .signs import sides_of

_EVEN = 24_000  # samples of a mesh, besides one on each face
_SHOWN = 20_000  # the most samples that an answer lists
_BINS = 60
_RELATED = 0.7  # the similarity below which a brief inspection lists no regions
_PERCENTILES = 1, 5, 25, 50, 75, 95, 99


class View(NamedTuple):
    """One surface, measured against the other. Lengths are shares of the target's size."""

    own: Surface
    other: Surface
    pose: Doubles  # to the other's frame
    unit: float  # the other's size
    side: Side
    is_source: bool

    @property
    def is_signed(self) -> bool:
        """A mesh's distances to a cloud are mostly those to the edges of its gaps."""
        return (self.own.kind, self.other.kind) != ("mesh", "cloud")

    @property
    def depths(self) -> Doubles:
        """Positive where the source stands proud of the target."""
        return self.side.heights if self.is_source else -self.side.heights


@dataclass(frozen=True)
class Inspection:
    comparison: Comparison
    views: tuple[View, View]
    brief: bool

    @classmethod
    def of(cls, comparison: Comparison, brief: bool = False) -> Self:
        """`brief` measures no more than the verdict did, except to find the maxima."""
        source, target, fit = comparison.source, comparison.target, comparison.fit
        if not brief:
            fit = measure_all(source, target, fit, _EVEN)
        views = (
            View(source, target, fit.pose, 1.0, fit.source, True),
            View(target, source, inverse(fit.pose), scale_of(fit.pose), fit.target, False),
        )
        return cls(replace(comparison, fit=fit), (_signed(views[0]), _signed(views[1])), brief)

    @property
    def measured(self) -> View:
        """The view whose signed deviations are reported."""
        return next(view for view in self.views if view.is_signed)

    @cached_property
    def regions(self) -> list[Region]:
        found = self.comparison
        if found.verdict in (*MATCHES, "undecided") or found.similarity < _RELATED * self.brief:
            return []
        views = self.views[:1] if found.verdict == "partial" else self.views
        marks = [self._marks(view) for view in views if view.is_signed]
        return find_regions(marks, found.fit.tolerance.distance)

    @cached_property
    def limit(self) -> float:
        """The end of the histogram, and of the colour scale, in the target's units."""
        tolerance = self.comparison.fit.tolerance.distance
        deepest = max((abs(region.depth) for region in self.regions), default=0.0)
        return max(2 * tolerance, deepest) * self.comparison.target.size

    def answer(self, deviations: bool = False) -> answers.Findings:
        """Lengths are in the target's units."""
        found, fit, size = self.comparison, self.comparison.fit, self.comparison.target.size
        there, back = (self._spread(view, deviations) for view in self.views)
        return {
            "verdict": found.verdict,
            "reason": found.reason,
            "transform": found.transform.tolist(),
            "scale": found.scale,
            "reflected": found.reflected,
            "rmse": fit.source.rms * size,
            "coverage": {"source": fit.source.coverage, "target": fit.target.coverage},
            "similarity": found.similarity,
            "overlap": found.overlap,
            "deviations": {"source": there, "target": back},
            "signed": self._signed_spread(),
            "regions": [self._region(region) for region in self.regions],
            "tolerance": fit.tolerance.distance * size,
            "units": found.target.units,
            "assumed_units": found.assumed_units,
        }

    def _spread(self, view: View, each: bool) -> answers.Deviation:
        side, placement, size = view.side, view.own.placement, self.comparison.target.size
        distances = side.distances
        most, worst = farthest(view.own, view.other, view.pose, side, view.unit)
        spread: answers.Deviation = {
            "mean": float(side.weights @ distances) * size,
            "p95": float(_quantiles(distances, side, [0.95])[0]) * size,
            "max": most * size,
            "worst": moved(worst[None], placement)[0].tolist(),
        }
        if each:
            rows = np.arange(0, len(distances), (len(distances) - 1) // _SHOWN + 1)
            spread["points"] = moved(side.points[rows], placement).tolist()
            spread["distances"] = (distances[rows] * size).tolist()
            spread["signed"] = (view.depths[rows] * size).tolist() if view.is_signed else None
        return spread

    def _signed_spread(self) -> answers.Signed:
        view, limit = self.measured, self.limit
        depths, weights = view.depths * self.comparison.target.size, view.side.weights
        low, *inner, high = _quantiles(depths, view.side, np.array([0, *_PERCENTILES, 100]) / 100)
        bins = ((depths / limit + 1) * (_BINS / 2)).clip(0, _BINS - 1).astype(np.intp)
        off = weights * (view.side.excess > 1)
        over = float(off @ (depths > 0))
        return {
            "mean": float(weights @ depths),
            "min": float(low),
            "max": float(high),
            "percentiles": {f"p{p}": float(at) for p, at in zip(_PERCENTILES, inner, strict=True)},
            "within": max(0.0, 1 - float(off.sum())),
            "over": over,
            "under": max(0.0, float(off.sum()) - over),
            "histogram": {
                "edges": np.linspace(-limit, limit, _BINS + 1).tolist(),
                "shares": np.bincount(bins, weights, _BINS).tolist(),
            },
        }

    def _marks(self, view: View) -> Marks:
        side, fit = view.side, self.comparison.fit
        scale = scale_of(fit.pose) if view.is_source else 1.0
        rows = np.flatnonzero(side.differs)
        if not view.other.is_closed:  # what lies beyond its edge is unseen, and no difference
            at = moved(side.points[rows], view.pose)
            directions, normals = view.other.skin.covering(at)[1], view.other.skin.normals_near(at)
            rows = rows[np.abs(np.einsum("ij,ij->i", directions, normals)) > 0.7]
        points, area = side.points[rows], view.own.skin.area * scale**2
        even = len(side.points)
        if view.own.kind == "mesh":
            even = min(even, view.own.skin.even if self.brief else _EVEN)
        offset = float(np.median(view.depths[:: len(side.points) // 2000 + 1]))
        tolerance = fit.tolerance.distance
        return Marks(
            moved(points, fit.pose) if view.is_source else points,
            view.depths[rows],
            side.weights[rows] * area,
            (area / even) ** 0.5,
            2 * offset + np.sign(offset) * tolerance if abs(offset) > 0.8 * tolerance else np.inf,
        )

    def _region(self, region: Region) -> answers.Region:
        target = self.comparison.target
        centre, deepest = moved(np.array([region.centre, region.deepest]), target.placement)
        return {
            "change": "added" if region.depth > 0 else "removed",
            "centre": centre.tolist(),
            "area": region.area * target.size**2,
            "depth": region.depth * target.size,
            "deepest": deepest.tolist(),
        }


def _signed(view: View) -> View:
    if not view.own.kind == view.other.kind == "cloud":
        return view
    signs = sides_of(view.other, moved(view.side.points, view.pose))
    return view._replace(side=view.side._replace(heights=view.side.heights * signs))


def _quantiles(values: Doubles, side: Side, shares: Any) -> Doubles:
    if len(side.faces):
        order = values.argsort()
        return values[order[side.weights[order].cumsum()[:-1].searchsorted(shares)]]
    ranked = np.sort(values[side.weights > 0])  # a cloud's points weigh alike, but for strays
    return ranked[np.rint(np.multiply(shares, len(ranked) - 1)).astype(int)]
