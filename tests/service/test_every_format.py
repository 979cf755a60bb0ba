"""Every format through every route and command that takes a file, and through Python."""

import json

import numpy as np
import pytest
import writers
from clouds import cloud_of
from serving import app_client
from typer.testing import CliRunner

from anypose import model as library
from anypose.model.samples import sample_mesh
from anypose.service.cli import app

TABLE = sample_mesh("table")
MESH = np.round(TABLE.points * 1000), TABLE.faces
CLOUD = np.round(cloud_of("table", 400) * 16_000) / 16  # which every writer holds exactly
INTRINSICS = "60,60,24,24"


def every_file():
    files = {f"mesh {name}": write(*MESH) for name, write in writers.MESH_WRITERS.items()}
    files |= {f"cloud {name}": write(CLOUD) for name, write in writers.CLOUD_WRITERS.items()}
    files = {f"{name}.{writers.format_of(name.split()[1])}": data for name, data in files.items()}
    rows, columns = np.mgrid[:48, :48] - 24
    dome = 1000 - np.sqrt(np.maximum(0, 300 - rows**2 - 2 * columns**2)) * 15
    return files | {
        "mesh.stl.gz": writers.gzipped(writers.stl(*MESH)),
        "mesh.zip": writers.zipped({"table.obj": writers.obj(*MESH)}),
        "cloud.e57": writers.e57(CLOUD),
        "box.step": writers.step(writers.BOX, writers.QUADS),
        "depth.png": writers.png(dome.astype(np.uint16)),
    }


FILES = every_file()


@pytest.fixture(scope="module")
def client():
    with app_client() as client:
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    return folder


def post(client, route, name, method="POST", **options):
    options["intrinsics"] = INTRINSICS
    response = client.request(
        method, f"/v1/{route}", params=options, files={"file": (name, FILES[name])}
    )
    assert response.is_success, (name, response.text)
    return response


@pytest.mark.parametrize("task", ["classify", "embed", "segment", "orient", "components"])
def test_the_route_the_command_and_python_agree(task, client, folder, model):
    result = CliRunner().invoke(app, [task, str(folder), "--json", "--intrinsics", INTRINSICS])
    assert result.exit_code == 0, result.stderr
    lines = {(line := json.loads(text)).pop("file"): line for text in result.stdout.splitlines()}
    function = getattr(model, task, None) or getattr(library, task)
    for name in FILES:
        body = post(client, task, name).json()
        assert body == lines[str(folder / name)], name
        assert body == function(folder / name, intrinsics=INTRINSICS), name


def test_one_shape_has_one_embedding_in_every_format(client):
    files = [("file", each) for each in FILES.items()]
    results = client.post(f"/v1/batch/embed?intrinsics={INTRINSICS}", files=files).json()["results"]
    for kind in ("mesh", "cloud"):
        vectors = np.array([each["embedding"] for each in results if each["file"].startswith(kind)])
        assert (vectors @ vectors[0]).min() > 0.99


def test_duplicates_groups_one_mesh_across_its_formats(folder):
    result = CliRunner().invoke(app, ["duplicates", str(folder), "--units", "mm", "--json"])
    groups = [json.loads(line) for line in result.stdout.splitlines()]
    names = [{g["representative"], *(each["name"] for each in g["members"])} for g in groups]
    assert any(group >= {name for name in FILES if name.startswith("mesh")} for group in names)


@pytest.mark.parametrize("name", FILES)
def test_it_is_stored_drawn_found_and_compared(name, client, folder):
    post(client, f"collections/all/shapes/{name}", name, "PUT")
    drawn = client.get(f"/v1/collections/all/previews/{name}").content
    assert drawn == post(client, "preview", name).content
    best = post(client, "collections/all/search", name).json()["results"][0]
    assert best["score"] == pytest.approx(1, abs=1e-5)
    post(client, "detect", name)
    post(client, "collections/all/locate", name, id=name)
    pair = dict.fromkeys(("source", "target"), (name, FILES[name]))
    body = client.post(f"/v1/compare?intrinsics={INTRINSICS}", files=pair).json()
    assert body["verdict"] == "same"
