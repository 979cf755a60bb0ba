"""A segmented shape as a coloured file, in the coordinates that it came in."""

import json
import struct
from typing import Any, Literal

import numpy as np

from ..segmentation import Segmentation, colours_of

Painting = Literal["ply", "glb", "png"]
MEDIA_TYPES = {"ply": "application/octet-stream", "glb": "model/gltf-binary", "png": "image/png"}

_PICTURE_SIZE = 768
_FLOAT, _UNSIGNED_INT, _POINTS, _TRIANGLES = 5126, 5125, 0, 4  # glTF's codes


def paint(segmentation: Segmentation, format: Painting) -> bytes:
    if format == "glb":
        return _glb(segmentation)
    colours = colours_of(len(segmentation.parts))[segmentation.labels]
    if format == "ply":
        return _ply(segmentation, colours)
    from .pictures import picture

    return picture(segmentation.shape, colours, _PICTURE_SIZE)


def _ply(segmentation: Segmentation, colours: np.ndarray) -> bytes:
    """Each point or triangle has a colour and a `label`. Comments name the labels."""
    shape, faces = segmentation.shape, segmentation.shape.faces
    lines = ["ply", "format binary_little_endian 1.0"]
    lines += [f"comment units: {shape.units}"] if shape.units else []
    lines += [f"comment label {i} {json.dumps(name)}" for i, name in enumerate(segmentation.parts)]
    lines += [f"element vertex {len(shape.points)}", *(f"property double {a}" for a in "xyz")]
    vertices = shape.points.astype("<f8").view(np.uint8)
    painted = [colours, segmentation.labels.astype("<i4")[:, None].view(np.uint8)]
    if faces is None:
        blocks = [np.hstack([vertices, *painted])]
    else:
        lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        corners = [np.full((len(faces), 1), 3, np.uint8), faces.astype("<i4").view(np.uint8)]
        blocks = [vertices, np.hstack([*corners, *painted])]
    lines += [f"property uchar {name}" for name in ("red", "green", "blue")]
    lines += ["property int label", "end_header", ""]
    return b"".join(["\n".join(lines).encode(), *(block.data for block in blocks)])


def _glb(segmentation: Segmentation) -> bytes:
    """A named node for each part. Its translation keeps map coordinates out of float32."""
    shape, faces = segmentation.shape, segmentation.shape.faces
    origin = shape.points.mean(axis=0)
    document: dict[str, Any] = {
        name: [] for name in ("nodes", "meshes", "materials", "accessors", "bufferViews")
    }
    buffer = bytearray()

    def add(kind: str, **entry: Any) -> int:
        document[kind].append(entry)
        return len(document[kind]) - 1

    def store(array: np.ndarray, **accessor: Any) -> int:
        view = add("bufferViews", buffer=0, byteOffset=len(buffer), byteLength=array.nbytes)
        buffer.extend(array.data)
        return add("accessors", bufferView=view, count=len(array), **accessor)

    linear = (colours_of(len(segmentation.parts)) / 255) ** 2.2
    for label in np.unique(segmentation.labels):
        name, own = segmentation.parts[label], segmentation.labels == label
        primitive: dict[str, Any] = {"mode": _POINTS}
        if faces is not None:
            corners = faces[own].ravel()
            own = np.bincount(corners, minlength=len(shape.points)) > 0
            indices = (np.cumsum(own) - 1).astype("<u4")[corners]
            stored = store(indices, type="SCALAR", componentType=_UNSIGNED_INT)
            primitive = {"mode": _TRIANGLES, "indices": stored}
        points = (shape.points[own] - origin).astype("<f4")
        box = {"min": points.min(axis=0).tolist(), "max": points.max(axis=0).tolist()}
        position = store(points, type="VEC3", componentType=_FLOAT, **box)
        surface = {"baseColorFactor": [*linear[label].tolist(), 1], "metallicFactor": 0}
        material = add("materials", name=name, pbrMetallicRoughness=surface, doubleSided=True)
        primitive |= {"attributes": {"POSITION": position}, "material": material}
        mesh = add("meshes", name=name, primitives=[primitive])
        add("nodes", name=name, mesh=mesh, translation=origin.tolist())
    document |= {
        "asset": {"version": "2.0", "generator": "anypose"},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(document["nodes"])))}],
        "buffers": [{"byteLength": len(buffer)}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(buffer), len(text), b"JSON")
    return b"".join([head, text, struct.pack("<I4s", len(buffer), b"BIN"), buffer])
