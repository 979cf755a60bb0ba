"""From a user's folder to a bundle that answers, for each task."""

import json

import numpy as np
import pytest
from clouds import cloud_of, npy_of, turned

from anypose.model import BundleError, load
from anypose.model.runtime.bundle import Bundle


def varied(name, seed, count=512):
    return cloud_of(name, count, seed) * np.random.default_rng(seed).uniform(0.7, 1.3, 3)


def folder_of(tmp_path, shapes):
    for name, points in shapes.items():
        path = tmp_path / "shapes" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, points) if path.suffix == ".txt" else path.write_bytes(npy_of(points))
    return tmp_path / "shapes"


@pytest.fixture
def fit(command, tmp_path):
    def run(shapes, *options):
        out = tmp_path / "mine"
        result = command("fit", folder_of(tmp_path, shapes), "--out", out, "--workers=0", *options)
        assert result.exit_code == 0, result.output
        return load(out, "cpu"), (tmp_path / "mine.report.html").read_text()

    return run


def test_five_examples_a_class_start_from_the_shipped_encoder(fit):
    kinds = {"<b>seat": "chair", "flask $1$": "bottle"}
    shapes = {f"{k}/{i}.npy": varied(name, i) for k, name in kinds.items() for i in range(5)}
    shapes["<b>seat/<i>few.npy"] = np.zeros((3, 3))
    model, report = fit(shapes, "--epochs=8", "--device=cpu", "--set=batch_size=8")
    assert model.manifest.training["start"] == Bundle.open().hash
    for label, name in kinds.items():
        best = model.classify(turned(varied(name, 9), 0))["predictions"][0]
        assert best["label"] == label and best["score"] < 0.99  # two validation shapes prove little
    assert "&lt;b&gt;seat/&lt;i&gt;few.npy" in report and "<b>" not in report


def test_size_counts_when_asked_to(fit, tiny_options):
    sizes = {"small": 10, "large": 30}
    shapes = {f"{k}/{i}.npy": varied("table", i) * s for k, s in sizes.items() for i in range(10)}
    model, _ = fit(shapes, "--size=mm", "--epochs=40", *tiny_options)
    table = cloud_of("table", 512)
    for label, points, units in [("small", 10, None), ("large", 30, "mm"), ("large", 3, "cm")]:
        assert model.classify(table * points, units=units)["predictions"][0]["label"] == label
    first, second = (model.embed(turned(table * 20, seed))["embedding"] for seed in (0, 1))
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_parts(command, fit, tiny_options, tmp_path):
    def labelled(seed):
        points = varied("table", seed)
        return np.column_stack([points, points[:, 2] > 0.88 * points[:, 2].max()])

    shapes = {f"train/desk/{i}.txt": labelled(i) for i in range(10)}
    shapes["test/desk/a.txt"] = unseen = labelled(99)
    model, report = fit(shapes, "--task=segment", "--epochs=60", *tiny_options)
    answer = model.segment(turned(unseen[:, :3], 0))
    assert (answer["category"], answer["parts"]) == ("desk", ["0", "1"])
    right = (answer["labels"] == unseen[:, 3]).mean()
    assert right > 0.93 and "of points right" in report
    figures = json.loads(command("evaluate", tmp_path / "mine", tmp_path / "shapes").stdout)
    assert figures["category_found"]["point_accuracy"] == pytest.approx(right, abs=0.01)


def test_an_embedding_needs_no_labels(fit, tiny_options):
    names = ("chair", "table", "lamp", "bottle")
    shapes = {f"{name}{i}.npy": varied(name, i) for name in names for i in range(4)}
    # With 8 tokens, the sampling decides between a table and a chair.
    finer = "--set=points=256", "--set=centres=64", "--set=tokens=32"
    model, _ = fit(shapes, "--task=embed", "--epochs=100", *tiny_options, *finer)
    first, second = (
        np.array([model.embed(cloud_of(name, 512, seed))["embedding"] for name in names])
        for seed in (0, 1)
    )
    assert (first @ second.T).argmax(axis=1).tolist() == [0, 1, 2, 3]
    with pytest.raises(BundleError, match="cannot classify"):
        model.classify(cloud_of("chair"))
