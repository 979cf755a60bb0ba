"""Depth frames of meshes on a table, in a bin or in a room, with their right answers.

A mesh is a `Shape` in metres. Everything is seeded, and a frame takes a fraction of a second.
"""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from things import household as household
from things import slab

from anypose.model.matching.surfaces.vectors import moved
from anypose.model.samples import sample_mesh
from anypose.model.scenes.depth import Camera, look_at, render

_CELLS = 192  # along a side of the height map on which objects are piled


@dataclass(frozen=True)
class Frame:
    camera: Camera
    depth: np.ndarray  # (rows, columns) in metres, 0 for no reading
    label_image: np.ndarray  # an index into the meshes, -1 for background
    poses: np.ndarray  # (meshes, 4, 4), from each mesh to the camera
    visible: np.ndarray  # the share of each mesh's pixels that nothing hides

    @property
    def points(self):
        """(n, 3), the pixels that have a reading, seen from the origin."""
        return self.camera.points(self.depth)[self.depth > 0]

    @property
    def labels(self):
        """The label of each of `points`."""
        return self.label_image[self.depth > 0]

    def png(self):
        """In millimetres. `camera[:4]` are its intrinsics."""
        file = io.BytesIO()
        Image.fromarray(np.rint(self.depth * 1000).astype(np.uint16)).save(file, "png")
        return file.getvalue()


def simulate(meshes, seed=0, layout="touching", rows=480, noise=1.0):
    """Lay the meshes out and look at them. List a mesh several times for several copies.

    `layout` is "apart", "loose", "touching" or "stacked" on a table, or "bin", where the meshes
    are heaped in any rotation. `noise` scales the sensor's error, and 0 gives none.
    """
    rng = np.random.default_rng(seed)
    sizes = [np.linalg.norm(np.ptp(mesh.points, axis=0)) for mesh in meshes] or [0.2]
    width = max(np.linalg.norm(sizes) * (0.7 if layout == "bin" else 0.9), 1.2 * max(sizes))
    poses = pile(meshes, layout, width, rng)
    if layout == "bin":
        half, elevation = width / 2, rng.uniform(70, 88)
        fixtures = [slab((-3 * half, -3 * half, 0), (3 * half, 3 * half, 0))]
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            middle, reach = np.array([x, y]) * 1.02 * half, np.where([x, y], 0.02, 1.04) * half
            fixtures.append(slab((*(middle - reach), 0), (*(middle + reach), 0.6 * half)))
    else:
        elevation = rng.uniform(30, 60)
        fixtures = [slab((-1.5 * width, -1.5 * width, 0), (1.5 * width, 1.2 * width, 0))]
    away = Rotation.from_euler("xz", [-elevation, rng.uniform(-20, 20)], degrees=True)
    distance = width * rng.uniform(1.3, 1.6) * (1.3 if layout == "apart" else 1)
    tops = [moved(mesh.points, pose)[:, 2].max() for mesh, pose in zip(meshes, poses, strict=True)]
    middle = np.array([0, 0, max(tops, default=0) / 3])
    view = look_at(middle + away.apply([0, -distance - middle[2], 0]), middle)
    return photograph(meshes, poses, fixtures, view, rng, rows, noise)


def room(seed=0, rows=480, noise=0.3):
    """A table with a bottle on it, chairs and a lamp, before two walls: the names and the frame."""
    rng = np.random.default_rng(seed)
    names = ["table", "bottle", "chair", "chair", "lamp"]
    places = [(0, 0.5, 0), (0, 0.5, 0.75), (-1.3, -0.3, 0), (0.9, -0.7, 0), (1.6, 1.2, 0)]
    meshes, poses = [sample_mesh(name) for name in names], []
    for mesh, place in zip(meshes, places, strict=True):
        pose = _centred(mesh, Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)))
        pose[:3, 3] += np.add(place, [*rng.uniform(-0.1, 0.1, 2), 0])
        poses.append(pose)
    corner = np.array([2.3, 2, 0])
    fixtures = [slab(corner, corner + side) for side in ((-6, -6, 0), (-6, 0, 3), (0, -6, 3))]
    view = look_at((rng.uniform(-1.5, 0), -3, rng.uniform(1.5, 2.2)), (0.2, 0.3, 0.5))
    return names, photograph(meshes, poses, fixtures, view, rng, rows, noise)


def photograph(meshes, poses, fixtures, view, rng, rows=480, noise=1.0):
    """Posed meshes among fixtures, which are background. `view` takes the world to the camera."""
    camera = Camera.centred(rows, rows * 4 // 3)
    poses = view @ np.reshape(poses, (-1, 4, 4))
    depth = np.full((camera.rows, camera.columns), np.inf)
    labels, whole = np.full(depth.shape, -1), np.ones(len(meshes))
    placed = [*zip(meshes, poses, strict=True), *((mesh, view) for mesh in fixtures)]
    for index, (mesh, pose) in enumerate(placed):
        own, _ = render(moved(mesh.points, pose), mesh.faces, camera)
        nearer = own < depth
        depth[nearer], labels[nearer] = own[nearer], index if index < len(meshes) else -1
        whole[index : index + 1] = max(np.isfinite(own).sum(), 1)
    visible = np.bincount(labels[labels >= 0], minlength=len(meshes)) / whole
    depth[np.isinf(depth)] = 0
    if noise:
        depth = _sensed(depth, camera, rng, noise)
    return Frame(camera, depth, labels, poses, visible)


def overlap(found, true):
    """Of two labellings, with -1 for background: the overlap F, and each true object's own F."""
    table = np.zeros((found.max() + 2, true.max() + 2))
    np.add.at(table, (found + 1, true + 1), 1)
    ours, theirs, shared = table.sum(axis=1)[1:], table.sum(axis=0)[1:], table[1:, 1:]
    scores = 2 * shared / np.maximum(ours[:, None] + theirs, 1)
    rows, columns = linear_sum_assignment(scores, maximize=True)
    each = np.zeros(len(theirs))
    each[columns] = scores[rows, columns]
    return 2 * shared[rows, columns].sum() / max(ours.sum() + theirs.sum(), 1), each[theirs > 0]


def _sensed(depth, camera, rng, noise):
    """A structured-light sensor's faults. At its working distance, 1 m, it errs by 1.5 mm."""

    def smooth(pixels):
        field = ndimage.gaussian_filter(rng.standard_normal(depth.shape, np.float32), pixels)
        return field / field.std()

    seen = depth > 0
    working, scale = np.median(depth[seen]), camera.rows / 480
    jitter = np.indices(depth.shape) + 0.4 * min(noise, 1) * np.array([smooth(1), smooth(1)])
    ragged = ndimage.map_coordinates(depth, jitter, order=0, mode="nearest")
    depth = np.where(seen & (ragged > 0), ragged, np.where(seen, depth, 100 * working))
    near = [np.roll(depth, step, axis) for step in (-2, -1, 1, 2) for axis in (0, 1)]
    blurred = rng.choice([0.012, 0.012, 0.04]) * depth  # steps that a pixel mixes
    depth = np.mean([np.where(abs(d - depth) < blurred, d, depth) for d in near], axis=0)
    # Surfaces that the projector, to one side, does not light.
    lit = np.arange(camera.columns) - rng.uniform(0, 0.08) * camera.fx * working / depth
    seen &= lit < np.minimum.accumulate(lit[:, ::-1], axis=1)[:, ::-1] + 1
    slope = np.hypot(*np.gradient(depth)) * camera.fx / depth
    seen &= (slope < 6 * 1.3 ** smooth(1.5)) & (smooth(7 * scale) < 2.7)  # grazing rays, dark spots
    error = 0.0008 * smooth(1.2) + 0.0008 * smooth(12 * scale)
    step = 0.0028 * noise  # of disparity, which is what is measured
    disparity = np.rint((working / depth + noise * error) / step) * step
    return np.where(seen, working / np.maximum(disparity, step), 0)


def _centred(mesh, rotation):
    """The pose that turns a mesh and stands it on the origin."""
    points, pose = rotation.apply(mesh.points), np.eye(4)
    low, high = points.min(axis=0), points.max(axis=0)
    pose[:3, :3], pose[:3, 3] = rotation.as_matrix(), [*-(low + high)[:2] / 2, -low[2]]
    return pose


def _resting(mesh, rng):
    """A rotation that stands the mesh up, or lays it on a facet of its hull, likely a large one."""
    if rng.random() < 0.4:
        return Rotation.identity()
    hull = ConvexHull(mesh.points, qhull_options="QJ")
    a, b, c = mesh.points[hull.simplices.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    facet = rng.choice(len(areas), p=areas / areas.sum())
    down, _ = Rotation.align_vectors([[0, 0, -1]], [hull.equations[facet, :3]])
    return down


def _relief(points, faces, cell):
    """The heights of a mesh's underside and top, on a square of cells about the z axis."""
    half = int(np.abs(points[:, :2]).max() / cell) + 1
    far = 1e4 * half * cell
    camera = Camera(far / cell, far / cell, half, half, 2 * half + 1, 2 * half + 1)
    under, _ = render(points[:, [1, 0, 2]] + [0, 0, far], faces, camera)
    top, _ = render(points[:, [1, 0, 2]] * [1, 1, -1] + [0, 0, far], faces, camera)
    return under - far, far - top


def pile(meshes, layout, width, rng, upright=False):
    """Lower the meshes onto a height map, the largest first. Returns their poses."""
    cell = 3 * width / _CELLS
    heights, poses = np.zeros((2 * _CELLS, 2 * _CELLS)), np.empty((len(meshes), 4, 4))
    order = np.argsort([-np.ptp(mesh.points, axis=0).prod() for mesh in meshes], kind="stable")
    heading, disorder = rng.uniform(0, 360), rng.choice([6, 360, 360])
    for index in order:
        mesh = meshes[index]
        yaw = heading + 90 * rng.integers(4) + rng.normal(0, disorder)
        turn = Rotation.from_euler("z", yaw, degrees=True)
        if layout == "bin" and rng.random() < 0.6:
            turn = Rotation.random(rng=rng)
        pose = _centred(mesh, turn if upright else turn * _resting(mesh, rng))
        under, top = _relief(moved(mesh.points, pose), mesh.faces, cell)
        half = len(top) // 2
        if layout == "apart":
            under = ndimage.minimum_filter(np.pad(under, 4, constant_values=np.inf), 9)

        def beneath(place, half):
            x, y = place + _CELLS
            return heights[x - half : x + half + 1, y - half : y + half + 1]

        def lift(place, under=under):
            return max((beneath(place, len(under) // 2) - under).max(), 0)

        room = max(_CELLS // 6 - half, 0)
        places = rng.integers(-room, room + 1, (40, 2))
        if layout == "bin":
            place = min(places[:8], key=lift)
        else:
            # On another object only where its middle is borne, else slid in until it touches.
            borne = [p for p in places if cell < lift(p) < beneath(p, 2).min() + cell / 2]
            if layout == "stacked" and borne and rng.random() < 0.5:
                place = borne[0]
            else:
                angles = rng.uniform(0, 2 * np.pi, (2, 1, 1))
                rays = np.arange(_CELLS // 2)[:, None] * np.cos(angles - [0, np.pi / 2])
                free = [
                    next((p for p in ray if lift(p) < cell / 9), ray[-1])
                    for ray in rays.astype(int)
                ]
                place = min(free, key=np.linalg.norm)
                if layout == "loose":
                    place = next((p for p in places * 2 // 3 if lift(p) < cell / 9), place)
        pose[:3, 3] += [*(place * cell), lift(place)]
        np.maximum(beneath(place, half), top + lift(place), out=beneath(place, half))
        poses[index] = pose
    return poses
