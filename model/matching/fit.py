"""How well two surfaces agree in one pose. Lengths are shares of the target's size."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles
from .surfaces.cloud import Cloud
from .surfaces.surface import Surface
from .surfaces.vectors import inverse, moved, scale_of

_TOLERANCE, _SLENDER_TOLERANCE = 0.0025, 0.001  # of the smaller shape's size
_THICKNESS_SHARE = 0.15  # of the least spread, which sets the tolerance between those two
MAX_NOISE = 0.01
_SIGMAS = 3.5
_GAP_SAMPLES = 1024
# Shares of a surface that may be off the other.
_ALLOWED = 0.002  # off a mesh, under the default tolerance
_ALLOWED_FAR = 0.00005  # off a mesh by twice that, or by a tolerance that was asked for
_ALLOWED_CLOUDS = 0.005  # of one cloud, off another
_ALLOWED_BARE = 0.04  # of a mesh, off a cloud of all of it


class Side(NamedTuple):
    """Samples of one surface, measured against the other."""

    points: Doubles  # (n, 3), in their own surface's frame
    weights: Doubles  # (n,), summing to 1
    distances: Doubles
    excess: Doubles  # distances over what is allowed at each
    differs: NDArray[np.bool_]  # the excess is above 1, and not by noise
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


def default_tolerance(
    source: Surface, target: Surface, scale: float, most_noise: float = MAX_NOISE
) -> float:
    noise = min(np.hypot(source.skin.noise * scale, target.skin.noise), most_noise, MAX_NOISE)
    thickness = max(source.spread[2], target.spread[2])
    base = min(max(_THICKNESS_SHARE * thickness, _SLENDER_TOLERANCE), _TOLERANCE)
    return float(np.hypot(base * min(scale, 1), _SIGMAS * noise))


def measure_fit(
    source: Surface, target: Surface, pose: Doubles, tolerance: float | None, count: int | None
) -> Fit:
    """From `count` samples each way, or from enough for a verdict."""
    scale = scale_of(pose)
    forward = _Survey(source, target, pose, 1.0, count)
    backward = _Survey(target, source, inverse(pose), scale, count)
    lenient, noise = tolerance is None, MAX_NOISE
    if source.kind != target.kind:  # a mesh shows a cloud's noise better than the cloud does
        scan = forward if source.kind == "cloud" else backward
        noise = 1.48 * float(np.median(scan.nearest.distances)) * scan.unit
    tolerance = tolerance or default_tolerance(source, target, scale, noise)
    return Fit(pose, tolerance, forward.side(tolerance, lenient), backward.side(tolerance, lenient))


class _Survey:
    """The first samples of one surface, in the frame of the other, whose size is `unit`."""

    def __init__(
        self, own: Surface, other: Surface, pose: Doubles, unit: float, count: int | None
    ) -> None:
        if count is None and (own.kind, other.kind) == ("mesh", "cloud"):
            count = _GAP_SAMPLES
        self._own, self._other, self._pose, self.unit = own, other, pose, unit
        self._points = own.skin.samples[:count]
        at, scale = moved(self._points, pose), scale_of(pose)
        if not isinstance(other.skin, Cloud):
            self.nearest = other.skin.closest(at)
        elif own.kind == "mesh":
            normals = own.skin.normals[:count] @ pose[:3, :3].T / scale
            self.nearest = other.skin.reaching(at, normals, own.skin.area * scale**2)
        else:
            self.nearest = other.skin.covering(at)

    def side(self, tolerance: float, lenient: bool) -> Side:
        own, other, count = self._own, self._other, len(self._points)
        scale, complete = scale_of(self._pose), count == len(own.skin.samples)
        distances, directions, slack = self.nearest
        directions = directions @ self._pose[:3, :3] / scale
        # What was lost in sampling or simplifying is doubt, which no tolerance removes.
        allowed = tolerance / self.unit + own.error * scale + other.error + np.zeros(count)
        if lenient or other.kind == "cloud":
            allowed += slack + own.skin.leeway(directions) * scale
        if complete and own.kind == other.kind == "mesh":
            distances = self._with_holes(distances, directions, allowed)
        weights = own.skin.weights if complete else np.full(count, 1 / count)
        excess = distances / allowed
        differs = excess > 1
        if complete and isinstance(own.skin, Cloud):  # a point that is off alone is noise
            differs = own.skin.in_patches(differs)
        lies_on = self._is_negligible(weights * differs, excess, lenient)
        return Side(self._points, weights, distances * self.unit, excess, differs, lies_on)

    def _is_negligible(self, off: Doubles, excess: Doubles, lenient: bool) -> bool:
        """Given the share of the surface that is off the other at each sample."""
        if len(off) < min(_GAP_SAMPLES, len(self._own.skin.samples)):
            return False  # a glance proves nothing
        point = 1 / len(off) if self._own.kind == "cloud" else 0.0
        if self._other.kind == "cloud":
            return bool(off.sum() <= (_ALLOWED_CLOUDS + 4 * point if point else _ALLOWED_BARE))
        far = off[excess > 2] if lenient else off
        return bool(off.sum() <= _ALLOWED and far.sum() <= _ALLOWED_FAR + point)

    def _with_holes(self, distances: Doubles, directions: Doubles, allowed: Doubles) -> Doubles:
        """The distances, raised at the walls of holes that the other surface covers.

        In thin sheet such a wall is close to the other surface all round, and the cover may be too
        small for a sample to land on. So the cover is looked for, on both sides of the wall.
        """
        own, other, scale = self._own.skin, self._other.skin, scale_of(self._pose)
        sideways = np.abs(np.einsum("ij,ij->i", directions, own.normals)) < 0.3
        walls = np.flatnonzero(sideways & (distances > 0.03 * allowed) & (distances < allowed))
        distances = distances.copy()
        for reach in (-2.5, 2.5) if len(walls) else ():
            steps = own.normals[walls] * (reach / scale * allowed[walls, None])
            probes = moved(own.samples[walls] + steps, self._pose)
            gaps, outward, slack = other.closest(probes)
            cover = own.closest(moved(probes - gaps[:, None] * outward, inverse(self._pose)))
            opening = (cover.distances - cover.slack) * scale - slack
            distances[walls] = np.maximum(distances[walls], opening)
        return distances
