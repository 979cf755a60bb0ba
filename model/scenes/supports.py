"""The planes that objects stand on or before: tables, floors and walls."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles, Indices, kernel
from ..matching.surfaces.vectors import dot, minus, row
from .patches import Surface

Mask = NDArray[np.bool_]

_PLANES = 12  # tried, from the largest patches
_LEAST = 0.015  # share of the scan in a wall
_STRAY = 0.02  # share of the scan that may lie behind one
_WARP = 0.04  # of its half width, the most that a plane may bend
_FITTED = 3000  # points


class Plane(NamedTuple):
    centre: Doubles
    axes: Doubles  # rows: its long way, its short way, and its normal
    heights: Doubles  # of every point of the scan, in tolerances
    members: Mask

    def facing(self, side: float) -> Plane:
        return self if side >= 0 else self._replace(axes=-self.axes, heights=-self.heights)

    def extent(self, points: Doubles) -> Doubles:
        """(2, 2): the low and the high corner of the points, along the plane."""
        return np.quantile((_few(points) - self.centre) @ self.axes[:2].T, [0.01, 0.99], axis=0)

    def places(self, points: Doubles, scan: Doubles) -> Doubles:
        """(n, 2): where points lie along the plane, whose own part of `scan` spans -1 to 1."""
        low, high = self.extent(scan[self.members])
        along = (points - self.centre) @ self.axes[:2].T
        return (2 * along - low - high) / (high - low + 1e-300)

    def is_broad(self, scan: Doubles) -> bool:
        own, whole = (np.ptp(self.extent(each), axis=0) for each in (scan[self.members], scan))
        return bool((own >= 0.3 * whole).all())


def large_planes(surface: Surface, patches: Indices) -> list[Plane]:
    """Largest first. Each faces the side on which more of the scan lies."""
    points, slack = surface.points, 0.2 * surface.spacing + 2 * surface.noise
    sizes = np.bincount(patches + 1)
    taken, planes = np.zeros(len(sizes), bool), list[Plane]()
    for patch in np.argsort(-sizes[1:], kind="stable") + 1:
        if len(planes) == _PLANES or sizes[patch] < _LEAST / 5 * len(points):
            break
        if taken[patch]:
            continue
        members, held = patches == patch - 1, 0
        # A sensor warps a wide plane, so that is gathered loosely at first, and then may bend.
        for loosest in (5.0, 5.0, 2.5, 1.0):
            rows = np.flatnonzero(members)
            if loosest > 1 and len(rows) < 1.05 * held:
                continue
            held, rows = len(rows), _few(rows)
            centre, axes, bend, warp = _fit(points[rows], slack[rows])
            usual = warp * slack[rows].mean()
            tolerance = np.maximum(warp * slack, usual)  # a terrace is smoother than its wall
            looseness = min(loosest, max(_WARP * bend[7] / usual, 1.0))
            heights, near = _heights(
                points, surface.normals, patches, tolerance, centre, axes, bend, looseness
            )
            # Whole patches, so that a plane does not cut through objects.
            within = (near > 0.4 * sizes) & ~taken
            within[[0, patch]] = False, True
            members = within[patches + 1]
        taken |= within
        plane = Plane(centre, axes, heights, members)
        planes.append(plane.facing(float(np.mean(heights > 2) - np.mean(heights < -2))))
    return sorted(planes, key=lambda plane: -np.count_nonzero(plane.members))


def _fit(points: Doubles, slack: Doubles) -> tuple[Doubles, Doubles, Doubles, float]:
    """A plane's centre and axes, its bend, and by how much it is rougher than `slack` allows.

    The bend is six terms of a quadric, and the two distances along the plane to which it holds.
    """
    centre = points.mean(axis=0)
    offsets = points - centre
    axes = np.linalg.eigh(offsets.T @ offsets)[1].T[::-1].copy()
    u, v, heights = axes @ offsets.T
    reach = np.array([np.abs(u).max(), np.abs(v).max()]) + slack[0]
    u, v = u / reach[0], v / reach[1]
    terms = np.array([np.ones(len(u)), u, v, u * u, u * v, v * v])
    bend = np.linalg.solve(terms @ terms.T + 1e-3 * len(u) * np.eye(6), terms @ heights)
    bend /= max(np.abs(bend[3:]).sum() / (_WARP * reach[1]), 1)
    warp = np.clip(4 * np.median(np.abs(heights - bend @ terms) / slack), 1, 4)
    warp = min(warp, max(_WARP * reach[1] / np.median(slack), 1))
    return centre, axes, np.append(bend, reach), warp


@kernel
def _heights(
    points: Doubles,
    normals: Doubles,
    patches: Indices,
    slack: Doubles,
    centre: Doubles,
    axes: Doubles,
    bend: Doubles,
    looseness: float,
) -> tuple[Doubles, Doubles]:
    """Each point's height in tolerances, and how many points of each patch lie along the plane."""
    heights, near = np.empty(len(points)), np.zeros(patches.max() + 2)
    for i in range(len(points)):
        offset = minus(row(points, i), (centre[0], centre[1], centre[2]))
        u = min(max(dot(offset, row(axes, 0)) / bend[6], -1), 1)
        v = min(max(dot(offset, row(axes, 1)) / bend[7], -1), 1)
        level = bend[0] + u * (bend[1] + u * bend[3] + v * bend[4]) + v * (bend[2] + v * bend[5])
        heights[i] = (dot(offset, row(axes, 2)) - level) / slack[i]
        parallel = abs(dot(row(normals, i), row(axes, 2))) > 0.85
        near[patches[i] + 1] += parallel & (abs(heights[i]) < looseness)
    return heights, near


def supports(
    planes: list[Plane], surface: Surface, counts: Doubles, viewpoint: Doubles | None
) -> tuple[list[Plane], Mask]:
    """The planes that are no part of an object, the most touched first, and what is behind them.

    A floor or a wall has nothing behind it. A table has, so it is a support only where it fills
    more of the scan than any other plane, and carries something.
    """
    points = surface.points
    if viewpoint is not None:
        planes = [plane.facing((viewpoint - plane.centre) @ plane.axes[2]) for plane in planes]
    shares = [counts[plane.members].sum() / counts.sum() for plane in planes]
    found, behind = [], np.zeros(len(points), bool)
    for plane, share in zip(planes, shares, strict=True):
        beneath = plane.heights < -3
        if beneath.mean() < _STRAY:
            if share < _LEAST or not (viewpoint is not None or plane.is_broad(points)):
                continue
        elif share >= max(0.25, *shares):
            out = np.abs(plane.places(points, points)).max(axis=1)
            if np.mean((out < 0.9) & (plane.heights > 3)) < 0.005:
                continue
            beneath &= out < 1.2
        else:
            continue
        found.append(plane)
        behind |= beneath
    rest = ~np.any([behind, *(np.abs(plane.heights) < 3 for plane in found)], axis=0)
    closed = len(found) > 5 and rest.mean() < 0.005  # a box, rather than an empty room
    if closed or not any(_is_ground(plane, points, rest) for plane in found):
        return [], np.zeros_like(behind)
    near = surface.neighbours[np.flatnonzero(rest)]
    found.sort(key=lambda plane: -np.count_nonzero(plane.heights[near] < 3))
    walls = _bin_walls(planes, found[0], points, rest)
    return found + walls, np.any([behind, *(wall.heights < -1 for wall in walls)], axis=0)


def _is_ground(plane: Plane, points: Doubles, rest: Mask) -> bool:
    """It is wide and partly bare, unlike the flat side of a lone object."""
    share = plane.members.mean()
    if share > 0.7:
        return True
    # Distant clutter makes a table seem narrow, so one that holds a large share need not be broad.
    if share < 0.1 or share * len(points) < 500 or not (share > 0.25 or plane.is_broad(points)):
        return False
    own, over = (plane.places(_few(points[mask]), points) for mask in (plane.members, rest))
    floor, cover = (np.histogramdd(each, 16, [(-1, 1)] * 2)[0] for each in (own, over))
    amid = np.count_nonzero(np.abs(over).max(axis=1) < 0.8)
    bare = floor[cover == 0].sum() / len(own)
    solid = share > 0.2 or np.mean(floor + cover > 0) > 0.8  # unlike a chair's back
    return bool(bare > 0.3 and solid and (rest.mean() < 0.4 or amid > len(over) / 6))


def _bin_walls(planes: list[Plane], floor: Plane, points: Doubles, rest: Mask) -> list[Plane]:
    """Three or more thin, low walls that have all the rest before them."""
    walls, others = [], _few(np.flatnonzero(rest))
    for plane in planes:
        if abs(plane.axes[2] @ floor.axes[2]) < 0.4 and rest[plane.members].mean() > 0.5:
            width, whole = (np.ptp(plane.extent(points[i])[:, 0]) for i in (plane.members, others))
            behind = np.mean((points[others] - plane.centre) @ plane.axes[2] < -width / 10)
            if abs(plane.axes[0] @ floor.axes[2]) < 0.7 and width > 0.6 * whole and behind < 0.06:
                walls.append(plane)
    normals = np.reshape([wall.axes[2] for wall in walls], (-1, 3))
    return walls if len(walls) > 2 and (normals @ normals.T).min() < -0.7 else []


def lying_on(planes: list[Plane], patches: Indices) -> Mask:
    """The planes' own points, with the scraps that noise leaves on them and in their corners."""
    own, near = np.zeros((2, len(patches)), bool)
    for plane in planes:
        own |= plane.members
        near |= np.abs(plane.heights) < 1.5
    scraps = np.bincount(patches + 1, near) > 0.75 * np.bincount(patches + 1)
    return own | np.where(patches < 0, near, scraps[patches + 1])


def _few(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _FITTED + 1]
