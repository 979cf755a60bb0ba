"""Search with one side of a part, and locating among many stored shapes, through the service.

python benchmarks/locate_collections.py views PARTS OTHERS.h5...   # among PARTS and 1,000 others
python benchmarks/locate_collections.py many PARTS OTHERS.h5...    # among 50 shapes and 5,000

PARTS is a folder of meshes in millimetres. An HDF5 file has clouds as `data` and, if it has
`radius`, their sizes. With --data-dir, what has been stored is kept for the next run.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from locate_scenes import bin_of, match, read_models
from scipy.spatial.transform import Rotation

from anypose.model.matching.surfaces.vectors import moved
from anypose.model.samples import binary_stl
from anypose.model.scenes.depth import Camera, look_at, render
from anypose.service.client import Client

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from serving import running_service

NOISE = 0.003  # of the part's diameter
POINTS = 2000


def clouds(paths):
    """In millimetres. Those without a size get one like a part's."""
    rng = np.random.default_rng(0)
    for path in paths:
        with h5py.File(path) as file:
            radii = (
                file["radius"][:] if "radius" in file else rng.uniform(10, 80, len(file["data"]))
            )
            yield from file["data"][:] * radii[:, None, None]


def fill(client, name, parts, others, count):
    client.create_collection(name, units="mm", keep_files=False)
    sources = {part.name: binary_stl(part.shape) for part in parts}
    sources |= {
        f"other/{k}": cloud
        for k, cloud in zip(range(count - len(parts)), clouds(others), strict=False)
    }
    ids = sorted(sources.keys() - {record["id"] for record in client.shapes(name)})
    for start in range(0, len(ids), 32):
        client.put_many(name, {id: sources[id] for id in ids[start : start + 32]})


def one_side(part, rng, table):
    """A noisy depth view from any side, in any pose. `table` is the share of points on one."""
    vertices = Rotation.random(rng=rng).apply(part.shape.points) / part.diameter
    vertices -= (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    floor = [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]] * np.array(0.6)
    floor[:, 2] = vertices[:, 2].min()
    faces = np.vstack([part.shape.faces, np.array([[0, 1, 2], [0, 2, 3]]) + len(vertices)])
    rise, camera = rng.uniform(0.5, 1.3), Camera.centred(240, 240, 1.8)
    view = look_at((0, -3 * np.cos(rise), 3 * np.sin(rise)), (0, 0, 0))
    depth, seen = render(moved(np.vstack([vertices, floor]), view), faces, camera)
    points, on_table = camera.points(np.where(seen >= 0, depth, 0)), seen >= len(faces) - 2
    own = rng.permutation(points[(seen >= 0) & ~on_table])[:POINTS]
    ground = rng.permutation(points[on_table])[: int(len(own) * table / (1 - table))]
    points = np.vstack([own, ground])
    points = Rotation.random(rng=rng).apply(points + rng.normal(0, NOISE, points.shape))
    return points * part.diameter + rng.normal(0, 100, 3)


def views(client, options):
    parts = read_models(options.parts, centred=True)
    fill(client, "parts", parts, options.others, len(parts) + 1000)
    for table in (0, 0.1):
        rng, accepted, start = np.random.default_rng(options.seed), [], time.perf_counter()
        for part in parts[:: options.step]:
            hits = client.search("parts", one_side(part, rng, table), k=3, verify=True)["results"]
            verdicts = {hit["id"]: hit["comparison"]["verdict"] for hit in hits}
            accepted.append(verdicts.get(part.name) in ("partial", "same"))
            if not accepted[-1]:
                print(part.name, verdicts, file=sys.stderr)
        seconds = (time.perf_counter() - start) / len(accepted)
        print(f"{table:.0%} on a table: {sum(accepted)} of {len(accepted)}, {seconds:.2f} s each")


def many(client, options):
    parts = read_models(options.parts, centred=True)[:50]
    for name, count in (("fifty", 50), ("parts", options.count)):
        fill(client, name, parts, options.others, count)
        named, rows = {part.name: part for part in parts}, []
        for seed in range(options.seed, options.seed + 5):
            scan, truths, _ = bin_of(parts, seed)
            start = time.perf_counter()
            body = client.locate(name, scan.points, units="mm", viewpoint=(0, 0, 0))
            seconds = time.perf_counter() - start
            found = [(named.get(each["id"]), each["transform"]) for each in body["instances"]]
            right = {match(model, pose, truths)[0] for model, pose in found if model} - {None}
            rows.append((seconds, len(right), len(found), len(truths)))
        seconds, counts = np.median(rows, axis=0)[0], np.sum(rows, axis=0)[1:]
        print(
            f"{count} shapes: {seconds:.2f} s;",
            "{:.0f} right of {:.0f} given, of {:.0f}".format(*counts),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["views", "many"])
    parser.add_argument("parts")
    parser.add_argument("others", nargs="+")
    parser.add_argument("--data-dir")
    parser.add_argument("--count", type=int, default=5000, help="Of the large collection.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--step", type=int, default=1, help="Query with every so many parts.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments = Path(folder, "log"), "--data-dir", options.data_dir or folder
        with running_service(*arguments) as (_, http), Client(str(http.base_url)) as client:
            {"views": views, "many": many}[options.measure](client, options)


if __name__ == "__main__":
    main()
