"""Parts as (m, 3, 3) triangles, and assemblies of them."""

import numpy as np
from solids import circle, extruded
from writers import Gltf

PIN = extruded([circle(0, 0, 2, 12)], 0, 9)
_OUTLINE = np.array([[0, 0], [30, 0], [30, 8], [10, 8], [10, 20], [0, 20]])


def wedge(hole=2.0):
    """An L with a sloping top, which is not its own mirror image."""
    triangles = extruded([_OUTLINE, circle(24, 4, hole, 12)], 0, 4)
    triangles[..., 2] *= 1 + triangles[..., 0] / 30
    return triangles


def moved(triangles, matrix):
    triangles = triangles @ matrix[:3, :3].T + matrix[:3, 3]
    return triangles[:, ::-1] if np.linalg.det(matrix) < 0 else triangles


def scene(placements):
    """A glTF from rows of a name, triangles and a matrix. Rows of one name share a mesh."""
    file = Gltf(PIN[0])
    meshes = {name: triangles for name, triangles, _ in placements}
    positions = (file.accessor(each.reshape(-1, 3), "<f4") for each in meshes.values())
    file.tree["meshes"] = [
        {"name": name, "primitives": [{"attributes": {"POSITION": accessor}}]}
        for name, accessor in zip(meshes, positions, strict=True)
    ]
    file.tree["nodes"] = [
        {"mesh": list(meshes).index(name), "matrix": matrix.T.ravel().tolist()}
        for name, _, matrix in placements
    ]
    file.tree["scenes"] = [{"nodes": list(range(len(placements)))}]
    return file
