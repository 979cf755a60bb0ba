"""What scanners write gives the same right answer over HTTP, from the command and in Python."""

import json

import numpy as np
import pytest
import writers
from clouds import cloud_of
from serving import app_client
from typer.testing import CliRunner

from anypose.service.cli import app

CHAIR = cloud_of("chair", 1000) + np.array([0, 0, 5])
SIZE = 2 * np.linalg.norm(CHAIR - CHAIR.mean(axis=0), axis=1).max()
SKY = 100 * (cloud_of("table", 400) + np.array([0, 0, 2]))
STEPS = (2000 + np.add.outer(np.arange(30) ** 2, np.arange(40) * 9)).astype(np.uint16)
STEPS[:5] = 0
CAMERA = {"intrinsics": "50,50,20,15", "depth_unit": 0.0005}
# By name: the bytes, and the unit and count of dropped points that they should give.
SCANS = {
    "withheld.las": (
        writers.las(np.vstack([SKY, CHAIR]), scale=1e-4, withheld=np.arange(1400) < 400),
        (None, 400),
    ),
    "epsg.laz": (
        writers.las(CHAIR, True, [writers.geo_keys((3072, 2263))], scale=1e-4),
        ("us-ft", 0),
    ),
    "zeros.pcd": (writers.pcd(np.vstack([CHAIR, 0 * SKY]), "binary"), (None, 400)),
    "sky.ply": (writers.splats(np.vstack([CHAIR, SKY]), np.full(1400, 0.9)), (None, 400)),
    "sweep.bin": (writers.sweep(CHAIR), ("m", 0)),
    "scan.ptx.gz": (writers.gzipped(writers.ptx(np.vstack([0 * SKY, CHAIR]))), ("m", 400)),
    "scan.zip": (writers.zipped({"a.ply": writers.ply(CHAIR), "a.txt": "Notes"}), (None, 0)),
}


@pytest.fixture(scope="module")
def client():
    with app_client() as client:
        yield client


def command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json", "--device", "cpu"])
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_every_way_in_gives_the_right_shape(client, model, tmp_path):
    for name, (data, _) in SCANS.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "frame.png").write_bytes(writers.png(STEPS))
    options = "--intrinsics", CAMERA["intrinsics"], "--depth-unit", CAMERA["depth_unit"]
    shapes = {line["file"]: line["shape"] for line in command("embed", tmp_path, *options)}
    for path in tmp_path.iterdir():
        form = {"file": (path.name, path.read_bytes())}
        shape = client.post("/v1/embed", files=form, params=CAMERA).json()["shape"]
        assert shape == shapes[str(path)] == model.embed(path, **CAMERA)["shape"]
        if path.name in SCANS:
            assert (shape["units"], shape["dropped_points"]) == SCANS[path.name][1]
            assert (shape["points"], shape["size"]) == (1000, pytest.approx(SIZE, rel=1e-3))
        else:
            assert (shape["points"], shape["dropped_points"]) == (1000, 200)
            assert shape["bbox_max"][2] == pytest.approx(STEPS.max() / 2000)


def test_labels_follow_a_depth_images_pixels(client):
    body = client.post("/v1/segment", content=writers.png(STEPS), params=CAMERA).json()
    np.testing.assert_array_equal(np.reshape(body["labels"], STEPS.shape) == -1, STEPS == 0)


def test_json_and_arrays_lose_their_no_returns(client, model):
    points = np.vstack([CHAIR, 0 * SKY])
    answer = client.post("/v1/embed", json={"points": points.tolist()}).json()
    for shape in (answer["shape"], model.embed(points)["shape"]):
        assert shape["dropped_points"] == 400
    np.testing.assert_allclose(answer["embedding"], model.embed(CHAIR)["embedding"], atol=1e-6)


@pytest.mark.parametrize(
    ("data", "options", "statuses", "message"),
    [
        (writers.png(STEPS), {}, (400, 422), "intrinsics"),
        (writers.png(STEPS), {"intrinsics": "1,2,3"}, (400, 422), "intrinsics"),
        (writers.png(STEPS.astype(np.uint8)), CAMERA, (415,), "not a depth image"),
        (b"%PDF-1.7\n", {}, (415,), "PDF"),
    ],
    ids=range(4),
)
def test_refusals(client, data, options, statuses, message):
    response = client.post("/v1/classify", content=data, params=options)
    assert response.status_code in statuses
    assert message in response.json()["detail"]
