"""What a Python caller may give as a shape, and the options for reading one."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from . import formats
from .errors import InputError
from .limits import Limits
from .shape import Component, Shape, Unit

Source = Any  # a path, a file's bytes, an (n, 3) array, or a trimesh mesh, cloud or scene


class ReadOptions(NamedTuple):
    """Every route, command and function that takes a shape takes these."""

    format: str | None = None
    units: Unit | None = None
    intrinsics: Any = None  # fx, fy, cx, cy
    depth_unit: float | None = None
    viewpoint: Any = None  # x, y, z

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Numbers may come as text, parted by commas."""
        for name in ("intrinsics", "viewpoint"):
            if given.get(name) is not None:
                given[name] = _numbers(name, given[name])
        return cls(**given)


def as_shape(source: Source, **options: Any) -> Shape:
    """Read it under the default limits. The options are the fields of `ReadOptions`."""
    if isinstance(source, Shape):
        return source
    reading = ReadOptions.of(**options)
    if isinstance(source, bytes):
        return formats.read(source, **reading._asdict())
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        Limits().check("upload_bytes", path.stat().st_size)
        return formats.read(path.read_bytes(), name=path.name, **reading._asdict())
    trimesh = sys.modules.get("trimesh")  # whoever holds one of its objects has imported it
    if trimesh and isinstance(source, trimesh.Geometry):
        return _from_trimesh(source, reading, isinstance(source, trimesh.Scene))
    return formats.from_arrays(
        source, format="npy", units=reading.units, viewpoint=reading.viewpoint
    )


def is_batch(source: Source) -> bool:
    return getattr(source, "ndim", None) == 3


_TRIMESH_UNITS: dict[str, Unit] = {
    spelling: unit  # type: ignore[misc]
    for unit, names in {
        "um": "micron microns micrometers",
        "mm": "millimeter millimeters",
        "cm": "centimeter centimeters",
        "m": "meter meters",
        "km": "kilometer kilometers",
        "in": "inch inches",
        "ft": "foot feet",
    }.items()
    for spelling in (unit, *names.split())
}


def trimesh_arrays(source: Any) -> tuple[np.ndarray, np.ndarray | None, Unit | None]:
    """A trimesh object's points, faces and unit, as they are."""
    points, faces = _arrays_of(source.dump() if hasattr(source, "graph") else [source])
    return points, faces, _TRIMESH_UNITS.get(source.units or "")


def _from_trimesh(source: Any, reading: ReadOptions, is_scene: bool) -> Shape:
    points, faces, units = trimesh_arrays(source)
    shape = formats.from_arrays(
        points, faces, format="trimesh", units=units or reading.units, viewpoint=reading.viewpoint
    )
    components = []
    for name, nodes in source.graph.geometry_nodes.items() if is_scene else ():
        points, faces = _arrays_of([source.geometry[name]])
        if faces is not None:
            transforms = np.array([source.graph[node][0] for node in nodes])
            components.append(Component(name, points, faces.astype(np.int32), transforms))
    return replace(shape, components=tuple(components))


def _arrays_of(geometries: Sequence[Any]) -> tuple[np.ndarray, np.ndarray | None]:
    """The meshes as one or, if there are none, the clouds."""
    meshes = [each for each in geometries if len(getattr(each, "faces", ()))]
    vertices = [each.vertices for each in meshes or geometries]
    starts = np.cumsum([0, *map(len, vertices)])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return np.concatenate(vertices or [np.empty((0, 3))]), np.concatenate(faces) if faces else None


def _numbers(name: str, value: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, value.split(",") if isinstance(value, str) else value))
    except TypeError, ValueError:
        raise InputError(
            f"`{name}` must be numbers parted by commas, not {str(value)[:80]!r}."
        ) from None
