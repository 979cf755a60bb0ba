"""How right and how fast comparisons and duplicate searches are.

    python benchmarks/compare.py accuracy FOLDER [--half even|odd] [--seed S]
    python benchmarks/compare.py open3d FOLDER [--half even|odd]
    python benchmarks/compare.py duplicates [--counts 5000 50000]
    python benchmarks/compare.py cores [--counts 5000]

FOLDER holds STL parts. The first two need `pip install open3d manifold3d`, which make the pairs and
judge the answers. Times are CPU time on one thread. The exit code is 1 if a target is missed.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from anypose.model import formats, load
from anypose.model.matching import Comparison, Surface, compare, warm_up
from anypose.model.samples import binary_stl
from anypose.model.shape import Shape

if TYPE_CHECKING:
    from compare_cases import Case, Part

TARGETS = dict.fromkeys(
    ("copy", "scan", "mirror", "scaled", "hole_moved", "other_part", "nearest_part"), 0.97
) | {"depth_view": 0.8}


def ours(case: Case) -> tuple[Comparison, float]:
    """From two shapes as read to the verdict, with nothing prepared beforehand."""
    start = time.process_time()
    found = compare(Surface.of(case.source), Surface.of(case.target), None, case.allow_scale)
    return found, time.process_time() - start


def accuracy(chosen: list[Part], parts: list[Part], seed: int) -> bool:
    from compare_cases import KINDS, cases

    passed = True
    print(f"{'pair':<20}{'count':>6}{'verdict':>9}{'aligned':>9}{'both':>8}{'target':>8}{'ms':>6}")
    for kind in KINDS:
        rows = []
        for case in cases(kind, chosen, parts, seed):
            found, seconds = ours(case)
            rows.append((found.verdict == case.verdict, case.is_aligned(found.transform), seconds))
        right, aligned, times = np.array(rows).T
        both, target = (right * aligned).mean(), TARGETS.get(kind, 0)
        passed &= both >= target
        shares = f"{right.mean():>9.1%}{aligned.mean():>9.1%}{both:>8.1%}"
        goal = f"{target:.0%}" if target else ""
        print(f"{kind:<20}{len(rows):>6}{shares}{goal:>8}{1e3 * times.mean():>6.0f}", flush=True)
    for kind, target in (("copy", 0.97), ("scan", 0.93)):
        share = statistics.mean(ranks_first(c, parts) for c in cases(kind, chosen, parts, seed))
        passed &= share >= target
        print(f"{kind}: first among the 9 parts most like it: {share:.1%} (target {target:.0%})")
    return passed


def ranks_first(case: Case, parts: list[Part]) -> bool:
    """The original, or a true duplicate of it, sorts ahead of its revisions and mirror images."""
    from compare_cases import SURELY_SAME, most_alike

    source, rivals = Surface.of(case.source), [*most_alike(case.part, parts)[:8], case.part]
    first = min(rivals, key=lambda part: compare(source, Surface.of(part.shape)).rank)
    return first is case.part or first.gap(case.part, mirrored=False) <= SURELY_SAME


def against_open3d(chosen: list[Part], parts: list[Part], seed: int) -> bool:
    """Open3D gives no verdict, so both are judged on alignment alone."""
    from compare_cases import cases

    totals = np.zeros(4)
    print(f"{'pair':<12}{'count':>6}{'aligned':>9}{'ms':>6}{'Open3D':>9}{'ms':>6}")
    for kind in ("copy", "scan", "hole_moved", "depth_view"):
        rows = []
        for case in cases(kind, chosen, parts, seed):
            (found, seconds), (transform, their_seconds) = ours(case), fpfh_ransac_icp(case)
            aligned = case.is_aligned(found.transform), case.is_aligned(transform)
            rows.append((aligned[0], 1e3 * seconds, aligned[1], 1e3 * their_seconds))
        means = np.mean(rows, axis=0)
        totals += means
        print("{:<12}{:>6}{:>9.1%}{:>6.0f}{:>9.1%}{:>6.0f}".format(kind, len(rows), *means))
    print(f"{totals[3] / totals[1]:.1f} times as fast (target 2)")
    return totals[3] >= 2 * totals[1] and totals[0] > totals[2]


def fpfh_ransac_icp(case: Case) -> tuple[np.ndarray, float]:
    """Open3D's usual global registration, with a voxel of 2.5% of the diagonal."""
    import open3d

    registration, near = open3d.pipelines.registration, open3d.geometry.KDTreeSearchParamHybrid
    vectors, voxel = open3d.utility, 0.025 * case.part.diagonal
    vectors.set_verbosity_level(vectors.VerbosityLevel.Error)
    vectors.set_max_threads(1)
    vectors.random.seed(0)
    start = time.process_time()
    clouds, coarse, features = [], [], []
    for shape in (case.source, case.target):
        points = vectors.Vector3dVector(shape.points)
        if shape.faces is None:
            clouds.append(open3d.geometry.PointCloud(points))
        else:
            mesh = open3d.geometry.TriangleMesh(points, vectors.Vector3iVector(shape.faces))
            clouds.append(mesh.sample_points_uniformly(5000, use_triangle_normal=True))
        coarse.append(clouds[-1].voxel_down_sample(voxel))
        coarse[-1].estimate_normals(near(2 * voxel, 30))
        features.append(registration.compute_fpfh_feature(coarse[-1], near(5 * voxel, 100)))
    checks = [
        registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
    ]
    rough = registration.registration_ransac_based_on_feature_matching(
        *coarse,
        *features,
        True,
        1.5 * voxel,
        registration.TransformationEstimationPointToPoint(False),
        3,
        checks,
        registration.RANSACConvergenceCriteria(100_000, 0.999),
    )
    to_plane = registration.TransformationEstimationPointToPlane()
    clouds[0] = clouds[0].uniform_down_sample(max(len(clouds[0].points) // 5000, 1))
    fine = registration.registration_icp(*clouds, 0.4 * voxel, rough.transformation, to_plane)
    return np.array(fine.transformation), time.process_time() - start


def library(count: int) -> Iterator[tuple[str, Shape]]:
    """Twisted prisms in random poses, each named for the design that it is a copy of.

    Of every ten, one is the library's commonest part, one is a step in a series of lengths, three
    repeat the design before them (as it is, mirrored, and in inches), and five are new.
    """
    rng = np.random.default_rng(0)

    def design() -> np.ndarray:
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        rings = [rng.uniform(5, 20, 12) * np.exp(1j * (angles + turn)) for turn in (0, 0.2, 0.4)]
        heights = np.repeat(rng.uniform(5, 30, 3).cumsum(), 12)
        return np.column_stack([np.ravel(rings).real, np.ravel(rings).imag, heights])

    here, beside = np.arange(24), np.arange(24) // 12 * 12 + (np.arange(24) + 1) % 12
    fan = np.column_stack([np.zeros(10, int), np.arange(1, 11), np.arange(2, 12)])
    walls = np.column_stack([here, beside, beside + 12, here, beside + 12, here + 12])
    faces = np.vstack([walls.reshape(-1, 3), fan[:, ::-1], fan + 24])
    common, first, latest = design(), design(), design()
    for index in range(count):
        ten, place = divmod(index, 10)
        if place == 0:
            name, points = "common", common
        elif place == 1:  # 100 lengths of a design, 2% apart
            first = design() if ten % 100 == 0 else first
            name, points = f"length{index}", first * [1, 1, 1.02 ** (ten % 100)]
        elif place < 7:
            name, points = f"design{index}", (latest := design())
        else:
            name, points = f"design{10 * ten + 6}", latest * (1, -1, 1 / 25.4)[place - 7]
        turned = points @ Rotation.random(rng=rng).as_matrix()
        yield f"{name}_{index}.stl", Shape.mesh(turned, faces, "stl")


def cores(count: int) -> bool:
    """The real command by the clock, with an empty cache, on one core and on two."""
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "parts")).mkdir()
        for name, shape in library(count):
            (folder / name).write_bytes(binary_stl(shape))
        for number in (1, 2):
            pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:number])
            settings = os.environ | {"XDG_CACHE_HOME": f"{scratch}/{number}"}
            command = [sys.executable, "-m", "anypose.service", "duplicates", folder]
            start = time.perf_counter()
            subprocess.run(command, env=settings, preexec_fn=pin, check=True, capture_output=True)
            seconds.append(time.perf_counter() - start)
    one, two = seconds
    print(f"{count:,} parts: {one:.1f} s on one core, {two:.1f} s on two; {one / two:.2f} times")
    return one >= 1.7 * two


def duplicates(counts: list[int]) -> bool:
    """The real command, with an empty cache and then again."""
    formats.warm_up()
    load(device="cpu")  # so that the command finds every kernel compiled
    times, passed = [], True
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            folder, report = Path(scratch, "parts"), Path(scratch, "groups.csv")
            folder.mkdir()
            designs: Counter[str] = Counter()
            for name, shape in library(count):
                (folder / name).write_bytes(binary_stl(shape))
                designs[name.partition("_")[0]] += 1
            command = [sys.executable, "-m", "anypose.service", "duplicates", folder]
            settings = os.environ | {"XDG_CACHE_HOME": scratch, "ANYPOSE_WORKERS": "1"}
            seconds = []
            for _ in range(2):
                start = sum(os.times()[2:4])
                subprocess.run(
                    [*command, "--csv", report], env=settings, check=True, stdout=subprocess.DEVNULL
                )
                seconds.append(sum(os.times()[2:4]) - start)
            with report.open(encoding="utf-8-sig") as file:
                rows = [row for row in csv.DictReader(file) if row["verdict"] != "representative"]
        right = sum(r["name"].split("_")[0] == r["representative"].split("_")[0] for r in rows)
        planted = count - len(designs)
        passed &= right == len(rows) == planted
        times.append(seconds[0])
        print(
            f"{count:,} parts: {seconds[0]:.1f} s, and {seconds[1]:.1f} s from the cache; "
            f"{right:,} of {planted:,} duplicates found, {len(rows) - right} wrong",
            flush=True,
        )
    growth, more = times[-1] / times[0], counts[-1] / counts[0]
    print(f"{growth:.1f} times as long for {more:g} times as many")
    return passed and growth <= 1.25 * more


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["accuracy", "open3d", "duplicates", "cores"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--half", choices=["even", "odd"], help="of the parts, in order of path")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--counts", type=int, nargs="+", default=[5000, 50_000])
    options = parser.parse_args()
    warm_up()
    if options.what == "cores":
        return cores(options.counts[0])
    if options.what == "duplicates":
        return duplicates(options.counts)
    if not options.folder:
        parser.error("name a folder of STL parts")
    from compare_cases import Part

    parts = [Part.read(path) for path in sorted(options.folder.rglob("*.[sS][tT][lL]"))]
    chosen = parts[options.half == "odd" :: 2] if options.half else parts
    return (accuracy if options.what == "accuracy" else against_open3d)(chosen, parts, options.seed)


if __name__ == "__main__":
    sys.exit(not main())
