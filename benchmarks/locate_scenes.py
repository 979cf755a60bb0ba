"""Simulated scenes of real meshes, with their right answers, and the measure of a pose."""

import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from anypose.model.folders import files_in, is_shape
from anypose.model.matching import Surface
from anypose.model.matching.surfaces.vectors import moved
from anypose.model.shape import Shape
from anypose.model.sources import as_shape

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulator import simulate
from things import household

RIGHT = 0.1  # ADD-S, over the diameter


class Model:
    """A mesh in metres."""

    def __init__(self, name, shape):
        self.name, self.shape = name, shape

    @cached_property
    def sample(self):
        return Surface.of(self.shape).to_bytes()

    @cached_property
    def surface(self):
        return Surface.from_bytes(self.sample)

    @cached_property
    def points(self):
        return moved(self.surface.skin.samples[: self.surface.skin.even], self.surface.placement)

    @cached_property
    def diameter(self):
        far = self.points[np.argsort(-np.linalg.norm(self.points - self.points.mean(0), axis=1))]
        return np.linalg.norm(far[:100, None] - far, axis=2).max()

    @cached_property
    def tree(self):
        return KDTree(self.points)

    def gap(self, pose, other, other_pose):
        """The mean distance from another posed model to this one, over that one's diameter."""
        there = moved(other.points[:200], np.linalg.inv(pose) @ other_pose)
        if np.linalg.norm(there.mean(axis=0) - self.points.mean(axis=0)) > self.diameter / 2:
            return np.inf
        return self.tree.query(there)[0].mean() / other.diameter

    def distance(self, pose, true_pose):
        """Like `gap` of two poses of this model, but to its exact surface."""
        local = np.linalg.inv(pose @ self.surface.placement) @ true_pose
        distances = self.surface.skin.closest(moved(self.points[:200], local)).distances
        return distances.mean() * self.surface.size / self.diameter


class Truth(NamedTuple):
    model: Model
    pose: np.ndarray
    visible: float


def read_models(folder, metres=1.0, centred=False):
    models = []
    for path in filter(is_shape, files_in(Path(folder))):
        shape = as_shape(path)
        points = (shape.points - shape.points.mean(axis=0) * centred) * metres
        models.append(Model(path.stem, replace(shape, points=points, units="m")))
    return models


def match(model, pose, truths):
    """The index of the instance that a pose is right for, or None, and its ADD-S."""
    gaps = [model.gap(pose, model, t.pose) if t.model is model else np.inf for t in truths]
    least = min(gaps, default=np.inf)
    return (gaps.index(least) if least < RIGHT else None), least


def bin_of(parts, seed, rows=480, noise=1.0, spoil=None):
    """Three to five copies each of two to four parts, of roughly one size.

    Also four more of that size, which are not there. `spoil` adds faults to the frame.
    """
    rng = np.random.default_rng(seed)
    sizes = np.log([np.linalg.norm(np.ptp(part.shape.points, axis=0)) for part in parts])
    alike = np.argsort(np.abs(sizes - rng.choice(sizes)))[: len(parts) // 2]
    kinds = [parts[k] for k in rng.choice(alike, 8, replace=False)]
    models = [part for part in kinds[: rng.integers(2, 5)] for _ in range(rng.integers(3, 6))]
    frame = simulate([model.shape for model in models], seed, "bin", rows, noise)
    frame = spoil(frame, rng) if spoil else frame
    return seen(frame), [*map(Truth, models, frame.poses, frame.visible, strict=False)], kinds[4:]


def table_of(objects, seed, rows=480, spoil=None):
    """A few objects among others, not quite like their models, before a faulty sensor."""
    rng = np.random.default_rng(seed)
    kinds = [objects[k] for k in rng.permutation(len(objects))]
    models = kinds[: rng.integers(3, 7)]
    meshes = [bent(model, rng) for model in models] + household(rng.integers(5), seed)
    layout = rng.choice(["apart", "touching", "stacked"])
    frame = simulate(meshes, seed, layout, rows, rng.uniform(0.5, 1.6))
    frame = (spoil or faulty)(frame, rng)
    return seen(frame), [*map(Truth, models, frame.poses, frame.visible, strict=False)], kinds[-6:]


def seen(frame):
    return replace(Shape.cloud(frame.points, "npy", "m"), viewpoint=np.zeros(3))


def bent(model, rng, most=0.02):
    """By up to about that share of its size."""
    centre, amount = model.points.mean(axis=0), rng.uniform(0, most)
    local = (model.surface.shape().points - centre) / model.diameter
    waves = np.sin(local @ rng.normal(0, 7, (3, 3)) + rng.uniform(0, 7, 3))
    local = local * (1 + amount * (rng.normal() + rng.normal(size=3))) + 0.6 * amount * waves
    return Shape.mesh(centre + local * model.diameter, model.surface.faces, "stl")


def faulty(frame, rng):
    """The lens bends the image and rounds edges, and shiny objects read wrongly or not at all."""

    def field(pixels):
        coarse = rng.standard_normal([side // pixels + 2 for side in frame.depth.shape])
        fine = ndimage.zoom(coarse, pixels, order=1)
        return fine[: frame.depth.shape[0], : frame.depth.shape[1]]

    depth, scale = frame.depth.copy(), len(frame.depth) / 480
    read, blur = depth > 0, rng.uniform(0.3, 1.8) * scale
    smooth = ndimage.gaussian_filter(depth, blur) / (
        ndimage.gaussian_filter(1.0 * read, blur) + 1e-9
    )
    depth = np.where(read & (np.abs(smooth - depth) < 0.006 * depth), smooth, depth)
    depth *= 1 + rng.uniform(0, 0.003) * field(int(120 * scale))
    shine = np.append(rng.random(len(frame.poses)) ** 3, 0)[frame.label_image]
    depth *= 1 + 0.008 * shine * field(int(10 * scale))
    depth[field(int(14 * scale)) > 2.5 - 2 * shine] = 0
    return replace(frame, depth=depth)
