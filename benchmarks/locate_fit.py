"""Fit the weights in model/scenes/locating/scoring.py, on simulated scenes alone.

python benchmarks/locate_fit.py OBJECTS PARTS [--scenes 72]

OBJECTS is a folder of household meshes in metres, and PARTS one of parts in millimetres.
"""

import argparse
from dataclasses import replace
from functools import cache

import numpy as np
from locate_scenes import bin_of, match, read_models, table_of
from scipy.optimize import minimize
from scipy.special import expit

from anypose.model.matching.surfaces.vectors import inverse
from anypose.model.scenes.locating import scoring
from anypose.model.scenes.locating.scene import Scene
from anypose.model.scenes.locating.search import choose, search
from anypose.model.scenes.locating.templates import Template
from anypose.model.scenes.scan import prepare_scan
from anypose.model.scenes.splitting import split

FIRST_SEED = 10_000  # measures use lower ones
TWIN = 0.03  # a mean distance both ways, over the diameter, that no sensor here can resolve
HELPS = {"outline met", "outline", "solid", "bent", "detail", "coverage"}  # the rest harm
NEED_SIGHT = ["seen through", "buried", "not seen", "outline met", "outline"]


@cache
def template(model):
    return Template.of(model.surface)


def searched(objects, parts, number, blind):
    """A scene, its truths, the models that were looked for, and all their candidates."""
    seed, rng = FIRST_SEED + number, np.random.default_rng(number)
    if number % 3:
        shape, truths, absent = table_of(objects, seed, rng.choice([480, 480, 720]))
    else:
        rows, noise = rng.choice([300, 480, 480]), rng.uniform(0.4, 1.3)
        shape, truths, absent = bin_of(parts, seed, rows, noise)
    scan = prepare_scan(shape)
    if blind:
        scan = replace(scan, viewpoint=None, likely_viewpoint=None)
    elif number % 9 == 4:  # the table was missed
        scan = replace(scan, supports=[], background=np.zeros_like(scan.background))
    scene = Scene.prepared(scan, split(scan))
    models = [*dict.fromkeys(truth.model for truth in truths), *absent]
    return scene, truths, models, search(scene, [(template(m), m.surface.size) for m in models])


def examples(scene, truths, models, pool):
    """Cues and labels of the poses that would be returned: of all models, or of only the absent."""
    present, points = {truth.model for truth in truths}, len(scene.foreground.objects)
    pool = [
        found._replace(score=scoring.probability(found.candidate.evidence, scene.blind, 8))
        for found in pool
    ]
    absent = [found for found in pool if models[found.model] not in present]
    best, false = choose(pool, points), choose(absent, points)
    # Little refutes a pose that is judged blind, so absent models count for more there.
    for found in best + 2 * false if scene.blind else {id(f): f for f in best + false}.values():
        model = models[found.model]
        pose = inverse(found.candidate.pose) @ inverse(model.surface.placement)
        right = match(model, pose, truths)[0] is not None
        gaps = (max(model.gap(pose, *t[:2]), t.model.gap(t.pose, model, pose)) for t in truths)
        if right or min(gaps) > TWIN:
            yield [*scoring.cues(found.candidate.evidence).values()], right


def fit(rows, blind):
    """Each weight keeps the sign that its cue must have."""
    cues, right = map(np.array, zip(*rows, strict=True))
    penalty = 0.5 * cues.var(axis=0) + 1e-3

    def loss(weights):
        odds = cues @ weights
        value = np.logaddexp(0, np.where(right, -odds, odds)).sum() + penalty @ weights**2 / 2
        return value, cues.T @ (expit(odds) - right) + penalty * weights

    bounds = {name: (0, None) if name in HELPS else (None, 0) for name in scoring.WEIGHTS}
    bounds |= {"constant": (None, None)} | dict.fromkeys(NEED_SIGHT if blind else (), (0, 0))
    # Simulated scenes lack real debris, some piece of which fits any small or hidden shape.
    bounds |= {"detail": (2, None), "coverage": (0.7, None)}
    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=[*bounds.values()], tol=1e-12).x


def refit(scenes):
    for _ in range(2):  # what is returned depends on the weights
        weights = [
            fit(
                [row for each in scenes if each[0].blind == blind for row in examples(*each)], blind
            )
            for blind in (False, True)
        ]
        pairs = map(tuple, np.transpose(weights).round(2).tolist())
        scoring.WEIGHTS.update(zip(scoring.WEIGHTS, pairs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects")
    parser.add_argument("parts")
    parser.add_argument("--scenes", type=int, default=72)
    options = parser.parse_args()
    objects, parts = read_models(options.objects), read_models(options.parts, 0.001, centred=True)
    cases = [(n, blind) for n in range(options.scenes) for blind in (False, True)]
    refit([searched(objects, parts, n, blind) for n, blind in cases if blind or n % 4 != 3])
    for name, pair in scoring.WEIGHTS.items():
        print(f'    "{name}": {pair},')


if __name__ == "__main__":
    main()
