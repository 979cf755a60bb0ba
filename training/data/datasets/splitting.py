"""Choosing the validation shapes, so that none has a copy among the training shapes."""

import math
import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ....model.errors import AnyposeError
from ....model.geometry.kernel import Doubles, Floats
from .dataset import Dataset, merge

_MOST = 2000  # validation shapes, about
# Outlines this near count as copies. The first allows for another sampling of a surface; the others
# serve for a class of such like shapes that it would leave in one piece.
_NEARNESS = (0.04, 0.015, 0.005, 0.0005)
_NEIGHBOURS = 16


class Division(NamedTuple):
    training: Dataset
    validation: Dataset
    others: Dataset | None  # to train on, with the data's classes
    calibration: Dataset  # the validation shapes, and some of the others that are of those classes


def outline(points: Doubles) -> Floats:
    """A few numbers that depend on neither pose nor scale."""
    centred = points - points.mean(axis=0)
    spreads = np.linalg.svd(centred, compute_uv=False) / len(points) ** 0.5
    radii = np.sort(np.linalg.norm(centred, axis=1))
    shells = [shell.mean() for shell in np.array_split(radii, 6)]
    return np.array([*spreads, *shells], np.float32) / np.float32(np.linalg.norm(spreads))


def hold_out(data: Dataset, share: float) -> tuple[Dataset, Dataset]:
    """Training and validation parts, class by class.

    No seed plays a part, so a run that continues from another's weights validates on shapes that
    neither trained on.
    """
    if data.validation:
        return replace(data, validation=()), replace(data, examples=data.validation, validation=())
    share, held = min(share, _MOST / len(data)), np.zeros(len(data), bool)
    for rows in _shuffled_classes(data):
        wanted = min(math.ceil(share * len(rows)), len(rows) - 1)
        for nearness in _NEARNESS:
            chosen = _whole_groups(_copies(data, rows, nearness), wanted)
            if chosen.any():
                break
        held[rows[chosen]] = True
    if not held.any():
        raise AnyposeError(
            f"{data.name} is too small: validation needs two different shapes of one class."
        )
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


def divide(data: Dataset, others: Dataset | None, share: float) -> Division:
    training, validation = hold_out(data, share)
    if others is None:
        return Division(training, validation, None, validation)
    others = replace(
        others.standing(data.up), classes=data.classes, parts=data.parts, validation=()
    )
    try:
        others, held_out = hold_out(others, share)
    except AnyposeError:  # none are of the data's classes
        return Division(training, validation, others, validation)
    return Division(training, validation, others, merge([validation, at_most(held_out, 20)]))


def at_most(data: Dataset, per_class: int) -> Dataset:
    return data.take(np.sort(np.concatenate([r[:per_class] for r in _shuffled_classes(data)])))


def _shuffled_classes(data: Dataset) -> list[NDArray[np.intp]]:
    return [
        np.random.default_rng(zlib.crc32(name.encode())).permutation(rows)
        for label, name in enumerate(data.classes)
        if len(rows := np.flatnonzero(data.labels == label))
    ]


def _copies(data: Dataset, rows: NDArray[np.intp], nearness: float) -> NDArray[np.intp]:
    """A group number for each row."""
    outlines = [data.examples[row].outline for row in rows]
    if any(each is None for each in outlines):
        return np.arange(len(rows))
    unique, places = np.unique(np.array(outlines), axis=0, return_inverse=True)
    _, near = KDTree(unique).query(unique, _NEIGHBOURS, p=np.inf, distance_upper_bound=nearness)
    first, rank = np.nonzero(near < len(unique))
    links = coo_array((np.ones(len(first)), (first, near[first, rank])), (len(unique),) * 2)
    return connected_components(links)[1][places]


def _whole_groups(groups: NDArray[np.intp], wanted: int) -> NDArray[np.bool_]:
    """The first groups that make up `wanted` rows or so, and leave half of the rows or more."""
    sizes, chosen, count = np.bincount(groups), [], 0
    for group in dict.fromkeys(groups.tolist()):
        if count < wanted and count + sizes[group] <= max(
            wanted, min(2 * wanted + 1, len(groups) // 2)
        ):
            chosen.append(group)
            count += sizes[group]
    return np.isin(groups, chosen)
