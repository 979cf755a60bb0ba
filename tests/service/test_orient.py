import json

import numpy as np
import pytest
from clouds import cloud_of, lattice, npy_of, stl_of
from serving import app_client, conforms, refusal
from solids import placed, pose
from typer.testing import CliRunner

from anypose.model import formats
from anypose.model.answers import Orientation
from anypose.model.samples import binary_stl, sample_mesh
from anypose.service.cli import app


@pytest.fixture(scope="module")
def client():
    with app_client() as client:
        yield client


def moved(points, answer):
    transform = np.array(answer["transform"])
    return points @ transform[:3, :3].T + transform[:3, 3]


@pytest.mark.parametrize("name", ["chair", "table", "bottle", "lamp", "cup"])
def test_a_mesh_ends_level_on_the_floor_and_the_same_from_any_pose(model, name):
    mesh, ends = sample_mesh(name), []
    for seed in range(2):
        turned = placed(mesh, pose(seed))
        answer = model.orient(turned)
        rotation = np.array(answer["transform"])[:3, :3]
        np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
        assert np.linalg.det(rotation) > 0 and answer["score"] > 0.5
        ends.append(moved(turned.points, answer))
    size = np.ptp(mesh.points)
    np.testing.assert_allclose(ends[0], ends[1], atol=1e-3 * size)
    heights = mesh.points[:, 2] - mesh.points[:, 2].min()
    exact = name in ("bottle", "lamp", "cup")  # a flat base
    np.testing.assert_allclose(ends[0][:, 2], heights, atol=(1e-4 if exact else 0.03) * size)


def test_a_far_stray_does_not_lift_a_cloud_off_the_floor(client, model):
    points = cloud_of("chair") + np.array([5e5, 4e6, 100])
    sent = np.vstack([points, np.zeros(3)])
    answer = client.post("/v1/orient", content=npy_of(sent)).json()
    assert conforms(Orientation, answer) and answer == model.orient(sent)
    assert moved(points, answer)[:, 2].min() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("counts", [(8, 8, 1), (64, 1, 1), (4, 4, 4)])
def test_planes_lines_and_lattices_get_a_transform(model, counts):
    points = lattice(*counts)
    assert moved(points, model.orient(points))[:, 2].min() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("output", ["ply", "glb", "stl"])
def test_the_upright_shape_comes_as_a_file(client, output):
    turned = placed(sample_mesh("bottle"), pose(3))
    response = client.post(f"/v1/orient?output={output}", content=binary_stl(turned))
    heights = formats.read(response.content, format=output).points[:, 2]
    expected = np.ptp(sample_mesh("bottle").points[:, 2])
    np.testing.assert_allclose([heights.min(), heights.max()], [0, expected], atol=1e-4)


def test_what_cannot_be_given_is_refused(client):
    status, detail = refusal(client.post("/v1/orient?output=stl", content=npy_of(cloud_of("cup"))))
    assert status == 422 and "point cloud" in detail
    assert refusal(client.post("/v1/orient?model=parts-compact", content=stl_of("cup")))[0] == 404


def test_the_command_prints_the_way_up_and_writes_copies(tmp_path):
    path = tmp_path / "cup.stl"
    path.write_bytes(stl_of("cup"))
    assert "\t0.0000 0.0000 1.0000\t" in CliRunner().invoke(app, ["orient", str(path)]).stdout
    options = ["--json", "--out", str(tmp_path / "out"), "--output", "png"]
    assert "transform" in json.loads(
        CliRunner().invoke(app, ["orient", str(path), *options]).stdout
    )
    assert (tmp_path / "out/cup.stl.upright.png").read_bytes().startswith(b"\x89PNG")
