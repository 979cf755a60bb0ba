"""Choosing among the candidates of all models, so that each piece of a scan has one instance."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ...runtime.resources import cpu_count
from .candidates import Candidate, candidates, level
from .scene import Scene
from .scoring import probability
from .templates import Template

LIKELY = 0.5
_PROMISING, _UNLIKELY = 0.03, 0.002
_ATTEMPTS = 4
_SHARED = 0.25  # the share of its points that an instance may have in common with others
_LEVELS = 3  # spacings of the scan, for each doubling


class Found(NamedTuple):
    model: int
    score: float
    candidate: Candidate


def search(scene: Scene, models: Sequence[tuple[Template, float]]) -> list[Found]:
    """All candidates for the templates, each of which comes with its size in the scan.

    Where an instance is only a piece of an object, as in a heap, the rest is searched again.
    So, once, is an object that a model nearly fits.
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
                threads.submit(candidates, scene, levels[step].result(), *model)
                for step, model in zip(steps, models, strict=True)
            ]
            pool += [
                Found(model, probability(each.evidence, scene.blind, len(models)), each)
                for model, job in enumerate(jobs)
                for each in job.result()
            ]
            before, free, promising = free, np.ones_like(free), np.zeros_like(free)
            for found in choose(pool, len(objects)):
                free[found.candidate.explained] &= found.score < LIKELY
                promising[found.candidate.explained] |= attempt == 0 and found.score > _PROMISING
            searched = free & np.isin(objects, objects[promising | (before & ~free)])
            if not searched.any():
                break
    return pool


def choose(pool: list[Found], points: int) -> list[Found]:
    """Best first. Of two likely poses for one piece of the scan, the closer fit is taken."""
    taken, chosen = np.zeros(points, bool), []
    eligible = [found for found in pool if found.score >= _UNLIKELY]
    for found in sorted(eligible, key=_rank):
        if taken[found.candidate.explained].mean() <= _SHARED:
            taken[found.candidate.explained] = True
            chosen.append(found)
    return sorted(chosen, key=lambda found: -found.score)


def _rank(found: Found) -> tuple[bool, float]:
    """Near twins are about as likely as each other, and differ in how closely they fit."""
    evidence = found.candidate.evidence
    if found.score < LIKELY:
        return True, -found.score
    closeness = logit(min(found.score, 0.9999)) / 8 - 2 * evidence.rmse / evidence.tolerance
    return False, -math.log(evidence.points) - closeness
