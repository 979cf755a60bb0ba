"""Figures from a model's outputs."""

import numpy as np
from numpy.typing import NDArray

from ..model.geometry.kernel import Floats

_Labels = NDArray[np.int64]
_BINS = 15


def classification_figures(scores: Floats, labels: _Labels) -> dict[str, float]:
    right, confidence = scores.argmax(axis=1) == labels, scores.max(axis=1)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return rounded(
        shapes=len(labels),
        accuracy=right.mean(),
        class_accuracy=class_mean(right, labels),
        calibration_error=np.abs(np.bincount(bins, right - confidence)).sum() / len(labels),
    )


def average_precisions(embeddings: Floats, labels: _Labels) -> NDArray[np.float64]:
    """For each shape, of ranking all the others by cosine. A hit is of the same class."""
    precisions = np.zeros(len(labels))
    for query, embedding in enumerate(embeddings):
        ranking = np.argsort(-(embeddings @ embedding), kind="stable")
        hits = np.flatnonzero(labels[ranking[ranking != query]] == labels[query]) + 1
        if len(hits):
            precisions[query] = (np.arange(1, len(hits) + 1) / hits).mean()
    return precisions


def class_mean(values: np.ndarray, labels: _Labels) -> float:
    return float(np.mean([values[labels == label].mean() for label in np.unique(labels)]))


def rounded(**figures: float) -> dict[str, float]:
    return {name: round(np.asarray(value).item(), 4) for name, value in figures.items()}
