"""Measuring a bundle through the serving path: its geometry and ONNX graph, a shape at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from rich.progress import track

from ..model.answers import UNFAMILIAR_BELOW
from ..model.geometry.kernel import Doubles
from ..model.inference import Model
from ..model.runtime import Inference
from . import augmentation
from .console import console
from .datasets import Dataset
from .measures import average_precisions, classification_figures, rounded
from .presets import Protocol

_Change = Callable[[Doubles, Generator], Doubles]

ROUGHNESS: dict[str, _Change] = {
    "noise 0.02": partial(augmentation.add_noise, sigma=0.02),
    "1% outliers": partial(augmentation.add_outliers, share=0.01),
    "one far stray": lambda points, rng: np.vstack([points, 20 * augmentation.rotation(rng)[0]]),
    "256 points": partial(augmentation.thin, count=256),
    "a quarter cut off": partial(augmentation.cut, share=0.25),
    "one view": augmentation.one_view,
}


def evaluate(
    model: Model, data: Dataset, protocol: Protocol, seed: int, stress: bool
) -> dict[str, Any]:
    """Figures for each shape in one random pose. Classes are matched to labels by name."""

    def run(name: str, change: _Change = lambda points, _: points, draw: int = 0) -> Inference:
        rng, rows = np.random.default_rng([seed, draw]), []
        for cloud in track(data.clouds, name, console=console, transient=True):
            turn = augmentation.rotation(rng, protocol, data.up)
            points = change(augmentation.unit_sphere(cloud) @ turn, rng)
            rows.append(model.analyse(points).views)
        return Inference(*map(np.concatenate, zip(*rows, strict=True)))

    clean = run("Evaluating")
    figures: dict[str, Any] = {"protocol": protocol, "seed": seed, "shapes": len(data)}
    figures |= rounded(
        retrieval_map=average_precisions(clean.embedding, data.labels).mean(),
        unfamiliar=(clean.familiarity < UNFAMILIAR_BELOW).mean(),
    )
    if stress:
        moved = run("Another pose", _move, draw=1)
        figures["invariance"] = rounded(
            same_label=(moved.scores.argmax(axis=1) == clean.scores.argmax(axis=1)).mean(),
            cosine_0_999=((moved.embedding * clean.embedding).sum(axis=1) >= 0.999).mean(),
        )
    known = model.manifest.labels
    if unknown := [name for name in data.classes if name not in known]:
        console.print(f"No accuracy is given, as the model lacks: {', '.join(unknown)}")
        return figures
    labels = np.array([known.index(name) for name in data.classes])[data.labels]
    figures |= classification_figures(clean.scores, labels)
    if stress:
        scores = {name: run(name, change).scores for name, change in ROUGHNESS.items()}
        figures["rough_accuracy"] = rounded(
            **{name: (rows.argmax(axis=1) == labels).mean() for name, rows in scores.items()}
        )
    return figures


def _move(points: Doubles, rng: Generator) -> Doubles:
    """Reordered, moved by a few radii, scaled by 0.01 to 1000, and rounded as a file would be."""
    moved = (rng.permutation(points) + rng.uniform(-5, 5, 3)) * 10 ** rng.uniform(-2, 3)
    return moved.astype(np.float32).astype(np.float64)
