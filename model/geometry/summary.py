"""What was read, in the file's own coordinates, and the points that stand for it."""

import math
from contextlib import suppress
from typing import Literal, TypedDict

import numpy as np

from ..errors import InputError
from ..instancing import Instances, uncopied
from ..responses import response
from ..shape import Shape, Unit
from .cleaning import MIN_POINTS, cleaned, ends_plainly
from .instanced import InstancedSurface
from .kernel import Doubles, Indices, kernel
from .surface import sample_surface, triangle_areas

_RANGE = 1e60  # squared areas of anything larger, or smaller than its inverse, leave float64
_MARGIN = 1.02  # since a large cloud is cleaned by a sample, which misses its very tips


@response
class Summary(TypedDict):
    """What was read, in the file's own coordinates."""

    format: str
    kind: Literal["cloud", "mesh"]
    points: int
    """A cloud's points that were not dropped, or a mesh's vertices."""
    dropped_points: int
    """Points that are no measurements: not finite, without a return, withheld, noise or sky."""
    faces: int
    """Triangles."""
    surface_area: float | None
    bbox_min: list[float]
    bbox_max: list[float]
    size: float
    """Twice the greatest distance from the centroid, in any pose. A cloud's strays do not count."""
    units: Unit | None


def measure(shape: Shape, count: int, seeds: range = range(1)) -> tuple[Summary, list[Doubles]]:
    """The summary, and for each seed (n, 3) points: a cloud's own, or `count` on a mesh."""
    if instances := uncopied(shape):
        return _measure_instances(shape, instances, count, seeds)
    points, faces = shape.points, shape.faces
    used = np.ones(len(points), bool) if faces is None else _used(faces, len(points))
    low, high = _box(points, used)
    if not low[0] <= high[0]:
        raise InputError("The shape has no finite points. Check that the export was not empty.")
    if max(*np.abs(low), *np.abs(high)) > _RANGE or 0 < (high - low).max() < 1 / _RANGE:
        raise InputError(
            f"The coordinates run from {low.min():.3g} to {high.max():.3g}, which is no real "
            "object's size. The file may be damaged: export it again."
        )
    if shape.height_scale != 1:
        points = points * [1, 1, shape.height_scale]
    area = None
    if faces is None:
        size, samples = _cloud_size(points), [points for _ in seeds]
    else:
        areas = triangle_areas(points, faces)
        area = float(areas.sum())
        if area == 0:
            raise InputError(
                "The mesh's faces have no area. Export it again, or send its points alone."
            )
        size = 2 * _radius(points, used, _surface_centroid(points, faces, areas))
        samples = [sample_surface(points, faces, areas, count, seed) for seed in seeds]
    counts = len(points), 0 if faces is None else len(faces)
    return _summary(shape, counts, area, (low, high), size), samples


def _measure_instances(
    shape: Shape, instances: Instances, count: int, seeds: range
) -> tuple[Summary, list[Doubles]]:
    surface = InstancedSurface(instances)
    summary = _summary(shape, instances.counts, surface.area, surface.box(), surface.size())
    return summary, [surface.sample(count, seed) for seed in seeds]


def _summary(
    shape: Shape,
    counts: tuple[int, int],
    area: float | None,
    box: tuple[Doubles, Doubles],
    size: float,
) -> Summary:
    return Summary(
        format=shape.format,
        kind="cloud" if area is None else "mesh",
        points=counts[0],
        dropped_points=shape.dropped_points,
        faces=counts[1],
        surface_area=area,
        bbox_min=box[0].tolist(),
        bbox_max=box[1].tolist(),
        size=size,
        units=shape.units,
    )


def _cloud_size(points: Doubles) -> float:
    """Of the points that lie no farther out than what is left once strays are gone."""
    centroid = _mean(points)
    if len(points) >= MIN_POINTS and not ends_plainly(points, centroid):
        with suppress(InputError):  # too few points to tell a stray by
            body = cleaned(points)
            centre = body.mean(axis=0)
            reach = _MARGIN**2 * np.square(body - centre).sum(axis=1).max()
            offsets = points - centre
            points = points.compress(np.einsum("ij,ij->i", offsets, offsets) <= reach, axis=0)
            centroid = _mean(points)
    return 2 * _radius(points, np.ones(len(points), bool), centroid)


@kernel
def _used(faces: Indices, count: int) -> np.ndarray:
    used = np.zeros(count, np.bool_)
    for vertex in faces.ravel():
        used[vertex] = True
    return used


@kernel
def _box(points: Doubles, used: np.ndarray) -> tuple[Doubles, Doubles]:
    x0 = y0 = z0 = np.inf
    x1 = y1 = z1 = -np.inf
    for i in range(len(points)):
        if used[i]:
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
            x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
    return np.array((x0, y0, z0)), np.array((x1, y1, z1))


@kernel
def _mean(points: Doubles) -> tuple[float, float, float]:
    x = y = z = 0.0
    for i in range(len(points)):
        x, y, z = x + points[i, 0], y + points[i, 1], z + points[i, 2]
    return x / len(points), y / len(points), z / len(points)


@kernel
def _surface_centroid(
    points: Doubles, faces: Indices, areas: Doubles
) -> tuple[float, float, float]:
    x = y = z = total = 0.0
    for i in range(len(faces)):
        for corner in range(3):
            vertex, area = faces[i, corner], areas[i]
            x, y = x + area * points[vertex, 0], y + area * points[vertex, 1]
            z, total = z + area * points[vertex, 2], total + area
    return x / total, y / total, z / total


@kernel
def _radius(points: Doubles, used: np.ndarray, centre: tuple[float, float, float]) -> float:
    widest = 0.0
    for i in range(len(points)):
        if used[i]:
            x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
            widest = max(widest, x * x + y * y + z * z)
    return math.sqrt(widest)
