import json

import h5py
import numpy as np
import pytest
from clouds import cloud_of
from typer.testing import CliRunner

from anypose.training.cli import app

CLASSES = ("bottle", "chair", "table")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def command():
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture(scope="session")
def tiny_options(tiny):
    changes = [f"--set={name}={json.dumps(value)}" for name, value in tiny.items()]
    return ["--device=cpu", *changes]


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Generated shapes, laid out as the HDF5 release is."""
    folder = tmp_path_factory.mktemp("shapes")
    (folder / "shape_names.txt").write_text("\n".join(CLASSES) + "\n")
    rng = np.random.default_rng(0)
    for split, count in (("train", 48), ("test", 12)):
        labels = np.arange(count) % 3
        clouds = [cloud_of(CLASSES[label], 256, rng.integers(1e6)) for label in labels]
        with h5py.File(folder / f"ply_data_{split}0.h5", "w") as file:
            file["data"] = (clouds * rng.uniform(0.9, 1.1, (count, 1, 3))).astype("f4")
            file["label"] = labels.astype("u1")[:, None]
        (folder / f"{split}_files.txt").write_text(f"data/elsewhere/ply_data_{split}0.h5\n")
    return folder


@pytest.fixture(scope="session")
def tiny():
    """Settings for a model that trains in seconds."""
    geometry = {"points": 128, "centres": 32, "patch_size": 8, "tokens": 8, "group_size": 4}
    network = {"width": 32, "blocks": 1, "offset_hidden": [32], "fused_width": 32}
    return geometry | network | {"embedding_width": 16, "batch_size": 16, "validation": 0.2}
