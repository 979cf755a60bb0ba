import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from clouds import cloud_of

from anypose.training.data import datasets
from anypose.training.data.augmentation import unit_sphere
from anypose.training.data.batches import Batches
from anypose.training.data.datasets.dataset import Dataset
from anypose.training.data.datasets.splitting import hold_out, outline
from anypose.training.data.distortions import distort
from anypose.training.data.synthetic import creatures
from anypose.training.evaluate.measures import (
    auroc,
    average_precisions,
    classification_figures,
    shape_iou,
    shrec17_figures,
)
from anypose.training.optimise.losses import registration_loss
from anypose.training.presets import PRESETS


def test_validation_takes_from_every_class_and_nests(data):
    shapes = datasets.load(data, "train")
    (training, large), (_, small) = hold_out(shapes, 0.25), hold_out(shapes, 0.1)
    rest, large_ids, small_ids = (set(d.examples) for d in (training, large, small))
    assert np.bincount(large.labels).tolist() == [4, 4, 4]
    assert small_ids < large_ids and not rest & large_ids and len(rest) == 36


def test_balance_evens_the_classes(data, tiny):
    shapes = datasets.load(data, "train")
    uneven = shapes.take(np.flatnonzero((shapes.labels == 0) | (np.arange(48) < 12)))
    for balance, expected in ((0, [16, 4, 4]), (1, [8, 8, 8])):
        changes = {"balance": balance, "batch_size": 24, "pairing": 0}
        batch = Batches(uneven, PRESETS["compact"].changed(tiny | changes))[0]
        np.testing.assert_allclose(batch.targets.sum(dim=0), expected, atol=balance * 2)


def test_equation_10_by_hand():
    # Code 0 has cosines (1, 0) with U, and code 1 has (0.6, 0.8). At t = 0.5 they double.
    integrated, code = torch.eye(2)[None], torch.tensor([[[2.0, 0], [3, 4]]])
    expected = (math.log(1 + math.exp(-2)) + math.log(1 + math.exp(-0.4))) / 2
    assert float(registration_loss(integrated, code, 0.5)) == pytest.approx(expected)


def test_measures_by_hand():
    scores = np.array([[0.9, 0.1], [0.9, 0.1], [0.7, 0.3], [0.3, 0.7]])
    assert classification_figures(scores, np.array([0, 0, 0, 1])) == {
        "shapes": 4,
        "accuracy": 1,
        "class_accuracy": 1,
        "calibration_error": 0.2,
    }
    assert classification_figures(scores, np.array([0, 1, 0, 0]))["class_accuracy"] == 0.3333
    angles = np.radians([0, 10, 30, 70])
    embeddings = np.column_stack([np.cos(angles), np.sin(angles)])
    found = average_precisions(embeddings, np.array([0, 1, 0, 0]))
    np.testing.assert_allclose(found, [7 / 12, 0, 7 / 12, 5 / 6])


def test_shrec17_measures_by_hand():
    angles = np.radians([0, 10, 30, 70])
    embeddings, labels = np.column_stack([np.cos(angles), np.sin(angles)]), np.array([0, 0, 1, 1])
    # The lists' hits are [yes, no], [yes, no], [no, no] and none.
    figures = shrec17_figures(embeddings, labels, guesses=np.array([0, 0, 0, 1]))
    expected = {"p_at_n": 0.25, "r_at_n": 0.5, "f1": 0.3333, "map": 0.5, "ndcg": 0.5}
    assert figures == {"micro": expected, "macro": expected}
    assert shrec17_figures(embeddings, labels, None)["micro"]["map"] == pytest.approx(5 / 6, 1e-3)


def test_iou_and_auroc_by_hand():
    found, truth = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1])
    assert shape_iou(found, truth, [0, 1, 2]) == pytest.approx((1 / 2 + 2 / 3 + 1) / 3)
    assert auroc(np.array([3, 1]), np.array([1, 2])) == 2.5 / 4


def test_a_batch_holds_own_grafted_other_and_invented_shapes(data, tiny):
    shapes = datasets.load(data, "train")
    others = Dataset("others", shapes.classes, [replace(shapes.examples[0], category="gear")], 1)
    changes = {"batch_size": 32, "others": 0.25, "invented": 0.25, "grafted": 1}
    targets = Batches(shapes, PRESETS["compact"].changed(tiny | changes), others)[0].targets
    np.testing.assert_allclose(targets.sum(dim=1), [1] * 16 + [0] * 16, atol=1e-6)
    assert (targets[:16].amax(dim=1) < 1).any() and (targets[::2] == targets[1::2]).all()


def test_distorted_shapes_take_their_share_of_a_batch_and_have_no_class(data, tiny):
    preset = PRESETS["compact"].changed(tiny | {"batch_size": 32, "distorted": 0.25})
    targets = Batches(datasets.load(data, "train"), preset)[0].targets
    assert targets.sum(dim=1).tolist() == [1] * 24 + [0] * 8


@pytest.mark.parametrize("seed", range(12))
def test_a_distorted_shape_is_as_dense_as_its_source_and_unlike_it(seed):
    rng, points = np.random.default_rng(seed), unit_sphere(cloud_of("chair"))[0]
    kept, changed = points.copy(), distort(points, rng)
    assert (points == kept).all() and changed.shape == points.shape
    assert np.linalg.norm(changed, axis=1).max() == pytest.approx(1)
    assert np.linalg.norm(outline(changed) - outline(points)) > 0.04  # the nearness of a copy


def test_members_of_an_invented_family_are_more_alike_than_strangers():
    rng = np.random.default_rng(0)
    families = [creatures.family(rng) for _ in range(30)]
    first, second = (np.array([outline(creatures.member(f, rng)) for f in families]) for _ in "ab")
    gaps = np.linalg.norm(first[:, None] - second, axis=2)
    assert 0 < np.median(gaps.diagonal()) < np.median(gaps) / 1.5
