"""The objects in a scan, each classified: `anypose.model.detect`."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypedDict

import numpy as np
from scipy.spatial import KDTree

from ..answers import Answer, Classification, Prediction
from ..elements import element_of, in_file_order
from ..errors import InputError
from ..pipeline import Defaults, Model
from ..render.painting import as_ply, labelled_ply
from ..responses import response
from ..segmentation import colours_of
from ..shape import Shape
from ..sources import Source, as_shape
from .lone import keep_whole
from .sample import sample_scan
from .scan import Scan, prepare_scan
from .splitting import split

_BACKGROUND = np.full((1, 3), 200, np.uint8)


@response
class DetectedObject(TypedDict):
    points: int
    """How many of the scan's points it has, or of a mesh's vertices."""
    bbox_min: list[float]
    bbox_max: list[float]
    size: float
    predictions: list[Prediction]
    """Best first."""
    familiarity: float
    unfamiliar: bool
    """It is probably of none of the model's classes."""
    colour: str
    """Its colour with `output=ply`."""


@response
class Detection(Answer):
    objects: list[DetectedObject]
    """Largest first. Empty if the scan holds none."""
    viewpoint: list[float] | None
    """Where the sensor was taken to stand, if that is known."""
    element: Literal["point", "face"]
    labels: list[int]
    """An index into `objects` for each element, in file order. -1 for background, or dropped."""


@dataclass(frozen=True)
class Scene:
    shape: Shape
    scan: Scan
    model: str
    labels: np.ndarray  # for each of the shape's points or triangles
    objects: list[Shape]
    classes: list[Classification]

    def answer(self) -> Detection:
        colours, viewpoint = colours_of(len(self.objects)), self.scan.viewpoint
        return {
            "objects": [*map(_described, self.classes, colours, strict=False)],
            "viewpoint": None if viewpoint is None else viewpoint.tolist(),
            "element": element_of(self.shape),  # type: ignore[typeddict-item]
            "labels": in_file_order(self.shape, self.labels),  # type: ignore[typeddict-item]
            "model": self.model,
            "shape": self.scan.summary,
        }

    def coloured(self) -> bytes:
        """A PLY file of the whole scan."""
        palette = np.vstack([colours_of(len(self.objects)), _BACKGROUND])
        names = [each["predictions"][0]["label"] for each in self.classes]
        return labelled_ply(self.shape, palette[self.labels], self.labels, names)

    def files(self) -> list[bytes]:
        """A PLY file of each object, in the scan's coordinates."""
        return [as_ply(each) for each in self.objects]


def detect(source: Source, top_k: int = 5, model: Model | None = None, **reading: Any) -> Detection:
    """The body that POST /v1/detect returns. `model` is from `load`; the rest are `ReadOptions`."""
    return find_objects(as_shape(source, **reading), model or _default_model(), top_k).answer()


def find_objects(shape: Shape, model: Model, top_k: int = 5) -> Scene:
    if top_k < 1:
        raise InputError(f"top_k must be 1 or more, not {top_k}.")
    scan = prepare_scan(shape)
    pieces = keep_whole(scan, split(scan))
    pieces = pieces[scan.owner if shape.faces is None else _nearest_to_faces(shape, scan)]
    rows = np.flatnonzero(pieces >= 0)
    rows = rows[pieces[rows].argsort(kind="stable")]
    labels, objects, classes = np.full(len(pieces), -1, np.int32), list[Shape](), []
    for own in np.split(rows, np.flatnonzero(np.diff(pieces[rows])) + 1):
        with suppress(InputError):  # a speck, with too few points to classify
            piece = _piece(shape, own)
            classes.append(model.classify(piece, top_k))
            labels[own] = len(objects)
            objects.append(piece)
    return Scene(shape, scan, model.manifest.name, labels, objects, classes)


def warm_up() -> None:
    split(prepare_scan(sample_scan(60)))


@cache
def _default_model() -> Model:
    return Defaults()


def _nearest_to_faces(mesh: Shape, scan: Scan) -> np.ndarray:
    return KDTree(scan.points).query(mesh.points[mesh.faces].mean(axis=1))[1]


def _piece(shape: Shape, rows: np.ndarray) -> Shape:
    """Those of its points, or of its triangles."""
    if shape.faces is None:
        cloud = Shape.cloud(shape.points[rows], shape.format, shape.units)
        return replace(cloud, height_scale=shape.height_scale)
    used, faces = np.unique(shape.faces[rows], return_inverse=True)
    return Shape.mesh(shape.points[used], faces.reshape(-1, 3), shape.format, shape.units)


def _described(found: Classification, colour: np.ndarray) -> DetectedObject:
    return {
        "points": found["shape"]["points"],
        "bbox_min": found["shape"]["bbox_min"],
        "bbox_max": found["shape"]["bbox_max"],
        "size": found["shape"]["size"],
        "predictions": found["predictions"],
        "familiarity": found["familiarity"],
        "unfamiliar": found["unfamiliar"],
        "colour": f"#{colour.tobytes().hex()}",
    }
