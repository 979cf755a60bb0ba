"""How well two surfaces agree in one pose. Lengths are shares of the target's size."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles
from .cloud import Cloud
from .surface import Surface
from .vectors import inverse, moved

BASE_TOLERANCE = 0.0025  # of the smaller shape's size
_SIGMAS = 3.5
_MAX_NOISE = 0.01
_CLOUD_SAMPLES, _GAP_SAMPLES = 5000, 1024
# The share of a surface that may be beyond the tolerance, and beyond twice that.
_ALLOWED, _ALLOWED_FAR = 0.002, 0.0002
_ALLOWED_BARE = 0.04  # of a mesh, that a cloud of all of it leaves without points


class Side(NamedTuple):
    """Samples of one surface, measured against the other."""

    points: Doubles  # (n, 3), in their own surface's frame
    weights: Doubles  # (n,), summing to 1
    distances: Doubles
    excess: Doubles  # distances over what is allowed at each: above 1 is a difference
    lies_on: bool

    @property
    def coverage(self) -> float:
        return max(0.0, 1 - float(self.weights @ (self.excess > 1)))

    @property
    def rms(self) -> float:
        return float(self.weights @ self.distances**2) ** 0.5


@dataclass(frozen=True)
class Fit:
    pose: Doubles  # (4, 4), from the source's frame to the target's
    tolerance: float
    source: Side
    target: Side

    @property
    def matches(self) -> bool:
        return self.source.lies_on and self.target.lies_on


def scale_of(pose: Doubles) -> float:
    return float(pose[0, :3] @ pose[0, :3]) ** 0.5


def default_tolerance(source: Surface, target: Surface, scale: float) -> float:
    return _tolerance(source, target, scale, _noise(source, target, scale))


def measure_fit(
    source: Surface, target: Surface, pose: Doubles, tolerance: float | None, count: int | None
) -> Fit:
    """From `count` samples each way, or from enough for a verdict."""
    scale, lenient = scale_of(pose), tolerance is None
    forward = _distances(source, target, pose, count, 1.0, scale)
    backward = _distances(target, source, inverse(pose), count, scale, 1.0)
    if tolerance is None:
        noise = _noise(source, target, scale)
        if source.kind != target.kind:  # a mesh shows a cloud's noise better than the cloud does
            distances = (forward if source.kind == "cloud" else backward)[0]
            noise = min(noise, 1.48 * float(np.median(distances)))
        tolerance = _tolerance(source, target, scale, noise)
    sides = (
        _side(source, target, *forward, tolerance, lenient),
        _side(target, source, *backward, tolerance, lenient),
    )
    return Fit(pose, tolerance, *sides)


def _noise(source: Surface, target: Surface, scale: float) -> float:
    return min(float(np.hypot(source.skin.noise * scale, target.skin.noise)), _MAX_NOISE)


def _tolerance(source: Surface, target: Surface, scale: float, noise: float) -> float:
    base = BASE_TOLERANCE * min(scale, 1)
    return float(np.hypot(base, _SIGMAS * noise)) + source.error * scale + target.error


def _distances(
    own: Surface, other: Surface, pose: Doubles, count: int | None, unit: float, own_unit: float
) -> tuple[Doubles, Doubles]:
    """The distances of a surface's first samples from the other, and the slack at each."""
    if count is None and other.kind == "cloud":
        count = _GAP_SAMPLES if own.kind == "mesh" else _CLOUD_SAMPLES
    distances, _, slack = other.skin.closest(moved(own.skin.samples[:count], pose))
    own_slack = own.skin.slack[:count] * own_unit if own.kind == "mesh" else 0.0
    return distances * unit, slack * unit + own_slack


def _side(
    own: Surface,
    other: Surface,
    distances: Doubles,
    slack: Doubles,
    tolerance: float,
    lenient: bool,
) -> Side:
    skin, count = own.skin, len(distances)
    weights = skin.weights if count == len(skin.weights) else np.full(count, 1 / count)
    # A cloud's slack is doubt about where its surface is, which no tolerance removes.
    excess = distances / (tolerance + slack * (lenient or other.kind == "cloud"))
    beyond = excess > 1
    if isinstance(skin, Cloud) and count == len(skin.weights):
        beyond = _in_patches(beyond, skin)
    share, far = weights @ beyond, weights @ (beyond & (excess > 2))
    if other.kind == "cloud":
        lies_on = share <= _ALLOWED_BARE
    else:
        lies_on = share <= (_ALLOWED if lenient else _ALLOWED_FAR) and far <= _ALLOWED_FAR
    return Side(skin.samples[:count], weights, distances, excess, bool(lies_on))


def _in_patches(beyond: NDArray[np.bool_], cloud: Cloud) -> NDArray[np.bool_]:
    """Those of the points that have two more among their neighbours. The rest are noise."""
    grouped = beyond.copy()
    grouped[beyond] = beyond[cloud.neighbours[beyond]].sum(axis=1) >= 3
    return grouped
