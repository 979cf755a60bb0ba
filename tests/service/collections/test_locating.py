"""Locating a collection's shapes, through HTTP, the client and the command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from bins import CONTENTS, PARTS, frame, right_ones
from serving import conforms, running_service
from solids import placed, pose
from typer.testing import CliRunner
from writers import png

from anypose.model import locate
from anypose.model.samples import binary_stl
from anypose.model.scenes.locating.answers import HELD_MODELS, Instances
from anypose.service.cli import app
from anypose.service.client import Client, ServiceError

FILES = {name: binary_stl(part) for name, part in PARTS.items()}
READING = {"intrinsics": frame().camera[:4], "depth_unit": 1e-4}
IMAGE = png(np.rint(frame().depth * 1e4).astype(np.uint16))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    log = tmp_path_factory.mktemp("service") / "log"
    with running_service(log, "--device", "cpu", "--workers", "1") as (_, http):
        yield str(http.base_url)


@pytest.fixture(scope="module")
def client(url):
    with Client(url) as client:
        client.put_many("parts", FILES)
        yield client


def test_the_route_the_command_and_python_agree(client, url, tmp_path):
    body = client.locate("parts", IMAGE, **READING)
    assert conforms(Instances, body)
    assert sorted(right_ones(body["instances"], frame())) == [*range(len(CONTENTS))]
    # A kernel that was just compiled and one from the cache can round the last digit differently.
    nearly = json.loads(json.dumps(body), parse_float=lambda text: pytest.approx(float(text), 1e-9))
    assert locate(IMAGE, dict(sorted(FILES.items())), **READING) == nearly

    (file := tmp_path / "bin.png").write_bytes(IMAGE)
    words = ["locate", str(file), "--collection", "parts", "--url", url, "--depth-unit", "1e-4"]
    assert "intrinsics" in CliRunner().invoke(app, words).stderr
    words += ["--intrinsics", ",".join(map(str, READING["intrinsics"]))]
    printed = CliRunner().invoke(app, [*words, "--json"]).stdout
    assert json.loads(printed) == {"file": str(file), **body}
    lines = CliRunner().invoke(app, [*words, "--id", "bolt", "--id", "disc"]).stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == ["bolt", "bolt"]


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("parts", {"id": "nut"}, 404),
        ("nothing", {}, 404),
        ("parts", {"min_score": "nan"}, 422),
        ("parts", {"id": [*map(str, range(257))]}, 413),
    ],
)
def test_refusals(client, name, options, status):
    with pytest.raises(ServiceError) as refused:
        client.locate(name, IMAGE, **READING, **options)
    assert refused.value.status == status


def test_a_large_collection_is_narrowed_by_its_views(client):
    block = replace(PARTS["bolt"], faces=PARTS["bolt"].faces[:20])
    others = {f"a{k}": binary_stl(placed(block, pose(k, 40 * 1.02**k))) for k in range(HELD_MODELS)}
    client.put_many("many", others)
    client.put_many("many", FILES)
    body = client.locate("many", IMAGE, **READING)
    assert {each["id"] for each in body["instances"]} == {"bracket", "bolt"}
    assert None not in right_ones(body["instances"], frame())
