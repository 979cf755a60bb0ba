"""How right and how fast inspection is, with Open3D as the judge and as the rival.

    python benchmarks/compare_inspection.py defects FOLDER [--count 64] [--points 100000]
    python benchmarks/compare_inspection.py speed FOLDER [--count 6] [--points 1000000]

FOLDER holds STL parts. Each is scanned, with one bump or dent, and put in a random pose. Both
need `pip install open3d manifold3d`. Times are CPU time on one thread.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import argparse
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from compare import fpfh_ransac_icp
from compare_cases import Case, Part, moved, posed

from anypose.model.matching import Findings, Inspection, Surface, compare, warm_up

NOISE = 0.0003  # of the diagonal


class Defect(NamedTuple):
    case: Case
    centre: np.ndarray
    radius: float
    sign: float
    most: float  # the greatest distance of any point from the part, in the true pose


def with_defect(part: Part, count: int, rng: np.random.Generator) -> Defect:
    """A smooth bump or dent, 4% to 10% of the diagonal across and 0.7% to 2% deep.

    It is placed where it stands clear of the part's other faces for most of that depth.
    """
    points = part.sample(count, int(rng.integers(2**31)))

    def normals(at: np.ndarray) -> np.ndarray:
        found = part.scene.compute_closest_points(at.astype("f4"), nthreads=1)
        return found["primitive_normals"].numpy()

    while True:
        centre, sign = rng.choice(points), rng.choice([-1.0, 1.0])
        radius, depth = rng.uniform([0.02, 0.007], [0.05, 0.02]) * part.diagonal
        normal = normals(centre[None])[0]
        if part.farthest(centre[None] + sign * depth * normal) * part.diagonal > 0.8 * depth:
            break
    shares = np.linalg.norm(points - centre, axis=1) / radius
    near = np.flatnonzero(shares < 1)
    near = near[normals(points[near]) @ normal > 0.7]
    points[near] += sign * depth * np.cos(shares[near, None] * np.pi / 2) ** 2 * normal
    points += rng.normal(0, NOISE * part.diagonal, points.shape)
    most = part.farthest(points[near]) * part.diagonal
    return Defect(posed(part, rng, "different", points), centre, radius, sign, most)


def inspected(case: Case) -> tuple[Findings, float]:
    start = time.process_time()
    found = compare(Surface.of(case.source), Surface.of(case.target))
    return Inspection.of(found).answer(), time.process_time() - start


def defects(parts: list[Part], points: int) -> bool:
    rows = []
    for index, part in enumerate(parts):
        defect = with_defect(part, points, np.random.default_rng(index))
        answer, _ = inspected(defect.case)
        # On a symmetric part, any of the like places is right.
        centre = moved(defect.centre, np.array(answer["transform"]) @ defect.case.placing)
        marked = any(
            np.linalg.norm(region["centre"] - centre) < defect.radius
            and region["depth"] * defect.sign > 0
            for region in answer["regions"][:1]
        )
        exact = abs(answer["deviations"]["source"]["max"] / defect.most - 1) <= 0.05
        rows.append((answer["verdict"] == "different", exact, marked, exact and marked))
        if not all(rows[-1]):
            print(f"  {part.name}: {answer['verdict']}, max right: {exact}, marked: {marked}")
    shares = np.mean(rows, axis=0)
    print("different {:.1%}; max within 5% {:.1%}; marked {:.1%}; both {:.1%}".format(*shares))
    return bool(shares[-1] >= 0.95)


def speed(parts: list[Part], points: int) -> bool:
    """Open3D refines on 5,000 of the points, and only measures the rest."""
    import open3d

    times = []
    for index, part in enumerate(parts):
        case = with_defect(part, points, np.random.default_rng(index)).case
        ours = inspected(case)[1]
        transform, theirs = fpfh_ransac_icp(case)
        start, scene = time.process_time(), open3d.t.geometry.RaycastingScene(nthreads=1)
        scene.add_triangles(part.shape.points.astype("f4"), part.shape.faces.astype("u4"))
        scene.compute_distance(moved(case.source.points, transform).astype("f4"), nthreads=1)
        times.append((ours, theirs, time.process_time() - start))
    ours, aligning, measuring = np.mean(times, axis=0)
    ratio = (aligning + measuring) / ours
    print(f"anypose {ours:.2f} s; Open3D {aligning:.2f} + {measuring:.2f} s; {ratio:.1f} times")
    return bool(ratio >= 2)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["defects", "speed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int)
    parser.add_argument("--points", type=int)
    parser.add_argument("--half", choices=["even", "odd"], default="odd")
    options = parser.parse_args()
    count, points = (64, 100_000) if options.what == "defects" else (6, 1_000_000)
    paths = sorted(options.folder.rglob("*.[sS][tT][lL]"))[options.half == "odd" :: 2]
    chosen = np.linspace(0, len(paths) - 1, min(options.count or count, len(paths))).astype(int)
    warm_up()
    run = defects if options.what == "defects" else speed
    return run([Part.read(paths[index]) for index in chosen], options.points or points)


if __name__ == "__main__":
    sys.exit(not main())
