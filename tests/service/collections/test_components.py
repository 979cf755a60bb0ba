"""What derives from a stored shape: an assembly's components, and partial views."""

import gzip
import json

import numpy as np
import pytest
import trimesh
from clouds import blob, npy_of, stl_of
from serving import app_client, ended, wait_for

from anypose.model.matching import Surface
from anypose.model.scenes.locating.descriptors import describe_views
from anypose.model.sources import as_shape
from anypose.service.collections.store.filters import Filter
from anypose.service.engine.dispatcher import Dispatcher

ROOT = "/v1/collections"
BAR, CONE = trimesh.creation.box([1, 2, 9]), trimesh.creation.cone(2, 3)


def plate(*meshes):
    moved = [mesh.copy().apply_translation([20 * n, 0, 0]) for n, mesh in enumerate(meshes)]
    return trimesh.util.concatenate(moved).export(file_type="stl")


@pytest.fixture(scope="module", params=["embedded", "postgres"])
def client(request):
    shared = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if shared else None
    with app_client(database_url=url, max_components=2) as client:
        yield client


def fill(client, name):
    for id, data in {"plate": plate(BAR, CONE, BAR), "lamp": stl_of("bottle")}.items():
        params = {"metadata": json.dumps({"kind": id}), "components": id == "plate"}
        assert client.put(f"{ROOT}/{name}/shapes/{id}", content=data, params=params).is_success


def nearest(client, name, mesh, where=None):
    """The id and count of each hit, by embedding and by views."""
    library, data = client.app.state.library, mesh.export(file_type="stl")
    collection, where = library.catalogue.get(name), where or Filter()
    vector = np.array(client.post("/v1/embed", content=data).json()["embedding"])
    views = describe_views(Surface.of(as_shape(data)))[:1]
    (keys,) = library.nearest_views(collection, views, 9, Dispatcher(library.engine), where, True)
    return [
        [(hit.record.id, hit.component and hit.component.count) for hit in hits]
        for hits in (
            library.store.search(collection, vector, 9, where, components=True),
            library.store.hits(collection, [*keys]),
        )
    ]


def test_components_are_found_beside_the_whole_and_go_with_it(client):
    fill(client, "a")
    card, page = client.get(f"{ROOT}/a").json(), client.get(f"{ROOT}/a/shapes").json()
    assert (card["count"], card["components"], page["total"]) == (2, 2, 2)
    assert [record.get("components") for record in page["shapes"]] == [None, 2]
    plain = client.post(f"{ROOT}/a/search", content=BAR.export(file_type="stl")).json()
    assert sorted(hit["id"] for hit in plain["results"]) == ["lamp", "plate"]
    for hits in nearest(client, "a", BAR):
        assert hits[0] == ("plate", 2) and len(hits) == 4
    small = Filter.of({"kind": "plate"}).sized(None, 8, None)
    assert nearest(client, "a", BAR, small) == [[("plate", 1)]] * 2
    assert nearest(client, "a", BAR, Filter.of({"kind": {"ne": "plate"}})) == [[("lamp", None)]] * 2

    client.put(f"{ROOT}/a/shapes/plate", content=plate(CONE, CONE, CONE))
    for hits in nearest(client, "a", CONE):
        assert hits[0] == ("plate", 3) and len(hits) == 3
    client.delete(f"{ROOT}/a/shapes/plate")
    assert nearest(client, "a", CONE) == [[("lamp", None)]] * 2
    assert client.get(f"{ROOT}/a").json()["components"] == 0


def test_past_the_limit_it_is_stored_whole_and_says_so(client):
    data = plate(BAR, CONE, trimesh.creation.box([3, 3, 3]))
    record = client.put(f"{ROOT}/b/shapes/many", content=data).json()
    assert "ANYPOSE_MAX_COMPONENTS" in record["warning"] and "components" not in record
    assert client.get(f"{ROOT}/b/shapes/many").json() == record
    wait_for(lambda: client.get(f"{ROOT}/b").json()["pending"] == 0)


def test_an_export_carries_components_and_an_old_one_gains_them(client):
    fill(client, "c")
    size = client.put(f"{ROOT}/c/shapes/scan", content=npy_of(blob(0, 500))).json()["shape"]["size"]
    archive = client.get(f"{ROOT}/c/export").content
    assert client.post(f"{ROOT}/d/import", content=archive).json()["components"] == 2
    assert client.get(f"{ROOT}/d/jobs").json()["jobs"] == []
    assert nearest(client, "d", BAR) == nearest(client, "c", BAR)

    head, *lines = map(json.loads, gzip.decompress(archive).splitlines())
    old = [line | {"components": None} for line in lines if "id" in line]
    old[-1]["shape"]["size"] *= 50  # as one stray point once made it
    body = gzip.compress("\n".join(map(json.dumps, [head, *old])).encode(), 1)
    assert client.post(f"{ROOT}/e/import", content=body).is_success
    wait_for(lambda: client.get(f"{ROOT}/e/jobs").json()["jobs"][0]["status"] == "done")
    assert client.get(f"{ROOT}/e").json()["pending"] == 0
    assert [hits[0] for hits in nearest(client, "e", BAR)] == [("plate", 2)] * 2
    sizes = {"min_size": 0.95 * size, "max_size": 1.05 * size, "prefix": "scan"}
    (record,) = client.get(f"{ROOT}/e/shapes", params=sizes).json()["shapes"]
    assert record["shape"]["size"] == pytest.approx(size, rel=0.05)
    assert ended(client, client.post(f"{ROOT}/e/reindex"))["status"] == "done"
