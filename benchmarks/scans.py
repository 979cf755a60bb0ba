"""A classifier on what depth cameras give.

    python benchmarks/scans.py --meshes ModelNet10 --real sunrgbd_objects washington

Meshes lie as CLASS/test/NAME, with z up. A real set has NAME.npz with `points`, beside NAME.json,
whose first of `objects` has a `class`, or null for a foreign object.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from anypose.model import load
from anypose.model.formats import read
from anypose.model.pipeline import Model
from anypose.model.scenes.depth import Camera, look_at, render

CAMERA = Camera.centred(160, 160, focal=1.0)
FLOOR = np.array([[0, 1, 2], [1, 3, 2]])

Case = tuple[np.ndarray, str | None]


def views(folder: Path, count: int, floor: bool) -> Iterator[Case]:
    """Ray cast from 3 radii away, 20 to 50 degrees above level. The floor is 0.1 to 0.3 wider."""
    rng = np.random.default_rng(0)
    for path in sorted(folder.glob("*/test/*")):
        mesh = read(path.read_bytes(), name=path.name)
        assert mesh.faces is not None
        points = mesh.points - (mesh.points.min(axis=0) + mesh.points.max(axis=0)) / 2
        points /= np.linalg.norm(points, axis=1).max()
        for _ in range(count):
            around, above = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(20, 50))
            eye = 3 * np.cos(above) * np.array([np.cos(around), np.sin(around), np.tan(above)])
            reach = points.max(axis=0) + rng.uniform(0.1, 0.3) * np.array([1, 1, 0])
            corners = reach * [[-1, -1, -1], [1, -1, -1], [-1, 1, -1], [1, 1, -1]]
            faces = np.vstack([mesh.faces, FLOOR + len(points)]) if floor else mesh.faces
            pose = look_at(eye, (0, 0, 0))
            vertices = np.vstack([points, corners]) @ pose[:3, :3].T + pose[:3, 3]
            depth, seen = render(vertices, faces, CAMERA)
            yield CAMERA.points(np.where(seen >= 0, depth, 0))[seen >= 0], path.parts[-3]


def real(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.rglob("*.npz")):
        facts = json.loads(path.with_suffix(".json").read_text())
        yield np.load(path)["points"].astype(float), facts["objects"][0]["class"]


def report(model: Model, name: str, cases: Iterable[Case]) -> None:
    answers = [(model.classify(points, top_k=1), label) for points, label in cases]
    known = [(a["predictions"][0]["label"] == k, a["unfamiliar"]) for a, k in answers if k]
    foreign = [answer["unfamiliar"] for answer, label in answers if not label]
    cells = [*zip(*known, strict=True), foreign] if known else [(), (), foreign]
    shares = [f"{sum(each)} of {len(each)}, {np.mean(each):.1%}" if each else "" for each in cells]
    print(f"| {name} | {' | '.join(shares)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="modelnet40-compact")
    parser.add_argument("--meshes", type=Path)
    parser.add_argument("--views", type=int, default=10)
    parser.add_argument("--real", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    model = load(options.model)
    print("| | Named right | Flagged unfamiliar | Foreign objects flagged |\n" + "| --- " * 4 + "|")
    if options.meshes:
        report(model, "Depth views", views(options.meshes, options.views, floor=False))
        report(model, "The same on a floor", views(options.meshes, options.views, floor=True))
    for folder in options.real:
        report(model, folder.name, real(folder))


if __name__ == "__main__":
    main()
