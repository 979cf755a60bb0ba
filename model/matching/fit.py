"""How well two surfaces agree in one pose. Lengths are shares of the target's size."""

from dataclasses import dataclass
from typing import Self

from ..geometry.kernel import Doubles
from .sensor_noise import white_noise
from .surfaces.distance_query import Samples
from .surfaces.mesh import Mesh
from .surfaces.surface import Surface
from .surfaces.vectors import inverse, scale_of
from .survey import GAP_SAMPLES, Side, Survey
from .tolerances import Tolerance


@dataclass(frozen=True)
class Fit:
    pose: Doubles  # (4, 4), from the source's frame to the target's
    tolerance: Tolerance
    source: Side
    target: Side

    @property
    def matches(self) -> bool:
        return self.source.lies_on and self.target.lies_on

    def turned_round(self) -> Self:
        """With the source and the target exchanged."""
        factor = 1 / scale_of(self.pose)
        sides = self.target.times(factor), self.source.times(factor)
        return type(self)(inverse(self.pose), self.tolerance.times(factor), *sides)


def measure_fit(
    source: Surface,
    target: Surface,
    pose: Doubles,
    tolerance: Tolerance | None,
    count: int | None = None,
) -> Fit:
    """From `count` samples each way, or from enough for a verdict."""
    scale = scale_of(pose)
    forward = Survey(source, target, pose, _samples(source, target, count))
    backward = Survey(target, source, inverse(pose), _samples(target, source, count))
    if tolerance is None:
        tolerance = Tolerance.default(source, target, scale)
        if source.kind != target.kind:  # a mesh shows a cloud's noise better than the cloud does
            scan, unit = (forward, 1.0) if source.kind == "cloud" else (backward, scale)
            tolerance = tolerance._replace(noise=min(tolerance.noise, white_noise(scan) * unit))
    there = forward.side(tolerance, backward)
    return Fit(
        pose, tolerance, there, backward.side(tolerance.times(1 / scale), forward).times(scale)
    )


def measure_all(source: Surface, target: Surface, fit: Fit, even: int = Mesh.even) -> Fit:
    """From every point of a cloud, or every face of a mesh and `even` samples of it."""
    if not fit.source.is_complete:
        asked = None if fit.tolerance.is_default else fit.tolerance
        fit = measure_fit(source, target, fit.pose, asked)
    scale, pose = scale_of(fit.pose), fit.pose
    there, back = fit.source, fit.target
    if source.kind == target.kind == "mesh":
        assert isinstance(source.skin, Mesh) and isinstance(target.skin, Mesh)
        forward = Survey(source, target, pose, source.skin.everywhere(even))
        backward = Survey(target, source, inverse(pose), target.skin.everywhere(even))
        there = forward.side(fit.tolerance, backward)
        back = backward.side(fit.tolerance.times(1 / scale), forward).times(scale)
    if source.is_dense and len(there.points) == len(source.points):
        there = Survey.of_every_point(source, target, pose).dense_side(fit.tolerance, there)
    if target.is_dense and len(back.points) == len(target.points):
        survey = Survey.of_every_point(target, source, inverse(pose))
        back = survey.dense_side(fit.tolerance.times(1 / scale), back).times(scale)
    return Fit(pose, fit.tolerance, there, back)


def _samples(own: Surface, other: Surface, count: int | None) -> Samples:
    if count is None and (own.kind, other.kind) == ("mesh", "cloud"):
        count = GAP_SAMPLES
    return own.skin.held if count is None else own.skin.held.first(count)
