"""Flattening a graph of placed meshes into one shape with its components, for glTF and 3MF."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Final, Self

import numpy as np
from numpy.typing import NDArray

from ..instancing import Instances, Mesh
from ..limits import Limits
from ..shape import Component, Shape, Unit
from .faults import damaged
from .polygons import Indices

Matrices = NDArray[np.float64]  # (k, 4, 4), acting on column vectors
Geometry = tuple[NDArray[np.floating], Indices]
NO_FACES = np.empty((0, 3), np.int32)
IDENTITY = np.eye(4)[None]
_PLAIN: Final = ("C", "A", "W")  # as compiled loops take their arrays
_NODES_PER_INSTANCE = 16  # so that long chains of groups count too


@dataclass(eq=False)
class Primitive:
    """Points or triangles whose counts are known before they are loaded."""

    points: int
    faces: int
    load: Callable[[], Geometry]

    @classmethod
    def of(cls, points: NDArray[np.floating], faces: Indices) -> Self:
        return cls(len(points), len(faces), lambda: (points, faces))

    @cached_property
    def geometry(self) -> Mesh:
        points, faces = self.load()
        # Once primitives are joined, a stray index would land in a neighbour.
        if faces.size and not 0 <= faces.min() <= faces.max() < len(points):
            raise damaged(f"A face uses a vertex that is not among its mesh's {len(points):,}")
        faces = faces.view(np.int32) if faces.dtype == np.uint32 else faces
        return np.require(points, np.float64, _PLAIN), np.require(faces, np.int32, _PLAIN)


@dataclass(eq=False)
class Node:
    """Its primitives together are one component, which bears the nearest name at or above it."""

    primitives: list[Primitive] = field(default_factory=list)
    children: list[tuple[Hashable, Matrices]] = field(default_factory=list)
    name: str = ""
    in_place: bool = False  # its primitives are in the scene's coordinates already


def flatten(
    root: Node, nodes: Callable[[Hashable], Node], format: str, unit: Unit, limits: Limits
) -> Shape:
    """Join all that is placed, in the order of the file. Beside triangles, points are left out."""
    graph = _reachable(root, nodes, limits)
    meshes_only = any(each.faces for node in graph.values() for each in node.primitives)
    for node in graph.values():
        node.primitives = [each for each in node.primitives if each.faces or not meshes_only]
    _prune_and_count(graph, limits)
    primitives: dict[Primitive, int] = {}
    order, poses = [np.empty(0, np.intp)], [IDENTITY[:0]]
    components: dict[tuple[str, tuple[Primitive, ...]], list[Matrices]] = {}
    for name, node, at in _placed(graph):
        components.setdefault((name, tuple(node.primitives)), []).append(at)
        for each in node.primitives:
            order.append(np.full(len(at), primitives.setdefault(each, len(primitives))))
            poses.append(at)
    loaded = [each for members in {members for _, members in components} for each in members]
    limits.check("points", sum(each.points for each in loaded))
    limits.check("faces", sum(each.faces for each in loaded))
    meshes = [each.geometry for each in primitives]
    instances = Instances(meshes, np.concatenate(order), np.concatenate(poses), limits)
    joined = cache(_joined)
    stated = [
        Component(name, *joined(members), np.concatenate(at))
        for (name, members), at in components.items()
        if meshes_only
    ]
    return instances.shape(format, unit, tuple(stated))


def named_runs(shape: Shape, names: dict[int, str], limits: Limits) -> tuple[Component, ...]:
    """Groups that share a mesh's points, from their names by the first face of each."""
    if shape.faces is None or not 0 < len(names) <= limits.max_instances:
        return ()
    names = {0: ""} | names
    runs = zip(names.values(), np.split(shape.faces, list(names)[1:]), strict=True)
    return tuple(
        Component(name, shape.points, faces, IDENTITY) for name, faces in runs if len(faces)
    )


def _joined(primitives: tuple[Primitive, ...]) -> Mesh:
    points, faces = zip(*(each.geometry for each in primitives), strict=True)
    if len(primitives) == 1:
        return points[0], faces[0]
    starts = np.cumsum([0, *map(len, points)], dtype=np.int32)
    return np.concatenate(points), np.concatenate(list(map(np.add, faces, starts, strict=False)))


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
    """Cut off the branches that hold nothing, and check the limits before anything is loaded."""
    sorter = TopologicalSorter({key: [c for c, _ in node.children] for key, node in graph.items()})
    try:
        order = list(sorter.static_order())
    except CycleError as error:
        raise damaged("An object of the scene contains itself") from error
    totals: dict[Hashable, tuple[int, int]] = {}
    for key in order:
        node = graph[key]
        node.children = [child for child in node.children if totals[child[0]][0]]
        instances, visits = len(node.primitives), 1
        for child, poses in node.children:
            instances += len(poses) * totals[child][0]
            visits += len(poses) * totals[child][1]
        limits.check("instances", max(instances, visits // _NODES_PER_INSTANCE))
        totals[key] = instances, visits


def _placed(graph: dict[Hashable, Node]) -> Iterator[tuple[str, Node, Matrices]]:
    stack = [("", graph[None], IDENTITY)]
    while stack:
        name, node, poses = stack.pop()
        name = node.name or name
        if node.primitives and len(poses):
            yield name, node, IDENTITY if node.in_place else poses
        for key, local in reversed(node.children):
            moved = poses if local is IDENTITY else (poses[:, None] @ local).reshape(-1, 4, 4)
            stack.append((name, graph[key], moved))
