"""Choosing among the candidates of all models, so that each piece of a scan has one instance."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ...matching.surfaces.vectors import inverse
from ...runtime.resources import cpu_count
from .candidates import Candidate, Level, candidates, level
from .cues import rough_odds
from .scene import Scene
from .templates import Template

_UNLIKELY, _PROMISING, _SURE = -6.0, -3.5, 3.0  # log odds
_ATTEMPTS = 4
_LOOKS = 3  # poses of one model in one place that are judged, unless one is sure
_SAME_POSE = 0.02
_SHARED = 0.25  # the share of its points that an instance may have in common with others
_LEVELS = 3  # spacings of the scan, for each doubling

Judge = Callable[[Scene, Template, Candidate], float]  # gives the log odds of a pose


class Found(NamedTuple):
    model: int
    odds: float
    candidate: Candidate


def search(scene: Scene, models: Sequence[tuple[Template, float]], judge: Judge) -> list[Found]:
    """All judged candidates for the templates, each of which comes with its size in the scan.

    Where an instance is only a piece of an object, as in a heap, the rest is searched again.
    So, once, is an object that a model nearly fits, and all else if a model is there twice.
    """
    objects, pool = scene.foreground.objects, []
    spacing = scene.foreground.spacing
    steps = [round(_LEVELS * math.log2(size * t.spacing / spacing)) for t, size in models]
    free = searched = np.ones(len(objects), bool)
    with ThreadPoolExecutor(cpu_count()) as threads:
        for attempt in range(_ATTEMPTS):
            levels = {
                n: threads.submit(
                    level, scene, free, searched, spacing * 2 ** (n / _LEVELS), attempt
                )
                for n in sorted(set(steps))
            }
            jobs = [
                threads.submit(_judged, scene, levels[step].result(), *model, judge)
                for step, model in zip(steps, models, strict=True)
            ]
            pool += [Found(model, *each) for model, job in enumerate(jobs) for each in job.result()]
            before, free, promising = free, np.ones_like(free), np.zeros_like(free)
            for found in (chosen := choose(pool, len(objects))):
                free[found.candidate.explained] &= found.odds < 0
                promising[found.candidate.explained] |= attempt == 0 and found.odds > _PROMISING
            there = [found.model for found in chosen if found.odds >= 0]
            promising |= attempt == 0 and len(set(there)) < len(there)
            searched = free & np.isin(objects, objects[promising | (before & ~free)])
            if not searched.any():
                break
    return pool


def _judged(
    scene: Scene, level: Level, template: Template, size: float, judge: Judge
) -> list[tuple[float, Candidate]]:
    """The few likeliest poses in each place, with their odds."""
    poses = candidates(scene, level, template, size)
    rough = np.array([rough_odds(each.evidence, scene.blind) for each in poses])
    looks, judged = np.zeros(len(scene.foreground.objects)), list[tuple[float, Candidate]]()
    for k in np.argsort(-rough, kind="stable")[: np.count_nonzero(rough > _UNLIKELY)]:
        back, explained = inverse(poses[k].pose), poses[k].explained
        moves = (np.abs(other.pose @ back - np.eye(4)).max() for _, other in judged)
        if looks[explained].mean() < _LOOKS - 0.5 and min(moves, default=1) > _SAME_POSE:
            odds = judge(scene, template, poses[k])
            looks[explained] += _LOOKS if odds > _SURE else 1
            judged.append((odds, poses[k]))
    return [each for each in judged if each[0] > -math.inf]


def choose(pool: list[Found], points: int) -> list[Found]:
    """The likeliest first. Of two likely poses, one that explains more is preferred."""
    taken, chosen = np.zeros(points, bool), []
    for found in sorted(pool, key=_rank):
        if taken[found.candidate.explained].mean() <= _SHARED:
            taken[found.candidate.explained] = True
            chosen.append(found)
    return chosen


def _rank(found: Found) -> tuple[bool, float]:
    if found.odds < 0:
        return True, -found.odds
    return False, -found.odds - 4 * math.log(found.candidate.evidence.points)
