"""A scan made ready for splitting and locating: thinned, with normals and its supports."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.kernel import Doubles, Indices
from ..geometry.summary import Summary, measure
from ..shape import Shape
from .outwards import likeliest_viewpoint, turn_outwards
from .patches import Surface, flat_patches, local_surface
from .sight import looks_seen_from, surrounds
from .supports import Mask, Plane, large_planes, lying_on, supports
from .terraces import level_terraces
from .thinning import thin

_ORIGIN = np.zeros(3)
_FEWEST = 32
_MESH_POINTS = 200_000
_NOISIEST = 0.2  # noise over spacing, past which a scan is thinned further


@dataclass(frozen=True)
class Scan:
    """Arrays have a row for each thinned point, in the file's coordinates and unit."""

    summary: Summary
    cloud: Doubles  # before thinning: the file's points, or a sample of its mesh
    owner: Indices  # the thinned point that stands for each of `cloud`
    points: Doubles
    normals: Doubles  # outwards; a best guess where there is no viewpoint
    neighbours: Indices
    spacing: Doubles
    noise: Doubles
    patches: Indices  # nearly flat pieces; -1 for a stray point
    viewpoint: Doubles | None
    likely_viewpoint: Doubles | None  # that, or a guess; None unless the scan is a single view
    planes: list[Plane]  # all that are large, largest first
    supports: list[Plane]  # tables, floors and walls, facing the objects; the most touched first
    background: Mask  # on or behind a support


def prepare_scan(shape: Shape) -> Scan:
    """The viewpoint is the stated one, else the origin if the cloud looks seen from there."""
    summary, (cloud,) = measure(shape, _MESH_POINTS)
    surface, misfit, owner, counts = _thinned(cloud)
    eye = shape.viewpoint
    if eye is None and shape.faces is None and looks_seen_from(_ORIGIN, surface):
        eye = _ORIGIN
    if eye is not None and (level := level_terraces(surface, counts, eye)) is not None:
        moves = np.linalg.norm(level - surface.points, axis=1)
        surface, misfit = local_surface(level, counts)
        np.maximum(surface.noise, 0.7 * moves[surface.neighbours].mean(axis=1), out=surface.noise)
    patches = flat_patches(surface, misfit)
    planes = large_planes(surface, patches)
    found, behind = supports(planes, surface, counts, eye)
    if eye is _ORIGIN and not found and surrounds(surface.points, eye):
        eye = None  # only a room is seen from within
    background = behind | lying_on(found, patches)
    likely = likeliest_viewpoint(surface, found) if eye is None and found else eye
    turn_outwards(surface, patches, likely, found, background)
    return Scan(summary, cloud, owner, *surface, patches, eye, likely, planes, found, background)


def _thinned(cloud: Doubles) -> tuple[Surface, Doubles, Indices, Doubles]:
    crowd, result = max(math.sqrt(len(cloud)) / 60, 1.2), None
    for _ in range(4):
        points, owner, counts = thin(cloud, crowd)
        if len(points) < _FEWEST // 2:
            break
        surface, misfit = local_surface(points, counts)
        result = surface, misfit, owner, counts
        if np.median(surface.noise / surface.spacing) < _NOISIEST or len(points) < 2000:
            break
        crowd *= 3
    if result is None or len(cloud) < _FEWEST:
        raise InputError(f"A scan needs at least {_FEWEST} distinct points. Send a denser one.")
    return result
