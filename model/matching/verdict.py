"""The outcome of a comparison, in the files' own coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from ..geometry.kernel import Doubles
from ..shape import Unit
from .fit import Fit
from .surfaces.surface import Surface
from .surfaces.vectors import scale_of

Verdict = Literal["same", "mirrored", "scaled", "undecided", "partial", "different"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
MATCHES = VERDICTS[:3]

_SIMILAR = 0.01  # of the size
_AREA_POWER = 0.125  # so small that, of near twins, the closer fit comes first


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    source: Surface
    target: Surface
    fit: Fit
    unit_factor: float  # target units for each source unit
    assumed_units: Unit | None
    overlap: float | None = None  # of two open surfaces that are `different`
    reason: str | None = None  # why it is `undecided`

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

    @cached_property
    def similarity(self) -> float:
        """The F-score: the harmonic mean of each surface's share that is close to the other."""
        reach = _SIMILAR * min(scale_of(self.fit.pose), 1)
        there, back = (
            float(side.weights @ (side.distances <= reach))
            for side in (self.fit.source, self.fit.target)
        )
        return min(1.0, 2 * there * back / (there + back + 1e-12))

    @property
    def standing(self) -> Verdict:
        """The verdict, or what an `undecided` one leans to if that is less than a match."""
        if self.verdict != "undecided" or self.fit.matches:
            return self.verdict
        return "partial" if self.fit.source.lies_on else "different"

    @property
    def rank(self) -> tuple[int, float]:
        """A sort key among comparisons of one source: by verdict, and then by fit."""
        source, target, scale = self.fit.source, self.fit.target, scale_of(self.fit.pose)
        if self.standing == "partial":
            # Of two that hold it as well, the one that it covers more of is the likelier.
            misfit = float(source.weights @ source.distances.clip(0, 0.03 * scale)) / scale + 1e-4
            area = self.target.skin.area / scale**2
            return VERDICTS.index(self.standing), misfit * area**_AREA_POWER
        # Distances to a cloud say more about its gaps than about its shape.
        back = 1.0 if self.source.kind == "mesh" else 0.01
        misfit = (source.rms**2 + back * target.rms**2) ** 0.5 / scale
        unlike = 1 - self.similarity if self.standing == "different" else 0.0
        return VERDICTS.index(self.standing), misfit + 0.1 * unlike
