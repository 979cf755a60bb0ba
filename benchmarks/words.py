"""The figures of docs/words.md. Every shape is measured in a random pose."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import typer
from scipy.spatial.transform import Rotation

from anypose.model import load
from anypose.model.runtime.resources import cpu_count
from anypose.model.samples import sample_mesh
from anypose.model.shape import Shape
from anypose.model.sources import as_shape
from anypose.model.words.views import views_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))

app = typer.Typer(help=__doc__, add_completion=False)

# Class names that are no English once they are split into words.
PLAIN = {"aircraft buoyant": "balloon or airship", "building non residential": "building"}


def words_of(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return PLAIN.get(words, words)


def measured_shapes(data: Path, per_class: int, seed: int) -> tuple[list[Shape], np.ndarray]:
    """Of an HDF5 release, or of meshes as CLASS/test/*.off: a seeded draw from each class."""
    if files := sorted(data.glob("*test*.h5")):
        names = np.array((data / "shape_names.txt").read_text().split())
        sources = [cloud for file in files for cloud in h5py.File(file)["data"][:]]
        classes = names[np.concatenate([h5py.File(file)["label"][:].ravel() for file in files])]
    else:
        sources = sorted(data.glob("*/test/*.off"))
        classes = np.array([path.parts[-3] for path in sources])
    order = np.random.default_rng(seed).permutation(len(classes))
    rows = np.concatenate([order[classes[order] == c][:per_class] for c in np.unique(classes)])
    return [as_shape(sources[row]) for row in rows], classes[rows]


def posed(shape: Shape, turn: np.ndarray) -> Shape:
    """Rounded as a file would round it."""
    points = (shape.points @ turn.T).astype(np.float32)
    return Shape.mesh(points, [] if shape.faces is None else shape.faces, "npy")


def mean_precision(scores: np.ndarray, relevant: np.ndarray) -> float:
    hits = np.take_along_axis(relevant, np.argsort(-scores), axis=1)[relevant.any(axis=1)]
    precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return float(((precisions * hits).sum(axis=1) / hits.sum(axis=1)).mean())


def median_time(work, times: int = 5) -> float:
    work()
    spans = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        spans.append(time.perf_counter() - start)
    return statistics.median(spans)


@app.command()
def orient(data: Path, per_class: int = 10_000, seed: int = 0) -> None:
    """On clouds whose y is up, as ModelNet40's is."""
    model, (shapes, _) = load(device="cpu"), measured_shapes(data, per_class, seed)
    turns = Rotation.random(len(shapes), rng=seed).as_matrix()
    answers = [model.orient(posed(shape, turn)) for shape, turn in zip(shapes, turns, strict=True)]
    ups = np.array([answer["transform"][2][:3] for answer in answers])
    angles = np.degrees(np.arccos((ups * turns[:, :, 1]).sum(axis=1).clip(-1, 1)))
    sure = np.array([answer["score"] for answer in answers]) > 0.8
    print(
        len(shapes), "shapes:", *(f"within {a} degrees {(angles < a).mean():.1%}" for a in (3, 10))
    )
    print(f"{sure.mean():.1%} score over 0.8; within 10 degrees {(angles[sure] < 10).mean():.1%}")


@app.command()
def accuracy(
    bundle: Path,
    data: Path,
    names: Path | None = None,
    per_class: int = 10_000,
    twice: int = 0,
    seed: int = 0,
    keep: Path | None = None,
) -> None:
    """`names` lists the classes to choose among. `twice` shapes get a second pose."""
    model, (shapes, classes) = load(bundle, "cpu"), measured_shapes(data, per_class, seed)
    labels = [*map(words_of, (names or data / "shape_names.txt").read_text().split())]
    truth = np.array([labels.index(words_of(name)) for name in classes])
    rng = np.random.default_rng(seed)

    def analysed(shape: Shape):
        return model.analyse(posed(shape, Rotation.random(rng=rng).as_matrix()))

    analyses = [*map(analysed, shapes)]
    vectors = np.array([each.vector() for each in analyses])
    if keep:
        np.savez(keep, vectors=vectors, classes=classes)
    namings = [model.lexicon.name(each.look, labels) for each in analyses]
    scores = np.array([each.scores for each in namings])
    right, sureness = scores.argmax(axis=1) == truth, scores.max(axis=1)
    bins = (sureness * 10).astype(int)
    error = np.abs(np.bincount(bins, sureness - right)).sum() / len(right)
    print(f"{len(shapes)} shapes, {len(labels)} labels: named rightly {right.mean():.1%}")
    print(f"Calibration error {error:.3f}")

    texts = np.array([model.embed_text(label) for label in labels])
    by_word = mean_precision(texts @ vectors.T, np.arange(len(labels))[:, None] == truth)
    itself = np.eye(len(truth), dtype=bool)
    by_shape = mean_precision(vectors @ vectors.T - 2 * itself, (truth[:, None] == truth) & ~itself)
    print(f"mAP by word {by_word:.3f}, by shape {by_shape:.3f}")

    others = [rng.choice(np.delete(labels, row), 5, replace=False).tolist() for row in truth]
    for title, last in (("with", [labels[r] for r in truth]), ("without", [o[4] for o in others])):
        lists = zip(analyses, others, last, strict=True)
        found = np.array([model.lexicon.name(a.look, [*o[:4], w]).familiarity for a, o, w in lists])
        print(f"Five labels, {title} the right one: unfamiliar {(found < 0.5).mean():.1%}")

    if twice:
        rows = rng.permutation(len(shapes))[:twice]
        again = [model.lexicon.name(analysed(shapes[row]).look, labels).scores for row in rows]
        same = np.argmax(again, axis=1) == scores[rows].argmax(axis=1)
        print(f"The same label in two poses: {same.sum()} of {len(same)}")


@app.command()
def speed(bundle: Path, source: str = "google/siglip-base-patch16-224") -> None:
    """A whole answer, and its views alone, against those views through transformers."""
    import torch
    from transformers import SiglipVisionModel

    model, mesh = load(bundle, "cpu"), sample_mesh("chair")
    words, rival = model.manifest.words, SiglipVisionModel.from_pretrained(source).eval()
    cloud = Shape.cloud(model.analyse(mesh).located.sample.source.T, "npy")
    pictures = views_of(mesh, np.eye(3), words.side, words.cameras)
    values = torch.from_numpy(np.array(pictures)).permute(0, 3, 1, 2) / 127.5 - 1
    torch.set_num_threads(cpu_count())
    with torch.inference_mode():
        theirs = median_time(lambda: rival(values))
    print(f"The views through transformers: {theirs:.3f} s")
    for title, work in {
        "The views": lambda: model.image_tower.run(pictures),
        "Classify a mesh": lambda: model.classify(mesh),
        "Classify a cloud": lambda: model.classify(cloud),
    }.items():
        ours = median_time(work)
        print(f"{title}: {ours:.3f} s, {theirs / ours:.1f} times as fast")


@app.command()
def search(bundle: Path, count: int = 100_000) -> None:
    """New words over HTTP, once the index is built.

    The search is exhaustive, so random vectors cost what real ones do.
    """
    from serving import running_service, wait_for

    from anypose.service.collections.opening import embedded_store
    from anypose.service.collections.store.records import Entry, File, Pin, Record

    model, rng = load(bundle, "cpu"), np.random.default_rng(0)
    summary, hash = model.orient(sample_mesh("cup"))["shape"], model.bundle.hash
    with tempfile.TemporaryDirectory() as folder:
        with embedded_store(Path(folder)) as store:
            parts = store.catalogue.create("parts", Pin(hash, "words", model.width, {}))
            for ids in np.array_split(np.arange(count), count // 10_000 + 1):
                vectors = rng.standard_normal((len(ids), model.width), np.float32)
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                records = [Record(str(id), {}, summary, File(None, 0, "", False), "") for id in ids]
                entries = zip(records, vectors, strict=True)
                store.put(parts, [Entry(record, {hash: row}, {}) for record, row in entries])
        options = "--data-dir", folder, "--model", str(bundle)
        with running_service(Path(folder, "log"), *options) as (_, client):
            url, texts = "/v1/collections/parts/search", iter(model.manifest.labels)
            client.post(url, params={"text": "thing"}).raise_for_status()
            wait_for(lambda: "An index was built" in Path(folder, "log").read_text(), 600)
            span = median_time(
                lambda: client.post(url, params={"text": next(texts)}).raise_for_status(), 20
            )
    print(f"A search by word among {count:,}: {span:.3f} s")


if __name__ == "__main__":
    app()
