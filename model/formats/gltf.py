"""glTF 2, as GLB or as JSON with embedded buffers: the default scene, at rest."""

import re
from collections.abc import Hashable
from functools import cached_property, partial
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .faults import damaged
from .gltf_data import DRACO, MESHOPT, Arrays, Json, parse
from .polygons import Indices, strip_triangles
from .scene import IDENTITY, NO_FACES, Geometry, Matrices, Node, Primitive, flatten

_INSTANCING = "EXT_mesh_gpu_instancing"
# Those that are read, and those that change only how a shape looks.
_KNOWN_EXTENSIONS = re.compile(
    "|".join((DRACO, *MESHOPT, _INSTANCING, "KHR_mesh_quantization", "KHR_gaussian_splatting"))
    + r"|[A-Z0-9]+_(?:materials?|textures?|lights?|techniques?|xmp|animation|audio)(?:_\w+)?"
)
# What OpenCASCADE calls a shape that has no name.
_NAMELESS = re.compile(r"=>\[[\d:]+\]|COMPOUND|COMPSOLID|SOLID|SHELL|FACE|Open CASCADE .*")
_AT_REST = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6


def read(data: bytes, format: str, limits: Limits, scale: float = 1.0) -> Shape:
    """`scale` takes the coordinates to metres."""
    tree, binary = parse(data)
    if not str(tree.get("asset", {}).get("version", "")).startswith("2"):
        raise InputError("The file is not glTF 2. Export it again as glTF 2.0.")
    for name in tree.get("extensionsRequired", []):
        if not _KNOWN_EXTENSIONS.fullmatch(name):
            raise InputError(
                f"The file requires the glTF extension {name[:80]}, which is not supported. Export "
                "it without that; Draco and meshopt are the compressions that can be read."
            )
    document = _Document(tree, Arrays(tree, binary, limits), limits)
    root = document.root()
    if scale != 1:
        root.children = [(key, np.diag([scale] * 3 + [1]) @ pose) for key, pose in root.children]
    return flatten(root, document.node, format, "m", limits)


def triangle_counts(data: bytes) -> list[int]:
    """Of each primitive of triangles, in a GLB from OpenCASCADE."""
    tree, _ = parse(data)
    primitives = (each for mesh in tree.get("meshes", []) for each in mesh["primitives"])
    return [
        tree["accessors"][each["indices"]]["count"] // 3
        for each in primitives
        if each.get("mode", _TRIANGLES) == _TRIANGLES
    ]


class _Mesh(NamedTuple):
    """The key of a mesh, as some node shows it."""

    number: int
    weights: tuple[float, ...] = ()  # of its morph targets
    skin: int | None = None


class _Document:
    def __init__(self, tree: Json, arrays: Arrays, limits: Limits) -> None:
        self._tree = tree
        self._arrays = arrays
        self._limits = limits
        self._nodes: list[Json] = tree.get("nodes", [])
        self._primitives: dict[str, Primitive] = {}  # meshes of several names may share them
        self._skins: dict[int, Matrices] = {}
        self._world_poses: dict[int | None, Matrices] = {None: IDENTITY}

    def root(self) -> Node:
        if self._tree.get("scenes"):
            roots = self._arrays.item("scenes", self._tree.get("scene", 0)).get("nodes", [])
        elif self._nodes:
            roots = [index for index in range(len(self._nodes)) if index not in self._parents]
        else:
            meshes = range(len(self._tree.get("meshes", [])))
            return Node(children=[(_Mesh(index), IDENTITY) for index in meshes])
        return Node(children=[(index, self._local_pose(index)) for index in roots])

    def node(self, key: Hashable) -> Node:
        """The node with an index, or a `_Mesh`."""
        if isinstance(key, _Mesh):
            return self._mesh(key)
        node = self._arrays.item("nodes", key)
        children: list[tuple[Hashable, Matrices]] = []
        if "mesh" in node:
            mesh = _Mesh(node["mesh"], tuple(node.get("weights", ())), node.get("skin"))
            children.append((mesh, self._instances(node)))
        children += [(index, self._local_pose(index)) for index in node.get("children", [])]
        return Node(children=children, name=_name(node))

    def _mesh(self, key: _Mesh) -> Node:
        mesh = self._arrays.item("meshes", key.number)
        weights = key.weights or mesh.get("weights", ())
        shown = [each for each in mesh["primitives"] if "POSITION" in each["attributes"]]
        skin = key.skin if any("JOINTS_0" in each["attributes"] for each in shown) else None
        primitives = [self._primitive(each, weights, skin) for each in shown]
        return Node(primitives, name=_name(mesh), in_place=skin is not None)

    @cached_property
    def _parents(self) -> dict[int, int]:
        return {c: i for i, node in enumerate(self._nodes) for c in node.get("children", [])}

    @cached_property
    def _local_poses(self) -> Matrices:
        """Of all the nodes at once, which is many times as fast as one by one."""
        rows = ([node.get(name, rest) for node in self._nodes] for name, rest in _AT_REST.items())
        return _poses(*rows)

    def _local_pose(self, index: Any) -> Matrices:
        node = self._arrays.item("nodes", index)
        if "matrix" in node:
            return np.array(node["matrix"], float).reshape(1, 4, 4).mT
        return IDENTITY if node.keys().isdisjoint(_AT_REST) else self._local_poses[None, int(index)]

    def _world_pose(self, index: int) -> Matrices:
        chain: list[Any] = [index]
        while chain[-1] not in self._world_poses:
            chain.append(self._parents.get(chain[-1]))
            if len(chain) > len(self._nodes) + 2:
                raise damaged("An object of the scene contains itself")
        pose = self._world_poses[chain.pop()]
        for link in reversed(chain):
            pose = self._world_poses[link] = pose @ self._local_pose(link)
        return pose

    def _instances(self, node: Json) -> Matrices:
        attributes = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes")
        if not attributes:
            return IDENTITY
        rows: list[Any] = []
        for name, rest in _AT_REST.items():
            if (accessor := attributes.get(name.upper())) is None:
                rows.append(rest)
            else:
                self._limits.check("instances", self._arrays.length(accessor))
                self._arrays.spend(self._arrays.length(accessor) * IDENTITY.nbytes)
                rows.append(self._arrays.accessor(accessor, len(rest)))
        return _poses(*rows)

    def _primitive(self, primitive: Json, weights: Any, skin: int | None) -> Primitive:
        key = repr((primitive | {"material": None}, weights, skin))
        if key not in self._primitives:
            points = self._arrays.length(primitive["attributes"]["POSITION"])
            corners = (
                self._arrays.length(primitive["indices"]) if "indices" in primitive else points
            )
            mode = primitive.get("mode", _TRIANGLES)
            faces = corners // 3 if mode == _TRIANGLES else max(corners - 2, 0) if mode > 4 else 0
            load = partial(self._geometry, primitive, weights, skin)
            self._primitives[key] = Primitive(points, faces, load)
        return self._primitives[key]

    def _geometry(self, primitive: Json, weights: Any, skin: int | None) -> Geometry:
        arrays, accessors = self._arrays, primitive["attributes"]
        decoded: dict[str, NDArray[Any]] = {}
        used: slice | Indices = slice(None)

        def attribute(name: str, width: int) -> NDArray[Any]:
            if name in decoded:
                return decoded[name].reshape(-1, width)
            if (
                arrays.item("accessors", accessors[name])
                .keys()
                .isdisjoint(("bufferView", "sparse"))
            ):
                raise damaged(f"A mesh of the glTF has no data for its attribute {name}")
            return arrays.accessor(accessors[name], width)

        if DRACO in primitive.get("extensions", {}):
            decoded, faces = arrays.draco(primitive)
            points = attribute("POSITION", 3)
        else:
            points, indexed = attribute("POSITION", 3), "indices" in primitive
            corners = (
                arrays.accessor(primitive["indices"], 1) if indexed else np.arange(len(points))
            )
            mode = primitive.get("mode", _TRIANGLES)
            faces = _triangles(corners.ravel(), mode)
            if indexed and mode < _TRIANGLES:  # points or lines, which may share a larger buffer
                used = np.unique(corners)
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points = points + np.float64(weight) * arrays.accessor(target["POSITION"], 3)
        if skin is not None and "JOINTS_0" in accessors:
            sets = list(takewhile(lambda number: f"JOINTS_{number}" in accessors, count()))
            joints, shares = (
                np.hstack([attribute(f"{name}_{number}", 4) for number in sets])
                for name in ("JOINTS", "WEIGHTS")
            )
            points, faces = _skinned(points, faces, joints, shares, self._skin(skin))
        return points[used], faces

    def _skin(self, index: int) -> Matrices:
        """For each joint, the transform from the mesh's coordinates to the scene's."""
        if index not in self._skins:
            skin = self._arrays.item("skins", index)
            poses = np.concatenate([self._world_pose(joint) for joint in skin["joints"]])
            if "inverseBindMatrices" in skin:
                inverses = self._arrays.accessor(skin["inverseBindMatrices"], 16)
                poses = poses @ inverses[: len(poses)].reshape(len(poses), 4, 4).mT
            self._skins[index] = poses
        return self._skins[index]


def _name(item: Json) -> str:
    name = str(item.get("name") or "")
    return "" if _NAMELESS.fullmatch(name) else name


def _poses(translation: Any, rotation: Any, scale: Any) -> Matrices:
    """Matrices from rows of translations, quaternions and scales. A single row serves all."""
    move, turn, size = (np.array(rows, float, ndmin=2) for rows in (translation, rotation, scale))
    turn[~turn.any(axis=1), 3] = 1  # some exporters write zeros for no turn
    poses = np.tile(np.eye(4), (max(len(move), len(turn), len(size)), 1, 1))
    poses[:, :3, :3] = Rotation.from_quat(turn).as_matrix() * size[:, None, :]
    poses[:, :3, 3] = move
    return poses


def _skinned(
    points: NDArray[Any], faces: Indices, joints: Indices, shares: NDArray[Any], poses: Matrices
) -> Geometry:
    """Each vertex at the weighted mean of where its joints take it."""
    shares = shares.astype(float)
    shares[~shares.any(axis=1), 0] = 1
    shares /= shares.sum(axis=1, keepdims=True)
    joints = np.where(shares > 0, joints, 0).astype(np.intp)
    if joints.max(initial=0) >= len(poses):
        raise damaged(f"A vertex follows a joint that is not among its skin's {len(poses):,}")
    moved = np.empty(points.shape)
    for at in range(0, len(points), 1 << 13):
        rows = slice(at, at + (1 << 13))
        blend = (shares[rows, None] @ poses.reshape(-1, 16)[joints[rows]]).reshape(-1, 4, 4)
        moved[rows] = np.einsum("nij,nj->ni", blend[:, :3, :3], points[rows]) + blend[:, :3, 3]
    return moved, faces[:, ::-1] if np.linalg.det(poses).sum() < 0 else faces


def _triangles(corners: Indices, mode: int) -> Indices:
    if corners.dtype.kind == "f":
        raise damaged("The glTF numbers its vertices with fractions")
    if mode == _TRIANGLES:
        if len(corners) % 3:
            raise damaged(f"A list of triangles has {len(corners):,} corners")
        return corners.reshape(-1, 3)
    if mode == _STRIP:
        return strip_triangles(corners)
    if mode == _FAN and len(corners) > 2:
        return np.stack(np.broadcast_arrays(corners[0], corners[1:-1], corners[2:]), axis=1)
    return NO_FACES
