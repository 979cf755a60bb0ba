"""The bill of materials, through HTTP, the command and Python."""

import csv
import io
import json

import numpy as np
import pytest
from components import PIN, moved, scene, wedge
from serving import app_client, conforms, ended, refusal
from solids import pose, solid
from typer.testing import CliRunner

from anypose.model import components, find_duplicates
from anypose.model.assemblies import Bill
from anypose.model.formats import read
from anypose.model.matching.duplicates.grouping import names_in
from anypose.model.samples import binary_stl
from anypose.service.cli import app
from anypose.service.cli.part_folder import PartFolder

ROWS = [("=1+1/../a", wedge(), pose(0)), *(("pin", PIN, pose(seed)) for seed in (1, 2, 3))]
GLB = scene(ROWS).glb()


@pytest.fixture(scope="module")
def client():
    with app_client(workers=1, max_components=2) as client:
        yield client


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.glb").write_bytes(GLB)
    return tmp_path / "a.glb"


def run(*arguments):
    return CliRunner().invoke(app, ["components", *map(str, arguments)])


def test_route(client, file):
    body = client.post("/v1/components", content=GLB).json()
    sheet = client.post("/v1/components?output=csv", files={"file": ("@a.glb", GLB)})
    too_many = scene([*ROWS, ("stud", PIN * 2, pose(4))]).glb()
    status, detail = refusal(client.post("/v1/components", content=too_many))
    assert (status, "MAX_COMPONENTS" in detail) == (413, True)
    assert conforms(Bill, body)
    assert body == components(file)
    assert json.loads(run(file, "--json").stdout) == {"file": str(file), **body}
    _, pins = body["components"]
    assert (pins["name"], pins["count"]) == ("pin", 3)
    assert pins["size"] == pytest.approx(np.hypot(4, 9))
    np.testing.assert_allclose(pins["transforms"], [matrix for _, _, matrix in ROWS[1:]])
    table = csv.DictReader(io.StringIO(sheet.content.decode("utf-8-sig")))
    rows = [(row["file"], row["name"], row["count"]) for row in table]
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


LIBRARY = {
    "a.glb": scene([("wedge", wedge(), pose(0)), *ROWS[1:]]).glb(),
    "b.glb": scene([("dowel", PIN, pose(5)), ("stud", PIN * [1, 1, 3], pose(6))]).glb(),
    "plate.stl": binary_stl(solid(*(wedge(5 / 2) * [1, 2, 1] + 99 * n for n in range(3)))),
    "single.stl": binary_stl(solid(moved(wedge(5 / 2) * [1, 2, 1], pose(7)))),
}
GROUPS = [["a.glb#pin", "b.glb#dowel"], ["plate.stl#body 1", "single.stl"]]


def outline(groups):
    return sorted(sorted(names_in(group)) for group in groups)


def test_duplicates_among_the_components_of_a_folder(tmp_path, monkeypatch):
    def groups(*options):
        result = CliRunner().invoke(app, ["duplicates", str(folder), "--json", *options])
        assert result.exit_code == 0
        return outline(map(json.loads, result.stdout.splitlines()))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "parts"
    folder.mkdir()
    for name, data in LIBRARY.items():
        (folder / name).write_bytes(data)
    assert groups("--components") == outline(find_duplicates(folder, components=True)) == GROUPS
    assert groups() == []
    read, keep = [], PartFolder._keep_components
    monkeypatch.setattr(PartFolder, "_keep_components", lambda *a: read.append(a[1]) or keep(*a))
    (folder / "b.glb").write_bytes(scene([("peg", PIN, pose(n)) for n in (5, 6)]).glb())
    assert (groups("--components"), read) == ([["a.glb#pin", "b.glb#peg"], GROUPS[1]], ["b.glb"])
    next((tmp_path / "cache").rglob("*.sqlite")).write_bytes(b"not a database" * 100)
    assert groups("--components") == [["a.glb#pin", "b.glb#peg"], GROUPS[1]]


def test_duplicates_among_the_components_of_a_collection(client):
    url = "/v1/collections/c"
    for name, data in LIBRARY.items():
        client.put(f"{url}/shapes/{name}", content=data).raise_for_status()
    ended(client, client.post(f"{url}/duplicates?components=true"))
    assert outline(client.get(f"{url}/duplicates").json()["groups"]) == GROUPS
    assert client.get(f"{url}/duplicates?format=html").text.count("data:image/png") == 4
    client.put(f"{url}/shapes/b.glb", content=LIBRARY["b.glb"])
    assert outline(client.get(f"{url}/duplicates").json()["groups"]) == GROUPS[1:]
