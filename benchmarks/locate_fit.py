"""Fit what judges a pose in model/scenes/locating/, on simulated scenes alone. It needs torch.

python benchmarks/locate_fit.py PARTS [--scenes 860] [--lessons FOLDER]

PARTS is a folder of machine parts in millimetres. Household things are generated. It writes
the network, and prints the weights for cues.py and scoring.py. The last are fitted on every fifth
scene, which the network has not seen. With --lessons, the scenes are kept for the next run.

The weights that are in cues.py pick the poses of each scene. If you replace them, run this again
on new lessons.
"""

import argparse
import pickle
import tempfile
from pathlib import Path

import numpy as np
from locate_lessons import lesson
from locate_network import train
from locate_scenes import read_models
from scipy.optimize import minimize
from scipy.special import expit

from anypose.model.scenes.locating import cues, network, scoring
from anypose.model.scenes.locating.search import choose

HELPS = {"outline met", "outline", "solid", "bent", "detail", "coverage"}  # the rest harm
NEED_SIGHT = ["seen through", "buried", "not seen", "outline met", "outline"]


def figures(taught, example):
    cloud, evidence = taught.clouds[example.found.model], example.found.candidate.evidence
    return network.figures(evidence, example.overlay, taught.blind, taught.stated, cloud)


def clear_cases(taught):
    """A nearly symmetric part the wrong way up is an example of neither right nor wrong."""
    best = {}
    for example in taught.examples:
        best[example.instance] = min(best.get(example.instance, np.inf), example.distance)
    most = 0.007 if taught.kind == "a_bin" else 0.03
    for example in taught.examples:
        right = example.instance is not None
        if not right or example.distance < min(most, 1.3 * best[example.instance] + 0.0015):
            yield example, right


def logistic(table, right, bounds, offsets=0.0):
    table, right = np.array(table), np.array(right)
    penalty = 0.5 * table.var(axis=0) + 1e-3

    def loss(weights):
        odds = table @ weights + offsets
        value = np.logaddexp(0, np.where(right, -odds, odds)).sum() + penalty @ weights**2 / 2
        return value, table.T @ (expit(odds) - right) + penalty * weights

    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12).x.round(2)


def fit_cues(lessons, blind):
    """Each weight keeps the sign that its cue must have."""
    cases = [case for taught in lessons if taught.blind == blind for case in clear_cases(taught)]
    table = [[*cues.cues(example.found.candidate.evidence).values()] for example, _ in cases]
    bounds = {name: (0, None) if name in HELPS else (None, 0) for name in cues.WEIGHTS}
    bounds |= {"constant": (None, None)} | dict.fromkeys(NEED_SIGHT if blind else (), (0, 0))
    # Simulated scenes lack real debris, some piece of which fits any small or hidden shape.
    bounds |= {"detail": (2, None), "coverage": (0.7, None)}
    return logistic(table, [right for _, right in cases], [*bounds.values()]).tolist()


def fit_network(lessons, steps):
    """Right poses are few, and wrong ones that the cues refute teach little."""
    rows = [
        (each.overlay.picture, figures(taught, each), right, 5 if right else 1 + 1.5 * hard)
        for taught in lessons
        for each, right in clear_cases(taught)
        for hard in [each.found.odds > -3]
    ]
    np.savez(network.WEIGHTS, *train(*zip(*rows, strict=True), steps))


def answers(taught):
    """What would be returned, if told the models, only absent ones, or some of each."""
    pool, instances = [], {}
    for example in taught.examples:
        odds = network.odds(example.overlay.picture / np.float32(127), figures(taught, example))
        pool.append(example.found._replace(odds=odds))
        instances[id(example.found.candidate)] = example.instance
    usual = range(len(taught.present) - taught.twins)
    there = [model for model in usual if taught.present[model]]
    absent = [model for model in usual if model not in there]
    for models in (there, absent, there[1:] + absent, there[:1] + absent):
        chosen = choose([found for found in pool if found.model in models], taught.points)
        rows = scoring.terms(chosen, taught.blind)
        for found, terms in zip(chosen, rows, strict=True):
            yield terms, instances[id(found.candidate)] is not None, scoring.prior(len(models))


def fit_scores(lessons):
    table, right, priors = zip(*(row for each in lessons for row in answers(each)), strict=True)
    bounds = [(None, None)] * len(scoring.WEIGHTS)
    return tuple(logistic(table, right, bounds, np.array(priors)).tolist())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts")
    parser.add_argument("--scenes", type=int, default=860)
    parser.add_argument("--steps", type=int, default=7000, help="0 keeps the network as it is.")
    parser.add_argument("--lessons")
    options = parser.parse_args()
    parts = read_models(options.parts, 0.001, centred=True)
    seen, unseen = [], []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(options.scenes):
            if not (path := Path(options.lessons or folder, f"{number}.pickle")).exists():
                path.write_bytes(pickle.dumps(lesson(parts, number)))
            if taught := pickle.loads(path.read_bytes()):
                (seen if number % 5 else unseen).append(taught)
    pairs = zip(fit_cues(seen, False), fit_cues(seen, True), strict=True)
    for name, pair in zip(cues.WEIGHTS, pairs, strict=True):
        print(f'    "{name}": {pair},', flush=True)
    if options.steps:
        fit_network(seen, options.steps)
    print("WEIGHTS =", fit_scores(unseen))


if __name__ == "__main__":
    main()
