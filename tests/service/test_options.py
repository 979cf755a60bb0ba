"""An option is honoured, or refused with the nearest right name."""

import pytest
from clouds import cloud_of, stl_of
from serving import app_client, refusal

PARTS = "/v1/collections/parts"
FILE = {"files": {"file": ("chair.stl", stl_of("chair"))}}
POINTS = cloud_of("chair", 200).tolist()


@pytest.fixture(scope="module")
def client():
    with app_client(workers=1) as client:
        assert client.put(f"{PARTS}/shapes/a", **FILE).is_success
        yield client


@pytest.mark.parametrize(
    ("method", "path", "body", "advice"),
    [
        ("POST", "/v1/classify?topk=1", FILE, "?top_k="),
        ("POST", "/v1/classify?top_k=1&top_k=2", FILE, "2 times"),
        ("POST", "/v1/embed?zzz=1", FILE, "takes: format, units"),
        ("POST", "/v1/embed", FILE | {"data": {"units": "mm"}}, "?units="),
        ("POST", "/v1/embed", {"json": {"points": POINTS, "units": "mm"}}, "?units="),
        ("POST", "/v1/embed", {"json": {"points": POINTS, "face": []}}, "`faces` in the body"),
        ("POST", "/v1/compare", {"json": {"source": POINTS, "target": POINTS, "tol": 1}}, "'tol'"),
        ("POST", f"{PARTS}/search", FILE | {"data": {"filter": "{}"}}, "?filter="),
        ("POST", f"{PARTS}/search", {"json": {"vector": [1], "k": 1}}, "?k="),
        ("POST", f"{PARTS}/search", {"json": {"vector": [1], "shape": 1, "k": 1}}, "?k="),
        ("PUT", f"{PARTS}/shapes/b", FILE | {"data": {"keep_file": "false"}}, "?keep_file="),
        ("PUT", f"{PARTS}/shapes/b?keep_files=false", FILE, "?keep_file="),
        ("PUT", f"{PARTS}/shapes/b", FILE | {"data": {"meta_data": "{}"}}, "metadata"),
        ("PUT", f"{PARTS}/shapes/b", FILE | {"data": {"metadata": b'{"a": "\xe9"}'}}, "UTF-8"),
        ("PUT", "/v1/collections/new", {"json": {"keep_files": False}}, "keep_files"),
        ("POST", f"{PARTS}/duplicates", {"data": {"tolerance": 1}}, "tolerance"),
        ("DELETE", f"{PARTS}?id=a", {}, "'id'"),
        ("DELETE", PARTS, {"json": {"id": "a"}}, "no body"),
    ],
)
def test_a_misspelt_or_misplaced_option_is_refused(client, method, path, body, advice):
    status, detail = refusal(client.request(method, path, **body))
    assert status == 422 and advice in detail
    (only,) = client.get("/v1/collections").json()["collections"]
    assert (only["name"], only["count"]) == ("parts", 1)


def test_what_is_no_option_passes(client):
    assert client.put(PARTS, json={}).is_success
    embedded = client.post("/v1/embed", json={"points": POINTS, "normals": POINTS}).json()
    record = client.get(f"{PARTS}/shapes/a?vector=true").json()
    for answer in (embedded, record):
        assert client.post(f"{PARTS}/search", json=answer).json()["results"][0]["id"] == "a"


def test_a_form_that_is_cut_off_is_refused(client):
    request = client.build_request("POST", "/v1/embed", **FILE)
    kind = {"content-type": request.headers["content-type"]}
    response = client.post("/v1/embed", content=request.read()[:-60], headers=kind)
    assert refusal(response) == (400, "The multipart body is malformed: it is cut off")


def test_the_docs_need_no_other_site_and_no_root(client):
    page = client.get("/docs").text
    assert "://" not in page and '"/' not in page and "'/docs/oauth" not in page
    assert "SwaggerUIBundle" in client.get("/swagger-ui-bundle.js").text
    assert client.get("/swagger-ui.css").is_success
