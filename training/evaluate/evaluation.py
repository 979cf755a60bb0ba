"""Measuring a bundle on a data set. Classes and parts are matched to the model's by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ...model.answers import UNFAMILIAR_BELOW, Analysis
from ...model.errors import AnyposeError
from ...model.geometry.kernel import Doubles
from ..console import say
from ..data import augmentation
from ..data.datasets.dataset import Dataset, folded
from . import measures
from .evaluation_run import Change, Trial
from .measures import class_mean, rounded

ROUGHNESS: dict[str, Change] = {
    "noise 0.02": partial(augmentation.add_noise, sigma=0.02),
    "1% outliers": partial(augmentation.add_outliers, share=0.01),
    "one far stray": lambda points, rng: np.vstack([points, 20 * augmentation.rotation(rng)[0]]),
    "256 points": partial(augmentation.thin, count=256),
    "a quarter cut off": partial(augmentation.cut, share=0.25),
    "one view": augmentation.one_view,
    "scan lines": partial(augmentation.scan_lines, gap=0.1),
    "5% clutter": partial(augmentation.add_clutter, share=0.05),
    "10% thrown off": partial(augmentation.throw_off, share=0.1),
    "a sparse side": partial(augmentation.starve, share=0.15),
}


@dataclass
class Measured:
    """The figures and, for each shape of `trial.data`, what they came from."""

    trial: Trial
    figures: dict[str, Any]
    guesses: list[str] = field(default_factory=list)  # its class, or the shape taken for it
    merits: Doubles = field(default_factory=lambda: np.empty(0))  # from 0 to 1, as is accuracy
    faults: Doubles = field(
        default_factory=lambda: np.empty(0)
    )  # above 0 if wrong; higher is worse


def evaluate(trial: Trial, stress: bool = False, renames: Mapping[str, str] = {}) -> Measured:
    trial = replace(trial, data=trial.data.renamed(renames)) if renames else trial
    figures = {"protocol": trial.protocol, "seed": trial.seed, "shapes": len(trial.data)}
    measured, tasks = Measured(trial, figures), trial.model.manifest.tasks
    if "segment" in tasks:
        _segmentation(measured, stress, renames)
        return measured
    if "classify" in tasks:
        _classification(measured, stress)
    _retrieval(measured, stress)
    return measured


def separation(trial: Trial, strangers: Dataset) -> dict[str, Any]:
    """How well `familiarity` tells the trial's shapes from those of other classes."""
    if not trial.model.manifest.labels:
        raise AnyposeError(f"{trial.model.manifest.name} has no classes, and so no familiarity.")
    theirs = replace(trial, data=strangers).clean.familiarity
    return {"data": strangers.name} | rounded(
        auroc=measures.auroc(trial.clean.familiarity, theirs),
        unfamiliar=(theirs < UNFAMILIAR_BELOW).mean(),
    )


def accuracy(trial: Trial, change: Change | None = None) -> float:
    scores = (trial.outputs(change) if change else trial.clean).scores
    return float((scores.argmax(axis=1) == _model_labels(trial)).mean())


def _model_labels(trial: Trial) -> np.ndarray:
    return replace(trial.data, classes=trial.model.manifest.labels).labels


def _classification(measured: Measured, stress: bool) -> None:
    trial, figures, known = measured.trial, measured.figures, measured.trial.model.manifest.labels
    scores, labels = trial.clean.scores, _model_labels(trial)
    figures |= rounded(unfamiliar=(trial.clean.familiarity < UNFAMILIAR_BELOW).mean())
    if unknown := sorted({each.category for each in trial.data.examples} - set(known)):
        say(f"No accuracy is given, as the model lacks: {', '.join(unknown)}")
        return
    measured.guesses = [known[label] for label in scores.argmax(axis=1)]
    measured.merits = (scores.argmax(axis=1) == labels).astype(float)
    measured.faults = scores.max(axis=1) - scores[np.arange(len(labels)), labels]
    figures |= measures.classification_figures(scores, labels)
    figures["classes"] = _by_category(trial.data, measured.merits)
    if stress:
        rough = {name: accuracy(trial, change) for name, change in ROUGHNESS.items()}
        figures["rough_accuracy"] = rounded(**rough)


def _retrieval(measured: Measured, stress: bool) -> None:
    trial, figures = measured.trial, measured.figures
    clean, labels = trial.clean, trial.data.labels
    if len(trial.data.classes) > 1:
        guesses = clean.scores.argmax(axis=1) if measured.guesses else None
        precisions = measures.average_precisions(clean.embedding, labels)
        figures |= rounded(retrieval_map=precisions.mean())
        figures["shrec17"] = measures.shrec17_figures(clean.embedding, labels, guesses)
    if stress:
        moved = trial.outputs(
            partial(_move, rescale=not trial.model.manifest.geometry.unit), draw=1
        )
        same = {"cosine_0_999": ((moved.embedding * clean.embedding).sum(axis=1) >= 0.999).mean()}
        if clean.scores.size:
            same["same_label"] = (moved.scores.argmax(axis=1) == clean.scores.argmax(axis=1)).mean()
        figures["invariance"] = rounded(**same)
    if stress or not clean.scores.size:
        halves = trial.outputs(lambda p, rng: augmentation.thin(p, rng, len(p) // 2), draw=2)
        cosines = halves.embedding @ clean.embedding.T
        faults = cosines.max(axis=1) - cosines.diagonal()
        figures |= rounded(rank_1_from_half_the_points=(faults <= 0).mean())
        if not clean.scores.size:
            measured.guesses = [trial.data.examples[row].name for row in cosines.argmax(axis=1)]
            measured.merits, measured.faults = (faults <= 0).astype(float), faults


def _segmentation(measured: Measured, stress: bool, renames: Mapping[str, str]) -> None:
    trial, figures, known = measured.trial, measured.figures, measured.trial.model.manifest.labels
    if unknown := sorted({each.category for each in trial.data.examples} - set(known)):
        say(f"Left out, as the model lacks them: {', '.join(unknown)}")
    data = trial.data.take(np.flatnonzero(_model_labels(trial) >= 0))
    if not len(data):
        raise AnyposeError(f"The model has none of the categories of {data.name}. Try --rename.")
    measured.trial = trial = replace(trial, data=data)

    def parts(analysis: Analysis, category: str | None = None) -> tuple[str, np.ndarray]:
        category, found = analysis.parts(category)
        names = [f"{category}/{part}" for part in found.parts]
        return category, np.array([folded(renames.get(name, name)) for name in names])[found.labels]

    rows, agreements = [], []
    others = trial.analyses(draw=1, whole=True)
    for row, analysis in enumerate(trial.analyses(whole=True)):
        category, truth = data.examples[row].category, data.part_labels(row)
        owned = [folded(name) for name in data.parts if name.startswith(f"{category}/")]
        named, truth = truth >= 0, np.array([*map(folded, data.parts)])[truth[truth >= 0]]
        (guess, free), (_, given) = parts(analysis), parts(analysis, category)
        measured.guesses.append(guess)
        flagged = analysis.views.familiarity[0] < UNFAMILIAR_BELOW
        right = (given[named] == truth).mean()
        rows.append(
            [guess == category, right, measures.shape_iou(given[named], truth, owned), flagged]
        )
        if stress:
            agreements.append((parts(next(others))[1] == free).mean())
    placed, right, iou, unfamiliar = np.array(rows).T
    measured.merits, measured.faults = placed * right, 1 - placed * right
    figures |= rounded(
        shapes=len(data), category_accuracy=placed.mean(), unfamiliar=unfamiliar.mean()
    )
    for name, counted in (("category_given", 1), ("category_found", placed)):
        figures[name] = rounded(
            point_accuracy=(counted * right).mean(),
            class_point_accuracy=class_mean(counted * right, data.labels),
            instance_miou=(counted * iou).mean(),
            class_miou=class_mean(counted * iou, data.labels),
        ) | {"iou": _by_category(data, counted * iou)}
    if stress:
        figures["invariance"] = rounded(same_part=np.mean(agreements))


def _by_category(data: Dataset, values: Doubles) -> dict[str, float]:
    present = np.unique(data.labels)
    return rounded(**{data.classes[each]: values[data.labels == each].mean() for each in present})


def _move(points: Doubles, rng: Generator, rescale: bool) -> Doubles:
    """Reordered, moved by a few radii, scaled by 0.01 to 1000, and rounded as a file would be."""
    moved = (rng.permutation(points) + rng.uniform(-5, 5, 3)) * 10 ** (rng.uniform(-2, 3) * rescale)
    return moved.astype(np.float32).astype(np.float64)
