"""What earlier releases stored opens whole. Each folder here was written by its release."""

import io
import json
import subprocess
import tarfile
import zipfile
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from postgres import programs
from serving import app_client
from solids import bracket, placed, pose

from anypose.model import load
from anypose.model.geometry.patches import make_patches
from anypose.model.geometry.settings import GeometrySettings
from anypose.model.samples import binary_stl

HERE = Path(__file__).parent
PARTS = "/v1/collections/parts"


@pytest.fixture(params=sorted(HERE.glob("*/answers.zip")), ids=lambda path: path.parent.name)
def release(request):
    with zipfile.ZipFile(request.param) as archive:
        yield request.param.parent, archive, json.loads(archive.read("facts.json"))


def test_a_bundle_keeps_its_hash_and_its_answers(release):
    folder, archive, facts = release
    model = load(folder / "bundle", "cpu")
    assert model.bundle.hash == facts["hash"]
    for name, then in facts["answers"].items():
        now = model.embed(archive.read(name)) | model.classify(archive.read(name))
        assert now["embedding"] == pytest.approx(then["embedding"], abs=1e-3)
        assert now["predictions"] == [pytest.approx(p, abs=1e-3) for p in then["predictions"]]


def test_geometry_gives_the_patches_that_bundles_were_trained_on(release):
    _, archive, facts = release
    for name in ("lamp", "table"):
        then = dict(np.load(io.BytesIO(archive.read(f"{name}.patches.npz"))))
        now = make_patches(then.pop("cloud").astype("f8"), GeometrySettings(**facts["geometry"]))
        for field, values in then.items():  # another CPU rounds a few ties the other way
            assert np.isclose(getattr(now, field), values, atol=2e-3).mean() > 0.99, field


@pytest.mark.parametrize("way", ["data folder", "export", "postgres"])
@pytest.mark.parametrize(
    "folder", [path.parent for path in sorted(HERE.glob("*/stores.json"))], ids=lambda p: p.name
)
def test_a_collection_opens_whole(folder, way, tmp_path, request):
    options = {"data_dir": tmp_path}
    if way == "data folder":
        with tarfile.open(folder / "data.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
    if way == "postgres":
        server = request.getfixturevalue("postgres").new_database().partition("?")[0]
        name = f"released_{folder.name.replace('.', '_')}"
        options["database_url"] = url = server.removesuffix("postgres") + name
        subprocess.run([programs() / "psql", "-qc", f"CREATE DATABASE {name}", server], check=True)
        subprocess.run([programs() / "pg_restore", "-d", url, folder / "postgres.dump"], check=True)
    then = json.loads((folder / "stores.json").read_text())
    then = then["postgres" if way == "postgres" else "sqlite"]
    with app_client(workers=1, **options) as client:
        if way == "export":
            export = (folder / "export.jsonl.gz").read_bytes()
            assert client.post(f"{PARTS}/import", content=export).is_success
        else:
            assert within(then["duplicates"], client.get(f"{PARTS}/duplicates").json())
        assert client.get(PARTS).json()["count"] == len(then["records"])
        checked = client.get(f"{PARTS}/check").json()
        assert not (checked["damaged"] or checked["damaged_model"])
        for record in then["records"]:
            id, file = record["id"], record["file"]
            if id == "scan.npy":  # it has a stray point, which no longer counts
                del record["shape"]["size"]
            assert within(record, client.get(f"{PARTS}/shapes/{id}?vector=true").json())
            assert client.get(f"{PARTS}/thumbnails/{id}").content.startswith(b"\x89PNG")
            if file["kept"]:
                data = client.get(f"{PARTS}/files/{id}").content
                assert sha256(data).hexdigest() == file["sha256"]
                best = client.post(f"{PARTS}/search?k=5", content=data).json()["results"]
                assert {hit["id"]: hit["score"] for hit in best}[id] == pytest.approx(1, abs=1e-3)
        query = binary_stl(placed(bracket(), pose(5)))
        options = {"verify": True, "filter": '{"rev": "1.10"}'}
        (hit,) = client.post(f"{PARTS}/search", params=options, content=query).json()["results"]
        assert (hit["id"], hit["comparison"]["verdict"]) == ("left.stl", "same")


def within(then, now):
    """Whether all that was said then is still said."""
    if isinstance(then, dict):
        return all(key in now and within(value, now[key]) for key, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(within, then, now, strict=True))
    return then == now
