"""Freeze what a release stores, from generated shapes, for `test_released.py` to open.

Run it on the release's own code, with its `tests` on the path, in a folder that holds a tiny
`bundle` which that release trained: `python freeze.py FOLDER`. What it wrote is never edited.
"""

import io
import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from clouds import cloud_of, npy_of, stl_of

from anypose.model import load
from anypose.model.geometry.patches import make_patches
from anypose.model.samples import binary_stl
from anypose.model.shape import Shape

PARTS = "/v1/collections/parts"


def freeze_model(folder):
    """The tiny bundle's answers, and the patches that the shipped classifier would get."""
    model, geometry = load(folder / "bundle", "cpu"), load(device="cpu").manifest.geometry
    files = {"chair.stl": stl_of("chair"), "lamp.npy": npy_of(cloud_of("lamp", 1500))}
    answers = {name: model.embed(data) | model.classify(data) for name, data in files.items()}
    for name in ("lamp", "table"):
        cloud = cloud_of(name, 3000 if name == "table" else 700).astype("f4")
        buffer = io.BytesIO()
        np.savez(buffer, cloud=cloud, **make_patches(cloud.astype("f8"), geometry)._asdict())
        files[f"{name}.patches.npz"] = buffer.getvalue()
    facts = {"hash": model.bundle.hash, "geometry": vars(geometry), "answers": answers}
    with zipfile.ZipFile(folder / "answers.zip", "w", zipfile.ZIP_LZMA) as archive:
        for name, data in (files | {"facts.json": json.dumps(facts)}).items():
            archive.writestr(name, data)


def fill(client):
    from serving import ended
    from solids import bolt, bracket, placed, pose, scan

    screw = bolt(4, 20)
    apart = np.vstack([screw.points + np.array([30 * i, 0, 0]) for i in range(3)])
    faces = np.vstack([screw.faces + i * len(screw.points) for i in range(3)])
    shapes = {
        "left.stl": (binary_stl(bracket()), {"rev": "1.10", "mass": 0.2}, True),
        "old/rïght.stl": (binary_stl(placed(bracket(), pose(0, -1))), {"rev": 2}, True),
        "plate.stl": (binary_stl(Shape.mesh(apart, faces, "stl")), {}, True),
        "scan.npy": (npy_of(np.vstack([scan(bolt(8, 30), 2000).points, [900, 0, 0]])), {}, True),
        "chair.stl": (stl_of("chair"), {"tags": ["wood", "seat"]}, False),
    }
    client.put(PARTS, params={"units": "mm"}).raise_for_status()
    for id, (data, metadata, keep) in shapes.items():
        options = {"metadata": json.dumps(metadata), "keep_file": keep}
        client.put(f"{PARTS}/shapes/{id}", params=options, files={"file": (id, data)})
    ended(client, client.post(f"{PARTS}/duplicates"))
    return {
        "records": [client.get(f"{PARTS}/shapes/{id}?vector=true").json() for id in shapes],
        "duplicates": client.get(f"{PARTS}/duplicates").json(),
    }


def freeze_stores(folder):
    from postgres import programs, running_postgres
    from serving import app_client

    model, answers = [str(folder / "bundle")], {}
    with TemporaryDirectory() as data, tarfile.open(folder / "data.tar.xz", "w:xz") as archive:
        with app_client(data_dir=data, model=model) as client:
            answers["sqlite"] = fill(client)
            (folder / "export.jsonl.gz").write_bytes(client.get(f"{PARTS}/export").content)
        archive.add(data, ".")
    with running_postgres() as server:
        url = server.new_database().partition("?")[0]
        with app_client(database_url=url, model=model) as client:
            answers["postgres"] = fill(client)
        options = ["--no-owner", "--exclude-schema=test_*", "--format=custom"]
        subprocess.run([programs() / "pg_dump", *options, "-f", folder / "postgres.dump", url])
    (folder / "stores.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    freeze_model(Path(sys.argv[1]))
    if "--model-only" not in sys.argv:
        freeze_stores(Path(sys.argv[1]))
