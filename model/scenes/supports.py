"""The planes that objects stand on or before: tables, floors and walls."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles, Indices
from .patches import Surface

Mask = NDArray[np.bool_]

_PLANES = 12  # tried, from the largest patches
_LEAST = 0.015  # share of the scan in a wall
_STRAY = 0.02  # share of the scan that may lie behind one
_FITTED = 3000  # points


class Plane(NamedTuple):
    centre: Doubles
    axes: Doubles  # rows: its long way, its short way, and its normal
    heights: Doubles  # of every point of the scan, in tolerances
    members: Mask

    def facing(self, side: float) -> "Plane":
        return self if side >= 0 else self._replace(axes=-self.axes, heights=-self.heights)

    def extent(self, points: Doubles) -> Doubles:
        """(2, 2): the low and the high corner of the points, along the plane."""
        return np.quantile((_few(points) - self.centre) @ self.axes[:2].T, [0.01, 0.99], axis=0)


def large_planes(surface: Surface, patches: Indices) -> list[Plane]:
    """Largest first. Each faces the side on which more of the scan lies."""
    points, slack = surface.points, 0.2 * surface.spacing + 2 * surface.noise
    sizes = np.bincount(patches + 1)
    taken, planes = np.zeros(len(points), bool), []
    for patch in np.argsort(-sizes[1:], kind="stable")[: 4 * _PLANES]:
        members = patches == patch
        if len(planes) == _PLANES or sizes[patch + 1] < _LEAST / 5 * len(points):
            break
        if taken[members].mean() > 0.5:
            continue
        for _ in range(3):
            fitted = _few(np.flatnonzero(members))
            centre = points[fitted].mean(axis=0)
            offsets = points[fitted] - centre
            axes = np.linalg.eigh(offsets.T @ offsets)[1].T[::-1]
            warp = 4 * np.median(np.abs(offsets @ axes[2]) / slack[fitted])
            heights = (points @ axes[2] - centre @ axes[2]) / (slack * np.clip(warp, 1, 3))
            near = (np.abs(heights) < 1) & (np.abs(surface.normals @ axes[2]) > 0.85) & ~taken
            # Whole patches, so that a plane may be warped, and does not cut through objects.
            within = np.bincount(patches[near] + 1, minlength=len(sizes)) > 0.4 * sizes
            within[[0, patch + 1]] = False, True
            members = within[patches + 1]
        taken |= members
        plane = Plane(centre, axes, heights, members)
        planes.append(plane.facing(np.sum(heights > 2) - np.sum(heights < -2)))
    return sorted(planes, key=lambda plane: -plane.members.sum())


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
    found, behind, scene = [], np.zeros(len(points), bool), False
    for plane, share in zip(planes, shares, strict=True):
        beneath = plane.heights < -3
        outermost = beneath.mean() < _STRAY
        if share < (_LEAST if outermost else max(0.25, *shares)):
            continue
        low, high = plane.extent(points[plane.members])
        broad = (high - low >= 0.45 * np.ptp(plane.extent(points), axis=0)).all()
        if not outermost:
            across = np.abs((points - plane.centre) @ plane.axes[:2].T - (low + high) / 2)
            across = (across / (high - low)).max(axis=1)
            if np.mean((across < 0.5) & (plane.heights > 3)) < 0.005:
                continue
            beneath &= across < 0.6
        elif not broad and viewpoint is None:
            continue
        found.append(plane)
        behind |= beneath
        scene |= not outermost or (share > 0.12 and broad)
    if not scene:  # the flat sides of a lone object
        return [], np.zeros_like(behind)
    rest = ~np.any([behind, *(np.abs(plane.heights) < 3 for plane in found)], axis=0)
    near = surface.neighbours[np.flatnonzero(rest)]
    found.sort(key=lambda plane: -np.count_nonzero(plane.heights[near] < 3))
    walls = _bin_walls(planes, found[0], points, rest)
    return found + walls, np.any([behind, *(wall.heights < -1 for wall in walls)], axis=0)


def _bin_walls(planes: list[Plane], floor: Plane, points: Doubles, rest: Mask) -> list[Plane]:
    """Three or more thin, low walls that have all the rest before them."""
    walls, others = [], _few(np.flatnonzero(rest))
    for plane in planes:
        if abs(plane.axes[2] @ floor.axes[2]) < 0.4 and rest[plane.members].mean() > 0.5:
            width = np.ptp(plane.extent(points[plane.members])[:, 0])
            heights = (points[others] - plane.centre) @ plane.axes[2]
            if abs(plane.axes[0] @ floor.axes[2]) < 0.7 and np.mean(heights < -width / 10) < 0.06:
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
