"""Flattening a graph of placed parts into one shape, for glTF and 3MF."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from ..limits import Limits
from ..shape import Shape, Unit
from .faults import damaged
from .polygons import Indices

Matrices = NDArray[np.float64]  # (k, 4, 4), acting on column vectors
Geometry = tuple[NDArray[np.floating], Indices]
NO_FACES = np.empty((0, 3), np.int32)
IDENTITY = np.eye(4)[None]
_NODES_PER_INSTANCE = 16  # so that long chains of groups count too


@dataclass
class Part:
    """Points or triangles whose counts are known before they are loaded."""

    points: int
    faces: int
    load: Callable[[], Geometry]

    @cached_property
    def geometry(self) -> Geometry:
        points, faces = self.load()
        # Once parts are joined, a stray index would land in a neighbour.
        if faces.size and not 0 <= faces.min() <= faces.max() < len(points):
            raise damaged(f"A face uses a vertex that is not among its mesh's {len(points):,}")
        return points, faces


@dataclass
class Node:
    parts: list[Part] = field(default_factory=list)
    children: list[tuple[Hashable, Matrices]] = field(default_factory=list)


def flatten(
    root: Node, nodes: Callable[[Hashable], Node], format: str, unit: Unit, limits: Limits
) -> Shape:
    """Join every placed part, in the order of the file. Beside triangles, points are left out."""
    graph = _reachable(root, nodes, limits)
    meshes_only = any(part.faces for node in graph.values() for part in node.parts)
    for node in graph.values():
        node.parts = [part for part in node.parts if part.faces or not meshes_only]
    _prune_and_count(graph, limits)

    placed = list(_placed(graph))
    point_count = sum(len(part.geometry[0]) * len(poses) for part, poses in placed)
    face_count = sum(len(part.geometry[1]) * len(poses) for part, poses in placed)
    limits.check("points", point_count)  # again, since compressed parts may belie their counts
    limits.check("faces", face_count)
    points, faces = np.empty((point_count, 3)), np.empty((face_count, 3), np.int32)
    point_at = face_at = 0
    for part, poses in placed:
        own_points, own_faces = part.geometry
        for pose in poses:
            moved = points[point_at : point_at + len(own_points)]
            mirrored = False
            if (pose == IDENTITY).all():
                moved[:] = own_points
            else:
                np.matmul(own_points, pose[:3, :3].T, out=moved)
                moved += pose[:3, 3]
                mirrored = np.linalg.det(pose[:3, :3]) < 0
            joined = faces[face_at : face_at + len(own_faces)]
            joined[:] = own_faces[:, ::-1] if mirrored else own_faces
            joined += point_at
            point_at, face_at = point_at + len(moved), face_at + len(joined)
    return Shape.mesh(points, faces, format, unit)


def _reachable(
    root: Node, nodes: Callable[[Hashable], Node], limits: Limits
) -> dict[Hashable, Node]:
    """The nodes by their keys, the root's being None."""
    graph: dict[Hashable, Node] = {None: root}
    waiting = [root]
    while waiting:
        for key, poses in waiting.pop().children:
            limits.check("instances", len(poses))
            if key not in graph:
                graph[key] = nodes(key)
                waiting.append(graph[key])
    return graph


def _prune_and_count(graph: dict[Hashable, Node], limits: Limits) -> None:
    """Cut off the branches that hold nothing, and check the limits before any part is copied."""
    sorter = TopologicalSorter({key: [c for c, _ in node.children] for key, node in graph.items()})
    try:
        order = list(sorter.static_order())
    except CycleError as error:
        raise damaged("An object of the scene contains itself") from error
    totals: dict[Hashable, list[int]] = {}
    for key in order:
        node = graph[key]
        node.children = [child for child in node.children if totals[child[0]][0]]
        parts = node.parts
        total = [len(parts), sum(p.points for p in parts), sum(p.faces for p in parts), 1]
        for child, poses in node.children:
            total = [own + len(poses) * n for own, n in zip(total, totals[child], strict=True)]
        instances, points, faces, visits = total
        limits.check("instances", max(instances, visits // _NODES_PER_INSTANCE))
        limits.check("points", points)
        limits.check("faces", faces)
        totals[key] = total


def _placed(graph: dict[Hashable, Node]) -> Iterator[tuple[Part, Matrices]]:
    stack = [(graph[None], IDENTITY)]
    while stack:
        node, poses = stack.pop()
        yield from ((part, poses) for part in node.parts)
        for key, local in reversed(node.children):
            stack.append((graph[key], (poses[:, None] @ local).reshape(-1, 4, 4)))


def rotations(quaternions: NDArray[np.float64]) -> NDArray[np.float64]:
    """(k, 3, 3) matrices from (k, 4) quaternions as x, y, z, w. All zeros turn nothing."""
    lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)
    unit = quaternions / np.where(lengths > 0, lengths, 1)
    cross = np.cross(np.eye(3), unit[:, None, :3])
    return np.eye(3) + 2 * unit[:, 3, None, None] * cross + 2 * cross @ cross
