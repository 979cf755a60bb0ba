import json

import numpy as np
import pytest
from clouds import cloud_of, npy_of, reposed, stl_of
from serving import app_client, conforms, refusal
from typer.testing import CliRunner

from anypose.model import formats
from anypose.model.answers import Parts
from anypose.model.formats.labels import read_labels
from anypose.model.samples import sample_mesh
from anypose.model.shape import Shape
from anypose.service.cli import app


@pytest.fixture(scope="module")
def client():
    with app_client() as client:
        yield client


def named(answer):
    return np.array(answer["parts"])[answer["labels"]]


def test_a_table_has_its_top_above_its_legs(client, model):
    points = cloud_of("table", 40_000)  # more than one chunk
    answer = client.post("/v1/segment", content=npy_of(points)).json()
    assert conforms(Parts, answer)
    assert (answer["category"], answer["element"], answer["unfamiliar"]) == (
        "table",
        "point",
        False,
    )
    height = points[:, 2] / points[:, 2].max()
    assert (named(answer)[height > 0.97] == "top").mean() > 0.97
    assert (named(answer)[height < 0.8] == "leg").mean() > 0.97
    np.testing.assert_allclose(answer["shares"], np.bincount(answer["labels"]) / len(points))
    assert answer == model.segment(points)


@pytest.mark.parametrize("seed", range(3))
def test_parts_and_saliency_are_the_same_in_any_pose(model, seed):
    points = cloud_of("chair", seed=seed)
    moved, order = reposed(points, seed), np.random.default_rng(seed)
    order.normal(size=3)
    order = order.permutation(len(points))  # as `reposed` drew it
    assert (named(model.segment(points))[order] == named(model.segment(moved))).mean() >= 0.995
    first, second = (np.array(model.classify(p, explain=True)["saliency"]) for p in (points, moved))
    np.testing.assert_allclose(first[order], second, atol=0.02)
    assert 0 <= first.min() < 0.2 and 0.8 < first.max() <= 1


def test_dropped_points_and_their_triangles_keep_their_places(model):
    points = cloud_of("chair")
    labels = model.segment(np.insert(points, [0, 5], np.nan, axis=0))["labels"]
    assert labels == np.insert(model.segment(points)["labels"], [0, 5], -1).tolist()
    mesh = sample_mesh("chair")
    faces = np.insert(mesh.faces, 1, [0, 1, len(mesh.points)], axis=0)
    answer = model.segment(Shape.mesh(np.vstack([mesh.points, [np.inf] * 3]), faces, "obj"))
    assert answer["element"] == "face"
    assert answer["labels"] == np.insert(model.segment(mesh)["labels"], 1, -1).tolist()


def test_a_given_category_sets_the_parts(client):
    answer = client.post("/v1/segment?category=Cup", content=stl_of("chair")).json()
    assert (answer["category"], answer["parts"]) == ("cup", ["body", "handle"])
    assert answer["score"] < 0.2 and set(answer["labels"]) <= {0, 1}
    status, detail = refusal(client.post("/v1/segment?category=gearbox", content=stl_of("chair")))
    assert status == 422 and "airplane" in detail
    wrong = client.post("/v1/segment?model=modelnet40-compact", content=stl_of("chair"))
    assert refusal(wrong)[0] == 404


def test_a_shape_of_no_category_is_unfamiliar(model):
    turns = np.random.default_rng(0).uniform(0, 40, 2048)
    assert model.segment(np.column_stack([np.cos(turns), np.sin(turns), turns / 10]))["unfamiliar"]


@pytest.mark.parametrize("mesh", [False, True])
def test_coloured_files_keep_the_coordinates(client, mesh):
    body = stl_of("chair") if mesh else npy_of(cloud_of("chair") + np.array([5e5, 6e6, 0]))
    answer = client.post("/v1/segment", content=body).json()
    ply, glb, png = (
        client.post(f"/v1/segment?output={kind}", content=body).content
        for kind in ("ply", "glb", "png")
    )
    for file in (ply, glb):
        shape = client.post("/v1/embed", content=file).json()["shape"]
        for key in ("faces", "bbox_min", "bbox_max"):
            np.testing.assert_allclose(shape[key], answer["shape"][key], rtol=0, atol=1e-5)
    on_faces, labels = read_labels(ply, formats.read(ply))
    assert on_faces == mesh and (labels == named(answer)).all()
    assert png.startswith(b"\x89PNG")


def test_the_command_mirrors_folders_in_its_copies(client, tmp_path):
    for name in ("chair", "table"):
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "a.stl").write_bytes(stl_of(name))
    arguments = ["segment", str(tmp_path / "in"), "--out", str(tmp_path / "out"), "--device=cpu"]
    first, _ = map(json.loads, CliRunner().invoke(app, [*arguments, "--json"]).stdout.splitlines())
    assert first.pop("file").endswith("a.stl")
    assert first == client.post("/v1/segment", content=stl_of("chair")).json()
    assert len(list((tmp_path / "out").glob("*/a.stl.parts.ply"))) == 2
    wrong = CliRunner().invoke(app, [*arguments, "--model", "modelnet40-compact"])
    assert wrong.exit_code == 2 and "can segment" in wrong.stderr
