"""Whether near misses pass for the same part, and true copies for another.

    python benchmarks/compare_near_misses.py [--count 25] [--scans 5] [--seed S]

A family of machine parts, in millimetres, takes a random generator, a count of sides for its
circles, and a `change` of 0 or 1 that an engineer would call one. Thresholds were set on the
families of TUNED, and on none of HELD_OUT. It needs `pip install manifold3d`.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from manifold3d import CrossSection, Manifold
from scipy.spatial.transform import Rotation

from anypose.model.geometry.summary import measure
from anypose.model.matching import MATCHES, Surface, compare
from anypose.model.shape import Shape

Random = np.random.Generator
Family = Callable[[Random, int, int], Manifold]


def box(x: float, y: float, z: float, at: tuple[float, float, float] = (0, 0, 0)) -> Manifold:
    return Manifold.cube((x, y, z)).translate(at)


def pin(diameter: float, height: float, sides: int, at: tuple = (0, 0, 0)) -> Manifold:
    return Manifold.cylinder(height, diameter / 2, diameter / 2, sides).translate(at)


def turned(outline: list[tuple[float, float]], sides: int) -> Manifold:
    return CrossSection([outline]).revolve(sides)


def grown(rng: Random, change: int) -> float:
    """A step to the next stock size, or less."""
    return 1 + change * rng.uniform(0.1, 0.3)


def rod(rng: Random, sides: int, change: int) -> Manifold:
    return pin(rng.uniform(3, 16) * grown(rng, change), rng.uniform(200, 2000), sides)


def tube(rng: Random, sides: int, change: int) -> Manifold:
    outer, length = rng.uniform(10, 40), rng.uniform(100, 1500)
    wall = rng.uniform(1, 2) * grown(rng, change) ** 2
    return pin(outer, length, sides) - pin(outer - 2 * wall, length, sides)


def sheet(rng: Random, sides: int, change: int) -> Manifold:
    return box(
        rng.uniform(200, 1200), rng.uniform(100, 600), rng.uniform(1, 3) * grown(rng, change)
    )


def bent_sheet(rng: Random, sides: int, change: int) -> Manifold:
    a, b, width = rng.uniform(50, 400, 3)
    bend, thickness = rng.uniform(0.2, 1.2), rng.uniform(1, 3) * grown(rng, change)
    line = np.array([[-a, 0], [0, 0], [b * np.cos(bend), b * np.sin(bend)]])
    lifts = np.array([[0, 1], [-np.tan(bend / 2), 1], [-np.sin(bend), np.cos(bend)]])
    return CrossSection([np.vstack([line, (line + thickness * lifts)[::-1]])]).extrude(width)


def ridged_rod(rng: Random, sides: int, change: int) -> Manifold:
    radius, ridges = rng.uniform(4, 10), int(rng.integers(15, 30)) + 2 * change
    heights = np.linspace(0, 40, 2 * ridges + 1)
    crests = [(radius + 0.4 * (i % 2), z) for i, z in enumerate(heights)]
    return turned([(0, 0), *crests, (0, 40)], sides)


def drilled_plate(rng: Random, sides: int, change: int) -> Manifold:
    (x, y), z = rng.uniform(40, 200, 2), rng.uniform(2, 10)
    plate = box(x, y, z) - pin(8, z, sides, (x / 3, y / 2, 0))
    return plate - pin(rng.uniform(3, 6) * grown(rng, change), z, sides, (x - 8, 9, 0))


def panel(rng: Random, sides: int, change: int) -> Manifold:
    """One small hole in a large, thin panel is moved."""
    (x, y), z, shift = rng.uniform(200, 900, 2), rng.uniform(0.8, 2), rng.uniform(1, 20)
    return box(x, y, z) - pin(rng.uniform(2, 5), z, sides, (30 + change * shift, y / 4, 0))


def washer(rng: Random, sides: int, change: int) -> Manifold:
    bore = rng.uniform(3, 20)
    return pin(2.2 * bore, bore / 6, sides) - pin(bore * grown(rng, change) ** 0.5, bore, sides)


def angle(rng: Random, sides: int, change: int) -> Manifold:
    leg, length, wall = rng.uniform(15, 50), rng.uniform(300, 3000), rng.uniform(1.5, 4)
    return box(leg, wall, length) + box(wall * grown(rng, change), leg, length)


def bolt(rng: Random, sides: int, change: int) -> Manifold:
    diameter, length = rng.uniform(3, 12), rng.uniform(10, 120) + change
    return pin(1.8 * diameter, 0.6 * diameter, 6) + pin(diameter, length, sides)


def channel(rng: Random, sides: int, change: int) -> Manifold:
    (width, height), length = rng.uniform(15, 60, 2), rng.uniform(300, 2500)
    wall = rng.uniform(1.5, 3) * grown(rng, change)
    return box(width, height, length) - box(width - 2 * wall, height, length, (wall, wall, 0))


def standoff(rng: Random, sides: int, change: int) -> Manifold:
    across, length = rng.uniform(5, 10), rng.uniform(10, 80)
    return pin(across, length, 6) - pin(across / 2, length / 4 * grown(rng, change), sides)


def gear(rng: Random, sides: int, change: int) -> Manifold:
    teeth, radius = int(rng.integers(20, 90)) + change, rng.uniform(15, 60)
    steps = np.arange(4 * teeth)
    rim = (radius + 1.2 * (steps % 4 < 2)) * np.exp(2j * np.pi * steps / len(steps))
    return CrossSection([np.column_stack([rim.real, rim.imag])]).extrude(6) - pin(8, 6, sides)


def perforated(rng: Random, sides: int, change: int) -> Manifold:
    """One hole of many is missing."""
    (columns, rows), pitch = rng.integers(4, 9, 2), rng.uniform(10, 40)
    places = [(pitch * (i + 1), pitch * (j + 1), 0) for i, j in np.ndindex(columns, rows)]
    missing = int(rng.integers(len(places)))
    holes = [pin(3, 1, sides, at) for i, at in enumerate(places) if not change or i != missing]
    return box(pitch * (columns + 1), pitch * (rows + 1), 1) - sum(holes, Manifold())


def enclosure(rng: Random, sides: int, change: int) -> Manifold:
    (x, y, z), wall = rng.uniform(40, 300, 3), rng.uniform(1.2, 3)
    outline = CrossSection.square((x, y)).offset(6, quality=sides)
    floor = wall * grown(rng, change)
    return outline.extrude(z) - CrossSection.square((x, y)).offset(6 - wall, quality=sides).extrude(
        z
    ).translate((0, 0, floor))


def pulley(rng: Random, sides: int, change: int) -> Manifold:
    radius, groove = rng.uniform(15, 50), rng.uniform(4, 7) * grown(rng, change)
    rim = [(radius, 0), (radius, 2), (radius - groove, 6), (radius, 10), (radius, 12)]
    return turned([(4, 0), *rim, (4, 12)], sides)


def keyed_shaft(rng: Random, sides: int, change: int) -> Manifold:
    diameter, length = rng.uniform(12, 30), rng.uniform(100, 600)
    width = diameter / 4 * grown(rng, change)
    return pin(diameter, length, sides) - box(width, 9, 25, (-width / 2, diameter / 2 - 3, 5))


def heat_sink(rng: Random, sides: int, change: int) -> Manifold:
    fins, length, fin = int(rng.integers(6, 20)), rng.uniform(40, 300), rng.uniform(1, 2)
    fin *= grown(rng, change)
    blades = [box(fin, length, 30, (6 * i + 3 - fin / 2, 0, 0)) for i in range(fins)]
    return sum(blades, box(6 * fins, length, 5))


def nozzle(rng: Random, sides: int, change: int) -> Manifold:
    bore, length = rng.choice([0.2, 0.3, 0.4]) + 0.1 * change, rng.uniform(12, 25)
    inside = [(1, length), (1, 2), (bore, 1), (bore, 0)]
    return turned([(0.8, 0), (3.5, 2), (3.5, 5), (3, 5), (3, length), *inside], sides)


def dome(rng: Random, sides: int, change: int) -> Manifold:
    radius, wall = rng.uniform(15, 60), rng.uniform(2, 4) * grown(rng, change) ** 2
    shell = Manifold.sphere(radius, sides) - Manifold.sphere(radius - wall, sides)
    return shell.trim_by_plane((0, 0, 1), 0)


TUNED = (rod, tube, sheet, bent_sheet, ridged_rod, drilled_plate, panel, washer, angle, bolt)
HELD_OUT = (
    *(channel, standoff, gear, perforated, enclosure),
    *(pulley, keyed_shaft, heat_sink, nozzle, dome),
)


class Trial(NamedTuple):
    """A part, and in other poses and with other facets: itself, and its near miss."""

    part: Shape
    export: Shape
    near_miss: Shape


def trials(family: Family, count: int, seed: int) -> Iterator[Trial]:
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        own, other = rng.choice([24, 32, 48, 64, 90], 2).tolist()
        yield Trial(
            *(
                exported(family(np.random.default_rng([seed, index, 1]), sides, change), rng)
                for sides, change in ((own, 0), (other, 0), (other, 1))
            )
        )


def exported(solid: Manifold, rng: Random) -> Shape:
    """In a random pose, and rounded as an STL file is."""
    mesh = solid.to_mesh64()
    points = mesh.vert_properties[:, :3] @ Rotation.random(rng=rng).as_matrix()
    points = (points + rng.normal(0, 200, 3)).astype(np.float32)
    return Shape.mesh(points, mesh.tri_verts.astype(np.int32), "stl")


def scanned(shape: Shape, seed: int) -> Shape:
    """5,000 points, with the noise of a good scanner: 0.05 mm."""
    points = measure(shape, 5000, range(seed, seed + 1))[1][0]
    return Shape.cloud(points + np.random.default_rng(seed).normal(0, 0.05, points.shape), "ply")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=25, help="parts of each family")
    parser.add_argument("--scans", type=int, default=5, help="how many of them are also scanned")
    parser.add_argument("--seed", type=int, default=1)
    options, passed = parser.parse_args(), True
    for name, families in (("tuned", TUNED), ("held out", HELD_OUT)):
        tallies: dict[str, Counter[str]] = {}
        for family in families:
            for index, trial in enumerate(trials(family, options.count, options.seed)):
                sources = {"export": trial.export, "near miss": trial.near_miss}
                if index < options.scans:
                    sources |= {f"scan of {kind}": scanned(s, index) for kind, s in sources.items()}
                target = Surface.of(trial.part)
                for kind, source in sources.items():
                    verdict = compare(Surface.of(source), target).verdict
                    tallies.setdefault(kind, Counter())[verdict] += 1
                    if (verdict in MATCHES) if "near miss" in kind else (verdict != "same"):
                        print(f"  {family.__name__} {index}, {kind}: {verdict}", flush=True)
        for kind, tally in tallies.items():
            print(f"{name}, {kind}: {dict(tally.most_common())}")
        passed &= not any(tallies["near miss"][verdict] for verdict in MATCHES)
        passed &= tallies["export"]["same"] >= 0.97 * tallies["export"].total()
    return passed


if __name__ == "__main__":
    sys.exit(not main())
