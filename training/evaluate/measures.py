"""Figures from a model's outputs."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...model.geometry.kernel import Doubles, Floats

_Labels = NDArray[np.int64]
_BINS = 15
_LONGEST_LIST = 1000  # SHREC17's rule


def classification_figures(scores: Floats, labels: _Labels) -> dict[str, float]:
    right, confidence = scores.argmax(axis=1) == labels, scores.max(axis=1)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return rounded(
        shapes=len(labels),
        accuracy=right.mean(),
        class_accuracy=class_mean(right, labels),
        calibration_error=np.abs(np.bincount(bins, right - confidence)).sum() / len(labels),
    )


def average_precisions(embeddings: Floats, labels: _Labels) -> Doubles:
    """For each shape, of ranking all the others by cosine. A hit is of the same class."""
    hits = (labels[ranking] == labels[query] for query, ranking in _rankings(embeddings))
    return np.array([_average_precision(each, each.sum()) for each in hits])


def shrec17_figures(
    embeddings: Floats, labels: _Labels, guesses: _Labels | None
) -> dict[str, dict[str, float]]:
    """A query's list is the shapes that were given its class, or without `guesses` all of them."""
    rows = []
    for query, ranking in _rankings(embeddings):
        listed = ranking if guesses is None else ranking[guesses[ranking] == guesses[query]]
        hits = labels[listed[:_LONGEST_LIST]] == labels[query]
        relevant = max(int((labels == labels[query]).sum()) - 1, 1)
        precision, recall = hits.sum() / max(len(hits), 1), hits.sum() / relevant
        gains = 1 / np.log2(np.arange(_LONGEST_LIST) + 2)
        f1 = 2 * precision * recall / max(precision + recall, 1e-9)
        ndcg = gains[: len(hits)] @ hits / gains[:relevant].sum()
        rows.append([precision, recall, f1, _average_precision(hits, relevant), ndcg])
    columns = dict(zip(("p_at_n", "r_at_n", "f1", "map", "ndcg"), np.array(rows).T, strict=True))
    return {
        "micro": rounded(**{name: values.mean() for name, values in columns.items()}),
        "macro": rounded(**{name: class_mean(values, labels) for name, values in columns.items()}),
    }


def _rankings(embeddings: Floats) -> Iterator[tuple[int, NDArray[np.intp]]]:
    for query, embedding in enumerate(embeddings):
        ranking = np.argsort(-(embeddings @ embedding), kind="stable")
        yield query, ranking[ranking != query]


def _average_precision(hits: NDArray[np.bool_], relevant: int) -> float:
    places = np.flatnonzero(hits) + 1
    return float((np.arange(1, len(places) + 1) / places).sum() / max(relevant, 1))


def shape_iou(found: np.ndarray, truth: np.ndarray, parts: Sequence[object]) -> float:
    """The mean over a category's parts. One that neither has counts as 1, as in Table 3."""
    both = np.array([np.count_nonzero((found == part) & (truth == part)) for part in parts])
    either = np.array([np.count_nonzero((found == part) | (truth == part)) for part in parts])
    return float(np.where(either, both / either.clip(1), 1).mean())


def auroc(high: np.ndarray, low: np.ndarray) -> float:
    """The chance that one of `high` is above one of `low`. A tie counts half."""
    ranked = np.sort(low)
    below = np.searchsorted(ranked, high, "left") + np.searchsorted(ranked, high, "right")
    return float(below.mean() / 2 / len(low))


def class_mean(values: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean([values[labels == label].mean() for label in np.unique(labels)]))


def rounded(**figures: float) -> dict[str, float]:
    return {name: round(np.asarray(value).item(), 4) for name, value in figures.items()}
