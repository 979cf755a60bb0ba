"""The client, and the commands on it, against the real service."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import trimesh
from clouds import cloud_of, stl_of
from PIL import Image
from serving import running_service
from typer.testing import CliRunner

from anypose.model import InputError
from anypose.service.cli import app
from anypose.service.client import Client, ServiceError


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    log = tmp_path_factory.mktemp("service") / "log"
    with running_service(log, "--device", "cpu") as (_, http):
        yield str(http.base_url)


@pytest.fixture
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture
def anypose(url):
    return lambda *words: CliRunner().invoke(app, [*map(str, words), "--url", url])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "parts" / "seats").mkdir(parents=True)
    for path, name in {"seats/Left v2.stl": "chair", "b.stl": "bottle", "t.stl": "table"}.items():
        (tmp_path / "parts" / path).write_bytes(stl_of(name))
    return tmp_path / "parts"


def test_paths_bytes_and_arrays_get_the_in_process_answers(client, model, folder):
    for source in (folder / "b.stl", str(folder / "t.stl"), stl_of("lamp"), cloud_of("chair")):
        assert client.classify(source, top_k=2) == model.classify(source, top_k=2)
        assert client.embed(source, units="mm") == model.embed(source, units="mm")
    assert client.compare(stl_of("table"), folder / "t.stl")["verdict"] == "same"
    good, bad = client.embed_many([stl_of("lamp"), b"?"])["results"]
    assert good["embedding"] and bad["error"]["status"] == 415


def test_any_id_survives_the_url(client):
    ids = ["a/b c.stl", "100%41?#é+&", "a\\b", "..a/.b"]
    for id in ids:
        assert client.put("ids", id, stl_of("table"), {"n": np.int64(1)})["id"] == id
    assert [record["id"] for record in client.shapes("ids", limit=1)] == sorted(ids)
    assert client.file("ids", ids[1]) == stl_of("table") and client.thumbnail("ids", ids[1])
    vector = np.array(client.get("ids", ids[1], vector=True)["vector"])
    assert len(client.search("ids", vector=vector, filter={"n": 1})["results"]) == 4
    assert len(client.search("ids", id=ids[1])["results"]) == 3
    assert client.compare_stored("ids", ids[1], ids[0])["verdict"] == "same"
    assert client.compare_with("ids", ids[0], stl_of("table"))["verdict"] == "same"
    (record,) = client.put_many("ids", {"x": cloud_of("lamp")}, {"x": {"n": 2}})["results"]
    assert record == client.delete("ids", "x") and record["metadata"] == {"n": 2}
    with pytest.raises(InputError, match="cannot carry"):
        client.delete("ids", "..")
    assert client.delete_collection("ids")["count"] == 4


def test_errors_are_in_the_services_words(client):
    with pytest.raises(InputError, match="known format"):
        client.classify(b"?")
    with pytest.raises(ServiceError, match="no collection") as caught:
        client.collection("nope")
    assert caught.value.status == 404
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ServiceError, match="anypose serve"):
            Client(f"127.0.0.1:{unused.getsockname()[1]}").models()


def test_batches_and_trimesh_objects_are_taken_as_in_process(client, model):
    clouds = np.stack([cloud_of("chair", 99), cloud_of("lamp", 99)])
    assert client.embed(clouds) == model.embed(clouds)
    mesh = trimesh.creation.cone(2, 3)
    mesh.units = "inches"
    remote, local = client.embed(mesh), model.embed(mesh)
    assert (remote["embedding"], remote["shape"]["units"]) == (local["embedding"], "in")
    assert client.compare(mesh, mesh.copy().convert_units("mm"))["verdict"] == "same"
    assert client.components(mesh)["components"][0]["count"] == 1


def test_a_depth_image_is_read_again_as_it_was_first(anypose, client, tmp_path):
    depths = 900 + 80 * np.sin(np.mgrid[:40, :40].sum(axis=0) / 9)
    Image.fromarray(depths.astype(np.uint16)).save(path := tmp_path / "frame.png")
    command = ("ingest", path, "--collection", "depth")
    assert "1 stored" in anypose(*command, "--intrinsics", "50,50,20,20").stdout
    assert "1 unchanged" in anypose(*command, "--intrinsics", "50,50,20,20").stdout
    assert "1 stored" in anypose(*command, "--again").stdout
    assert client.get("depth", "frame.png")["read_options"] == {"intrinsics": [50, 50, 20, 20]}
    (hit,) = client.search("depth", path, intrinsics=np.array([50, 50, 20, 20]))["results"]
    assert hit["score"] == pytest.approx(1)


def test_a_full_queue_is_waited_out():
    statuses = [429, 429, 200]

    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.send_header("Retry-After", "0")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert Client(f"127.0.0.1:{server.server_port}").models() == {} and not statuses
        server.shutdown()


def test_a_file_from_elsewhere_replaces_nothing_unless_asked(anypose, client, folder):
    def ingest(*words):
        return anypose("ingest", *words, "--collection", "origins")

    (other := folder.parent / "other").mkdir()
    (other / "b.stl").write_bytes(stl_of("lamp"))
    ingest(folder)
    first = client.set_metadata("origins", "b.stl", {"rev": 1})
    for path in (other, other / "b.stl"):
        result = ingest(path)
        assert result.exit_code == 1 and "--replace" in result.stderr
    assert client.get("origins", "b.stl") == first

    moved = folder.rename(folder.parent / "moved")
    assert "--moved-from" in ingest(moved).stderr
    (moved / "b.stl").write_bytes(stl_of("table"))
    assert "3 stored" in ingest(moved, "--moved-from", folder).stdout
    (moved / "b.stl").write_bytes(stl_of("chair"))
    assert "1 stored" in ingest(moved / "b.stl").stdout
    assert client.get("origins", "b.stl")["metadata"] == {"rev": 1}

    assert ingest(other / "b.stl", "--replace").exit_code == 0
    (moved / "b.stl").unlink()
    assert "0 pruned" in ingest(moved, "--prune").stdout
    assert client.get("origins", "b.stl")["metadata"] == {}


def test_ingest_stops_when_its_collection_is_deleted(anypose, client, folder, monkeypatch):
    def put_and_delete(self, *arguments, put=Client.put, **options):
        record = put(self, *arguments, **options)
        client.delete_collection("doomed")
        return record

    monkeypatch.setattr(Client, "put", put_and_delete)
    result = anypose("ingest", folder, "--collection", "doomed", "--parallel", 1)
    assert result.exit_code == 2 and "deleted meanwhile" in result.stderr
    assert "doomed" not in anypose("collections").stdout


def test_ingest_goes_on_past_a_bad_file_and_then_skips_the_unchanged(anypose, client, folder):
    (folder / "bad.stl").write_bytes(b"solid")
    (sheet := folder / "list.csv").write_text("file;mass\nseats\\Left v2.stl;1,5\nb;2\n")
    command = ("ingest", folder, "--collection", "first", "--units", "m")
    result = anypose(*command, "--metadata", sheet)
    assert (result.exit_code, result.stdout) == (
        1,
        "first: 3 stored, 0 unchanged, 0 updated, 1 failed.\n",
    )
    assert "bad.stl" in result.stderr

    (folder / "bad.stl").unlink()
    sheet.write_text("file,mass\nt.stl,9\n")
    assert "0 stored, 2 unchanged, 1 updated" in anypose(*command, "--metadata", sheet).stdout
    sheet.unlink()
    (folder / "b.stl").write_bytes(stl_of("lamp"))
    lines = map(json.loads, anypose(*command, "--json").stdout.splitlines())
    assert [(line["id"], line["outcome"], line["metadata"]) for line in lines] == [
        ("b.stl", "stored", {"mass": 2}),
        ("seats/Left v2.stl", "unchanged", {"mass": 1.5}),
        ("t.stl", "unchanged", {"mass": 9}),
    ]
    found = anypose("search", folder / "t.stl", "--collection", "first", "--verify", "-k", 1)
    assert found.stdout.split("\t")[:3] == ["t.stl", "1.0000", "same"]


def test_prune_deletes_only_what_has_left_the_folder(anypose, client, folder):
    (other := folder.parent / "other").mkdir()
    (other / "lamp.stl").write_bytes(stl_of("lamp"))
    client.put("pruned", "by hand", stl_of("lamp"))
    assert anypose("ingest", folder, other, "--collection", "pruned").exit_code == 0
    (folder / "b.stl").unlink()
    (folder / "t.stl").write_bytes(b"solid")
    (other / "lamp.stl").unlink()
    for path, cause in [(other, "no files"), (folder / "t.stl", "only folders")]:
        result = anypose("ingest", path, "--collection", "pruned", "--prune")
        assert result.exit_code == 2 and cause in result.stderr
    assert "1 pruned" in anypose("ingest", folder, "--collection", "pruned", "--prune").stdout
    kept = ["by hand", "lamp.stl", "seats/Left v2.stl", "t.stl"]
    assert [record["id"] for record in client.shapes("pruned")] == kept

    (other / "t.stl").write_bytes(stl_of("lamp"))
    assert "both have the id" in anypose("ingest", folder, other, "--collection", "pruned").stderr


def test_the_commands_for_whole_collections(anypose, folder):
    (folder / "copy.stl").write_bytes(stl_of("table"))
    archive, table = folder.parent / "all.jsonl.gz", folder.parent / "groups.csv"
    anypose("ingest", folder, "--collection", "whole")
    assert anypose("export", archive, "--collection", "whole").exit_code == 0
    assert "exists" in anypose("export", archive, "--collection", "whole").stderr
    assert anypose("import", archive, "--collection", "again").stdout == "again: 4 shapes.\n"
    assert "already" in anypose("import", archive, "--collection", "again").stderr
    assert "again\t4\t" in anypose("collections").stdout
    assert "4 shapes" in anypose("reindex", "--collection", "again").stdout
    result = anypose("collection-duplicates", "--collection", "again", "--csv", table)
    assert "same      t.stl" in result.stdout and "t.stl,same,copy.stl" in table.read_text()
    table.write_text("corrected by hand")
    assert (
        "--force"
        in anypose("collection-duplicates", "--collection", "again", "--csv", table).stderr
    )
    assert anypose("check", "--collection", "again").stdout == "again: 4 checked, 0 damaged.\n"
