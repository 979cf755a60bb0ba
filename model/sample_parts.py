"""Generated machine parts to try, in millimetres: a bracket, its variants, and an assembly."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from .geometry.kernel import Doubles
from .geometry.surface import sample_surface, triangle_areas
from .samples import box, revolved, sheet
from .shape import Shape

_Profile = list[tuple[float, float]]  # of radius and height

_ANGLES = np.linspace(0, 2 * np.pi, 49) - np.pi / 4
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SQUARE = _CIRCLE / np.abs(_CIRCLE).max(axis=1, keepdims=True)
_NEIGHBOURS = (1, 0), (0, 1), (-1, 0), (0, -1)  # in the order of the square's sides

# The bracket is a grid of columns: a wall, a rib, and a foot that lacks one corner.
_XS, _YS = (0, 8, 34, 60, 86), (0, 26, 32, 58)
_HEIGHTS = np.array([[44, 44, 44], [8, 24, 8], [8, 8, 8], [8, 0, 0]])
_HOLE: _Profile = [(4.5, 8), (4.5, 0)]
_FEATURES: dict[tuple[int, int], _Profile] = {
    (1, 2): _HOLE,
    (3, 0): _HOLE,
    (2, 2): [(10, 8), (10, 17), (9, 18), (5, 18), (5, 0)],
}
# The revision has a taller boss and a new pocket.
_REVISED: dict[tuple[int, int], _Profile] = {
    **_FEATURES,
    (2, 2): [(10, 8), (10, 20), (9, 21), (5, 21), (5, 0)],
    (2, 0): [(8, 8), (8, 6), (0, 6), (0, 0)],
}
_POSE = Rotation.from_rotvec([0.9, -0.5, 1.7])


def bracket() -> Shape:
    return _mesh(_columns(_FEATURES))


def revised_bracket() -> Shape:
    return _elsewhere(_mesh(_columns(_REVISED)))


def mirrored_bracket() -> Shape:
    return _elsewhere(_mesh(_columns(_FEATURES)[:, ::-1] * [1, -1, 1]))


def scanned_bracket() -> Shape:
    """A cloud with a bump of 1.2 mm on the wall, and a dent of 0.8 mm in the foot."""
    mesh = bracket()
    assert mesh.faces is not None
    areas = triangle_areas(mesh.points, mesh.faces)
    points = sample_surface(mesh.points, mesh.faces, areas, 30_000)
    for centre, push in (((8, 14, 29), (1.2, 0, 0)), ((47, 13, 8), (0, 0, -0.8))):
        near = np.exp(-(np.square(points - centre).sum(axis=1) / 60))
        on_that_side = np.abs((points - centre) @ push) < 1e-6
        points = points + np.outer(near * on_that_side, push)
    noise = np.random.default_rng(0).normal(0, 0.02, points.shape)
    return _elsewhere(Shape.cloud(points + noise, "ply", "mm"))


def bolt() -> Shape:
    head = revolved((4, 0), (6.5, 0), (6.5, 7), (5.7, 8), (3, 8), (3, 3), (0, 3))
    return _mesh(np.concatenate([revolved((0, -18), (3.2, -18), (4, -17), (4, 0)), head]))


def assembly_glb() -> bytes:
    """Two brackets that are bolted to a plate. glTF is in metres, with y up."""
    import trimesh

    right, left = (_placed(25, -29, 0), _placed(-25, 29, 0, degrees=180))
    holes = [(side, x, y) for side in (right, left) for x, y in ((21, 45), (73, 13))]
    washer = revolved((4.3, 0), (8.5, 0), (8.5, 1.6), (4.3, 1.6), (4.3, 0))
    pin = revolved((0, 0), (5, 0), (5, 38), (3.5, 40), (0, 40))
    components = {
        "base plate": (_mesh(box((-120, -42, -12), (120, 42, 0))), [np.eye(4)]),
        "bracket": (bracket(), [right, left]),
        "bolt M8": (bolt(), [side @ _placed(x, y, 9.6) for side, x, y in holes]),
        "washer": (_mesh(washer), [side @ _placed(x, y, 8) for side, x, y in holes]),
        "pin": (_mesh(pin), [side @ _placed(47, 45, 0) for side in (right, left)]),
    }
    scene, y_up = trimesh.Scene(), np.eye(4)[[0, 2, 1, 3]] * [1, -1, 1, 1]
    for name, (mesh, placements) in components.items():
        scene.geometry[name] = trimesh.Trimesh(mesh.points / 1000, mesh.faces)
        for number, placement in enumerate(placements):
            matrix = y_up @ placement
            matrix[:3, 3] /= 1000
            node = f"{name} {number + 1}" if number else name
            scene.graph.update(node, matrix=matrix, geometry=name)
    return trimesh.exchange.gltf.export_glb(scene)


def _columns(features: dict[tuple[int, int], _Profile]) -> Doubles:
    """The quadrilaterals of one closed surface. A feature is revolved about its column's middle."""
    levels, around, quads = np.unique(_HEIGHTS), np.pad(_HEIGHTS, 1), []
    for i, j in np.argwhere(_HEIGHTS).tolist():
        low, high = np.array([(_XS[i], _YS[j]), (_XS[i + 1], _YS[j + 1])])
        centre, height = (low + high) / 2, _HEIGHTS[i, j]
        edge = centre + _SQUARE * (high - low) / 2
        profile = features.get((i, j), [(0, height), (0, 0)])
        rings = [(edge, height), *((centre + r * _CIRCLE, z) for r, z in profile), (edge, 0)]
        quads.append(_joined(rings))
        for side, (di, dj) in enumerate(_NEIGHBOURS):
            line, beside = edge[12 * side : 12 * side + 13], around[i + di + 1, j + dj + 1]
            bare = levels[(levels >= beside) & (levels <= height)]
            quads += [_joined([(line, z) for z in pair]) for pair in pairwise(bare)]
    return np.concatenate(quads).round(9)


def _joined(lines: list[tuple[Doubles, float]]) -> Doubles:
    return sheet(np.array([np.insert(line, 2, z, axis=1) for line, z in lines]))


def _mesh(quads: Doubles) -> Shape:
    points = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(float)
    faces = np.arange(len(points), dtype=np.int32).reshape(-1, 3)
    return Shape.mesh(points, faces[triangle_areas(points, faces) > 1e-9], "stl", "mm")


def _elsewhere(shape: Shape) -> Shape:
    return replace(shape, points=shape.points @ _POSE.as_matrix().T + [120, -40, 75])


def _placed(x: float, y: float, z: float, degrees: float = 0) -> Doubles:
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = x, y, z
    return matrix
