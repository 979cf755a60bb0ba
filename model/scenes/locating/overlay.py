"""A posed model rendered over the scan: a small picture of where the two differ.

A near twin fits as a whole, and differs by a hole, a step or a shifted edge. Those show here,
at the sensor's own resolution.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...geometry.kernel import Doubles, Floats
from ...matching.sensor_noise import deviation
from ...matching.surfaces.vectors import inverse, moved, scale_of
from ..depth import Camera, look_at, render
from .candidates import Candidate
from .readings import Readings
from .scene import Scene
from .surfels import within
from .templates import Template

SIDE, CHANNELS = 64, 7
_MARGIN = 1.25  # the picture's width over the model's
_STRETCH = 2.5  # the most that a slender model is widened
_FAR = 5.0  # sizes of the model, from where a scan without a viewpoint is looked at
_LEAST_NOISE = 0.0012
_ON = 0.025  # the farthest that a reading of the model lies from it
_LEAST_ON = 16  # pixels


class Overlay(NamedTuple):
    """Lengths are shares of the model's size."""

    picture: Floats  # (SIDE, SIDE, CHANNELS), from -1 to 1
    noise: float  # the error that differs from one reading to the next
    error: float  # all of it
    pixel: float  # the distance between readings


def overlay(scene: Scene, template: Template, candidate: Candidate) -> Overlay | None:
    """None if hardly any reading lies on the model."""
    readings = _from_before(scene, candidate) if scene.blind else scene.readings
    frame = readings.image.frame
    eye = moved(frame[:1], candidate.pose)[0]
    view = look_at(eye, (0, 0, 0), np.eye(3)[int(eye[0] ** 2 > 0.9 * eye @ eye)])
    triangles = template.triangles
    vertices = moved(triangles.vertices, view)
    camera = _framing(vertices)
    depth, faces = render(vertices, triangles.faces, camera)
    if not (covered := faces >= 0).any():
        return None
    # Beyond its outline the model's planes go on, to show whether the scan's surface does too.
    nearest = tuple(ndimage.distance_transform_edt(~covered, None, False, True))
    rays = camera.points(np.ones((SIDE, SIDE)))
    feet = (rays * np.where(covered, depth, 0)[..., None])[nearest].reshape(-1, 3)
    normals = triangles.normals[faces[nearest].ravel()] @ view[:3, :3].T
    normals *= -np.sign(np.einsum("ij,ij->i", normals, feet))[:, None]
    points, objects = readings.along(rays.reshape(-1, 3), view @ candidate.pose)
    heights = np.einsum("ij,ij->i", points - feet, normals)
    on = covered.ravel() & (objects >= 0) & (np.abs(heights) < _ON)
    if on.sum() < _LEAST_ON:
        return None
    heights = _settled(heights, feet - view[:3, 3], normals, on)
    pixel = float(frame[4, 2] * np.linalg.norm(eye))
    noise = _noise(heights, on, pixel * camera.fy / np.linalg.norm(eye))
    cosines = -np.einsum("ij,ij->i", normals, feet) / np.linalg.norm(feet, axis=1)
    own = objects == np.bincount(objects[on]).argmax()
    read = objects >= 0
    channels = [
        covered.ravel() * (0.3 + 0.7 * cosines),
        _squashed(covered * np.abs(ndimage.laplace(feet[:, 2].reshape(SIDE, SIDE))) / 0.03).ravel(),
        1.0 * ~read,
        np.where(objects == 0, -1, own),
        read * _squashed(heights / (3 * noise)),
        read * _squashed(heights / 0.03),
        read * _squashed((feet[:, 2] - points[:, 2]) / 0.15),
    ]
    picture = np.stack(channels, axis=-1, dtype=np.float32).reshape(SIDE, SIDE, CHANNELS)
    return Overlay(picture, noise, max(deviation(heights[on]), _LEAST_NOISE), pixel)


def _framing(vertices: Doubles) -> Camera:
    """One that the model nearly fills."""
    places = vertices[:, :2].T / np.maximum(vertices[:, 2], 0.2)
    low, high = places.min(axis=1), places.max(axis=1)
    widths = np.maximum(high - low, (high - low).max() / _STRETCH) + 1e-9
    focal = SIDE / (_MARGIN * widths)
    (fx, fy), (cx, cy) = focal, (SIDE - 1) / 2 - focal * (low + high) / 2
    return Camera(fx, fy, cx, cy, SIDE, SIDE)


def _settled(heights: Doubles, feet: Doubles, normals: Doubles, on: np.ndarray) -> Doubles:
    """The heights after the small motion that fits the readings best."""
    slopes = np.hstack([np.cross(feet, normals), normals])
    used = slopes[on]
    for _ in range(2):
        weighted = used.T / (1 + (heights[on] / (2 * deviation(heights[on]) + 1e-4)) ** 2)
        damping = 2e-4 * len(used) * np.eye(6)
        heights = heights - slopes @ np.linalg.solve(
            weighted @ used + damping, weighted @ heights[on]
        )
    return heights


def _noise(heights: Doubles, on: np.ndarray, pixels_apart: float) -> float:
    """From pixels far enough apart to hold different readings."""
    step = SIDE * int(np.clip(2 * pixels_apart, 1, 8) + 0.5)
    steps = (heights[step:] - heights[:-step])[on[step:] & on[:-step]]
    return max(deviation(steps) / 2**0.5, _LEAST_NOISE) if len(steps) else _ON / 3


def _squashed(values: Doubles) -> Doubles:
    return values / np.sqrt(1 + values * values)


def _from_before(scene: Scene, candidate: Candidate) -> Readings:
    """The points around a model, as seen from the side on which most of its own lie."""
    scan, pose = scene.foreground, inverse(candidate.pose)
    centre, size = pose[:3, 3], scale_of(pose)
    points, normals = (each[candidate.explained] for each in scan.surfels[:2])
    outwards = normals.sum(axis=0) + (points - centre).sum(axis=0) / size + 1e-9 * pose[:3, 2]
    eye = centre + _FAR * size * outwards / np.linalg.norm(outwards)
    near = np.empty(len(scan.areas) + 1, np.int32)
    near = near[: within(scan.surfels, tuple(centre), 0.8 * size, near)]
    return Readings.of(scan.surfels.points[near], scan.areas[near] ** 0.5, scan.objects[near], eye)
