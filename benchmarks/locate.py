"""Locating models in scans, in process.

python benchmarks/locate.py frames YCBV [--open3d]   # real frames, told and not told
python benchmarks/locate.py bins PARTS               # simulated bins of meshes in millimetres
python benchmarks/locate.py absent PARTS YCBV MOSD   # scenes that hold none of the models
python benchmarks/locate.py scores PARTS YCBV        # how often each score is right
python benchmarks/locate.py crops PARTS YCBV         # one object's points alone
python benchmarks/locate.py large YCBV               # time and memory, up to 10 million points

A set of frames has scenes/NAME.depth.png beside NAME.json, which holds `K`, `depth_to_metres` and
`objects`, each with its `model` and `pose`. YCBV also has models/, in metres. Times are CPU times.
"""

import argparse
import json
import time
import tracemalloc
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from locate_scenes import Truth, bin_of, match, read_models, seen, simulate, table_of
from scipy.spatial.transform import Rotation

from anypose.model.scenes.locating import answers, api
from anypose.model.scenes.locating.scene import Scene
from anypose.model.sources import as_shape


def located(scan, models, fresh=False):
    """Each instance's model and pose, and the time taken. `fresh` forgets all models."""
    samples, named = {m.name: m.sample for m in models}, {m.name: m for m in models}
    if fresh:
        answers.template_of.cache_clear()
    start = time.process_time()
    found = answers.instances(Scene.of(scan), samples)["instances"]
    seconds = time.process_time() - start
    return [(named[each["id"]], np.array(each["transform"])) for each in found], seconds


def right_ones(found, truths):
    return {match(*each, truths)[0] for each in found} - {None}


def real_frames(folder):
    for path in sorted(Path(folder, "scenes").glob("*.json")):
        facts = json.loads(path.read_text())
        (fx, _, cx), (_, fy, cy), _ = facts["K"]
        reading = {"intrinsics": (fx, fy, cx, cy), "depth_unit": facts["depth_to_metres"]}
        yield facts, as_shape(path.with_suffix(".depth.png"), **reading)


def frames(options):
    """Frames of one scene differ by little more than noise, so means are taken over scenes."""
    models, rows = read_models(Path(options.folders[0], "models")), defaultdict(list)
    named, rivals, clock = {model.name: model for model in models}, [], []
    for facts, scan in real_frames(options.folders[0]):
        if len(rows[facts["scene"]]) >= options.count:
            continue
        truths = [Truth(named[o["model"]], np.array(o["pose"]), 1) for o in facts["objects"]]
        told, told_time = located(scan, [truth.model for truth in truths], fresh=True)
        start = time.perf_counter()
        found, seconds = located(scan, models, fresh=True)
        clock.append(time.perf_counter() - start)
        right, count = len(right_ones(found, truths)), len(truths)
        row = len(right_ones(told, truths)) / count, right / count, right, len(found), seconds
        print(facts["name"], "{:.2f} {:.2f} {} of {}, {:.2f} s".format(*row), flush=True)
        if options.open3d and not rows[facts["scene"]]:
            start = time.process_time()
            theirs = fpfh_ransac_icp(scan, [truth.model for truth in truths])
            their_time = time.process_time() - start
            rivals.append((row[0], told_time, len(right_ones(theirs, truths)) / count, their_time))
        rows[facts["scene"]].append(row)
    told, found, right, given, seconds = np.mean([np.mean(r, axis=0) for r in rows.values()], 0)
    print(f"told: {told:.1%} right")
    print(f"not told: {found:.1%} found, precision {right / given:.1%}, {seconds:.2f} s a frame")
    print(f"by the clock, on all cores: {np.mean(clock):.2f} s")
    if rivals:
        line = "told, one frame a scene: {:.1%} in {:.2f} s; Open3D {:.1%} in {:.2f} s"
        print(line.format(*np.mean(rivals, axis=0)))


def fpfh_ransac_icp(scan, models, voxel=0.005):
    """Open3D's usual global registration, after the largest plane is taken away."""
    import open3d

    registration, near = open3d.pipelines.registration, open3d.geometry.KDTreeSearchParamHybrid
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    open3d.utility.set_max_threads(1)
    open3d.utility.random.seed(0)

    def features(cloud):
        return registration.compute_fpfh_feature(cloud, near(5 * voxel, 100))

    scene = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(scan.points))
    scene = scene.voxel_down_sample(voxel)
    scene = scene.select_by_index(scene.segment_plane(0.008, 3, 500)[1], invert=True)
    scene.estimate_normals(near(2 * voxel, 30))
    scene.orient_normals_towards_camera_location()
    described, found = features(scene), []
    checks = [
        registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
    ]
    for model in models:
        mesh = open3d.geometry.TriangleMesh(
            open3d.utility.Vector3dVector(model.shape.points),
            open3d.utility.Vector3iVector(model.shape.faces),
        )
        cloud = mesh.sample_points_uniformly(20_000, True).voxel_down_sample(voxel)
        rough = registration.registration_ransac_based_on_feature_matching(
            *(cloud, scene, features(cloud.normalize_normals()), described, True, 1.5 * voxel),
            *(registration.TransformationEstimationPointToPoint(False), 3, checks),
            registration.RANSACConvergenceCriteria(100_000, 0.999),
        )
        to_plane = registration.TransformationEstimationPointToPlane()
        fine = registration.registration_icp(cloud, scene, voxel, rough.transformation, to_plane)
        found.append((model, np.array(fine.transformation)))
    return found


def bins(options):
    parts, totals, gaps = read_models(options.folders[0], 0.001, centred=True), np.zeros(5), []
    for seed in range(options.count):
        scan, truths, _ = bin_of(parts, seed)
        found, seconds = located(scan, {truth.model for truth in truths})
        right = right_ones(found, truths)
        wanted = {k for k, truth in enumerate(truths) if truth.visible >= 0.5}
        totals += len(right & wanted), len(wanted), len(right), len(found), seconds
        pairs = (
            (truths[k], pose) for m, pose in found if (k := match(m, pose, truths)[0]) is not None
        )
        gaps += [truth.model.distance(pose, truth.pose) for truth, pose in pairs]
    got, wanted, right, given, seconds = totals
    print(f"{got:.0f} of {wanted:.0f} found, {got / wanted:.1%}; precision {right / given:.1%}")
    print(f"median error {np.median(gaps):.2%} of the diameter; {seconds / options.count:.2f} s")


def absent(options):
    parts, ycbv, mosd = options.folders
    parts, objects = read_models(parts, 0.001, centred=True), read_models(Path(ycbv, "models"))
    rng, seeds = np.random.default_rng(0), range(options.count)
    real = [scan for _, scan in real_frames(mosd)][:: max(45 // options.count, 1)]

    def some_parts():
        return rng.choice(parts, 12, replace=False)

    def moved(scene, seed):
        scan, _, others = scene
        points = Rotation.random(rng=seed).apply(scan.points) + rng.normal(0, 3, 3)
        return replace(scan, points=points, viewpoint=None), others

    cases = {
        "real frames, 12 parts": ((scan, some_parts()) for scan in real),
        "real frames, YCB": ((scan, objects) for scan in real),
        "tables of YCB objects, 6 other ones": (table_of(objects, seed)[::2] for seed in seeds),
        "the same, moved, with no viewpoint": (moved(table_of(objects, s), s) for s in seeds),
        "bins of parts, 4 other ones": (bin_of(parts, seed)[::2] for seed in seeds),
        "those bins, moved, with no viewpoint": (moved(bin_of(parts, s), s) for s in seeds),
    }
    for name, scenes in cases.items():
        empty = [not located(*scene)[0] for scene in scenes]
        print(f"{name}: {sum(empty)} of {len(empty)} empty", flush=True)


def scores(options):
    """Bins and tables. The models that are there, but for one, are looked for among absent ones."""
    parts, ycbv = options.folders
    parts, objects = read_models(parts, 0.001, centred=True), read_models(Path(ycbv, "models"))
    rows = []
    for seed in range(options.count):
        for scan, truths, others in (bin_of(parts, seed), table_of(objects, seed)):
            there = [*dict.fromkeys(truth.model for truth in truths)]
            named = {model.name: model for model in there[1:] + others}
            samples = {name: model.sample for name, model in named.items()}
            for each in answers.instances(Scene.of(scan), samples, 0.05)["instances"]:
                instance = match(named[each["id"]], np.array(each["transform"]), truths)[0]
                rows.append((each["score"], instance is not None))
    given, right = np.transpose(rows)
    for low, high in pairwise((0.05, 0.2, 0.5, 0.8, 0.95, 1)):
        own = (low < given) & (given <= high)
        shares = f"mean {given[own].mean():.2f}, {right[own].mean():.0%} right"
        print(f"{low} to {high}: {own.sum()} instances, {shares}")


def crops(options):
    parts, ycbv = options.folders
    models = read_models(parts, 0.001, centred=True)[::6] + read_models(Path(ycbv, "models"))
    found = np.zeros(2, int)
    for seed, model in enumerate(models):
        frame = simulate([model.shape], seed, "apart", 300)
        scan = seen(replace(frame, depth=frame.depth * (frame.label_image == 0)))
        shifted = replace(scan, points=scan.points + 1, viewpoint=None)
        poses = frame.poses[0], frame.poses[0] + np.outer([1, 1, 1, 0], [0, 0, 0, 1])
        for k, (crop, pose) in enumerate(zip((scan, shifted), poses, strict=True)):
            found[k] += len(right_ones(located(crop, [model])[0], [Truth(model, pose, 1)]))
    print(f"of {len(models)}: {found[0]} found, and {found[1]} when moved, with no viewpoint")


def large(options):
    """One scene, whose every reading is replaced by several around it."""
    objects = read_models(Path(options.folders[0], "models"))
    scan, truths, _ = table_of(objects, 0, rows=960)
    rng, pixel = np.random.default_rng(0), np.median(scan.points[:, 2]) / 1050
    for count in (100_000, 1_000_000, 10_000_000):
        points = scan.points[rng.integers(len(scan.points), size=count)]
        points += rng.uniform(-pixel / 2, pixel / 2, points.shape)
        tracemalloc.start()
        found, seconds = located(replace(scan, points=points), [t.model for t in truths], True)
        peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
        right = len(right_ones(found, truths))
        print(f"{count:,} points: {seconds:.2f} s, {peak >> 20} MiB, {right} of {len(truths)}")


def main():
    measures = {each.__name__: each for each in (frames, bins, absent, scores, crops, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--count", type=int, default=20, help="Scenes, or frames of each scene.")
    parser.add_argument("--open3d", action="store_true")
    options = parser.parse_args()
    api.warm_up()
    measures[options.measure](options)


if __name__ == "__main__":
    main()
