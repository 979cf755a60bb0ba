"""The outcome of a comparison, in the files' own coordinates."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ..geometry.kernel import Doubles
from ..shape import Unit
from .fit import Fit, Side
from .surfaces.surface import Surface
from .surfaces.vectors import moved, scale_of

Verdict = Literal["same", "mirrored", "scaled", "partial", "different"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    source: Surface
    target: Surface
    fit: Fit
    unit_factor: float  # target units for each source unit
    assumed_units: Unit | None

    @property
    def transform(self) -> Doubles:
        """(4, 4), from the source file's coordinates to the target file's."""
        into, out = self.source.placement, self.target.placement
        transform = np.eye(4)
        transform[:3, :3] = out[:3, :3] @ self.fit.pose[:3, :3] @ np.linalg.inv(into[:3, :3])
        transform[:3, 3] = (out @ self.fit.pose[:, 3])[:3] - transform[:3, :3] @ into[:3, 3]
        return transform

    @property
    def scale(self) -> float:
        return scale_of(self.fit.pose) * self.target.size / self.source.size

    @property
    def growth(self) -> float:
        """How many times as large as the target the source is, after units."""
        return self.unit_factor / self.scale

    @property
    def reflected(self) -> bool:
        return bool(np.linalg.det(self.fit.pose) < 0)

    @property
    def deviation(self) -> float:
        """The greatest distance either way, in the target's units. A cloud's gaps do not count."""
        sides = [(self.fit.source, self.target), (self.fit.target, self.source)]
        exact = [(side, other) for side, other in sides if other.kind == "mesh"]
        return max(float(side.distances.max()) for side, _ in exact or sides) * self.target.size

    @property
    def rank(self) -> tuple[int, float]:
        """A sort key among comparisons of one source: by verdict, and then by fit."""
        fit = self.fit
        # Distances to a cloud say more about its gaps than about its shape.
        back = 1.0 if self.source.kind == "mesh" else 0.01
        misfit = (fit.source.rms**2 + back * fit.target.rms**2) ** 0.5
        return VERDICTS.index(self.verdict), misfit / scale_of(fit.pose)

    def answer(self, deviations: bool = False) -> dict[str, Any]:
        """The body that POST /v1/compare returns. Lengths are in the target's units."""
        fit, size = self.fit, self.target.size
        sides = {"source": (fit.source, self.source), "target": (fit.target, self.target)}
        return {
            "verdict": self.verdict,
            "transform": self.transform.tolist(),
            "scale": self.scale,
            "reflected": self.reflected,
            "rmse": fit.source.rms * size,
            "coverage": {name: side.coverage for name, (side, _) in sides.items()},
            "deviations": {name: _spread(*both, size, deviations) for name, both in sides.items()},
            "tolerance": fit.tolerance * size,
            "units": self.target.units,
            "assumed_units": self.assumed_units,
        }


def _spread(side: Side, surface: Surface, size: float, each: bool) -> dict[str, Any]:
    distances, order = side.distances * size, side.distances.argsort()
    spread = {
        "mean": float(side.weights @ distances),
        "p95": float(distances[order[side.weights[order].cumsum().searchsorted(0.95)]]),
        "max": float(distances[order[-1]]),
        "worst": moved(side.points[order[-1:]], surface.placement)[0].tolist(),
    }
    if each:
        spread["points"] = moved(side.points, surface.placement).tolist()
        spread["distances"] = distances.tolist()
    return spread
