"""How well and how fast `detect` splits scans.

python benchmarks/detect.py [--real FOLDER] [accuracy] [poses] [speed] [growth]

FOLDER holds, for each frame, NAME.depth.png, NAME.label.png (0 is background) and NAME.json with
the camera matrix `K` and `depth_to_metres`.
"""

import argparse
import json
import sys
import time
import tracemalloc
from pathlib import Path

import harness
import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from anypose.model.scenes.depth import Camera
from anypose.model.scenes.detection import detect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulator import Frame, household, overlap, room, simulate


def real_frames(folder):
    for path in sorted(folder.glob("*.json")):
        about = json.loads(path.read_text())
        depth, labels = (
            np.array(Image.open(path.with_suffix(f".{kind}.png")), int)
            for kind in ("depth", "label")
        )
        (fx, _, cx), (_, fy, cy), _ = about["K"]
        camera = Camera(fx, fy, cx, cy, *depth.shape)
        yield Frame(camera, depth * about["depth_to_metres"], labels - 1, None, None)


def crowds(layouts, count):
    for seed in range(100, 100 + count):
        yield simulate(household(8 + seed % 9, seed), seed, layouts[seed % len(layouts)])


def labels_of(points, **reading):
    return np.array(detect(points, **reading)["labels"])


def accuracy(sets):
    for name, frames in sets.items():
        scores = [overlap(labels_of(frame.points), frame.labels) for frame in frames]
        mean, each = np.mean([f for f, _ in scores]), np.concatenate([each for _, each in scores])
        print(f"{name}: overlap F {mean:.3f}, {np.sum(each > 0.75)} of {len(each)} separated")


def poses(sets):
    """Turned, moved, scaled, shuffled, and rounded to float32 as files are."""
    agreement, blind = [], []
    for seed, frame in enumerate(next(iter(sets.values()))[::3]):
        rng = np.random.default_rng(seed)
        scale, order = 10 ** rng.uniform(-3, 3), rng.permutation(len(frame.points))
        eye = scale * rng.normal(0, 3, 3)
        points = (scale * Rotation.random(rng=seed).apply(frame.points[order]) + eye).astype("f4")
        upright = labels_of(frame.points)[order]
        agreement.append(overlap(labels_of(points, viewpoint=eye), upright)[0])
        blind.append(overlap(labels_of(points), frame.labels[order])[0])
    print(f"F between poses: mean {np.mean(agreement):.4f}, least {min(agreement):.4f}")
    print(f"F against the truth, with no viewpoint: {np.mean(blind):.3f}, of {len(blind)} frames")


def speed(sets):
    """From a PNG's bytes to the answer, beside a search for every point's 12 neighbours."""
    for name, frames in sets.items():
        frames = frames[:: len(frames) // 8 + 1]
        files = [(frame.png(), frame.camera[:4]) for frame in frames]
        ours = harness.median(lambda file: detect(file[0], intrinsics=file[1]), files)
        clouds = [frame.points for frame in frames[:2]]
        search = harness.median(lambda cloud: KDTree(cloud).query(cloud, 12, workers=-1), clouds)
        print(f"{name}: {ours:.3f} s a frame, {ours / search:.2f} of a neighbour search")


def growth(_):
    meshes, rng = household(12), np.random.default_rng(0)
    for rows in (300, 960, 3000):
        points = simulate(meshes, rows=rows, noise=0).points
        points += rng.normal(0, 0.0005, points.shape)
        tracemalloc.start()
        start = time.perf_counter()
        found = len(detect(points)["objects"])
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{len(points):,} points: {seconds:.2f} s, {peak / 1e6:.0f} MB, {found} objects")


def main():
    measures = {each.__name__: each for each in (accuracy, poses, speed, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(measures))
    parser.add_argument("--real", type=Path)
    options = parser.parse_args()
    sets = {"real": [*real_frames(options.real)]} if options.real else {}
    if options.measures != ["growth"]:
        sets["crowded tables"] = [*crowds(["touching", "stacked"], 36)]
    if "accuracy" in options.measures:
        sets["bins"] = [*crowds(["bin"], 9)]
        sets["rooms"] = [room(seed, noise=1 + seed % 3)[1] for seed in range(100, 109)]
    detect(simulate(household(2), rows=120).points)
    for name in options.measures:
        measures[name](sets)


if __name__ == "__main__":
    main()
