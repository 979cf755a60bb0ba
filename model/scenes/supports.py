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
    planes: list[Plane], points: Doubles, counts: Doubles, viewpoint: Doubles | None
) -> list[Plane]:
    """Those of the planes that are no part of an object.

    A floor or a wall has nothing behind it. A table has, so it is a support only where it fills
    more of the scan than any other plane, and carries something.
    """
    if viewpoint is not None:
        planes = [plane.facing((viewpoint - plane.centre) @ plane.axes[2]) for plane in planes]
    shares = [counts[plane.members].sum() / counts.sum() for plane in planes]
    found, wide = [], False
    for plane, share in zip(planes, shares, strict=True):
        if share < _LEAST:
            continue
        outermost = np.mean(plane.heights < -3) < _STRAY
        if not outermost and share < max(0.25, *shares):
            continue
        low, high = plane.extent(points[plane.members])
        above = (points[plane.heights > 2] - plane.centre) @ plane.axes[:2].T
        carried = ((above > low) & (above < high)).all(axis=1).sum() / len(points)
        broad = (high - low >= 0.45 * np.ptp(plane.extent(points), axis=0)).all()
        if (outermost and (broad or viewpoint is not None)) or (not outermost and carried > 0.01):
            found.append(plane)
            wide |= not outermost or (share > 0.12 and broad)
    return found if wide else []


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
