"""The likely poses of one model in a scan: many votes, rough fits, then a few close looks."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.kernel import Doubles, Indices
from ..supports import Mask
from .evidence import BURIED, SEEN, SEEN_THROUGH, Evidence, FreeAreas, examine, sight
from .fitting import fit
from .scene import Scene
from .surfels import Surfels, spaced
from .templates import Template
from .voting import PEAKS, vote

_REFERENCES = 2.5  # of an object, times the root of its number of points
_LEAST_POINTS = 8
_MODEL_ERROR = 0.018  # of the size: how far a real object may be from its model
_LOOSEST = 0.06
_UNFILTERED = 30  # voted poses that are fitted, with a third of all
_CLOSE_LOOKS = 4  # and more where there are many reference points
_PER_PLACE = 4
_FAINT, _RIVAL = 0.15, 0.5  # the least merit, over the best of all and the best in its place
# Quarter turns about the longest and the shortest axis, and the latter upside down too.
_ANGLES = [(90, 0), (270, 0), (0, 90), (0, 180), (0, 270), *((180, z) for z in (0, 90, 180, 270))]
_TURNS = np.tile(np.eye(4), (len(_ANGLES), 1, 1))
_TURNS[:, :3, :3] = Rotation.from_euler("xz", _ANGLES, degrees=True).as_matrix()


class Candidate(NamedTuple):
    pose: Doubles  # from the scan to the template's frame
    explained: Indices  # points of the foreground
    evidence: Evidence


class Level(NamedTuple):
    """The points of the foreground that are still unexplained, at one spacing."""

    surfels: Surfels
    objects: Indices
    references: Indices
    free: FreeAreas


def level(scene: Scene, free: Mask, searched: Mask, spacing: float, attempt: int) -> Level:
    """Of the `free` points, with reference points among the `searched`: others at each attempt."""
    scan, rows = scene.foreground, np.flatnonzero(free)
    normals = scan.surfels.normals[rows]
    if scene.blind:  # either side of each point may be the outside
        rows, normals = np.tile(rows, 2), np.concatenate([normals, -normals])
    points, normals, seeds = spaced(scan.surfels.points[rows], normals, spacing, least=0.15)
    objects = scan.objects[rows[seeds]]
    among = np.flatnonzero(searched[rows[seeds]])
    order, counts = among[objects[among].argsort(kind="stable")], np.bincount(objects[among])
    references = [np.empty(0, int)]
    for end, count in zip(counts.cumsum(), counts, strict=True):
        if count >= _LEAST_POINTS:
            taken = int(min(_REFERENCES * count**0.5, count / 3))
            steps = np.arange(taken) + (0.5 + 0.382 * attempt) % 1
            references.append(order[end - count + (steps * count / taken).astype(int)])
    chosen = np.concatenate(references).astype(np.int32)
    return Level(Surfels.of(points, normals), objects, chosen, FreeAreas.of(scan, free))


def candidates(scene: Scene, level: Level, template: Template, size: float) -> list[Candidate]:
    """For a model of that size in the scan's units."""
    if not len(level.references):
        return []
    poses = vote(template.pairs, size, level.surfels, level.objects, level.references)
    objects = level.objects[level.references].repeat(PEAKS)
    if not scene.blind:
        seen, wrong = sight(template.field, scene.image, poses, 96, 0.07).T[[SEEN, SEEN_THROUGH]]
        kept = np.argsort((wrong + 0.015) / (seen + wrong + 0.03), kind="stable")
        kept = kept[: _UNFILTERED + len(poses) // 3]
        poses, objects = poses[kept], objects[kept]
    merits = _fit_roughly(scene, level, template, poses)
    count = _CLOSE_LOOKS + int(1.5 * len(level.references) ** 0.5)
    # Most parts nearly fit in other ways up, and votes may prefer one of those.
    best = _distinct(poses, merits, objects, size, count // 2, 1)
    turned = (_TURNS @ poses[best, None]).reshape(-1, 4, 4)
    merits = np.concatenate([merits, _fit_roughly(scene, level, template, turned)])
    poses = np.concatenate([poses, turned])
    objects = np.concatenate([objects, objects[best].repeat(len(_TURNS))])
    found = []
    for k in _distinct(poses, merits, objects, size, count, _PER_PLACE):
        pose, error = poses[k].copy(), scene.foreground.object_errors[objects[k]] / size
        tolerance = min(math.hypot(_MODEL_ERROR, 2 * error), _LOOSEST)
        softness = (0.025, 0.02, 0.015, *[tolerance / 2.5] * 4)
        fit(template.field, scene.foreground.surfels, pose[None], 256, softness, scene.blind)
        if examined := examine(scene, template, pose, tolerance, level.free):
            found.append(Candidate(pose, *examined))
    return found


def _fit_roughly(scene: Scene, level: Level, template: Template, poses: Doubles) -> Doubles:
    """In place. Returns the merit of each pose."""
    inliers = fit(template.field, level.surfels, poses, 48, (0.04, 0.025, 0.02, 0.015))
    shares = sight(template.field, scene.image, poses, 96, 0.04)
    right, wrong = shares[:, SEEN] + 0.002, 2 * shares[:, SEEN_THROUGH] + shares[:, BURIED] / 2
    return inliers * (right / (right + wrong)) ** 2


def _distinct(
    poses: Doubles, merits: Doubles, objects: Indices, size: float, count: int, per_place: int
) -> list[int]:
    """The best poses, with no two alike and only a few in one place. Each object has its turn."""
    turns = poses[:, :3, :3] * size
    centres, turns = np.einsum("kij,ki->kj", turns, poses[:, :3, 3]), turns.reshape(-1, 9)
    own, merits = merits, merits * (merits >= _FAINT * merits.max())
    crowding, chosen = np.zeros(len(poses)), list[int]()
    while len(chosen) < count and merits.any():
        chosen.append(k := int(merits.argmax()))
        apart = np.square(centres - centres[k]).sum(axis=1)
        crowding += apart < 0.2**2
        merits[(apart < 0.2**2) & (own < _RIVAL * own[k])] = 0
        merits[(crowding >= per_place) | ((apart < 0.04**2) & (turns @ turns[k] > 2.95))] = 0
        merits[objects == objects[k]] *= 0.93
    return chosen
