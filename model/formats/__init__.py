"""From the bytes of a file to a `Shape`. Each family's module is imported on first use."""

from dataclasses import replace
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, LimitError, UnknownFormatError
from ..instancing import uncopied
from ..limits import Limits
from ..shape import Shape, Unit
from . import foreign
from .names import MODULES, suffix_of
from .no_returns import without_no_returns
from .options import Intrinsics, Viewpoint, check_options
from .signature import GZIP, ZIP, sniff
from .units import refuse_degrees

FORMATS: tuple[str, ...] = tuple(MODULES)
_PLAIN = {"ply", "obj", "stl", "off", "ptx", "sweeps", "arrays", "table"}
_DEFAULT_LIMITS = Limits()


def read(
    data: bytes,
    *,
    format: str | None = None,
    name: str | None = None,
    units: Unit | None = None,
    intrinsics: Intrinsics | None = None,
    depth_unit: float | None = None,
    viewpoint: Viewpoint | None = None,
    limits: Limits = _DEFAULT_LIMITS,
) -> Shape:
    """Read a file, or raise an `InputError` that names the cause and the remedy.

    The format comes from `format`, else the suffix of `name`, else the file's signature.
    `units` applies where the file states none, and `viewpoint` in place of the file's own.
    `intrinsics` (fx, fy, cx, cy) and `depth_unit` (the metres in a step) are for depth images.
    """
    limits.check("upload_bytes", len(data))
    check_options(units, intrinsics, depth_unit, viewpoint)
    data, format = unwrapped(bytes(data), format, name, limits)
    reader = import_module(f".{MODULES[format]}", __name__)
    camera = (intrinsics, depth_unit) if format == "png" else ()
    with np.errstate(all="ignore"):
        try:
            shape: Shape = reader.read(data, format, limits, *camera)
        except UnknownFormatError, MemoryError:
            raise
        except LimitError:
            foreign.refuse_content(data)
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
        if uncopied(shape):  # its reader checked it, and knows its unit
            return shape
        if not len(shape.points):
            raise InputError(
                "The file holds no finite points that are measurements. Check what was selected "
                "for export."
            )
        shape = _finished(shape, units, viewpoint, limits)
        if shape.faces is None and MODULES[format] not in ("arrays", "depth"):
            refuse_degrees(shape.points)
    return shape


def from_arrays(
    points: ArrayLike,
    faces: ArrayLike | None = None,
    *,
    format: str,
    units: Unit | None = None,
    viewpoint: Viewpoint | None = None,
    limits: Limits = _DEFAULT_LIMITS,
) -> Shape:
    """The shape that `read` would give for a file of these (n, 3) points and (m, 3) triangles."""
    check_options(units, None, None, viewpoint)
    shape = Shape.cloud(points, format) if faces is None else Shape.mesh(points, faces, format)
    with np.errstate(all="ignore"):
        return _finished(shape, units, viewpoint, limits)


def unwrapped(
    data: bytes, format: str | None, name: str | None, limits: Limits = _DEFAULT_LIMITS
) -> tuple[bytes, str]:
    """The bytes that a reader takes, out of their gzip or ZIP, and their format."""
    chosen = _choose_format(data, format, name)
    if MODULES[chosen] != "wrappers":
        return data, chosen
    from .wrappers import unwrap

    if not data.startswith((GZIP, ZIP)):  # a browser or a proxy unpacked it, and kept its name
        return data, _inner_format(data, None, (name or "").rpartition(".")[0])
    inner = _named_format(format) if format else None
    inner = None if inner and MODULES[inner] == "wrappers" else inner
    data, name = unwrap(data, inner, name, limits)
    return data, _inner_format(data, inner, name)


def is_plain(data: bytes, *, format: str | None = None, name: str | None = None) -> bool:
    """Whether `read` meets no compression, instancing or foreign parser, whatever else it holds.

    Its time and memory then follow the file's size.
    """
    if data.startswith((b"PK", GZIP)):
        return False
    return not data or MODULES[_choose_format(data, format, name)] in _PLAIN


def is_table(format: str) -> bool:
    return MODULES.get(format) == "table"


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that no request waits for that."""
    from . import kernels

    kernels.warm_up()


def _finished(
    shape: Shape, units: Unit | None, viewpoint: Viewpoint | None, limits: Limits
) -> Shape:
    limits.check("points", len(shape.points) + shape.dropped_points)
    if shape.faces is not None:
        limits.check("faces", len(shape.faces))
    elif shape.format != "png":
        shape = without_no_returns(shape)
    if viewpoint is not None:
        shape = replace(shape, viewpoint=np.array(viewpoint, np.float64))
    return replace(shape, units=units) if units and not shape.units else shape


def _named_format(format: str) -> str:
    chosen = format.strip().lower().rpartition(".")[2]
    if chosen not in MODULES:
        foreign.refuse_suffix(chosen)
        raise _unknown(f"The format {format[:40]!r} is not known.")
    return chosen


def _choose_format(data: bytes, format: str | None, name: str | None) -> str:
    if not data:
        raise InputError("The file is empty. Export it again, and check that it is sent whole.")
    suffix = suffix_of(name)
    chosen = _named_format(format) if format else suffix
    if chosen == "bin" and not format:  # which names all kinds of data
        chosen = sniff(data) or chosen
    elif chosen not in MODULES:
        chosen = sniff(data, tables=False) or ""
        if MODULES.get(chosen) in (None, "wrappers") or suffix == "ifc":  # IFC is written as STEP
            foreign.refuse_suffix(suffix)
            foreign.refuse_content(data)
        chosen = chosen or sniff(data) or ""
        if not chosen:
            raise _unknown("Neither the file's name nor its content shows a known format.")
    if data.startswith(GZIP):
        return "gz"
    if data.startswith(ZIP) and MODULES[chosen] not in ("threemf", "arrays"):
        found = sniff(data)
        return found if found and (found == "zip" or MODULES[chosen] == "wrappers") else chosen
    if MODULES[chosen] == "table":  # most text formats would pass for a table with a title
        _refuse_other_format(data, chosen)
    return chosen


def _inner_format(data: bytes, format: str | None, name: str) -> str:
    wrapped_name = MODULES.get(suffix_of(name)) == "wrappers"
    chosen = _choose_format(data, format, None if wrapped_name else name)
    if MODULES[chosen] == "wrappers":
        raise InputError("The archive holds another archive. Unpack it, and send the shape's file.")
    return chosen


def _unknown(problem: str) -> UnknownFormatError:
    return UnknownFormatError(f"{problem} Give `format` as one of: {', '.join(FORMATS)}.")


def _refuse_other_format(data: bytes, format: str) -> None:
    found = sniff(data, tables=False)
    if not found:
        foreign.refuse_content(data)
    elif MODULES[found] not in (MODULES[format], "wrappers"):
        raise InputError(
            f"The file was sent as {format.upper()}, but its content is {found.upper()}. "
            f"Rename it to .{found}, or give format={found}."
        )
