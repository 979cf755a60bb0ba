"""Whether a verified search puts the original first, and how long it takes by the clock.

    python benchmarks/compare_search.py parts FOLDER [--every 1] [--model BUNDLE]
    python benchmarks/compare_search.py bolts [--every 7]

FOLDER holds STL parts. Both need `pip install open3d manifold3d`. Each query asks for ten results
from a running service. The exit code is 1 if a target is missed.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from compare_cases import SURELY_SAME, Part, cases
from harness import ANYPOSE, saved, service
from manifold3d import Manifold

from anypose.model.samples import binary_stl
from anypose.model.shape import Shape
from anypose.service.client import Client

MOST_SECONDS = 0.15


def file_of(shape: Shape) -> bytes:
    return saved(np.save, shape.points) if shape.faces is None else binary_stl(shape)


def firsts(
    client: Client, name: str, parts: list[Part], every: int, is_right: Callable[[Part, Part], bool]
) -> bool:
    for index, part in enumerate(parts):
        client.put(name, str(index), file_of(part.shape))
    passed = True
    for kind in ("copy", "scan"):
        right, spans = [], []
        for case in cases(kind, parts[::every], parts, 0):
            query, start = file_of(case.source), time.perf_counter()
            first = parts[int(client.search(name, query, verify=True)["results"][0]["id"])]
            spans.append(time.perf_counter() - start)
            right.append(first is case.part or is_right(case.part, first))
            if not right[-1]:
                print(f"  {first.name} came before {case.part.name}")
        median = statistics.median(spans)
        print(f"{name}, {kind}: {sum(right)} of {len(right)} first, {median:.3f} s", flush=True)
        passed &= all(right) and median <= MOST_SECONDS
    return passed


def bolt(diameter: float, length: float) -> Part:
    head = Manifold.cylinder(0.65 * diameter, 0.9 * diameter, -1, 6)
    mesh = (head + Manifold.cylinder(length + 0.65 * diameter, diameter / 2, -1, 32)).to_mesh()
    return Part(f"M{diameter:.4g}x{length:.4g}", mesh.vert_properties[:, :3], mesh.tri_verts)


def bolts(client: Client, every: int) -> bool:
    """200 sizes of a hex bolt: 10 diameters in 20 lengths, and one bolt in steps of 1%."""
    diameters, lengths = (3, 4, 5, 6, 8, 10, 12, 14, 16, 20), (8, 10, 12, 16, *range(20, 100, 5))
    libraries = {
        "catalogue": itertools.product(diameters, lengths),
        "steps": ((3 * 1.01**step, 15 * 1.01**step) for step in range(200)),
    }
    passed = [
        firsts(client, name, [*itertools.starmap(bolt, sizes)], every, lambda *_: False)
        for name, sizes in libraries.items()
    ]
    return all(passed)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["parts", "bolts"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--every", type=int, help="query with one part in so many")
    parser.add_argument("--model", help="the collection's bundle")
    options = parser.parse_args()
    model = ["--model", options.model] if options.model else []
    with service((*ANYPOSE, "serve", "--device=cpu", *model)) as running:
        client = Client(f"http://127.0.0.1:{running.port}")
        if options.what == "bolts":
            return bolts(client, options.every or 7)
        parts = [Part.read(path) for path in sorted(options.folder.rglob("*.[sS][tT][lL]"))]
        return firsts(
            client, "parts", parts, options.every or 1, lambda a, b: a.gap(b, False) <= SURELY_SAME
        )


if __name__ == "__main__":
    sys.exit(not main())
