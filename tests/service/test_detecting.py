import json

import numpy as np
import pytest
from clouds import npy_of
from serving import app_client, conforms, refusal
from simulator import household, overlap, simulate
from typer.testing import CliRunner

from anypose.model import formats
from anypose.model.scenes.detection import Detection, detect
from anypose.service.cli import app

FRAME = simulate(household(3, 2), 2, "apart", rows=240)
INTRINSICS = ",".join(map(str, FRAME.camera[:4]))


@pytest.fixture(scope="module")
def client():
    with app_client(max_points=100_000) as client:
        yield client


@pytest.fixture(scope="module")
def expected(model):
    return detect(FRAME.png(), model=model, intrinsics=INTRINSICS)


def test_a_depth_image_gets_a_label_for_each_pixel(client, expected):
    body = client.post("/v1/detect", params={"intrinsics": INTRINSICS}, content=FRAME.png()).json()
    assert body == expected and conforms(Detection, body)
    labels = np.reshape(body["labels"], FRAME.depth.shape)
    assert (labels[FRAME.depth == 0] == -1).all()
    assert overlap(labels[FRAME.depth > 0], FRAME.labels)[0] > 0.9
    for index, found in enumerate(body["objects"]):
        own = FRAME.camera.points(FRAME.depth)[labels == index]
        assert found["points"] == len(own)
        assert found["bbox_max"] == pytest.approx(own.max(axis=0), abs=1e-3)


def test_the_coloured_scan_keeps_its_points_and_their_labels(client, expected):
    options = {"intrinsics": INTRINSICS, "output": "ply"}
    file = client.post("/v1/detect", params=options, content=FRAME.png()).content
    rows = np.frombuffer(file.partition(b"end_header\n")[2], "<3f8, 3u1, <i4")
    assert formats.read(file).points == pytest.approx(FRAME.points, abs=1e-3)
    assert (rows["f2"] == np.array(expected["labels"])[FRAME.depth.ravel() > 0]).all()
    assert f"#{rows['f1'][rows['f2'] == 1][0].tobytes().hex()}" == expected["objects"][1]["colour"]


def test_refusals_name_their_cause(client):
    status, detail = refusal(client.post("/v1/detect", content=FRAME.png()))
    assert status == 422 and "intrinsics" in detail
    many = npy_of(np.random.default_rng(0).random((100_001, 3), np.float32))
    assert refusal(client.post("/v1/detect", content=many))[0] == 413


def test_the_command_writes_each_object_and_spares_a_changed_file(tmp_path, expected):
    (scan := tmp_path / "frame.png").write_bytes(FRAME.png())
    command = ["detect", str(scan), "--intrinsics", INTRINSICS, "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, [*command, "--json"])
    assert json.loads(result.stdout) == {"file": str(scan), **expected}
    files = sorted((tmp_path / "out").iterdir())
    counts = [len(formats.read(file.read_bytes()).points) for file in files]
    assert counts == [found["points"] for found in expected["objects"]]
    files[1].write_text("mine")
    assert CliRunner().invoke(app, command).exit_code == 2 and files[1].read_text() == "mine"
    lines = CliRunner().invoke(app, [*command, "--force"]).stdout.splitlines()
    assert [int(line.split("\t")[3]) for line in lines] == counts
