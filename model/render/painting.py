"""A shape as a coloured file, in the coordinates that it came in."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..segmentation import Segmentation, colours_of
from ..shape import Shape

Painting = Literal["ply", "glb", "png"]
MEDIA_TYPES = {"ply": "application/octet-stream", "glb": "model/gltf-binary", "png": "image/png"}

_PICTURE_SIZE = 768


def paint(segmentation: Segmentation, format: Painting) -> bytes:
    shape, labels, names = segmentation.shape, segmentation.labels, segmentation.parts
    palette = colours_of(len(names))
    if format == "glb":
        return _labelled_glb(shape, labels, names, palette)
    if format == "ply":
        return labelled_ply(shape, palette[labels], labels, names)
    from .pictures import picture

    return picture(shape, palette[labels], _PICTURE_SIZE)


def labelled_ply(
    shape: Shape, colours: NDArray[np.uint8], labels: np.ndarray, names: Sequence[str]
) -> bytes:
    """Each point or triangle has a colour and a `label`. Comments name the labels."""
    comments = [f"label {index} {json.dumps(name)}" for index, name in enumerate(names)]
    return as_ply(shape, colours, {"label": labels}, comments, on_faces=shape.faces is not None)


def as_ply(
    shape: Shape,
    colours: NDArray[np.uint8] | None = None,
    values: Mapping[str, np.ndarray] = {},
    comments: Sequence[str] = (),
    on_faces: bool = False,
) -> bytes:
    """With a colour and named values for each vertex, or for each face.

    trimesh writes no comments, which hold the unit, and rounds map coordinates to float32.
    """
    faces, properties, columns = shape.faces, list[str](), list[np.ndarray]()
    if colours is not None:
        properties += [f"property uchar {name}" for name in ("red", "green", "blue")]
        columns.append(colours)
    for name, column in values.items():
        kind, code = ("float", "<f4") if column.dtype.kind == "f" else ("int", "<i4")
        properties.append(f"property {kind} {name}")
        columns.append(column.astype(code)[:, None].view(np.uint8))
    lines = ["ply", "format binary_little_endian 1.0"]
    lines += [f"comment units: {shape.units}"] if shape.units else []
    lines += [f"comment {text}" for text in comments]
    lines += [f"element vertex {len(shape.points)}", *(f"property double {a}" for a in "xyz")]
    lines += properties * (not on_faces)
    blocks = [np.hstack([shape.points.astype("<f8").view(np.uint8), *columns * (not on_faces)])]
    if faces is not None:
        lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        lines += properties * on_faces
        corners = [np.full((len(faces), 1), 3, np.uint8), faces.astype("<i4").view(np.uint8)]
        blocks.append(np.hstack(corners + columns * on_faces))
    return b"".join(["\n".join([*lines, "end_header", ""]).encode(), *(b.data for b in blocks)])


def as_glb(shape: Shape, colours: NDArray[np.uint8] | None = None) -> bytes:
    """With a colour for each vertex."""
    return _glb({"shape": (shape.points, shape.faces, colours)})


def _labelled_glb(
    shape: Shape, labels: np.ndarray, names: Sequence[str], palette: NDArray[np.uint8]
) -> bytes:
    nodes = {}
    for label in np.unique(labels):
        own, faces = labels == label, None
        if shape.faces is not None:
            faces = shape.faces[own]
            own = np.bincount(faces.ravel(), minlength=len(shape.points)) > 0
            faces = (np.cumsum(own) - 1)[faces]
        nodes[names[label]] = shape.points[own], faces, np.tile(palette[label], (own.sum(), 1))
    return _glb(nodes)


def _glb(nodes: Mapping[str, tuple[np.ndarray, Any, Any]]) -> bytes:
    """From points, faces and colours. A node's translation keeps map coordinates out of float32."""
    import trimesh

    scene = trimesh.Scene()
    for name, (points, faces, colours) in nodes.items():
        origin = points.mean(axis=0)
        linear = None if colours is None else (255 * (colours / 255) ** 2.2).round().astype("u1")
        geometry = (
            trimesh.PointCloud(points - origin, colors=linear)
            if faces is None
            else trimesh.Trimesh(points - origin, faces, vertex_colors=linear, process=False)
        )
        translation = trimesh.transformations.translation_matrix(origin)
        scene.add_geometry(geometry, name, name, transform=translation)

    def matte(tree: dict[str, Any]) -> None:
        """glTF's default material is a metal with one side."""
        tree["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0}, "doubleSided": True}]
        for mesh in tree["meshes"]:
            mesh["primitives"][0]["material"] = 0

    return trimesh.exchange.gltf.export_glb(scene, tree_postprocessor=matte)
