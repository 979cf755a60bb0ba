"""The routes that the page draws from, and its own files."""

import json
import struct

import numpy as np
import pytest
from clouds import cloud_of, npy_of, stl_of, turned
from scipy.spatial import KDTree
from serving import app_client, refusal

from anypose.model.formats import read
from anypose.model.geometry.surface import triangle_areas
from anypose.model.render.preview import preview
from anypose.model.sample_files import SAMPLE_FILES
from anypose.model.samples import SAMPLES, binary_stl, sample_mesh
from anypose.model.shape import Shape

UTM = np.array([500_000, 5_400_000, 300])


@pytest.fixture(scope="module")
def client():
    with app_client(api_key="w", read_key="r") as client:
        client.headers["authorization"] = "Bearer r"
        yield client


def decode(data):
    """The header, the vertices in the file's coordinates, the triangles and the sources."""
    magic, version, length = struct.unpack_from("<4sII", data)
    assert (magic, version, length % 4) == (b"APPV", 1, 0)
    header, words = json.loads(data[12 : 12 + length]), np.frombuffer(data[12 + length :], "<u4")
    vertices, triangles = header["vertices"], header["triangles"]
    positions, corners, sources = np.split(words, [3 * vertices, 3 * (vertices + triangles)])
    assert len(sources) == (triangles or vertices)
    positions = positions.view("<f4").reshape(-1, 3)
    assert np.isfinite(positions).all()
    return header, positions * header["scale"] + header["origin"], corners.reshape(-1, 3), sources


@pytest.mark.parametrize("limit", [500, 5000])
def test_each_point_drawn_is_the_files_own_even_on_a_map(client, limit):
    points = cloud_of("chair") + UTM
    points[::7], points[1] = np.nan, 0
    response = client.post(f"/v1/preview?limit={limit}", content=npy_of(points))
    header, drawn, _, sources = decode(response.content)
    assert len(set(sources)) == len(drawn) == min(limit, header["shape"]["points"])
    assert header["whole"] == (limit == 5000)
    assert max(header["scale"]) < 1  # the stray at zero does not shrink the rest to a speck
    assert np.abs(drawn - points[sources])[sources != 1].max() < 1e-6


def test_a_mesh_keeps_its_triangles_less_the_dropped_ones():
    mesh = sample_mesh("table")
    vertices = np.vstack([mesh.points + UTM, [[9e9, 0, 0]]])  # one that no face uses
    vertices[4] = np.nan
    header, drawn, corners, sources = decode(preview(Shape.mesh(vertices, mesh.faces, "stl")))
    assert (header["element"], sources[:2].tolist(), len(drawn)) == ("face", [0, 2], 3 * 59)
    assert np.abs(drawn[corners] - vertices[mesh.faces[sources]]).max() < 1e-6


@pytest.mark.parametrize("limit", [1, 5000])
def test_a_large_mesh_is_made_coarse_and_still_names_its_triangles(limit):
    mesh = sample_mesh("chair", fine=True)
    header, drawn, corners, sources = decode(preview(mesh, limit))
    assert not header["whole"]
    assert 0 < len(sources) <= limit
    places = drawn[corners].mean(axis=1) if len(corners) else drawn
    assert np.abs(places - mesh.points[mesh.faces[sources]].mean(axis=1)).max() < 0.08
    if limit > 1:
        assert len(corners)
        assert KDTree(drawn).query(mesh.points)[0].max() < 0.06


def test_a_tangle_that_welding_cannot_thin_is_drawn_as_points():
    ends = np.random.default_rng(0).random((3000, 3, 3))
    ends[:, 2] = (ends[:, 0] + ends[:, 1]) / 2 + 1e-7
    tangle = Shape.mesh(ends.reshape(-1, 3), np.arange(9000).reshape(-1, 3), "stl")
    header = decode(preview(tangle, 100))[0]
    assert (header["vertices"], header["triangles"], header["element"]) == (100, 0, "face")


def test_heights_in_another_unit_are_drawn_in_proportion():
    points = cloud_of("chair") / [1, 1, 0.3048]
    header, drawn, _, sources = decode(preview(Shape(points, None, "las", "m", 0, 0.3048)))
    assert header["scale"][0] / header["scale"][2] == pytest.approx(0.3048)
    assert np.allclose(drawn, points[sources], atol=1e-6)


def test_points_on_a_mesh_name_their_triangles_and_a_turned_one_has_its_way_up(client):
    mesh, turn = sample_mesh("chair"), turned(np.eye(3), 1)
    data = binary_stl(Shape.mesh(mesh.points @ turn, mesh.faces, "stl"))
    response = client.post("/v1/preview?draw=points&limit=900&upright=true", content=data)
    header, drawn, corners, sources = decode(response.content)
    assert (len(drawn), len(corners), header["whole"]) == (900, 0, False)
    own = mesh.points[mesh.faces[sources]]
    assert np.allclose(
        (drawn @ turn.T).clip(own.min(axis=1), own.max(axis=1)), drawn @ turn.T, atol=1e-5
    )
    assert header["up"] @ turn[2] > 0.99
    few = client.post("/v1/preview?upright=true", json={"points": [[1, 2, 3]]})
    assert decode(few.content)[0]["up"] is None


def test_components_are_drawn_where_the_file_has_them(client):
    data = SAMPLE_FILES["assembly"].data()
    header, drawn, _, sources = decode(
        client.post("/v1/preview?draw=components", content=data).content
    )
    assert [each["faces"] * each["count"] for each in header["components"]] == [
        *np.bincount(sources)
    ]
    assert KDTree(read(data).points).query(drawn)[0].max() < 1e-6
    for one in (stl_of("bottle"), npy_of(cloud_of("chair"))):
        assert not decode(client.post("/v1/preview?draw=components", content=one).content)[3].any()


def test_odd_input_is_drawn_or_refused(client):
    for points in ([[1, 2, 3]], [[1, 2, 3]] * 50, [*cloud_of("lamp").tolist(), [1e55, 0, 0]]):
        assert len(decode(client.post("/v1/preview", json={"points": points}).content)[1])
    for options in ({"content": b"\0\1\2"}, {"json": {"points": []}}, {}):
        assert refusal(client.post("/v1/preview", **options))[0] in (400, 415, 422)
    assert refusal(client.post("/v1/preview?limit=500001", content=stl_of("lamp")))[0] == 422


@pytest.mark.parametrize("keep", [True, False])
def test_a_stored_shape_is_drawn_where_its_file_had_it(client, keep):
    url, mesh = f"/v1/collections/drawn/shapes/a/b?keep_file={keep}", sample_mesh("table")
    client.put(url, content=stl_of("table"), headers={"authorization": "Bearer w"})
    _, drawn, corners, _ = decode(client.get("/v1/collections/drawn/previews/a/b").content)
    assert len(corners) == len(mesh.faces)
    assert KDTree(mesh.points).query(drawn)[0].max() < 1e-4
    assert refusal(client.get("/v1/collections/drawn/previews/a"))[0] == 404


def test_samples_are_the_generated_shapes_in_small_triangles(client):
    assert client.get("/v1/samples").json()["samples"] == list(SAMPLES)
    for name in SAMPLES:
        fine, plain = read(client.get(f"/v1/samples/{name}").content), sample_mesh(name)
        areas = triangle_areas(fine.points, fine.faces)
        assert areas.sum() == pytest.approx(triangle_areas(plain.points, plain.faces).sum(), 1e-3)
        assert areas.max() < areas.sum() / 1000
    assert refusal(client.get("/v1/samples/sofa"))[0] == 404


def test_the_sample_parts_show_what_they_are_said_to(client):
    files = client.get("/v1/samples").json()["files"]
    data = {name: client.get(f"/v1/samples/{name}").content for name in files}
    assert all(files[name]["file"].endswith(read(data[name]).format) for name in files)
    bill = client.post("/v1/components", content=data["assembly"]).json()
    counts = {each["name"]: each["count"] for each in bill["components"]}
    assert counts == {"base plate": 1, "bracket": 2, "bolt M8": 4, "washer": 4, "pin": 2}


def test_only_the_pages_own_files_need_no_key(client):
    keyless = {"authorization": ""}
    for path, kind in (("/", "text/html"), ("/web/main.js", "text/javascript")):
        headers = client.get(path, headers=keyless).headers
        assert headers["content-type"].startswith(kind)
        assert "default-src 'none'; script-src 'self';" in headers["content-security-policy"]
    for path in ("/v1/samples", "/web/other.js", "/web/%2e%2e/keys.py"):
        assert refusal(client.get(path, headers=keyless))[0] == 401
    assert refusal(client.get("/web/%2e%2e/keys.py"))[0] == 404
