"""The points of a scan that are on no table, floor or wall, in finer detail than the rest."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from ...geometry.kernel import Doubles, Indices, kernel
from ...matching.surfaces.vectors import cross, dot, minus, put, row, times, unit
from ..patches import NEIGHBOURS, Surface, local_surface
from ..scan import Scan
from ..sight import RangeImage, clearance
from ..supports import Mask
from ..thinning import thin
from .surfels import Surfels

_DETAIL = 14_000  # points, where the scan has that many
_LEAST_CROWD, _MOST_CROWD = 2.0, 40.0  # readings to a point
_PROBES = 12
_AROUND = np.array([(math.cos(t), math.sin(t)) for t in np.arange(_PROBES) * math.tau / _PROBES])


class Foreground(NamedTuple):
    """A point on an outline is followed by a rim: a point of no area that faces outwards.

    A rim stands for the wall that the sensor cannot see, and is all that places a flat part.
    """

    surfels: Surfels
    neighbours: Indices  # -1 where there is none
    objects: Indices  # 0 for a point that is in none
    patches: Indices  # flat pieces, likewise
    areas: Doubles  # of surface that each point stands for
    object_errors: Doubles  # the sensor's error at each object
    floors: Doubles  # (planes, 4): normals and offsets of planes that objects cannot reach through

    @property
    def spacing(self) -> float:
        """Of its denser parts."""
        return float(np.quantile(self.areas[self.areas > 0], 0.1)) ** 0.5

    @classmethod
    def of(cls, scan: Scan, objects: Indices, image: RangeImage) -> Self:
        surface, coarse = _detailed(scan, _standing_out(scan))
        points, normals, neighbours, spacing, _ = surface
        labels = (objects[coarse] + 1).astype(np.int32)
        errors = np.hypot(np.hypot(1.5 * scan.noise[coarse], 0.3 * spacing), _warp(scan))
        rims = np.zeros((len(points), 2, 3))
        if image.ranges.size:
            _find_rims(points, normals, spacing, errors, image, rims)
        rows = np.arange(len(points)).repeat(1 + rims[:, 1].any(axis=1))
        is_rim = np.diff(rows, prepend=-1) == 0
        points, normals = points[rows], normals[rows]
        points[is_rim], normals[is_rim] = rims[rows[is_rim]].transpose(1, 0, 2)
        numbers = np.append(np.flatnonzero(~is_rim), -1).astype(np.int32)
        floors = [
            [*plane.axes[2], -plane.axes[2] @ plane.centre]
            for plane in scan.supports
            if plane is scan.supports[0] or np.mean(plane.heights < -3) < 0.02
        ]
        every = np.arange(labels.max(initial=-1) + 1)
        return cls(
            Surfels.of(points, normals),
            numbers[np.where(is_rim[:, None], -1, neighbours[rows])],
            labels[rows],
            (scan.patches[coarse[rows]] + 1).astype(np.int32),
            spacing[rows] ** 2 * ~is_rim,
            np.array(ndimage.median(errors, labels, every) if len(every) else [], float),
            np.reshape(floors, (-1, 4)).astype(float),
        )


def _standing_out(scan: Scan) -> Mask:
    """A thin part may pass for a piece of the table, and yet be well above the table's noise."""
    raised = np.ones(len(scan.points), bool)
    for plane in scan.supports:
        middle = np.median(heights := plane.heights[plane.members])
        raised &= plane.heights - middle > max(5 * np.median(np.abs(heights - middle)), 0.2)
    return ~scan.background | (raised & (raised[scan.neighbours].mean(axis=1) > 0.4))


def _detailed(scan: Scan, kept: Mask) -> tuple[Surface, Indices]:
    """The kept part of the scan, thinned afresh if that gains much, and its points' old numbers."""
    readings = np.flatnonzero(kept[scan.owner])
    crowd = min(max(len(readings) / _DETAIL, _LEAST_CROWD), _MOST_CROWD)
    if len(readings) / crowd > max(1.5 * kept.sum(), 100):
        points, owner, counts = thin(scan.cloud[readings], crowd)
        if len(points) > kept.sum() > NEIGHBOURS:
            surface, _ = local_surface(points, counts)
            coarse = np.empty(len(points), np.int32)
            coarse[owner] = scan.owner[readings]
            eye = scan.likely_viewpoint
            outwards = scan.normals[coarse] if eye is None else eye - points
            surface.normals[np.einsum("ij,ij->i", surface.normals, outwards) < 0] *= -1
            return surface, coarse
    coarse = np.flatnonzero(kept).astype(np.int32)
    neighbours = np.where(kept, kept.cumsum() - 1, -1)[scan.neighbours[coarse]]
    points, normals, spacing, noise = (
        each[coarse] for each in (scan.points, scan.normals, scan.spacing, scan.noise)
    )
    return Surface(points, normals, neighbours, spacing, noise), coarse


def _warp(scan: Scan) -> float:
    """The smooth part of the sensor's error, which shows only on a wide plane."""
    if not scan.supports:
        return 0.0
    plane = scan.supports[0]
    heights = (scan.points[plane.members] - plane.centre) @ plane.axes[2]
    return float(min(np.median(np.abs(heights)), 0.3 * np.median(scan.spacing)))  # tables bend too


@kernel
def _find_rims(
    points: Doubles,
    normals: Doubles,
    spacing: Doubles,
    errors: Doubles,
    image: RangeImage,
    rims: Doubles,
) -> None:
    """A point is on an outline if the sensor saw past its plane on one side of it."""
    frame, ranges = image
    for i in range(len(points)):
        p, n, reach = row(points, i), row(normals, i), 2 * spacing[i]
        back = unit(minus(row(frame, 0), p))
        if dot(back, n) < 0.3:
            continue
        u = times(unit(cross(n, row(frame, 1))), reach)
        v, inwards, count = cross(n, u), (0.0, 0.0, 0.0), 0
        for k in range(_PROBES):
            step = minus(times(u, _AROUND[k, 0]), times(v, _AROUND[k, 1]))
            gap = clearance(frame, ranges, minus(p, times(step, -1.0))) * dot(back, n)
            if gap > 2 * errors[i] + 0.1 * reach:
                inwards, count = minus(inwards, step), count + 1
        if 0.3 < count / _PROBES < 0.6 and dot(inwards, inwards) > (0.55 * count * reach) ** 2:
            beyond = reach * math.cos(math.pi * count / _PROBES)
            put(rims[i], 0, minus(p, times(unit(inwards), beyond)))
            put(rims[i], 1, times(unit(inwards), -1.0))
