import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from clouds import blob, cloud_of, npy_of, stl_of
from hypothesis import given
from hypothesis import strategies as st
from serving import app_client, conforms, refusal
from writers import CLOUD_WRITERS, MESH_WRITERS, format_of

from anypose.model import answers
from anypose.model.runtime.bundle import ModelCard
from anypose.model.samples import sample_mesh
from anypose.service.api.schemas import shapes as schemas

CHAIR = cloud_of("chair")


@pytest.fixture(scope="module")
def client():
    with app_client() as client:
        yield client


def test_classify_gives_the_in_process_answer(client, model):
    response = client.post("/v1/classify?top_k=3", files={"file": ("Chair.STL", stl_of("chair"))})
    assert response.json() == model.classify(stl_of("chair"), top_k=3)
    assert conforms(answers.Classification, response.json())
    assert response.json()["predictions"][0]["label"] == "chair"


def test_every_way_to_send_a_shape_gives_one_embedding(client, model):
    data, text = npy_of(CHAIR), json.dumps({"points": CHAIR.tolist()})
    archive = io.BytesIO()
    np.savez_compressed(archive, points=CHAIR)  # read in a worker process
    form, declared = "application/x-www-form-urlencoded", "application/json"
    ways = [
        {"files": {"file": ("chair.npy", data)}},
        {"files": {"file": ("blob", data)}},
        {"files": {"file": ("chair.ply", data)}, "params": {"format": "npy"}},
        {"content": data, "headers": {"content-type": form}},
        {"content": data, "headers": {"content-type": declared}},
        {"content": iter([data[:100], data[100:]])},
        {"content": text, "headers": {"content-type": declared}},
        {"content": text, "headers": {"content-type": form}},
        {"content": archive.getvalue()},
    ]
    for way in ways:
        body = client.post("/v1/embed", **way).json()
        assert conforms(answers.Embedding, body)
        assert body["embedding"] == model.embed(CHAIR)["embedding"]


@pytest.mark.parametrize("kind", ["mesh", "cloud"])
def test_one_shape_in_every_format_gives_one_answer(client, kind):
    mesh = sample_mesh("chair")
    arrays = (mesh.points * 1000, mesh.faces) if kind == "mesh" else (np.round(CHAIR * 1000),)
    labels, vectors = set(), []
    for name, write in (MESH_WRITERS if kind == "mesh" else CLOUD_WRITERS).items():
        form = {"file": (f"chair.{format_of(name)}", write(*arrays))}
        labels.add(client.post("/v1/classify", files=form).json()["predictions"][0]["label"])
        vectors.append(client.post("/v1/embed", files=form).json()["embedding"])
    assert labels == {"chair"}
    assert np.inner(vectors, vectors).min() >= 0.99


def test_a_large_upload(client, model):
    points = cloud_of("table", 100_000)
    response = client.post("/v1/classify", files={"file": ("table.npy", npy_of(points))})
    assert response.json() == model.classify(points)


def test_json_with_faces_gaps_and_units(client):
    body = {"points": [[0, 0, 0], [2, 0, 0], [0, 3, 0], [None, 0, 0]], "faces": [[0, 1, 2]]}
    shape = client.post("/v1/embed?units=mm", json=body).json()["shape"]
    assert (shape["surface_area"], shape["dropped_points"], shape["units"]) == (3, 1, "mm")


def test_a_batch_keeps_its_order_and_its_good_files(client):
    files = {"a.stl": stl_of("table"), "b.npy": npy_of(blob(0, 5)), "c.stl": stl_of("chair")}
    form = [("file", item) for item in files.items()]
    results = client.post("/v1/batch/classify", files=form).json()["results"]
    assert conforms(schemas.Classifications, {"results": results})
    assert [result["file"] for result in results] == list(files)
    assert [results[i]["predictions"][0]["label"] for i in (0, 2)] == ["table", "chair"]
    assert results[1]["error"]["status"] == 422
    vectors = client.post("/v1/batch/embed", files=form).json()["results"]
    alone = client.post("/v1/embed", content=files["c.stl"]).json()
    np.testing.assert_allclose(vectors[2]["embedding"], alone["embedding"], atol=1e-5)


MULTIPART = {"content-type": "multipart/form-data; boundary=b"}


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({}, 422, "no body"),
        ({"content": b"\x00\x01 what"}, 415, "known format"),
        ({"content": b"1 2 3", "params": {"format": "dwg"}}, 415, "dwg"),
        ({"content": npy_of(blob(0, 31))}, 422, "needs 32"),
        ({"content": stl_of("chair")[:-60], "params": {"format": "stl"}}, 422, "cut off"),
        ({"json": {"points": [[1, 2]]}}, 422, "(n, 3)"),
        ({"json": {"points": [[1, 2, 3], [1]]}}, 422, "three numbers"),
        ({"json": {"points": [[1, 2, 3]], "faces": [[0, 0, 5]]}}, 422, "vertex 5"),
        ({"json": [1, 2, 3]}, 422, "no list of points"),
        ({"content": b'{"points": [[1, 2'}, 422, "not valid JSON"),
        ({"files": {"upload": ("a.stl", b"x")}}, 422, "field named `file`"),
        ({"files": [("file", ("a.stl", b"x"))] * 2}, 422, "one file"),
        ({"content": b"no parts", "headers": MULTIPART}, 400, "malformed"),
        ({"content": b"x", "params": {"top_k": 0}}, 422, "top_k"),
        ({"content": b"x", "params": {"units": "parsec"}}, 422, "units"),
        ({"content": b"x", "params": {"model": "../other"}}, 404, "modelnet40-compact"),
    ],
)
def test_bad_input_names_its_cause(client, request_, status, cause):
    found, detail = refusal(client.post("/v1/classify", **request_))
    assert found == status and cause in detail


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
)


@given(json_values, json_values, st.binary(max_size=200))
def test_no_input_causes_a_500(client, points, faces, noise):
    for body in ({"points": points}, {"points": np.eye(3).tolist(), "faces": faces}):
        assert client.post("/v1/embed", content=json.dumps(body)).status_code in (200, 422)
    assert client.post("/v1/embed", content=noise).status_code in (415, 422)
    part = b"--b\r\n" + noise + b"\r\n\r\nx\r\n--b--\r\n"
    assert client.post("/v1/embed", content=part, headers=MULTIPART).status_code in (400, 422)


def test_models_state_their_terms_and_device(client):
    first = client.get("/v1/models").json()["models"][0]
    assert conforms(ModelCard, first)
    card = SimpleNamespace(**first)
    assert (len(card.labels), card.device) == (40, "cpu")
    assert "research-only" in card.terms


def test_health_docs_and_unknown_routes(client):
    assert all(client.get(path).is_success for path in ("/livez", "/readyz", "/docs", "/"))
    assert refusal(client.get("/v1/classify"))[0] == 405
    assert refusal(client.get("/v2"))[0] == 404
    document = client.get("/openapi.json").json()
    assert len(document["paths"]["/v1/classify"]["post"]["requestBody"]["content"]) == 3
    assert "Problem" in document["components"]["schemas"]


def test_requests_are_timed_counted_and_identified(client):
    response = client.post("/v1/embed", content=npy_of(CHAIR), headers={"x-request-id": "a-1"})
    stages = [part.split(";")[0] for part in response.headers["server-timing"].split(", ")]
    assert stages == ["upload", "queue", "read", "network", "geometry", "total"]
    assert response.headers["x-request-id"] == "a-1"
    assert client.get("/livez", headers={"x-request-id": "<b>"}).headers["x-request-id"].isalnum()
    metrics = client.get("/metrics").text
    assert 'anypose_requests_total{route="/v1/embed",status="200"}' in metrics
    assert "anypose_batch_size_count" in metrics and "anypose_queue_shapes 0.0" in metrics
