"""The bill of materials, through HTTP, the command and Python."""

import csv
import io
import json

import numpy as np
import pytest
from components import PIN, scene, wedge
from serving import app_client, conforms, refusal
from solids import pose
from typer.testing import CliRunner

from anypose.model.assemblies import Bill, components
from anypose.model.formats import read
from anypose.service.cli import app

ROWS = [("=1+1/../a", wedge(), pose(0)), *(("pin", PIN, pose(seed)) for seed in (1, 2, 3))]
GLB = scene(ROWS).glb()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.glb").write_bytes(GLB)
    return tmp_path / "a.glb"


def run(*arguments):
    return CliRunner().invoke(app, ["components", *map(str, arguments)])


def test_route(file):
    with app_client(workers=1, max_instances=4) as client:
        body = client.post("/v1/components", content=GLB).json()
        sheet = client.post("/v1/components?output=csv", files={"file": ("@a.glb", GLB)})
        too_many = scene([*ROWS, ("stud", PIN * 2, pose(4))]).glb()
        status, detail = refusal(client.post("/v1/components", content=too_many))
    assert (status, "MAX_INSTANCES" in detail) == (413, True)
    assert conforms(Bill, body)
    assert body == components(file)
    assert json.loads(run(file, "--json").stdout) == {"file": str(file), **body}
    _, pins = body["components"]
    assert (pins["name"], pins["count"]) == ("pin", 3)
    assert pins["size"] == pytest.approx(np.hypot(4, 9))
    np.testing.assert_allclose(pins["transforms"], [matrix for _, _, matrix in ROWS[1:]])
    rows = [(r["file"], r["name"], r["count"]) for r in csv.DictReader(io.StringIO(sheet.text))]
    assert rows == [("'@a.glb", "'=1+1/../a", "1"), ("'@a.glb", "pin", "3")]


def test_command_writes_each_component_and_keeps_what_is_not_its_own(file):
    out, sheet = file.with_name("out"), file.with_name("bill.csv")
    result = run(file, "--out", out, "--csv", sheet)
    assert result.stdout.splitlines()[1] == f"{file}\t3\tpin\t9.849 m"
    assert sheet.read_text().splitlines()[2] == f"{file},pin,3,9.84886,m,44,"
    assert sorted(path.name for path in out.iterdir()) == ["a.glb.1__1_1_a.ply", "a.glb.2_pin.ply"]
    pin = read((out / "a.glb.2_pin.ply").read_bytes())
    assert pin.units == "m"
    np.testing.assert_allclose(pin.points[pin.faces], PIN, atol=1e-6)
    assert run(file, "--out", out).exit_code == 0
    (out / "a.glb.2_pin.ply").write_text("mine")
    assert run(file, "--out", out).exit_code == 2
    assert (out / "a.glb.2_pin.ply").read_text() == "mine"
    run(file, "--out", out, "--output", "stl")
    assert read((out / "a.glb.2_pin.stl").read_bytes()).points.max() == pytest.approx(9000)
