import math

import numpy as np
import pytest
import torch
from clouds import cloud_of

from anypose.model.samples import sample_mesh
from anypose.training import augmentation, datasets
from anypose.training.batches import Batches
from anypose.training.losses import registration_loss
from anypose.training.measures import average_precisions, classification_figures
from anypose.training.presets import PRESETS


def test_raw_off_folders_load(tmp_path):
    for name, split in [("chair", "train"), ("table", "train"), ("table", "test")]:
        mesh, folder = sample_mesh(name), tmp_path / name / split
        lines = [f"OFF{len(mesh.points)} {len(mesh.faces)} 0"]  # glued, as some of ModelNet's are
        lines += [f"{x} {y} {z}" for x, y, z in mesh.points]
        lines += [f"3 {a} {b} {c}" for a, b, c in mesh.faces]
        folder.mkdir(parents=True)
        (folder / f"{name}_0001.off").write_text("\n".join(lines))
        (folder / f"._{name}_0001.off").write_text("a resource fork")
    test = datasets.load(tmp_path, "test")
    assert (test.classes, test.labels.tolist(), test.up) == (("chair", "table"), [1], 2)
    np.testing.assert_allclose(test.clouds[0], cloud_of("table"))


def test_validation_takes_from_every_class_and_nests(data):
    shapes = datasets.load(data, "train")
    (training, large), (_, small) = shapes.hold_out(0.25), shapes.hold_out(0.1)
    rest, large_ids, small_ids = ({id(c) for c in d.clouds} for d in (training, large, small))
    assert np.bincount(large.labels).tolist() == [4, 4, 4]
    assert small_ids < large_ids and not rest & large_ids and len(rest) == 36


def test_balance_evens_the_classes(data, tiny):
    shapes = datasets.load(data, "train")
    uneven = shapes.take(np.flatnonzero((shapes.labels == 0) | (np.arange(48) < 12)))
    for balance, expected in ((0, [16, 4, 4]), (1, [8, 8, 8])):
        changes = {"balance": balance, "batch_size": 24, "pairing": 0}
        _, labels = Batches(uneven, PRESETS["compact"].changed(tiny | changes))[0]
        np.testing.assert_allclose(np.bincount(labels), expected, atol=balance * 2)


def test_the_protocols_rotate_as_they_say():
    rng = np.random.default_rng(0)
    free = np.array([augmentation.rotation(rng) for _ in range(2000)])
    upright = np.array([augmentation.rotation(rng, "z", up=1) for _ in range(2000)])
    for turns in (free, upright):
        np.testing.assert_allclose(turns @ turns.mT, np.tile(np.eye(3), (2000, 1, 1)), atol=1e-12)
        np.testing.assert_allclose(np.linalg.det(turns), 1)
    np.testing.assert_allclose(np.square(free).mean(axis=0), 1 / 3, atol=0.03)
    np.testing.assert_allclose(upright.mean(axis=0), np.diag([0, 1, 0]), atol=0.05)


def test_one_view_of_a_sphere_is_about_its_near_half():
    rng = np.random.default_rng(0)
    sphere = rng.normal(size=(4000, 3))
    seen = augmentation.one_view(sphere / np.linalg.norm(sphere, axis=1, keepdims=True), rng)
    assert len(seen) / 4000 == pytest.approx(0.5, abs=0.08)
    assert np.linalg.norm(seen.mean(axis=0)) == pytest.approx(0.5, abs=0.08)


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
