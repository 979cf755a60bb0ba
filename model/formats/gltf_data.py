"""A glTF's container and its arrays: buffers, views and accessors, with Draco and meshopt."""

import json
import struct
from base64 import b64decode
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from .binary import require_records, strided
from .encoding import decode, utf8
from .faults import damaged
from .polygons import Indices

Json = dict[str, Any]

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def parse(data: bytes) -> tuple[Json, memoryview | None]:
    """The JSON, and a GLB's binary chunk."""
    text, binary = _chunks(data) if data.startswith(b"glTF") else (utf8(data), None)
    return json.loads(decode(text.rstrip(b"\0"))), binary


class Arrays:
    def __init__(self, tree: Json, binary: memoryview | None, limits: Limits) -> None:
        self._tree = tree
        self._limits = limits
        self._binary = binary
        self._buffers: dict[int, memoryview] = {}
        self._decoded_views: dict[int, memoryview] = {}
        self._unpacked = 0

    def item(self, kind: str, index: Any) -> Json:
        items = self._tree.get(kind, [])
        if _count(index) >= len(items):
            raise damaged(f"The glTF refers to number {index} of its {len(items):,} {kind}")
        return items[int(index)]

    def length(self, accessor: Any) -> int:
        return _count(self.item("accessors", accessor)["count"])

    def accessor(self, index: Any, width: int) -> NDArray[Any]:
        accessor, count = self.item("accessors", index), self.length(index)
        if _WIDTHS.get(accessor["type"]) != width:
            raise damaged(f"The glTF's accessor {index} is of the wrong type for its use")
        dtype, sparse = _COMPONENTS[accessor["componentType"]], accessor.get("sparse")
        self.spend(count * width * np.dtype(dtype).itemsize)
        if "bufferView" in accessor:
            values = self._array(accessor, dtype, count, width)
        else:
            values = np.zeros((count, width), dtype)
        if sparse:
            values, changes, places = values.copy(), _count(sparse["count"]), sparse["indices"]
            rows = self._array(places, _COMPONENTS[places["componentType"]], changes, 1)[:, 0]
            values[rows] = self._array(sparse["values"], dtype, changes, width)
        return _normalised(values, accessor)

    def draco(self, primitive: Json) -> tuple[dict[str, NDArray[Any]], Indices]:
        """A compressed primitive's attributes by name, and its triangles."""
        import DracoPy

        extension = primitive["extensions"][DRACO]
        decoded = DracoPy.decode(bytes(self._view(extension["bufferView"])[0]))
        faces = np.asarray(getattr(decoded, "faces", np.empty(0, np.int32))).reshape(-1, 3)
        attributes = {}
        for name, number in extension["attributes"].items():
            if name.startswith(("POSITION", "JOINTS", "WEIGHTS")):
                found = decoded.get_attribute_by_unique_id(number)
                values = decoded.points if name == "POSITION" and not found else found["data"]
                accessor = self.item("accessors", primitive["attributes"][name])
                attributes[name] = _normalised(values, accessor)
        self.spend(faces.nbytes + sum(values.nbytes for values in attributes.values()))
        return attributes, faces

    def spend(self, size: int) -> None:
        """Count decoded bytes: any number of accessors can point at the same few."""
        self._unpacked += size
        self._limits.check("unpacked_bytes", self._unpacked)

    def _array(self, source: Json, dtype: str, count: int, width: int) -> NDArray[Any]:
        view, stride = self._view(source["bufferView"])
        at = _count(source.get("byteOffset", 0))
        return strided(view, dtype, at, count, stride or width * np.dtype(dtype).itemsize, width)

    def _view(self, index: Any) -> tuple[memoryview, int]:
        view = self.item("bufferViews", index)
        stride, extensions = _count(view.get("byteStride", 0)), view.get("extensions", {})
        packed = next((extensions[name] for name in MESHOPT if name in extensions), None)
        if not packed:
            return self._span(view), stride
        if index not in self._decoded_views:
            self._decoded_views[index] = self._meshopt(packed)
        return self._decoded_views[index], stride

    def _meshopt(self, packed: Json) -> memoryview:
        from meshopt import decode_gltf_buffer

        count, stride = _count(packed["count"]), _count(packed["byteStride"])
        self.spend(count * stride)
        data, filter = bytes(self._span(packed)), packed.get("filter", "NONE")
        decoded = decode_gltf_buffer(
            data, count, stride, packed["mode"], None if filter == "NONE" else filter
        )
        return memoryview(decoded.reshape(-1).view(np.uint8))

    def _span(self, view: Json) -> memoryview:
        buffer, at = self._buffer(view["buffer"]), _count(view.get("byteOffset", 0))
        end = require_records(buffer, at, _count(view["byteLength"]), 1, "bytes in a buffer")
        return buffer[at:end]

    def _buffer(self, index: Any) -> memoryview:
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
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
    """The accessor's type decides, for Draco hands over whole numbers as floats."""
    dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
    if not accessor.get("normalized") or dtype.kind == "f":
        return values
    return np.maximum(values / np.float64(np.iinfo(dtype).max), -1)
