"""A cloud, ready to be measured against. Each point stands for a small disc of the surface."""

import math

import numpy as np
from numpy.typing import NDArray

from ...geometry.eigen import diagonalise
from ...geometry.kernel import Doubles, Indices, kernel
from .distance_query import Nearest, Samples
from .tree import Tree, closest_points
from .vectors import Vector, dot, minus, put, row, times

_NEIGHBOURS = 12  # points that give a disc its plane
_DISCS = 4  # discs that a distance is the least of
_STRAY = 0.02  # of the size


class Cloud:
    def __init__(self, points: Doubles) -> None:
        self.samples = points[np.random.default_rng(0).permutation(len(points))]
        self.even, self.weights = len(points), np.full(len(points), 1 / len(points))
        self.held = Samples(self.samples, self.weights)
        self._tree = Tree.of(self.samples, self.samples, leaf=24)
        self._ordered = self.samples.take(self._tree.order, axis=0)
        gaps, self.neighbours = self._around(self.samples, _NEIGHBOURS)
        self.normals, roughness = _planes(self.samples, self.neighbours)
        self.reach = usual = float(np.median(gaps[:, -1]))  # of a point's neighbours
        self._adjacent, reach = gaps <= 1.2 * usual, np.minimum(gaps[:, -1], 3 * usual)
        self.spacing = float(np.median(gaps[:, 1]))
        self.area = float(np.pi * np.square(reach).sum() / (_NEIGHBOURS - 1))
        self._radii = 0.75 * reach  # discs this wide leave 0.2% of a random sample's surface bare
        # Edges and thin walls are rough too, so the noise is read off the smoothest places.
        self.noise = float(np.quantile(roughness, 0.15)) / 0.68
        self.roughness = float(np.median(roughness))
        self.slack = (roughness - self.noise).clip(0) + 0.15 * self.spacing

    def closest(self, points: Doubles) -> Nearest:
        """To the nearest point's disc, which is what aligns best."""
        distances, directions, slack = self._among(points, self._around(points, 1)[1])
        return Nearest(distances, directions, 0 * slack)

    def covering(self, points: Doubles) -> Nearest:
        """To the closest of a few discs, which is fairer at edges."""
        return self._among(points, self._around(points, _DISCS)[1])

    def distances(self, points: Doubles, enough: float = 0.0) -> Doubles:
        """Those that are less than `enough` may be overstated, up to that."""
        if not enough:
            return self.closest(points).distances
        distances = self.nearest(points)[0]
        far = distances > enough
        distances[far] = self.covering(points[far]).distances
        return distances

    def normals_near(self, points: Doubles) -> Doubles:
        return self.normals.take(self.nearest_rows(points), axis=0)

    def nearest_rows(self, points: Doubles) -> Indices:
        return self._around(points, 1)[1][:, 0]

    def _among(self, points: Doubles, near: Indices) -> Nearest:
        distances, directions = _from_discs(points, near, self.samples, self.normals, self._radii)
        return Nearest(distances, directions, self.slack[near[:, 0]])

    def reaching(self, points: Doubles, normals: Doubles, area: float) -> Nearest:
        """For samples of a mesh of that area, whose normals are truer than a cloud's own.

        Each is a disc, wide enough to meet a point if the cloud is spread over all of the mesh.
        """
        near = self._around(points, 2 * _DISCS)[1]
        away = points[:, None] - self.samples.take(near, axis=0)
        across = np.einsum("ikj,ij->ik", away, normals) ** 2
        along = np.sqrt((np.einsum("ikj,ikj->ik", away, away) - across).clip(0))
        radii = np.maximum(self._radii[near], (2 * area / self.even) ** 0.5)
        distances = np.sqrt((across + (along - radii).clip(0) ** 2).min(axis=1))
        rough = self._among(points, near)
        return Nearest(np.minimum(distances, rough.distances), normals, rough.slack)

    def in_patches(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Those of the chosen samples that have two more close by."""
        grouped = chosen.copy()
        company = chosen[self.neighbours[chosen]] & self._adjacent[chosen]
        grouped[chosen] = company.sum(axis=1) >= 3
        return grouped

    def are_strays(self, points: Doubles, distances: Doubles) -> NDArray[np.bool_]:
        """Which further points of the cloud, that far off some surface, are far off this too."""
        strays = distances > max(_STRAY, self.reach)
        strays[strays] = self.nearest(points[strays])[0] > max(_STRAY, self.reach)
        return strays

    @staticmethod
    def gaps(points: Doubles, cloud: Doubles) -> Doubles:
        """The distance from each point to the nearest of any cloud."""
        tree = Tree.of(cloud, cloud, leaf=24)
        return np.sqrt(closest_points(points, 1, cloud.take(tree.order, axis=0), *tree)[0][:, 0])

    def nearest(self, points: Doubles) -> tuple[Doubles, Doubles]:
        """The distance to each point's nearest point of the cloud, and that point."""
        distances, near = self._around(points, 1)
        return distances[:, 0], self.samples[near[:, 0]]

    def _around(self, points: Doubles, count: int) -> tuple[Doubles, Indices]:
        squares, near = closest_points(points, min(count, self.even), self._ordered, *self._tree)
        return np.sqrt(squares), near


@kernel
def from_disc(away: Vector, normal: Vector, radius: float) -> Vector:
    """A point's offset from a disc, given its offset from the disc's centre."""
    along = minus(away, times(normal, dot(away, normal)))
    return minus(away, times(along, min(radius / math.sqrt(dot(along, along) + 1e-60), 1.0)))


@kernel
def _from_discs(
    points: Doubles, near: Indices, centres: Doubles, normals: Doubles, radii: Doubles
) -> tuple[Doubles, Doubles]:
    distances, directions = np.empty(len(points)), np.empty((len(points), 3))
    for i in range(len(points)):
        distances[i] = math.inf
        for k in range(near.shape[1]):
            j = int(near[i, k])
            away = from_disc(minus(row(points, i), row(centres, j)), row(normals, j), radii[j])
            distance = math.sqrt(dot(away, away))
            if distance < distances[i]:
                distances[i] = distance
                put(directions, i, times(away, 1 / distance) if distance else row(normals, j))
    return distances, directions


@kernel
def _planes(points: Doubles, neighbours: Indices) -> tuple[Doubles, Doubles]:
    """The normal of each point's neighbours, and their RMS distance from that plane."""
    normals, roughness = np.empty((len(points), 3)), np.empty(len(points))
    scatter, axes = np.empty((3, 3)), np.empty((3, 3))
    count = neighbours.shape[1]
    for i in range(len(points)):
        for a in range(3):
            for b in range(a + 1):
                sum_a = sum_b = product = 0.0
                for k in range(count):
                    x = points[neighbours[i, k], a] - points[i, a]
                    y = points[neighbours[i, k], b] - points[i, b]
                    sum_a, sum_b, product = sum_a + x, sum_b + y, product + x * y
                scatter[a, b] = scatter[b, a] = (product - sum_a * sum_b / count) / count
        diagonalise(scatter, axes)
        put(normals, i, (axes[0, 2], axes[1, 2], axes[2, 2]))
        roughness[i] = math.sqrt(max(scatter[2, 2], 0.0))
    return normals, roughness
