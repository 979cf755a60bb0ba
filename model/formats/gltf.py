"""glTF 2, as GLB or as JSON with embedded buffers: the default scene, at rest."""

import json
import re
import struct
from base64 import b64decode
from collections.abc import Hashable
from functools import partial
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .binary import require_records, strided
from .faults import damaged
from .polygons import Indices, strip_triangles
from .scene import IDENTITY, NO_FACES, Geometry, Matrices, Node, Part, flatten, rotations
from .signature import utf8

Json = dict[str, Any]

_DRACO, _INSTANCING = "KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing"
# Those that are read, and those that change only how a shape looks.
_KNOWN_EXTENSIONS = re.compile(
    rf"{_DRACO}|{_INSTANCING}|KHR_mesh_quantization|KHR_gaussian_splatting"
    r"|[A-Z0-9]+_(?:materials?|textures?|lights?|techniques?|xmp|animation|audio)(?:_\w+)?"
)
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6


def read(data: bytes, format: str, limits: Limits) -> Shape:
    tree, binary = _parse(data)
    if not str(tree.get("asset", {}).get("version", "")).startswith("2"):
        raise InputError("The file is not glTF 2. Export it again as glTF 2.0.")
    for name in tree.get("extensionsRequired", []):
        if not _KNOWN_EXTENSIONS.fullmatch(name):
            raise InputError(
                f"The file requires the glTF extension {name[:80]}, which is not supported. Export "
                "it without that; Draco is the compression that can be read."
            )
    document = _Document(tree, binary, limits)
    return flatten(document.root(), document.node, format, "m", limits)


def count_primitives(data: bytes) -> int:
    return sum(len(mesh["primitives"]) for mesh in _parse(data)[0].get("meshes", []))


def _parse(data: bytes) -> tuple[Json, memoryview | None]:
    text, binary = _chunks(data) if data.startswith(b"glTF") else (utf8(data), None)
    return json.loads(text.rstrip(b"\0").decode(errors="replace")), binary


def _chunks(data: bytes) -> tuple[bytes, memoryview | None]:
    require_records(data, 0, 20, 1, "bytes of header")
    version, length, text_length = struct.unpack_from("<III", data, 4)
    if version != 2:
        raise InputError(f"The file is GLB version {version}. Export it again as glTF 2.0.")
    require_records(data, 0, length, 1, "bytes")
    end = require_records(data, 20, text_length, 1, "bytes of JSON")
    if data[end + 4 : end + 8] != b"BIN\0":
        return data[20:end], None
    size = int.from_bytes(data[end : end + 4], "little")
    return data[20:end], memoryview(data)[end + 8 : end + 8 + size]


def _count(value: Any) -> int:
    if not isinstance(value, int | float) or value < 0 or value != int(value):
        raise damaged(f"The glTF has {str(value)[:40]} in place of a count or an index")
    return int(value)


def _normalised(values: NDArray[Any], accessor: Json) -> NDArray[Any]:
    if not accessor.get("normalized") or values.dtype.kind == "f":
        return values
    return np.maximum(values / np.iinfo(_COMPONENTS[accessor["componentType"]]).max, -1)


def _poses(translation: Any, rotation: Any, scale: Any) -> Matrices:
    """Matrices from rows of translations, quaternions and scales. A single row serves all."""
    move, turn, size = (np.array(rows, float, ndmin=2) for rows in (translation, rotation, scale))
    poses = np.tile(np.eye(4), (max(len(move), len(turn), len(size)), 1, 1))
    poses[:, :3, :3] = rotations(turn) * size[:, None, :]
    poses[:, :3, 3] = move
    return poses


class _Document:
    def __init__(self, tree: Json, binary: memoryview | None, limits: Limits) -> None:
        self._tree = tree
        self._limits = limits
        self._binary = binary
        self._buffers: dict[int, memoryview] = {}
        self._unpacked = 0

    def root(self) -> Node:
        tree, nodes = self._tree, self._tree.get("nodes", [])
        if tree.get("scenes"):
            roots = self._item("scenes", tree.get("scene", 0)).get("nodes", [])
        elif nodes:
            children = {child for node in nodes for child in node.get("children", [])}
            roots = [index for index in range(len(nodes)) if index not in children]
        else:
            meshes = range(len(tree.get("meshes", [])))
            return Node(children=[(("mesh", index, None), IDENTITY) for index in meshes])
        return Node(children=[self._child(index) for index in roots])

    def node(self, key: Hashable) -> Node:
        """The node with an index, or a mesh with the weights of its morph targets."""
        if isinstance(key, tuple):
            mesh = self._item("meshes", key[1])
            weights = key[2] or mesh.get("weights", [])
            primitives = [each for each in mesh["primitives"] if "POSITION" in each["attributes"]]
            return Node([self._part(primitive, weights) for primitive in primitives])
        node = self._item("nodes", key)
        children = [self._child(index) for index in node.get("children", [])]
        if "mesh" in node:
            weights = tuple(node.get("weights", ())) or None
            children.insert(0, (("mesh", node["mesh"], weights), self._instances(node)))
        return Node(children=children)

    def _item(self, kind: str, index: Any) -> Json:
        items = self._tree.get(kind, [])
        if _count(index) >= len(items):
            raise damaged(f"The glTF refers to number {index} of its {len(items):,} {kind}")
        return items[int(index)]

    def _child(self, index: Any) -> tuple[Hashable, Matrices]:
        node = self._item("nodes", index)
        if "matrix" in node:
            return index, np.array(node["matrix"], float).reshape(1, 4, 4).mT
        if node.keys().isdisjoint(("translation", "rotation", "scale")):
            return index, IDENTITY
        return index, _poses(
            node.get("translation", [0, 0, 0]),
            node.get("rotation", [0, 0, 0, 1]),
            node.get("scale", [1, 1, 1]),
        )

    def _instances(self, node: Json) -> Matrices:
        attributes = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes")
        if not attributes:
            return IDENTITY
        rows = []
        for name, rest in (
            ("TRANSLATION", [0, 0, 0]),
            ("ROTATION", [0, 0, 0, 1]),
            ("SCALE", [1] * 3),
        ):
            if name in attributes:
                count = self._length(attributes[name])
                self._limits.check("instances", count)
                self._spend(count * IDENTITY.nbytes)
            rows.append(self._accessor(attributes[name], len(rest)) if name in attributes else rest)
        return _poses(*rows)

    def _part(self, primitive: Json, weights: list[float]) -> Part:
        points = self._length(primitive["attributes"]["POSITION"])
        corners = self._length(primitive["indices"]) if "indices" in primitive else points
        mode = primitive.get("mode", _TRIANGLES)
        faces = corners // 3 if mode == _TRIANGLES else max(corners - 2, 0) if mode > 4 else 0
        return Part(points, faces, partial(self._geometry, primitive, weights))

    def _geometry(self, primitive: Json, weights: list[float]) -> Geometry:
        mode, position = primitive.get("mode", _TRIANGLES), primitive["attributes"]["POSITION"]
        if draco := primitive.get("extensions", {}).get(_DRACO):
            points, faces = self._draco(draco, self._item("accessors", position))
        else:
            if self._item("accessors", position).keys().isdisjoint(("bufferView", "sparse")):
                raise damaged("A mesh of the glTF has no data for its positions")
            points = self._accessor(position, 3)
            indexed = "indices" in primitive
            corners = self._accessor(primitive["indices"], 1) if indexed else np.arange(len(points))
            faces = _triangles(corners.ravel(), mode)
            if indexed and mode < _TRIANGLES:  # points or lines, which may share a larger buffer
                used = np.unique(corners)
                return self._morphed(points, primitive, weights)[used], faces
        return self._morphed(points, primitive, weights), faces

    def _morphed(self, points: NDArray[Any], primitive: Json, weights: list[float]) -> NDArray[Any]:
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points = points + np.float64(weight) * self._accessor(target["POSITION"], 3)
        return points

    def _draco(self, extension: Json, accessor: Json) -> Geometry:
        import DracoPy

        decoded = DracoPy.decode(bytes(self._view(extension["bufferView"])[0]))
        points = decoded.get_attribute_by_unique_id(extension["attributes"]["POSITION"])
        faces = np.asarray(getattr(decoded, "faces", NO_FACES)).reshape(-1, 3)
        values = decoded.points if points is None else points["data"]
        self._spend(values.nbytes + faces.nbytes)
        return _normalised(values.reshape(-1, 3), accessor), faces

    def _length(self, accessor: Any) -> int:
        return _count(self._item("accessors", accessor)["count"])

    def _accessor(self, index: Any, width: int) -> NDArray[Any]:
        accessor, count = self._item("accessors", index), self._length(index)
        if _WIDTHS.get(accessor["type"]) != width:
            raise damaged(f"The glTF's accessor {index} is of the wrong type for its use")
        dtype, sparse = _COMPONENTS[accessor["componentType"]], accessor.get("sparse")
        self._spend(count * width * np.dtype(dtype).itemsize)
        if "bufferView" in accessor:
            values = self._array(accessor, dtype, count, width)
        else:
            values = np.zeros((count, width), dtype)
        if sparse:
            values, changes, places = values.copy(), _count(sparse["count"]), sparse["indices"]
            rows = self._array(places, _COMPONENTS[places["componentType"]], changes, 1)[:, 0]
            values[rows] = self._array(sparse["values"], dtype, changes, width)
        return _normalised(values, accessor)

    def _spend(self, size: int) -> None:
        """Count decoded bytes: any number of accessors can point at the same few."""
        self._unpacked += size
        self._limits.check("unpacked_bytes", self._unpacked)

    def _array(self, source: Json, dtype: str, count: int, width: int) -> NDArray[Any]:
        view, stride = self._view(source["bufferView"])
        at = _count(source.get("byteOffset", 0))
        return strided(view, dtype, at, count, stride or width * np.dtype(dtype).itemsize, width)

    def _view(self, index: Any) -> tuple[memoryview, int]:
        view = self._item("bufferViews", index)
        buffer, at = self._buffer(view["buffer"]), _count(view.get("byteOffset", 0))
        end = require_records(buffer, at, _count(view["byteLength"]), 1, "bytes in a buffer")
        return buffer[at:end], _count(view.get("byteStride", 0))

    def _buffer(self, index: Any) -> memoryview:
        if index not in self._buffers:
            uri = self._item("buffers", index).get("uri")
            if uri is None and index == 0 and self._binary is not None:
                return self._binary
            if uri is None:
                raise damaged(f"The glTF's buffer {index} has no data")
            if not uri.startswith("data:"):
                raise InputError(
                    f"The glTF keeps its geometry in an external buffer ({uri[:80]!r}), and only "
                    "the file sent is read. Export it as GLB, or as glTF with embedded buffers."
                )
            kind, _, content = uri.partition(",")
            raw = unquote_to_bytes(content)
            self._buffers[index] = memoryview(b64decode(raw + b"==") if "base64" in kind else raw)
        return self._buffers[index]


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
