import json
import shutil

import pytest

from anypose.model.runtime.bundle import DEFAULT_BUNDLE, PRETRAINED


@pytest.fixture
def other_bundle(tmp_path):
    """It has the shipped one's name, as after an upgrade."""
    folder = shutil.copytree(PRETRAINED / DEFAULT_BUNDLE, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["geometry"]["candidates"] += 500
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder
