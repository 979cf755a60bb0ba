"""A verdict does not depend on the road: a collection says what `compare` says."""

from unittest.mock import Mock

import numpy as np
import pytest
from clouds import npy_of
from serving import app_client, conforms, refusal, wait_for
from solids import block, bracket, placed, pose, ridged_rod, rod, scan

from anypose.model.matching import VERDICTS
from anypose.model.samples import binary_stl
from anypose.model.shape import Shape
from anypose.service.collections.jobs.duplicates import Duplicates
from anypose.service.collections.searching import Results
from anypose.service.collections.verifying import _without_table
from anypose.service.engine.tasks.searching import Verified

ROOT = "/v1/collections"
SECTIONS = {
    "rod 8": rod(8),
    "rod 9": rod(9),
    "tube 1": rod(10, bore=8),
    "tube 1.8": rod(10, bore=6.4),
    "sheet 1": block(1000, 500, 1),
    "sheet 2": block(1000, 500, 2),
    "bracket": bracket(),
    "bracket v2": bracket(hole=(35, 7)),
}


@pytest.fixture(scope="module")
def client():
    with app_client() as client:
        store(client, "stock", SECTIONS)
        yield client


def file_of(shape):
    return npy_of(shape.points) if shape.faces is None else binary_stl(shape)


def store(client, name, shapes, **options):
    for id, shape in shapes.items():
        url = f"{ROOT}/{name}/shapes/{id}"
        client.put(url, content=file_of(shape), params=options).raise_for_status()


def search(client, name, shape, **options):
    content = shape and file_of(placed(shape, pose(0)))
    found = client.post(f"{ROOT}/{name}/search", content=content, params=options | {"verify": True})
    assert conforms(Results, found.json())
    return {hit["id"]: hit["comparison"] for hit in found.json()["results"]}


def not_different(found):
    return {id: each["verdict"] for id, each in found.items() if each["verdict"] != "different"}


def duplicates(client, name, again=True):
    if again:
        job = client.post(f"{ROOT}/{name}/duplicates").headers["location"]
        wait_for(lambda: client.get(job).json()["status"] == "done")
    report = client.get(f"{ROOT}/{name}/duplicates").json()
    assert conforms(Duplicates, report)
    groups = {g["representative"]: [m["name"] for m in g["members"]] for g in report["groups"]}
    return groups, report["outdated"]


def test_another_section_is_never_the_same(client):
    for id in ("rod 8", "tube 1.8", "sheet 1"):
        assert not_different(search(client, "stock", SECTIONS[id])) == {id: "same"}
    assert duplicates(client, "stock") == ({}, 0)


def test_a_revision_comes_next_with_its_similarity_and_regions(client):
    (first, _), (second, revision), (_, other), *_ = search(client, "stock", bracket()).items()
    assert (first, second) == ("bracket", "bracket v2")
    assert revision["similarity"] > 0.7 > other["similarity"]
    assert {region["change"] for region in revision["regions"]} == {"added", "removed"}


def test_a_piece_is_found_and_a_sparse_cloud_is_undecided(client):
    points = scan(bracket(), 8000)
    piece = Shape.cloud(points.points[points.points @ [1, 0.5, 2] > 25], "npy")
    assert not_different(search(client, "stock", piece)) == {"bracket": "partial"}
    sparse = search(client, "stock", scan(bracket(), 500))
    assert next(iter(sparse)) == "bracket" and sparse["bracket"]["verdict"] == "undecided"


def test_a_scan_is_found_without_the_table_that_it_stands_on(client):
    part, table = scan(bracket(), 4000).points, scan(block(110, 100, 0.01), 3000).points
    points = np.vstack([part[part[:, 2] < 5.7], table - [25, 30, -6]])
    content = npy_of(placed(Shape.cloud(points, "npy"), pose(0)).points)
    hit = client.post(f"{ROOT}/stock/search?verify=true", content=content).json()["results"][0]
    assert (hit["id"], hit["comparison"]["verdict"]) == ("bracket", "partial")
    assert hit["without_table"]


@pytest.mark.parametrize(("rmse", "tried"), [(0.3, False), (3.0, True)])
def test_only_a_close_fit_with_the_table_ends_the_search(rmse, tried):
    fit = Verified((VERDICTS.index("partial"), 0.0), {"rmse": rmse, "scale": 1.0}, False, True)
    verifier = Mock(**{"finder.unlikeness.return_value": 1.0, "seen_like.return_value": []})
    verifier.finder.dispatcher.run.return_value = ["a view without its table"]
    _without_table(verifier, Mock(**{"surface.size": 100.0}), 16, [Mock(verified=fit)])
    assert verifier.seen_like.called == tried


def test_a_view_finds_its_original_among_more_twins_than_candidates(client):
    twins = {f"{x} {y}": bracket(hole=(x, y)) for x in range(26, 54, 4) for y in (5, 9)}
    store(client, "twins", twins)
    for id in ("26 9", "38 5", "50 9"):
        points = scan(twins[id], 8000).points
        found = search(
            client, "twins", Shape.cloud(points[points[:, 2] < 3], "npy"), k=1, candidates=5
        )
        assert not_different(found) == {id: "partial"}


def test_a_tolerance_carries_its_unit_and_a_large_one_is_refused(client):
    found = search(client, "stock", rod(8), tolerance="0.03in", allow_scale=False)
    assert not_different(found) == {"rod 8": "same", "rod 9": "same"}
    url = f"{ROOT}/stock/search?verify=true&id=bracket&tolerance=0.1m"
    assert "too large a share" in refusal(client.post(url))[1]


def test_fine_detail_is_confirmed_on_the_kept_file_or_left_undecided(client):
    rods = {"fine": ridged_rod(1), "coarse": ridged_rod(1.25)}
    rods["copy"] = placed(rods["fine"], pose(1))
    store(client, "kept", rods)
    assert not_different(search(client, "kept", None, id="copy")) == {"fine": "same"}
    assert client.post(f"{ROOT}/kept/compare/fine?source=coarse").json()["verdict"] == "different"
    assert duplicates(client, "kept") == ({"copy": ["fine"]}, 0)
    store(client, "sampled", {id: rods[id] for id in ("fine", "coarse")}, keep_file=False)
    found = not_different(search(client, "sampled", rods["fine"]))
    assert set(found.values()) == {"undecided"} and "fine" in found
    assert duplicates(client, "sampled") == ({}, 0)


def test_a_report_leaves_out_what_was_deleted_or_replaced_since(client):
    store(client, "spares", {id: placed(bracket(), pose(i)) for i, id in enumerate("abcd")})
    assert duplicates(client, "spares") == ({"a": ["b", "c", "d"]}, 0)
    client.delete(f"{ROOT}/spares/shapes/b")
    store(client, "spares", {"c": rod(8)})
    assert duplicates(client, "spares", again=False) == ({"a": ["d"]}, 2)
    client.delete(f"{ROOT}/spares/shapes/a")
    assert duplicates(client, "spares", again=False) == ({}, 3)
    assert "same" not in client.get(f"{ROOT}/spares/duplicates?format=csv").text
