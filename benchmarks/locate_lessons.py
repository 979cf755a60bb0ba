"""The simulated scenes on which `locate_fit.py` fits, and the poses that a search meets in them."""

from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from detect_fit import all_round
from locate_scenes import Model, Truth, bent, bin_of, faulty, match, seen, table_of
from scipy import ndimage
from scipy.spatial.transform import Rotation
from simulator import pile, simulate
from things import furniture, household, moulded

from anypose.model.geometry.surface import sample_surface, triangle_areas
from anypose.model.matching.surfaces.vectors import inverse
from anypose.model.scenes.locating.cues import rough_odds
from anypose.model.scenes.locating.overlay import overlay
from anypose.model.scenes.locating.scene import Scene
from anypose.model.scenes.locating.search import Found, search
from anypose.model.scenes.locating.templates import Template
from anypose.model.scenes.scan import prepare_scan
from anypose.model.scenes.splitting import split
from anypose.model.shape import Shape

FIRST_SEED = 10_000  # measures use lower ones


class Example(NamedTuple):
    found: Found
    overlay: tuple  # with its picture in bytes
    instance: int | None  # that the pose is right for
    distance: float  # from that one's surface, over its diameter


class Lesson(NamedTuple):
    kind: str
    blind: bool
    stated: bool
    points: int
    present: list[bool]  # of each model
    clouds: list[bool]
    twins: int  # so many of the last models are there as the most like those present
    wanted: list[tuple[int, float]]  # each instance's model, and how much of it is visible
    examples: list[Example]


class Sampled(Model):
    """A model that is stored as a cloud."""

    @cached_property
    def shape(self):
        mesh, count = self.mesh.shape, int(2048 * 4 ** (len(self.name) % 5 / 4))
        areas = triangle_areas(mesh.points, mesh.faces)
        return Shape.cloud(sample_surface(mesh.points, mesh.faces, areas, count), "npy", "m")

    def __init__(self, mesh):
        self.name, self.mesh = mesh.name, mesh


sampled = cache(Sampled)


@cache
def template(model):
    return Template.of(model.surface)


@cache
def made_up():
    shapes = household(60, FIRST_SEED) + moulded(120, FIRST_SEED), furniture(40, FIRST_SEED)
    return [[Model(str(k), replace(s, units="m")) for k, s in enumerate(each)] for each in shapes]


def worse(frame, rng):
    """As `faulty`, and outlines may swell, shrink or fall out, as a real sensor's do."""
    depth = faulty(frame, rng).depth
    reach = rng.choice([1, 2, 3, 3, 4, 5])
    far = np.where(depth > 0, depth, np.inf)
    low, high = ndimage.minimum_filter(far, reach), ndimage.maximum_filter(depth, reach)
    edges = (high - low > 0.02 * depth) & (depth > 0)
    patchy = ndimage.gaussian_filter(rng.standard_normal(depth.shape), rng.uniform(1.5, 5))
    patchy = patchy / patchy.std() + rng.normal(0, 0.7)
    depth = np.where(edges & (patchy > 0.3), low, np.where(edges & (patchy < -1), high, depth))
    depth[edges & (np.abs(patchy + 0.3) < rng.uniform(0, 0.8))] = 0
    return replace(frame, depth=depth)


def a_bin(parts, seed, rng):
    rows, noise = rng.choice([300, 480, 480, 480]), rng.uniform(0.4, 1.3)
    return bin_of(parts, seed, rows, noise, rng.choice([None] * 6 + [faulty, worse]))


def a_table(parts, seed, rng):
    models, rows = made_up()[0], rng.choice([300, 400, 480, 480, 600])
    scan, truths, _ = table_of(models, seed, rows, rng.choice([faulty, worse, worse]))
    absent = [model for model in models if all(model is not truth.model for truth in truths)]
    return scan, truths, [*rng.choice(absent, 8, replace=False)]


def _some(parts, rng, most):
    """Models, what they really look like, and others that are not there."""
    family = [parts, parts, made_up()[0], *made_up()][rng.integers(5)]
    models, count = rng.choice(family, most + 3, replace=False), rng.integers(1, most + 1)
    present = [model for model in models[:count] for _ in range(rng.choice([1, 1, 2]))]
    error = 0.004 if family is parts else 0.015
    return present, [bent(model, rng, error) for model in present], [*models[-3:]]


def a_few(parts, seed, rng):
    models, meshes, absent = _some(parts, rng, 4)
    layout, rows = rng.choice(["apart", "touching", "stacked"]), rng.choice([240, 360, 480])
    frame = simulate(meshes, seed, layout, rows, rng.choice([0, 0.3, 0.5, 1, 1.3]))
    return seen(frame), [*map(Truth, models, frame.poses, frame.visible, strict=False)], absent


def a_crop(parts, seed, rng):
    models, meshes, absent = _some(parts, rng, 1)
    frame = simulate(meshes[:1], seed, "apart", rng.choice([160, 300]), rng.uniform(0, 1.5))
    frame = replace(frame, depth=frame.depth * (frame.label_image == 0))
    return seen(frame), [Truth(models[0], frame.poses[0], 1)], absent


def from_all_sides(parts, seed, rng):
    models, meshes, absent = _some(parts, rng, rng.choice([1, 4]))
    width = np.linalg.norm([np.ptp(mesh.points, axis=0) for mesh in meshes])
    poses = pile(meshes, rng.choice(["apart", "touching"]), 1.2 * width, rng)
    shape, labels = all_round(meshes, poses, rng)
    points = shape.points[labels >= 0] if rng.random() < 0.4 else shape.points
    truths = [Truth(model, pose, 1) for model, pose in zip(models, poses, strict=True)]
    return replace(shape, points=points, units="m"), truths, absent


KINDS = [a_bin, a_table] * 5 + [a_bin, a_few, a_few, a_crop, a_crop, from_all_sides, from_all_sides]


def _scene(shape, truths, kind, rng):
    """A view may have been moved, or be judged as if it had no viewpoint."""
    chance = rng.random()
    if chance < 0.15:
        motion = np.eye(4)
        motion[:3, :3], motion[:3, 3] = Rotation.random(rng=rng).as_matrix(), rng.normal(0, 3, 3)
        points = shape.points @ motion[:3, :3].T + motion[:3, 3]
        shape = replace(shape, points=points, viewpoint=None)
        truths = [truth._replace(pose=motion @ truth.pose) for truth in truths]
    scan = prepare_scan(shape)
    if chance > 0.9:
        scan = replace(scan, viewpoint=None, likely_viewpoint=None)
    elif chance > 0.85:  # the table was missed
        scan = replace(scan, supports=[], background=np.zeros_like(scan.background))
    scene = Scene.prepared(scan, split(scan), stated=shape.viewpoint is not None)
    return scene.as_crop() if kind is a_crop else scene, truths


def _twins(models, family):
    """For each, the other model that is nearest in its proportions and size."""
    others = [model for model in family if model not in models]
    spreads = np.log([model.surface.spread * model.surface.size + 1e-6 for model in others])
    own = np.log([model.surface.spread * model.surface.size + 1e-6 for model in models])
    return [*dict.fromkeys(others[k] for k in np.abs(own[:, None] - spreads).sum(2).argmin(1))]


def lesson(parts, number):
    seed, rng, kind = FIRST_SEED + number, np.random.default_rng(number), KINDS[number % len(KINDS)]
    shape, truths, absent = kind(parts, seed, rng)
    scene, truths = _scene(shape, truths, kind, rng)
    if not scene.foreground.objects.any():
        return None
    present = [*dict.fromkeys(truth.model for truth in truths)]
    # Only 30 are drawn: the nearest of them all would differ by less than a sensor shows.
    family = parts if present[0] in parts else rng.choice(made_up()[0] + made_up()[1], 30, False)
    twins = _twins(present[:2], [model for model in family if model not in absent])
    models, share = present + absent + twins, rng.choice([0, 0, 0, 0, 0.6])
    stored = [sampled(model) if rng.random() < share else model for model in models]
    overlays = {}

    def judge(scene, template, candidate):
        overlays[id(candidate)] = laid = overlay(scene, template, candidate)
        return min(rough_odds(candidate.evidence, scene.blind), 2.9) if laid else -np.inf

    examples = []
    for found in search(scene, [(template(m), m.surface.size) for m in stored], judge):
        model, laid = models[found.model], overlays[id(found.candidate)]
        pose = inverse(found.candidate.pose) @ inverse(stored[found.model].surface.placement)
        instance = match(model, pose, truths)[0]
        distance = np.inf if instance is None else model.distance(pose, truths[instance].pose)
        laid = laid._replace(picture=np.rint(127 * laid.picture).astype(np.int8))
        examples.append(Example(found, laid, instance, distance))
    return Lesson(
        *(kind.__name__, scene.blind, scene.stated, len(scene.foreground.objects)),
        [model in present for model in models],
        [isinstance(model, Sampled) for model in stored],
        len(twins),
        [(models.index(truth.model), truth.visible) for truth in truths],
        examples,
    )
