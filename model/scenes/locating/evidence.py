"""What speaks for and against a pose: what it explains, and what the sensor would have seen."""

import math
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from ...matching.surfaces.vectors import carry, cross, dot, minus, row, times, unit
from ..sight import RangeImage, clearance
from ..supports import Mask
from .field import REACH, FacingField, facing_disc, offset
from .fitting import against, turned, turned_back, whereabouts
from .foreground import Foreground
from .scene import Scene
from .surfels import within
from .templates import Template

SEEN, SEEN_THROUGH, BURIED, HIDDEN, UNREAD = range(5)
_CLAIMED, _MISFIT, _TILT, _ASTRAY, _RUNS_ON, _RIMS, _RIMS_MET, _SUNK = range(8)
_SHALLOW = 0.12  # of the size: a disc so little behind the scan is inside another object
_LEAST_POINTS = 8
_LOOKS = 700  # discs


class Evidence(NamedTuple):
    """Lengths and areas are in the model's frame, and a misfit of 1 is the tolerance."""

    # The model's area as the sensor faces it, by what the sensor found there.
    seen: float
    seen_through: float
    buried: float  # just behind the scan
    hidden: float  # well behind
    unread: float
    # The scan's area that lies on the model, and then sums over that area.
    claimed: float
    misfit: float  # squared
    tilt: float  # 1 less the cosine between normals
    astray: float  # the area that is near the model, and faces alike, but is off it
    runs_on: float  # the length of border at which the surface runs smoothly on
    rims: float
    rims_met: float
    sunk: float  # the share of the model that is under a floor
    # The shares of its objects, and of its flat patches, that it leaves unexplained.
    objects_left: float
    patches_left: float
    # The two lesser variances of the normals, which are 0 for a plane.
    least_spread: float
    middle_spread: float
    tolerance: float
    area: float  # the model's
    points: int

    @property
    def visible(self) -> float:
        return self.seen / (sum(self[: UNREAD + 1]) + 1e-9)

    @property
    def rmse(self) -> float:
        return self.tolerance * math.sqrt(self.misfit / self.claimed)


class FreeAreas(NamedTuple):
    """What other instances have left of each object, and of each flat patch."""

    objects: np.ndarray
    patches: np.ndarray

    @classmethod
    def of(cls, scan: Foreground, free: Mask) -> Self:
        areas = scan.areas * free
        return cls(np.bincount(scan.objects, areas), np.bincount(scan.patches, areas))


def examine(
    scene: Scene, template: Template, pose: Doubles, tolerance: float, free: FreeAreas
) -> tuple[Indices, Evidence] | None:
    """The points of the foreground that a pose explains, and its evidence, unless too few."""
    scan, field, sums = scene.foreground, template.field, np.zeros(_SUNK + 1)
    marks, rows = np.zeros(len(scan.areas), np.int8), np.empty(len(scan.areas) + 1, np.int32)
    rows = rows[: _explain(field, scan, pose, tolerance, scene.blind, marks, rows, sums)].copy()
    normals = scan.surfels.normals[rows[scan.areas[rows] > 0]]
    if len(normals) < _LEAST_POINTS:
        return None
    spread = np.linalg.eigvalsh(normals.T @ normals / len(normals))[:2].clip(0)
    shares = sight(field, scene.image, pose[None], _LOOKS, tolerance)[0]
    areas = scan.areas[rows]
    left = (
        _left(scan.objects[rows], areas, free.objects),
        _left(scan.patches[rows], areas, free.patches),
    )
    figures = [*shares.tolist(), *sums.tolist(), *left, *spread.tolist(), tolerance, template.area]
    return rows, Evidence._make([*figures, len(normals)])


def _left(labels: Indices, areas: Doubles, free: np.ndarray) -> float:
    taken = np.bincount(labels, areas, len(free))[1:]
    return float(taken @ (1 - taken / np.maximum(free[1:], taken + 1e-300)) / areas.sum())


@kernel
def sight(
    field: FacingField, image: RangeImage, poses: Doubles, count: int, tolerance: float
) -> Doubles:
    """(poses, 5): shares of the model's area, as seen by the sensor, by what became of them."""
    tallies, count = np.zeros((len(poses), 5)), min(count, len(field.centres))
    frame, ranges = image
    for k in range(len(poses) if ranges.size else 0):
        pose = poses[k]
        centre, size = whereabouts(pose)
        eye, margin = carry(pose, row(frame, 0)), tolerance * size
        ahead = unit(minus(centre, row(frame, 0)))
        u = times(unit(cross(ahead, minus(row(frame, 3), row(frame, 1)))), margin)
        v = cross(ahead, u)
        for disc in range(count):
            q = row(field.centres, disc)
            back = unit(minus(eye, q))
            cosine = dot(back, row(field.normals, disc))
            if cosine < 0.15:
                continue
            p = minus(centre, turned_back(pose, q, -size * size))
            gap, outcome = clearance(frame, ranges, p) / size, SEEN
            if gap == math.inf:
                outcome = UNREAD
            elif gap * max(cosine, 0.4) > tolerance:
                outcome = SEEN_THROUGH
                for aside in (u, v, times(u, -1.0), times(v, -1.0)):  # outlines are ragged
                    if clearance(frame, ranges, minus(p, aside)) < margin:
                        cosine = 0.0
            elif gap * max(cosine, 0.4) < -tolerance:
                outcome = BURIED if gap * cosine > -_SHALLOW else HIDDEN
                before = minus(q, times(back, gap))
                other = facing_disc(field, before, back)
                if other >= 0:
                    away = offset(field, before, other)
                    cosine *= dot(away, away) > tolerance**2  # else it hides itself
            tallies[k, outcome] += cosine / count
    return tallies


@kernel
def _explain(
    field: FacingField,
    scan: Foreground,
    pose: Doubles,
    tolerance: float,
    either_way: bool,
    marks: np.ndarray,
    found: Indices,
    sums: Doubles,
) -> int:
    """Write the points that belong to the model into `found`, and return their count."""
    points, normals = scan.surfels.points, scan.surfels.normals
    centre, size = whereabouts(pose)
    count = 0
    for m in range(within(scan.surfels, centre, (0.5 + REACH) * size, found)):
        i = int(found[m])
        p, n = carry(pose, row(points, i)), turned(pose, row(normals, i), size)
        away, cosine = against(field, p, n, either_way)
        misfit, area = dot(away, away) / tolerance**2, scan.areas[i] / size**2
        if area == 0:
            if not marks[i - 1]:
                continue
            sums[_RIMS] += 1
            sums[_RIMS_MET] += max(1 - misfit / 2, 0.0) * (cosine > 0.5)
        elif misfit < 2 and cosine > 0:
            sums[_CLAIMED] += area
            sums[_MISFIT] += area * misfit
            sums[_TILT] += area * (1 - cosine)
        else:
            sums[_ASTRAY] += area * (cosine > 0.7)
            continue
        found[count], marks[i] = i, 1 + (cosine > 0.8)
        count += 1
    for m in range(count):
        i = int(found[m])
        for k in range(scan.neighbours.shape[1] * (marks[i] == 2)):
            j = int(scan.neighbours[i, k])
            if j >= 0 and not marks[j]:
                line, n = minus(row(points, j), row(points, i)), row(normals, i)
                if abs(dot(n, row(normals, j))) > 0.9 and abs(dot(unit(line), n)) < 0.3:
                    sums[_RUNS_ON] += math.sqrt(scan.areas[i]) / size / scan.neighbours.shape[1]
    probes = min(256, len(field.centres))
    for disc in range(probes):
        p = minus(centre, turned_back(pose, row(field.centres, disc), -size * size))
        for plane in range(len(scan.floors)):
            height = dot(row(scan.floors, plane), p) + scan.floors[plane, 3]
            sums[_SUNK] += (height < -(tolerance + _SHALLOW / 2) * size) / probes
    return count
