import json
import shutil

import pytest

from anypose.model import BundleError, load
from anypose.model.runtime.bundle import DEFAULT_BUNDLE, PRETRAINED, Bundle


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(PRETRAINED / DEFAULT_BUNDLE, tmp_path / "copy")


def edit(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_shipped_bundles_are_small_and_state_their_terms():
    files = [path for path in PRETRAINED.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 30e6
    assert {path.suffix for path in files} == {".json", ".onnx", ".safetensors"}
    assert "research-only" in Bundle.open().manifest.terms


def test_the_hash_follows_what_decides_an_answer(copy):
    edit(copy, name="renamed", figures={})
    assert Bundle.open(copy).hash == Bundle.open().hash
    edit(copy, geometry={"candidates": 4000})
    assert Bundle.open(copy).hash != Bundle.open().hash


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: edit(folder, format_version=99, more=1), "Upgrade anypose"),
        (lambda folder: edit(folder, labels="chair"), "labels must be"),
        (lambda folder: edit(folder, labels=["chair"]), "1 labels"),
        (lambda folder: edit(folder, geometry={"tokens": 0}), "damaged"),
        (lambda folder: edit(folder, geometry={"tokens": 7}), "does not run"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "manifest.json").unlink(), "not a model bundle"),
        (lambda folder: (folder / "model.onnx").write_bytes(b"x"), "does not match"),
        (lambda folder: (folder / "model.onnx").unlink(), "No such file"),
    ],
)
def test_a_damaged_bundle_is_refused_with_the_reason(copy, damage, cause):
    damage(copy)
    with pytest.raises(BundleError, match=cause):
        load(copy, "cpu")
