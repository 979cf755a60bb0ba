"""From the bytes of a file to a `Shape`. Each family's module is imported on first use."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from ..errors import InputError, LimitError, UnknownFormatError
from ..limits import Limits
from ..shape import Shape, Unit
from .options import Intrinsics, check_options
from .signature import sniff
from .units import refuse_degrees

_MODULES = {
    "ply": "ply",
    "obj": "obj",
    "stl": "stl",
    "off": "off",
    "coff": "off",
    "glb": "gltf",
    "gltf": "gltf",
    "3mf": "threemf",
    "step": "step",
    "stp": "step",
    "iges": "step",
    "igs": "step",
    "png": "depth",
    "pcd": "pcd",
    "las": "las",
    "laz": "las",
    "e57": "e57",
    "npy": "arrays",
    "npz": "arrays",
    **dict.fromkeys(("xyz", "xyzn", "xyzrgb", "pts", "csv", "tsv", "asc", "txt"), "table"),
}
FORMATS: tuple[str, ...] = tuple(_MODULES)
_PLAIN = {"ply", "obj", "stl", "off", "arrays", "table"}
_DEFAULT_LIMITS = Limits()


def read(
    data: bytes,
    *,
    format: str | None = None,
    name: str | None = None,
    units: Unit | None = None,
    intrinsics: Intrinsics | None = None,
    depth_unit: float | None = None,
    viewpoint: tuple[float, float, float] | None = None,
    limits: Limits = _DEFAULT_LIMITS,
) -> Shape:
    """Read a file, or raise an `InputError` that names the cause and the remedy.

    The format comes from `format`, else the suffix of `name`, else the file's signature.
    `units` applies where the file states none, and `viewpoint` in place of the file's own.
    `intrinsics` (fx, fy, cx, cy) and `depth_unit` (the metres in a step) are for depth images.
    """
    limits.check("upload_bytes", len(data))
    check_options(units, intrinsics, depth_unit, viewpoint)
    if not data:
        raise InputError("The file is empty. Export it again, and check that it is sent whole.")
    data = bytes(data)
    format = _choose_format(data, format, name)
    reader = import_module(f".{_MODULES[format]}", __name__)
    camera = (intrinsics, depth_unit) if format == "png" else ()
    with np.errstate(all="ignore"):
        try:
            shape: Shape = reader.read(data, format, limits, *camera)
        except (LimitError, UnknownFormatError, MemoryError):
            raise
        except InputError:
            _refuse_other_format(data, format)
            raise
        except Exception as error:  # libraries raise all kinds of things on damaged input
            _refuse_other_format(data, format)
            detail = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise InputError(
                f"The file is not valid {format.upper()} ({detail}). It is damaged or cut off: "
                "export it again."
            ) from error
        if not len(shape.points):
            raise InputError("The file holds no finite points. Check what was selected for export.")
        limits.check("points", len(shape.points) + shape.dropped_points)
        if shape.faces is not None:
            limits.check("faces", len(shape.faces))
        elif _MODULES[format] != "arrays":
            refuse_degrees(shape.points)
    if viewpoint is not None:
        shape = replace(shape, viewpoint=np.array(viewpoint, np.float64))
    return replace(shape, units=units) if units and not shape.units else shape


def is_plain(data: bytes, *, format: str | None = None, name: str | None = None) -> bool:
    """Whether `read` meets no compression, instancing or foreign parser, whatever else it holds.

    Its time and memory then follow the file's size.
    """
    family = _MODULES[_choose_format(data, format, name)] if data else "table"
    return family in _PLAIN and not data.startswith(b"PK")


def is_table(format: str) -> bool:
    return _MODULES.get(format) == "table"


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that no request waits for that."""
    from . import kernels

    kernels.warm_up()


def _choose_format(data: bytes, format: str | None, name: str | None) -> str:
    if format:
        chosen = format.strip().lower().removeprefix(".")
        problem = f"The format {format[:40]!r} is not known."
    else:
        _, dot, suffix = (name or "").strip().lower().rpartition(".")
        chosen = suffix if dot and suffix in _MODULES else sniff(data) or ""
        problem = "Neither the file's name nor its content shows a known format."
    if chosen not in _MODULES:
        raise UnknownFormatError(f"{problem} Give `format` as one of: {', '.join(FORMATS)}.")
    if _MODULES[chosen] == "table":  # most text formats would pass for a table with a title
        _refuse_other_format(data, chosen)
    return chosen


def _refuse_other_format(data: bytes, format: str) -> None:
    found = sniff(data, tables=False)
    if found and _MODULES[found] != _MODULES[format]:
        raise InputError(
            f"The file was sent as {format.upper()}, but its content is {found.upper()}. "
            f"Rename it to .{found}, or give format={found}."
        )
