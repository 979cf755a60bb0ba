"""Samples of one surface, measured against another, and which of them are a difference."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles, Indices
from .surfaces.cloud import Cloud
from .surfaces.distance_query import Samples
from .surfaces.grid import crowded, in_spatial_order
from .surfaces.mesh import Leeway, Mesh
from .surfaces.surface import Surface
from .surfaces.vectors import inverse, moved, scale_of
from .tolerances import NOISE_IN_WALL, SIGMAS, Tolerance

GAP_SAMPLES = 1024  # of a mesh, which show what a cloud leaves bare
_NEAR = 0.003  # of the size: a pose that brings a point this close may be nearly right
# Shares of a surface that may be off the other.
_ALLOWED, _ALLOWED_SCAN = 0.002, 0.001  # off a mesh, under the default tolerance
_ALLOWED_FAR = 0.00005  # off a mesh by twice that, or by a tolerance that was asked for
_ALLOWED_CLOUDS = 0.003  # of one cloud, off another
_ALLOWED_BARE = 0.04  # of a mesh, off a cloud of all of it
_ALLOWED_SENSOR = 0.08  # of a depth view: flying pixels, and what its outline took in
_SPECK = 10.0  # the area, in squares of the tolerance, that may be that far off a mesh


class Side(NamedTuple):
    points: Doubles  # (n, 3), in their own surface's frame
    weights: Doubles  # (n,), summing to 1
    heights: Doubles  # distances, negative inside a mesh
    excess: Doubles  # distances over what is allowed at each
    differs: NDArray[np.bool_]  # it is off, and not by noise
    lies_on: bool
    is_complete: bool  # it is no glance
    faces: Indices  # that a mesh's samples are on

    @property
    def distances(self) -> Doubles:
        return np.abs(self.heights)

    @property
    def coverage(self) -> float:
        return max(0.0, 1 - float(self.weights @ (self.excess > 1)))

    @property
    def agreement(self) -> float:
        """The coverage, with no tolerance so fine that a rough pose would fail it."""
        return float(self.weights @ ((self.excess <= 1) | (self.distances <= _NEAR)))

    @property
    def rms(self) -> float:
        return float(self.weights @ self.heights**2) ** 0.5

    def times(self, factor: float) -> Self:
        return self._replace(heights=self.heights * factor)


class Survey:
    """Lengths are in the frame of the other surface."""

    def __init__(self, own: Surface, other: Surface, pose: Doubles, samples: Samples) -> None:
        self.own, self.other, self.samples = own, other, samples
        self._pose, self.scale = pose, scale_of(pose)
        self.at = moved(samples.points, pose)
        self.is_complete = len(self.at) >= min(GAP_SAMPLES, len(own.skin.samples))
        if isinstance(other.skin, Mesh):
            self.heights, self.directions, self._faces = other.skin.feet(self.at)
        elif isinstance(own.skin, Mesh):
            normals = own.skin.normals_of(samples.faces) @ pose[:3, :3].T / self.scale
            area = own.skin.area * self.scale**2
            self.heights, self.directions, self._slack = other.skin.reaching(self.at, normals, area)
        else:
            self.heights, self.directions, self._slack = other.skin.covering(self.at)

    @classmethod
    def of_every_point(cls, own: Surface, other: Surface, pose: Doubles) -> Self:
        points = in_spatial_order(own.every_point)
        return cls(own, other, pose, Samples(points, np.full(len(points), 1 / len(points))))

    def side(self, tolerance: Tolerance, opposite: Survey) -> Side:
        own, allowed = self.own.skin, self._allowed(tolerance, opposite)
        if self.is_complete and self.own.kind == self.other.kind == "mesh":
            self._find_holes(allowed)
        excess = np.abs(self.heights) / allowed
        differs = excess > 1
        if isinstance(own, Cloud) and self.samples is own.held:
            if self.other.kind == "mesh" and tolerance.is_default and not tolerance.of_sensor:
                differs |= self._drifts(own, tolerance, allowed)
            differs = own.in_patches(differs)  # a point that is off alone is noise
        lies_on = self.is_complete and self._is_negligible(differs, excess, allowed, tolerance)
        points, weights, faces = self.samples
        return Side(
            points, weights, self.heights, excess, differs, lies_on, self.is_complete, faces
        )

    def dense_side(self, tolerance: Tolerance, held: Side) -> Side:
        """For every point of a cloud, given the side that its held sample made."""
        own, (points, weights, faces) = self.own.skin, self.samples
        assert isinstance(own, Cloud)
        allowed = self._allowed(tolerance._replace(wall_share=0.0), None)
        excess = np.abs(self.heights) / allowed
        off = np.flatnonzero(excess > 1)
        if self.other.is_dense and len(off):  # its held sample may lack a small feature
            gaps = np.minimum(self.heights[off], Cloud.gaps(self.at[off], self.other.every_point))
            self.heights[off], excess[off] = gaps, gaps / allowed[off]
            off = off[excess[off] > 1]
        differs = np.zeros(len(points), bool)
        differs[off] = crowded(points[off], own.area, len(points))
        weights[off[own.are_strays(points[off], np.abs(self.heights[off]) / self.scale)]] = 0
        weights /= weights.sum()
        lies_on = held.lies_on and self._is_negligible(differs, excess, allowed, tolerance)
        return Side(points, weights, self.heights, excess, differs, lies_on, True, faces)

    def _allowed(self, tolerance: Tolerance, opposite: Survey | None) -> Doubles:
        """For each sample. It is worked out in full only where a sample may be off."""
        own, other, distances = self.own, self.other, np.abs(self.heights)
        # What was lost in simplifying is no difference. `doubts` holds it against a match.
        error = 2 * (own.error * self.scale + other.error)
        allowed = np.full(len(distances), tolerance.distance + error)
        if isinstance(other.skin, Cloud):
            allowed += self._slack
        elif not tolerance.is_default:
            return allowed
        least = np.hypot(tolerance.floor, SIGMAS * tolerance.noise)
        doubtful = np.flatnonzero(distances > (least if tolerance.wall_share else allowed))
        if not len(doubtful):
            return allowed
        sag = self._sag(doubtful, tolerance, opposite)
        walls_count = tolerance.wall_share and self.is_complete and not tolerance.of_sensor
        if walls_count and isinstance(other.skin, Mesh):
            beyond = distances[doubtful] - sag - error
            close = doubtful[(least < beyond) & (beyond < 3 * tolerance.distance)]
            feet = self.at[close] - distances[close, None] * self.directions[close]
            allowed[close] = tolerance.at_walls(other.skin.walls(feet, self._faces[close])) + error
        allowed[doubtful] += sag
        return allowed

    def _sag(self, rows: np.ndarray, tolerance: Tolerance, opposite: Survey | None) -> Doubles:
        """What facets explain at those samples. Both lie inside a curve, so sags do not add up."""
        directions, sag, sideways = self.directions[rows], np.zeros(len(rows)), np.zeros(len(rows))
        if self.own.kind == "mesh":
            own = self.samples.faces[rows], directions @ self._pose[:3, :3] / self.scale
            sag, sideways = self._own_leeway.at(*own) * self.scale, self._own_leeway.sideways(*own)
        if not isinstance(self.other.skin, Mesh):
            return sag
        if opposite and self.own.kind == "mesh":
            leeway = opposite._own_leeway
        else:
            leeway = self._other_leeway(tolerance)
        # By a corner, a curved face's sample may be nearest to the flat face that it stands on.
        faces = self._faces[rows]
        return np.maximum(
            np.maximum(sag, leeway.rim[faces] * sideways), leeway.at(faces, directions)
        )

    @cached_property
    def _own_leeway(self) -> Leeway:
        own = self.own.skin
        assert isinstance(own, Mesh)
        if self.other.kind == "cloud" or not self.is_complete:
            return own.leeway
        return own.leeway_shown(self.samples.faces, self.heights / self.scale, 0.0)

    def _other_leeway(self, tolerance: Tolerance) -> Leeway:
        assert isinstance(self.other.skin, Mesh)
        some = slice(None, None, len(self.heights) // 100_000 + 1)
        return self.other.skin.leeway_shown(self._faces[some], self.heights[some], tolerance.noise)

    def _drifts(self, own: Cloud, tolerance: Tolerance, allowed: Doubles) -> NDArray[np.bool_]:
        """Where points lie to one side of the mesh together, though each passes for noise.

        Together are a point's neighbours, the points of one facet, and all of them.
        """
        mesh, (base, noise, *_) = self.other.skin, tolerance
        assert isinstance(mesh, Mesh)
        heights, labels = self.heights.clip(-allowed, allowed), mesh.facet_of(self._faces)
        sags = self._other_leeway(tolerance).at(self._faces, self.directions) + 2 * self.other.error
        near = own.neighbours
        drifts = np.abs(heights[near].mean(axis=1)) > sags[near].mean(axis=1) + np.hypot(
            base, 1.4 * noise
        )
        if noise > NOISE_IN_WALL * mesh.wall:  # points cross to the other side of a wall
            return drifts
        counts = np.bincount(labels)[labels]
        means, sag = (np.bincount(labels, each)[labels] / counts for each in (heights, sags))
        # Half the noise is for the error of the pose, which the mean of all does not feel.
        drifts |= (counts > 30) & (
            np.abs(means) > sag + np.hypot(base, noise * (0.5 + 4 / counts**0.5))
        )
        if abs(heights.mean()) > sags.mean() + np.hypot(base, 4 * noise / len(heights) ** 0.5):
            drifts |= heights * heights.mean() > 0
        return drifts

    def _is_negligible(
        self, differs: NDArray[np.bool_], excess: Doubles, allowed: Doubles, tolerance: Tolerance
    ) -> bool:
        off, excess, allowed = self.samples.weights[differs], excess[differs], allowed[differs]
        point = 1 / len(differs) if self.own.kind == "cloud" else 0.0
        if tolerance.of_sensor:
            return bool(off.sum() + off[excess > 3].sum() <= _ALLOWED_SENSOR)
        far = excess > (2 if tolerance.is_default or self.other.kind == "cloud" else 1)
        area = self.own.skin.area * self.scale**2
        speck = float((off[far] / allowed[far] ** 2).sum()) * area <= _SPECK
        if self.other.kind == "cloud":
            return bool(off.sum() <= (_ALLOWED_CLOUDS + 4 * point if point else _ALLOWED_BARE))
        if point and len(differs) <= len(self.own.points):
            return bool(off.sum() <= _ALLOWED_SCAN and off[far].sum() <= _ALLOWED_FAR + point)
        return bool(off.sum() <= _ALLOWED and off[far].sum() <= _ALLOWED_FAR and speck)

    def _find_holes(self, allowed: Doubles) -> None:
        """Raise the heights at the walls of holes that the other surface covers.

        In sheet that is thinner than the tolerance, such a wall is close to the other surface all
        round, and the cover may be too small for a sample to land on. So the cover is looked for,
        on both sides of the wall.
        """
        own, other, distances = self.own.skin, self.other.skin, np.abs(self.heights)
        assert isinstance(own, Mesh)
        near = np.flatnonzero((distances > 0.03 * allowed) & (distances < allowed))
        if not len(near):
            return
        normals = own.normals_of(self.samples.faces[near]) @ self._pose[:3, :3].T / self.scale
        sideways = np.abs(np.einsum("ij,ij->i", self.directions[near], normals)) < 0.3
        walls, normals = near[sideways], normals[sideways]
        for reach in (-2.5, 2.5):
            probes = self.at[walls] + normals * (reach * allowed[walls, None])
            gaps, outward, slack = other.closest(probes)
            cover = own.closest(moved(probes - gaps[:, None] * outward, inverse(self._pose)))
            opening = (cover.distances - cover.slack) * self.scale - slack
            distances[walls] = np.maximum(distances[walls], opening)
        self.heights = np.copysign(distances, self.heights)
