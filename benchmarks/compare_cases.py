"""Pairs of shapes with known answers, made from real parts by Open3D and Manifold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from pathlib import Path

import manifold3d
import numpy as np
import open3d
from scipy.spatial.transform import Rotation

from anypose.model.formats import read
from anypose.model.geometry.surface import sample_surface, triangle_areas
from anypose.model.shape import Shape

ALIGNED = 0.003  # of the diagonal
NOISE = 0.001
# Two meshes closer than the first are the same, and farther than the second are not.
SURELY_SAME, SURELY_DIFFERENT = 0.001, 0.006
AXIS_MAPS = np.array(
    [np.eye(3)[list(p)] * s for p in permutations(range(3)) for s in product((1, -1), repeat=3)]
)


class Part:
    def __init__(self, name: str, points: np.ndarray, faces: np.ndarray) -> None:
        self.name, self.shape = name, Shape.mesh(points, faces, "stl")
        self.diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))

    @classmethod
    def read(cls, path: Path) -> Part:
        shape = read(path.read_bytes(), name=path.name)
        points, indices = np.unique(shape.points, axis=0, return_inverse=True)
        return cls(path.name, points, indices[shape.faces])

    @cached_property
    def scene(self) -> open3d.t.geometry.RaycastingScene:
        scene = open3d.t.geometry.RaycastingScene(nthreads=1)
        scene.add_triangles(self.shape.points.astype("f4"), self.shape.faces.astype("u4"))
        return scene

    @cached_property
    def probes(self) -> np.ndarray:
        return self.sample(3000, 0)

    @cached_property
    def frames(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Origins and axes in which two copies of a part are likely to agree."""
        points = self.sample(200_000, 1)
        frames = []
        for axes in (np.eye(3), np.linalg.eigh(np.cov(points.T)).eigenvectors):
            along = self.shape.points @ axes
            frames.append((axes @ (along.min(axis=0) + along.max(axis=0)) / 2, axes))
        return frames

    def sample(self, count: int, seed: int) -> np.ndarray:
        points, faces = self.shape.points, self.shape.faces
        return sample_surface(points, faces, triangle_areas(points, faces), count, seed)

    def farthest(self, points: np.ndarray) -> float:
        distances = self.scene.compute_distance(points.astype("f4"), nthreads=1).numpy()
        return float(distances.max()) / self.diagonal

    def gap(self, other: Part, mirrored: bool) -> float:
        """The least Hausdorff distance over the 24 ways to lay one's axes on the other's."""
        least = np.inf
        for (mine, my_axes), (theirs, their_axes) in zip(self.frames, other.frames, strict=True):
            turns = my_axes @ AXIS_MAPS @ their_axes.T
            for turn in turns[(np.linalg.det(turns) < 0) == mirrored]:
                there = (self.probes - mine) @ turn + theirs
                if other.farthest(there[:50]) < min(least, 0.05):
                    back = (other.probes - theirs) @ turn.T + mine
                    least = min(least, max(other.farthest(there), self.farthest(back)))
        return least


@dataclass
class Case:
    source: Shape
    target: Shape
    verdict: str
    part: Part
    placing: np.ndarray | None  # (4, 4) that took the part to the source, if it was made from it
    allow_scale: bool = False

    def is_aligned(self, transform: np.ndarray) -> bool:
        """Every point of the part comes back to its place, or to the surface if it is symmetric."""
        if self.placing is None:
            return True
        probes = self.part.probes
        back = moved(probes, transform @ self.placing)
        shift = np.linalg.norm(back - probes, axis=1).max() / self.part.diagonal
        return shift <= ALIGNED or self.part.farthest(back) <= ALIGNED


def moved(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return points @ pose[:3, :3].T + pose[:3, 3]


def posed(
    part: Part,
    rng: np.random.Generator,
    verdict: str,
    points: np.ndarray,
    faces: np.ndarray | tuple = (),
    stretch: tuple[float, float, float] = (1, 1, 1),
) -> Case:
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(rng=rng).as_matrix() * stretch
    pose[:3, 3] = rng.normal(size=3) * part.diagonal
    source = Shape.mesh(moved(points, pose), rng.permutation(faces), "ply")
    return Case(source, part.shape, verdict, part, pose)


def remeshed(part: Part, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Subdivided, and then decimated to between 0.5 and 2 times its first count of faces."""
    vectors = open3d.utility
    mesh = open3d.geometry.TriangleMesh(
        vectors.Vector3dVector(part.shape.points), vectors.Vector3iVector(part.shape.faces)
    )
    for share in (rng.uniform(0.5, 2), 2, 4):  # more, where decimating ruins the part
        fewer = mesh.subdivide_midpoint(1).simplify_quadric_decimation(
            int(share * len(part.shape.faces))
        )
        new = Part(part.name, np.array(fewer.vertices), np.array(fewer.triangles))
        if max(part.farthest(new.probes), new.farthest(part.probes)) <= ALIGNED:
            break
    return new.shape.points, new.shape.faces


def scanned(part: Part, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(0, NOISE * part.diagonal, (5000, 3))
    return part.sample(5000, rng.integers(2**31)) + noise


def copy(part: Part, rng: np.random.Generator, _: list[Part]) -> Case:
    return posed(part, rng, "same", *remeshed(part, rng))


def scan(part: Part, rng: np.random.Generator, _: list[Part]) -> Case:
    return posed(part, rng, "same", scanned(part, rng))


def two_scans(part: Part, rng: np.random.Generator, parts: list[Part]) -> Case:
    case = scan(part, rng, parts)
    case.target = Shape.cloud(scanned(part, rng), "ply")
    return case


def mirror(part: Part, rng: np.random.Generator, _: list[Part]) -> Case | None:
    gap = part.gap(part, mirrored=True)
    if SURELY_SAME < gap < SURELY_DIFFERENT:
        return None
    verdict = "same" if gap <= SURELY_SAME else "mirrored"
    return posed(part, rng, verdict, *remeshed(part, rng), stretch=(-1, 1, 1))


def scaled(part: Part, rng: np.random.Generator, _: list[Part]) -> Case:
    """Half are in other units, and half of any size, with `allow_scale`."""
    free = bool(rng.integers(2))
    factor = (rng.uniform(1.05, 4) if free else 25.4) ** rng.choice([-1, 1])
    case = posed(part, rng, "scaled", *remeshed(part, rng), stretch=(factor,) * 3)
    case.allow_scale = free
    return case


def hole_moved(part: Part, rng: np.random.Generator, _: list[Part]) -> Case | None:
    """A hole, 3% to 8% of the diagonal across, is drilled in two places 1 to 4 radii apart."""
    solid = manifold3d.Manifold(
        manifold3d.Mesh(part.shape.points.astype("f4"), part.shape.faces.astype("u4"))
    )
    for _attempt in range(0 if solid.is_empty() else 10):
        place, radius = rng.choice(part.probes), rng.uniform(0.015, 0.04) * part.diagonal
        hit = part.scene.compute_closest_points(place[None].astype("f4"), nthreads=1)
        turn = Rotation.align_vectors(hit["primitive_normals"].numpy(), [[0, 0, 1]])[0].as_matrix()
        drill = manifold3d.Manifold.cylinder(2 * part.diagonal, radius, radius, 32, True)
        step = turn @ [*np.sin(rng.uniform(0, 7) + np.array([0, np.pi / 2])), 0]
        places = place, place + step * radius * rng.uniform(1, 4)
        cuts = [solid - drill.transform(np.column_stack([turn, at])) for at in places]
        meshes = [cut.to_mesh() for cut in cuts]
        first, second = (Part(part.name, m.vert_properties[:, :3], m.tri_verts) for m in meshes)
        if max(cut.volume() for cut in cuts) < 0.999 * solid.volume() and (
            min(first.gap(second, False), first.gap(second, True)) > SURELY_DIFFERENT
        ):
            case = posed(part, rng, "different", second.shape.points, second.shape.faces)
            case.target = first.shape
            return case
    return None


def scan_of_moved_hole(part: Part, rng: np.random.Generator, parts: list[Part]) -> Case | None:
    if case := hole_moved(part, rng, parts):
        drilled = Part(part.name, case.source.points, case.source.faces)
        drilled.diagonal = part.diagonal
        case.source = Shape.cloud(scanned(drilled, rng), "ply")
    return case


def other_part(part: Part, rng: np.random.Generator, parts: list[Part]) -> Case | None:
    others = [other for other in parts if other is not part]
    return _against(part, others[rng.integers(len(others))], rng)


def nearest_part(part: Part, rng: np.random.Generator, parts: list[Part]) -> Case | None:
    """One of the three most like it in extent: mostly a revision or its other hand."""
    return _against(part, most_alike(part, parts)[rng.integers(3)], rng)


def most_alike(part: Part, parts: list[Part]) -> list[Part]:
    def extent(of: Part) -> np.ndarray:
        return np.sort(np.ptp(of.shape.points, axis=0))

    others = (other for other in parts if other is not part)
    return sorted(others, key=lambda other: np.abs(extent(other) - extent(part)).sum())


def _against(part: Part, other: Part, rng: np.random.Generator) -> Case | None:
    verdict = "different"
    for mirrored, name in ((False, "same"), (True, "mirrored")):
        if (gap := part.gap(other, mirrored)) < SURELY_DIFFERENT:
            if gap > SURELY_SAME:
                return None
            verdict = name
            break
    case = posed(part, rng, verdict, part.shape.points, part.shape.faces)
    case.target, case.placing = other.shape, None
    return case


def depth_view(part: Part, rng: np.random.Generator, _: list[Part]) -> Case:
    """What a pinhole camera of 160 x 160 pixels sees from a random side, with noise in depth."""
    turn = Rotation.random(rng=rng).as_matrix()
    eye = part.frames[0][0] - 2 * part.diagonal * turn[:, 2]
    x, y = np.meshgrid(*[np.linspace(-0.26, 0.26, 160)] * 2)
    rays = np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)]) @ turn.T
    cast = np.hstack([np.broadcast_to(eye, rays.shape), rays]).astype("f4")
    depths = part.scene.cast_rays(cast, nthreads=1)["t_hit"].numpy()
    depths = depths + rng.normal(0, NOISE * part.diagonal, len(depths))
    seen = np.isfinite(depths)
    return posed(part, rng, "partial", eye + rays[seen] * depths[seen, None])


Maker = Callable[[Part, np.random.Generator, list[Part]], Case | None]
KINDS: dict[str, Maker] = {
    make.__name__: make
    for make in (
        *(copy, scan, mirror, scaled, hole_moved, other_part, nearest_part, depth_view),
        *(scan_of_moved_hole, two_scans),
    )
}


def cases(kind: str, chosen: list[Part], parts: list[Part], seed: int) -> Iterator[Case]:
    for part in chosen:
        rng = np.random.default_rng([seed, parts.index(part), list(KINDS).index(kind)])
        if case := KINDS[kind](part, rng, parts):
            yield case
