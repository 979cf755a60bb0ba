"""The routes, on both stores."""

import gzip
import hashlib
import json
from urllib.parse import quote

import numpy as np
import pytest
from clouds import blob, cloud_of, npy_of, stl_of, turned
from serving import app_client, conforms, ended, refusal

from anypose.model.matching.duplicates.grouping import names_in
from anypose.service.api.schemas import collections as schemas
from anypose.service.collections.jobs.duplicates import Duplicates
from anypose.service.collections.searching import Results

ROOT = "/v1/collections"
NAMES = ("chair", "table", "bottle", "lamp")


@pytest.fixture(scope="module", params=["embedded", "postgres"])
def client(request):
    shared = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if shared else None
    with app_client(database_url=url) as client:
        for rank, name in enumerate(NAMES):
            metadata = json.dumps({"rank": rank, "room": "kitchen" if rank < 2 else "hall"})
            files = {"file": (f"{name}.stl", stl_of(name))}
            url = f"{ROOT}/home/shapes/{name}?units=m"
            assert client.put(url, files=files, data={"metadata": metadata}).is_success
        yield client


def ids(response, key="results"):
    assert response.is_success, response.text
    return [item["id"] for item in response.json()[key]]


def test_a_shape_comes_back_as_it_was_stored(client):
    id, data = "brackets/Left v2 #1?%é.stl", stl_of("chair")
    path = quote(id)
    put = client.put(f"{ROOT}/one/shapes/{path}", content=data, params={"metadata": '{"rev": 2}'})
    assert conforms(schemas.StoredShape, record := put.json())
    assert (record["id"], record["metadata"]) == (id, {"rev": 2})
    assert record["file"]["sha256"] == hashlib.sha256(data).hexdigest()
    assert client.get(f"{ROOT}/one/shapes/{path}").json() == put.json()
    assert client.get(f"{ROOT}/one/files/{path}").content == data
    assert client.get(f"{ROOT}/one/thumbnails/{path}").content.startswith(b"\x89PNG")
    vector = client.get(f"{ROOT}/one/shapes/{path}?vector=true").json()["vector"]
    assert vector == client.post("/v1/embed", content=data).json()["embedding"]

    patched = client.patch(f"{ROOT}/one/shapes/{path}", json={"metadata": {"rev": 3}}).json()
    assert patched == put.json() | {"metadata": {"rev": 3}, "etag": patched["etag"]}
    body = {"metadata": {"rev": 4}, "points": blob(0, 99).tolist()}
    assert client.put(f"{ROOT}/one/shapes/{path}", json=body).json()["metadata"] == {"rev": 4}
    card = client.get(f"{ROOT}/one").json()
    assert conforms(schemas.CollectionCard, card) and card["count"] == 1
    assert client.delete(f"{ROOT}/one/shapes/{path}").json()["shape"]["points"] == 99
    assert refusal(client.get(f"{ROOT}/one/shapes/{path}"))[0] == 404
    assert client.delete(f"{ROOT}/one").is_success
    assert "one" not in [found["name"] for found in client.get(ROOT).json()["collections"]]


def test_a_write_can_demand_what_it_last_saw(client):
    url, new, data = f"{ROOT}/guarded/shapes/a", {"If-None-Match": "*"}, npy_of(blob(0, 64))
    assert client.put(url, content=data, headers={"If-Match": "*"}).status_code == 412
    first = client.put(url, content=data, headers=new)
    seen = {"If-Match": first.headers["etag"]}
    assert first.json()["etag"] == seen["If-Match"]
    assert refusal(client.put(url, content=data, headers=new))[0] == 412
    files = [("file", (name, data)) for name in "ab"]
    a, b = client.post(url.removesuffix("/a"), files=files, headers=new).json()["results"]
    assert (a["error"]["status"], b["id"]) == (412, "b")
    for kind in ("shapes", "thumbnails", "files"):
        cached = {"If-None-Match": f"W/{seen['If-Match']}"}
        assert client.get(url.replace("shapes", kind), headers=cached).status_code == 304
    assert client.patch(url, json={"metadata": {"n": 1}}, headers=seen).is_success
    assert client.patch(url, json={"metadata": {}}, headers=seen).status_code == 412
    assert client.put(url, content=data, headers=seen).status_code == 412
    assert client.delete(url, headers=seen).status_code == 412

    same = {"if_serial": client.delete(f"{ROOT}/guarded").json()["serial"]}
    for _ in range(2):  # gone, and then made anew
        assert "deleted" in refusal(client.put(url, content=data, params=same))[1]
        assert client.put(f"{ROOT}/guarded").json()["count"] == 0
    assert client.delete(f"{ROOT}/guarded", params=same).status_code == 404


def test_damage_is_named_and_the_rest_is_saved(client):
    url, store = f"{ROOT}/hurt", client.app.state.library.store
    for n, id in enumerate(["file", "record", "sample", "sound"]):
        client.put(f"{url}/shapes/{id}", content=npy_of(blob(n, 64)))
    keys = store.keys(store.catalogue.get("hurt"))
    with store.database.writing() as transaction:
        for id, name in {"file": "file", "sample": "surface"}.items():
            change = "UPDATE blobs SET data = ? WHERE shape = ? AND name = ?"
            transaction.run(change, [npy_of(blob(9, 64)), keys[id], name])
        transaction.run("UPDATE shapes SET record = '{\"id\": 1' WHERE key = ?", [keys["record"]])

    for path in ("files/file", "shapes/record"):
        assert refusal(client.get(f"{url}/{path}"))[0] == 409
    page = client.get(f"{url}/shapes").json()
    assert (len(page["shapes"]), page["damaged"]) == (3, ["record"])
    assert sorted(ids(client.post(f"{url}/search?id=sound"))) == ["file", "sample"]
    damaged = client.get(f"{url}/check").json()["damaged"]
    assert [(each["id"], each["only_file"]) for each in damaged] == [
        ("file", True),
        ("record", False),
        ("sample", False),
    ]
    saved = client.post(f"{ROOT}/saved/import", content=client.get(f"{url}/export").content).json()
    assert (saved["count"], saved["left_out"]) == (2, damaged)
    assert "not kept" in refusal(client.get(f"{ROOT}/saved/files/file"))[1]
    assert client.delete(f"{url}/shapes/record").json() == {"id": "record", "damaged": True}


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json"])
def test_a_damaged_copy_of_the_model_is_named(client, name):
    database, url = client.app.state.library.store.database, f"{ROOT}/home/check"

    def store(data):
        with database.writing() as transaction:
            sound = transaction.value("SELECT data FROM bundles WHERE name = ?", [name])
            transaction.run("UPDATE bundles SET data = ? WHERE name = ?", [data(sound), name])
        return sound

    assert client.get(url).json()["damaged_model"] is False
    sound = store(lambda data: data[:-1000].ljust(len(data), b"\0"))
    page = client.get(url).json()
    store(lambda _: sound)
    assert (page["damaged_model"], page["checked"], page["damaged"]) == (True, len(NAMES), [])


def test_a_collection_keeps_its_options(client):
    assert client.put(f"{ROOT}/lean?units=mm&keep_files=false").json()["count"] == 0
    assert client.put(f"{ROOT}/lean?units=mm").is_success
    assert refusal(client.put(f"{ROOT}/lean?units=in"))[0] == 409
    assert client.post(f"{ROOT}/lean/search", content=stl_of("lamp")).json()["results"] == []
    record = client.put(f"{ROOT}/lean/shapes/a", content=stl_of("lamp")).json()
    assert (record["shape"]["units"], record["file"]["kept"]) == ("mm", False)
    assert "not kept" in refusal(client.get(f"{ROOT}/lean/files/a"))[1]


def test_a_bad_file_in_a_bulk_put_stops_nothing(client):
    files = [("file", ("x/a.stl", stl_of("chair"))), ("file", ("b.stl", b"solid"))]
    files += [
        ("file", ("c.npy", npy_of(blob(1)))),
        ("metadata", ("m.json", '[{"n": 1}, {}, null]')),
    ]
    body = client.post(f"{ROOT}/bulk/shapes", files=files).json()
    a, b, c = body["results"]
    assert conforms(schemas.StoredShapes, body) and b["error"]["status"] == 422
    assert (a["id"], a["metadata"], c["id"]) == ("x/a.stl", {"n": 1}, "c.npy")
    assert ids(client.get(f"{ROOT}/bulk/shapes"), "shapes") == ["c.npy", "x/a.stl"]
    twice = client.post(f"{ROOT}/bulk/shapes", files=files[:2], data={"ids": '["d", "d"]'})
    assert "id of its own" in refusal(twice)[1]


def test_listing_pages_and_filters(client):
    first = client.get(f"{ROOT}/home/shapes?limit=3").json()
    assert conforms(schemas.Listing, first)
    assert (len(first["shapes"]), first["total"], first["next"]) == (3, 4, "lamp")
    for params, expected in [
        ({"after": first["next"]}, ["table"]),
        ({"filter": '{"room": "hall"}'}, ["bottle", "lamp"]),
        ({"max_size": 500, "units": "mm"}, ["bottle"]),
        ({"prefix": "ch"}, ["chair"]),
        ({"contains": "LE"}, ["bottle", "table"]),
        ({"filter": '{"rank": {"ne": 2, "gt": 0}, "x": {"ne": 1}}'}, ["lamp", "table"]),
    ]:
        assert ids(client.get(f"{ROOT}/home/shapes", params=params), "shapes") == expected


def test_search_by_file_id_and_vector(client):
    url, query = f"{ROOT}/home/search", npy_of(turned(cloud_of("chair"), 1))
    found = client.post(url, content=query)
    first, second, *_ = found.json()["results"]
    assert first["id"] == "chair" and first["score"] > second["score"]
    assert ids(client.post(url, json=client.post("/v1/embed", content=query).json())) == ids(found)
    assert sorted(ids(client.post(f"{url}?id=chair"))) == ["bottle", "lamp", "table"]
    params = {"filter": '{"rank": {"gte": 1}}', "min_size": 1, "k": 5}
    assert sorted(ids(client.post(url, content=query, params=params))) == ["lamp", "table"]


def test_verifying_finds_the_right_size_among_equal_embeddings(client):
    for step in range(24):  # in metres, where the query is in millimetres and does not say so
        cloud = blob(2, 400) * 1.01**step / 1000
        client.put(f"{ROOT}/sizes/shapes/{step}?units=m", content=npy_of(cloud))
    query = npy_of(turned(blob(2, 400), 3) * 1.01**17)
    found = client.post(f"{ROOT}/sizes/search?verify=true&k=2&candidates=3", content=query).json()
    best, second = found["results"]
    assert conforms(Results, found)
    assert (best["id"], best["comparison"]["verdict"]) == ("17", "same")
    assert best["comparison"]["rmse"] < 1e-6
    assert second["score"] == pytest.approx(best["score"], abs=1e-3)
    found = client.post(f"{ROOT}/sizes/search?verify=true&tolerance=0.002", content=query).json()
    assert found["results"][0]["comparison"]["tolerance"] == pytest.approx(2e-6)  # mm, in metres


def test_comparing_with_a_stored_shape(client):
    url = f"{ROOT}/home/compare/chair"
    same = client.post(f"{url}?deviations=true", content=stl_of("chair")).json()
    assert same["verdict"] == "same" and same["deviations"]["source"]["distances"]
    assert client.post(f"{url}?source=table").json()["verdict"] == "different"


def test_duplicates_are_a_job_with_reports(client):
    url, points = f"{ROOT}/twins", blob(4, 500)
    shapes = {"=a": points, "<b>": turned(points, 1), "other": cloud_of("table", 500)}
    for id, cloud in shapes.items():
        client.put(f"{url}/shapes/{quote(id)}", content=npy_of(cloud))
    assert refusal(client.get(f"{url}/duplicates"))[0] == 404
    for _ in range(2):  # the second time, from what the first worked out
        job = ended(client, client.post(f"{url}/duplicates"))
        report = client.get(f"{url}/duplicates").json()
        assert conforms(schemas.JobCard, job) and job["status"] == "done"
        assert (job["done"], report["job"], report["shapes"]) == (job["total"], job["id"], 3)
        assert conforms(Duplicates, report)
        assert [*map(names_in, report["groups"])] == [["<b>", "=a"]]
    assert "'=a,same" in client.get(f"{url}/duplicates?format=csv").text
    page = client.get(f"{url}/duplicates?format=html").text
    assert "&lt;b&gt;" in page and "data:image/png" in page
    assert client.delete(f"{url}/jobs/{job['id']}").is_success
    assert len(client.get(f"{url}/jobs").json()["jobs"]) == 1


def test_an_export_moves_a_collection_between_stores(client):
    archive = client.get(f"{ROOT}/home/export").content
    with app_client() as other:
        assert other.post(f"{ROOT}/moved/import", content=archive).json()["count"] == 4
        archive = other.get(f"{ROOT}/moved/export").content
    assert client.post(f"{ROOT}/copy/import", content=archive).is_success
    for path in ("shapes", "files/lamp", "thumbnails/lamp", "shapes/lamp?vector=true"):
        assert (
            client.get(f"{ROOT}/copy/{path}").content == client.get(f"{ROOT}/home/{path}").content
        )
    assert refusal(client.post(f"{ROOT}/home/import", content=archive))[0] == 409

    head, *lines = gzip.decompress(archive).splitlines(keepends=True)
    newer = head.replace(b'"anypose_collection":2', b'"anypose_collection":99')
    for body, cause in [
        (archive[:-4], "cut off"),
        (stl_of("lamp"), "no export"),
        (b"", "no export"),
        (gzip.compress(head + lines[0], 1), "1 of 4"),
        (gzip.compress(newer, 1), "Upgrade"),
        (gzip.compress(head + lines[0].replace(b'"file":"', b'"file":"AAAA'), 1), "damaged"),
    ]:
        assert cause in refusal(client.post(f"{ROOT}/broken/import", content=body))[1]
        assert client.get(f"{ROOT}/broken").status_code == 404


def test_bad_requests_are_told_why_and_change_nothing(client):
    chair, before = stl_of("chair"), client.get(f"{ROOT}/home/shapes").json()
    width = client.get(f"{ROOT}/home").json()["width"]
    vector = json.dumps({"vector": np.ones(width).tolist()})
    for method, path, body, status, cause in [
        ("PUT", "new/shapes/a", b"?", 415, "known format"),
        ("GET", "new", None, 404, "no collection"),
        ("PUT", "a%00b/shapes/a", chair, 422, "cannot name"),
        ("PUT", "home/shapes/", chair, 422, "empty"),
        ("PUT", "home/shapes/chair%09", chair, 422, "control"),
        ("PUT", "home/shapes/%FF", chair, 422, "UTF-8"),
        ("PUT", 'home/shapes/chair?metadata={"a":"D%FCse"}', chair, 422, "UTF-8"),
        ("PATCH", "home/shapes/chair", b'{"metadata": {"a": "D\xfcse"}}', 422, "not valid JSON"),
        ("GET", "home/shapes/a%00", None, 422, "control"),
        ("PUT", "home/shapes/" + "x" * 1025, chair, 422, "1,024"),
        ("PUT", "home/shapes/chair?metadata=[1]", chair, 422, "JSON object"),
        ("PUT", 'home/shapes/chair?metadata={"a":NaN}', chair, 422, "NaN"),
        ("PUT", "home/shapes/chair?model=other", chair, 409, "reindex"),
        ("PATCH", "home/shapes/chair", '{"rev": 1}', 422, "`metadata`"),
        ("PATCH", "home/shapes/chair", json.dumps({"metadata": {"a": "x" * 40000}}), 413, "limit"),
        ("PATCH", "home/shapes/chair", '{"metadata":' * 99 + "1" + "}" * 99, 413, "nested"),
        ("POST", "home/search?filter=steel", chair, 422, "not valid JSON"),
        ("POST", 'home/search?filter={"a":{"like":1}}', chair, 422, "'like'"),
        ("POST", "home/search?id=chair", chair, 422, "only one"),
        ("POST", "home/search?id=nope", None, 404, "no shape"),
        ("POST", "home/search", '{"vector": [1, 2]}', 422, f"{width} finite"),
        ("POST", "home/search?model=other", vector, 409, "of another"),
        ("POST", "home/search?verify=true", vector, 422, "cannot be aligned"),
        ("POST", "home/reindex?model=nope", None, 404, "No model"),
        ("GET", f"home/jobs/{10**30}", None, 404, "no job"),
    ]:
        found = refusal(client.request(method, f"{ROOT}/{path}", content=body))
        assert found[0] == status and cause in found[1], (path, found)
    assert client.get(f"{ROOT}/home/shapes").json() == before


def test_the_read_key_can_search_but_not_store():
    with app_client(api_key="w", read_key="r") as client:
        client.headers["authorization"] = "Bearer w"
        client.put(f"{ROOT}/c/shapes/search", content=stl_of("bottle"))
        client.headers["authorization"] = "Bearer r"
        for path in ("search?id=search", "compare/search?source=search"):
            assert client.post(f"{ROOT}/c/{path}").is_success
        assert client.get(f"{ROOT}/c/files/search").is_success
        for path in ("shapes", "shapes/search", "import", "reindex", "duplicates"):
            for method in ("POST", "PUT", "PATCH", "DELETE"):
                assert client.request(method, f"{ROOT}/c/{path}").status_code == 403
