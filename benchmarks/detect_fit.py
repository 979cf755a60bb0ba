"""Fit the network that merges patches into objects, on simulated scenes alone.

python benchmarks/detect_fit.py [--scenes 700]
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from anypose.model.geometry.surface import sample_surface, triangle_areas
from anypose.model.matching.surfaces.vectors import moved
from anypose.model.scenes import splitting
from anypose.model.scenes.cues import Cues
from anypose.model.scenes.depth import look_at
from anypose.model.scenes.scan import prepare_scan
from anypose.model.shape import Shape

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulator import photograph, pile, simulate
from things import furniture, hollow, household, slab

FIRST_SEED = 10_000  # measures use lower ones


def scene(seed):
    """A cloud and its labels: a table top, a bin or a room, from one side or from all."""
    rng = np.random.default_rng(seed)
    kind, rows = seed % 20, rng.choice([240, 360, 480, 480])
    noise = rng.choice([0, 0.4, 0.7, 1, 1, 1.3])
    if kind < 10:
        layout = ["bin", "loose", "loose", *["touching"] * 3, *["stacked"] * 4][kind]
        frame = simulate(household(rng.integers(3, 17), seed), seed, layout, rows, noise)
    elif kind < 13:
        frame = close_up(household(rng.integers(2, 6), seed), rng, noise)
    else:
        meshes = (furniture if kind > 13 else household)(rng.integers(1, 8), seed)
        width = np.linalg.norm([np.ptp(mesh.points, axis=0) for mesh in meshes]) * 1.1
        layout = rng.choice(["apart", "loose", "touching"], p=[0.5, 0.3, 0.2])
        poses = list(pile(meshes, layout, width, rng, upright=True))
        if kind > 13:
            lay_tables(meshes, poses, rng)
        if kind < 16:
            return all_round(meshes, poses, rng)
        floor = slab((-3 * width, -3 * width, 0), (width, width, 0))
        eye = (0, -width * rng.uniform(0.7, 1.2), rng.uniform(1.2, 3))
        view = look_at(eye, (0, 0, 0.4))
        frame = photograph(meshes, poses, [floor], view, rng, rows, noise * rng.uniform(0.5, 2))
    if rng.random() < 0.08:
        return Shape.cloud(frame.points + rng.normal(0, 3, 3), "npy"), frame.labels
    return replace(Shape.cloud(frame.points, "npy"), viewpoint=np.zeros(3)), frame.labels


def close_up(meshes, rng, noise):
    """A few things, stacked or before each other, and often square to the camera."""
    poses = pile(meshes, rng.choice(["loose", "stacked", "stacked"]), 0.45, rng)
    sides = poses[0, :2, :3].T
    way = max(sides, key=np.linalg.norm) if rng.random() < 0.5 else rng.normal(size=2)
    eye = [*way / np.linalg.norm(way) * rng.uniform(0.45, 0.8), rng.uniform(0.35, 0.7)]
    table = slab((-0.6, -0.6, 0), (0.6, 0.6, 0))
    return photograph(meshes, poses, [table], look_at(eye, (0, 0, 0.08)), rng, 480, noise)


def screened(seed):
    """Something wide or hollow behind something tall, which hides its middle."""
    rng, things = np.random.default_rng(seed), household(8, seed)
    things.sort(key=lambda mesh: np.ptp(mesh.points[:, 2]) / np.ptp(mesh.points[:, 0]))
    wide = things[rng.integers(3)] if seed % 3 else hollow(rng)
    meshes, poses, y = [wide, things[-1], things[4]], np.tile(np.eye(4), (3, 1, 1)), 0
    for mesh, pose, x in zip(meshes, poses, [0, rng.normal(0, 0.012), 0.25], strict=True):
        pose[:3, :3] = Rotation.from_euler("z", rng.normal(0, 0.2)).as_matrix()
        points = moved(mesh.points, pose)
        low, high = points.min(axis=0), points.max(axis=0)
        pose[:3, 3] = x - (low[0] + high[0]) / 2, y - high[1], -low[2]
        y = 0 if y else low[1] - high[1] - rng.uniform(0, 0.04)
    eye = (rng.normal(0, 0.03) if seed % 3 else 0.5, -rng.uniform(0.55, 0.9), rng.uniform(0.3, 0.7))
    table, view = slab((-0.6, -0.6, 0), (0.6, 0.6, 0)), look_at(eye, (0, -0.1, 0.05))
    frame = photograph(meshes, poses, [table], view, rng, 480, rng.uniform(0.5, 1.3))
    return replace(Shape.cloud(frame.points, "npy"), viewpoint=np.zeros(3)), frame.labels


def lay_tables(meshes, poses, rng):
    """Stand a few things on each piece of furniture that has a wide, flat top."""
    for mesh, pose in list(zip(meshes, poses, strict=True)):
        points = moved(mesh.points, pose)
        top = points[points[:, 2] > points[:, 2].max() - 1e-6]
        if np.linalg.eigvalsh(np.cov(top[:, :2].T, bias=True))[0] < 0.03:
            continue
        things = household(rng.integers(1, 5), rng.integers(1 << 30))
        things = [replace(thing, points=thing.points * rng.uniform(1, 1.8)) for thing in things]
        for thing, own in zip(things, pile(things, "apart", 1, rng), strict=True):
            own[:3, 3] += top.mean(axis=0)
            meshes.append(thing)
            poses.append(own)


def all_round(meshes, poses, rng):
    """Points drawn on every surface, as in a scan merged from many views."""
    meshes = [replace(m, points=moved(m.points, p)) for m, p in zip(meshes, poses, strict=True)]
    reach = 1.3 * max(np.abs(mesh.points[:, :2]).max() for mesh in meshes)
    meshes.append(slab((-reach, -reach, 0), (reach, reach, 0)))
    areas = [triangle_areas(mesh.points, mesh.faces) for mesh in meshes]
    areas[-1] /= 2  # its two sides coincide
    density = 10 ** rng.uniform(4.2, 5.2) / sum(area.sum() for area in areas)
    clouds = [
        sample_surface(mesh.points, mesh.faces, area, int(density * area.sum() * thinning))
        for mesh, area, thinning in zip(meshes, areas, rng.uniform(0.5, 2, 99), strict=False)
    ]
    labels = np.repeat([*range(len(meshes) - 1), -1], [len(cloud) for cloud in clouds])
    noise = rng.normal(0, rng.uniform(0, 0.3) / density**0.5, (len(labels), 3))
    return Shape.cloud(np.concatenate(clouds) + noise, "npy"), labels


def lesson(make, seed):
    """A scene's cues, and how many points of each true object each patch holds."""
    shape, labels = make(seed)
    if seed % 13 == 0:  # a crop, with nothing to stand on
        own = labels == np.bincount(labels[labels >= 0]).argmax() if seed % 2 else labels >= 0
        shape, labels = replace(shape, points=shape.points[own]), labels[own]
    scan = prepare_scan(shape)
    rows = splitting.foreground(scan)
    if len(rows) < 100:
        return None
    cues, patches = Cues(scan, rows), np.full(len(scan.points), -1)
    patches[rows] = cues.patches
    truth = np.zeros((len(cues.totals) + 1, labels.max() + 2))
    np.add.at(truth, (patches[scan.owner], labels), 1)
    return cues, truth[:-1]


def examples(lessons, layers, rng):
    """Cues, answer and weight of each pair met in merging by `layers`, or by the truth."""
    found = []
    for cues, truth in lessons:

        def judge(groups, a, b, table, cues=cues, truth=truth):
            held = np.zeros((groups.max() + 1, truth.shape[1]))
            np.add.at(held, groups, truth)
            owner, size = held.argmax(axis=1), np.bincount(groups, cues.totals[:, 0])
            same, weight = owner[a] == owner[b], np.minimum(size[b] / 100, 4) ** 0.7
            weight *= ~same | (owner[a] < truth.shape[1] - 1)  # background is no one thing
            kept = rng.random(len(a)) < weight
            rows = np.column_stack([table, same, np.maximum(weight, 1)])
            found.append(rows[kept].astype(np.float32))
            if layers:
                return splitting.chances(layers, table)
            return same * rng.uniform(0.3, 1.05, len(a))

        splitting.merge(cues, judge)
    return np.concatenate(found)


def fit(rows, steps):
    torch.manual_seed(0)
    table, same, weight = torch.from_numpy(rows).split([rows.shape[1] - 2, 1, 1], dim=1)
    mean, spread = table.mean(0), table.std(0) + 1e-3
    table = (table - mean) / spread
    linear = [torch.nn.Linear(*sizes) for sizes in ((len(mean), 96), (96, 48), (48, 1))]
    network = torch.nn.Sequential(linear[0], torch.nn.ReLU(), linear[1], torch.nn.ReLU(), linear[2])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.15, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps)
    for batch in torch.randint(len(table), (steps, 512)):
        logits = network(table[batch] + 0.15 * torch.randn(len(batch), len(mean)))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, same[batch], weight[batch]
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        linear[0].weight /= spread
        linear[0].bias -= linear[0].weight @ mean
        return [torch.vstack([layer.weight.T, layer.bias]).numpy() for layer in linear]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=700)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().scenes)
    lessons = [lesson(scene, seed) for seed in seeds] + [lesson(screened, s) for s in seeds[::4]]
    lessons, rng = [*filter(None, lessons)], np.random.default_rng(0)
    # First the truth leads the merging. Then the network does, and meets its own mistakes.
    rows = examples(lessons[::3], None, rng)
    rows = np.concatenate([rows, examples(lessons, fit(rows, 1500), rng)])
    np.savez(splitting.WEIGHTS, *fit(rows, 14_000))


if __name__ == "__main__":
    main()
