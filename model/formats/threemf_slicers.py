"""What a slicer's project says of its objects: their names, and what is cut away or not printed.

PrusaSlicer marks runs of one mesh's triangles. Bambu Studio and OrcaSlicer mark components.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError
from ..instancing import Mesh

Attributes = dict[str, str]

MEMBERS = ("metadata/slic3r_pe_model.config", "metadata/model_settings.config")
_NEGATIVE = {"NegativeVolume", "negative_part"}
_AIDS = {"ParameterModifier", "SupportBlocker", "SupportEnforcer"}
_AIDS |= {"modifier_part", "support_blocker", "support_enforcer"}


@dataclass
class Volume:
    id: str = ""  # of the object that is this component
    run: slice | None = None  # of triangles
    kind: str = ""
    name: str = ""

    @property
    def is_negative(self) -> bool:
        return self.kind in _NEGATIVE

    @property
    def is_printed(self) -> bool:
        return not self.is_negative and self.kind not in _AIDS


@dataclass
class SlicerObject:
    name: str = ""
    volumes: list[Volume] = field(default_factory=list)


class Settings:
    """Filled by `element`, as the XML is parsed."""

    def __init__(self) -> None:
        self.objects: dict[str, SlicerObject] = {}
        self._object = SlicerObject()
        self._open: SlicerObject | Volume = self._object

    def element(self, name: str, attributes: Attributes) -> None:
        key, value = attributes.get("key"), attributes.get("value", "")
        if name == "object":
            self._open = self._object = self.objects[attributes["id"].strip()] = SlicerObject()
        elif name in ("part", "volume"):
            self._open = Volume(
                attributes.get("id", "").strip(), None, attributes.get("subtype", "")
            )
            if "firstid" in attributes:
                self._open.run = slice(int(attributes["firstid"]), int(attributes["lastid"]) + 1)
            self._object.volumes.append(self._open)
        elif name in ("plate", "assemble"):
            self._open = SlicerObject()
        elif key == "name":
            self._open.name = value
        elif isinstance(self._open, Volume):
            if key == "volume_type":
                self._open.kind = value
            elif (key, value) == ("modifier", "1") and not self._open.kind:
                self._open.kind = "ParameterModifier"


def printed(volumes: list[Volume], meshes: list[Mesh]) -> list[tuple[Volume, Mesh]]:
    """The volumes that are printed, each less the negative ones that follow it in the list.

    One that follows no printed volume cuts them all.
    """
    pairs = list(zip(volumes, meshes, strict=True))
    first = next((at for at, each in enumerate(volumes) if each.is_printed), 0)
    cutters = [(at, mesh) for at, (each, mesh) in enumerate(pairs) if each.is_negative]
    return [
        (volume, _subtract(mesh, [cutter for place, cutter in cutters if not first <= place < at]))
        for at, (volume, mesh) in enumerate(pairs)
        if volume.is_printed
    ]


def _subtract(mesh: Mesh, cutters: list[Mesh]) -> Mesh:
    from manifold3d import Manifold, OpType

    cutters = [each for each in cutters if _may_overlap(mesh, each)]
    if not cutters:
        return mesh
    rest = Manifold.batch_boolean([_solid(*each) for each in (mesh, *cutters)], OpType.Subtract)
    made = rest.to_mesh64()
    return np.array(made.vert_properties)[:, :3], np.array(made.tri_verts, np.int32)


def _may_overlap(*meshes: Mesh) -> bool:
    if not all(len(faces) for _, faces in meshes):
        return False
    one, other = (points[faces.ravel()] for points, faces in meshes)
    return bool((one.min(0) < other.max(0)).all() and (other.min(0) < one.max(0)).all())


def _solid(points: np.ndarray, faces: np.ndarray) -> Any:
    from manifold3d import Manifold, ManifoldError, Mesh64

    used, corners = np.unique(faces, return_inverse=True)
    for wound in (corners, corners[:, ::-1]):  # slicers turn a mesh that is inside out
        mesh = Mesh64(points[used], np.ascontiguousarray(wound, np.uint64))
        mesh.merge()
        try:
            solid = Manifold(mesh)
        except ManifoldError as error:
            raise InputError(
                "The 3MF has a negative part, but it or the part that it cuts is not watertight. "
                "Repair the mesh in the slicer, or export the result as STL."
            ) from error
        if solid.volume() >= 0:
            break
    return solid
