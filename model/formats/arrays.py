"""NumPy's NPY and NPZ. Nothing is unpickled."""

import math
import re
import warnings
from functools import lru_cache
from io import BytesIO
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .archive import Archive
from .binary import require_records, stack_axes
from .faults import damaged, surplus
from .polygons import Polygons

_POINTS = "vertices verts v points xyz point_cloud pointcloud pc pos positions coords coord".split()  # noqa: SIM905
_FACES = ("faces", "triangles", "tris", "face", "f")
_NOT_POINTS = re.compile(r"normal|colou?r|rgb|label")
_HEAD = 1 << 14
_MOST_COLUMNS = 64
_WARNINGS = Lock()  # their filters belong to the whole process


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]
    size: int


def read(data: bytes, format: str, limits: Limits) -> Shape:
    if data.startswith(b"PK"):
        return _read_npz(Archive(data, limits), format, limits)
    header = _header(data)
    limits.check("points", _count_points(header))
    return Shape.cloud(_points(_array(data, header)), format)


def _header(data: bytes) -> Header:
    if not data.startswith(npy.MAGIC_PREFIX):
        raise InputError("The file is not a NumPy array. Save it with `numpy.save`.")
    return _parse_header(data[: data.find(b"\n", 12, _HEAD) + 1 or _HEAD])


@lru_cache(maxsize=64)  # parsing takes longer than reading a small cloud, and headers recur
def _parse_header(head: bytes) -> Header:
    stream = BytesIO(head)
    parse = (
        npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
    )
    with _WARNINGS, warnings.catch_warnings(action="ignore"):  # on headers from Python 2, say
        shape, fortran, dtype = parse(stream)
    if min(shape, default=0) < 0:
        raise damaged("The array has a negative length")
    return Header(shape, fortran, dtype, stream.tell())


def _require_numbers(header: Header) -> None:
    if header.dtype.hasobject or header.dtype.kind not in "fiuV":
        raise InputError(
            f"The array holds {header.dtype.name} values, not real numbers. Save "
            "`numpy.asarray(points, dtype=float)`; pickled objects are never loaded."
        )


def _array(data: bytes, header: Header) -> NDArray[Any]:
    _require_numbers(header)
    count = math.prod(header.shape)
    if require_records(data, header.size, count, header.dtype.itemsize, "values") < len(data) - 2:
        raise surplus("one array")
    values = np.frombuffer(data, header.dtype, count, header.size)
    return values.reshape(header.shape, order="F" if header.fortran else "C")


def _sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of an array without the axes of a batch of one."""
    return shape if len(shape) <= 2 else tuple(side for side in shape if side != 1)


def _is_transposed(rows: int, columns: int) -> bool:
    return (rows == 3 and columns > 9) or (3 <= rows <= 9 and columns >= 32)


def _count_points(header: Header) -> int:
    """How many points an array holds, if its shape is that of a cloud."""
    _require_numbers(header)
    if header.dtype.names:
        return math.prod(header.shape)
    match _sides(header.shape):
        case (rows, columns) if _is_transposed(rows, columns):
            return columns
        case (rows, columns) if 3 <= columns <= _MOST_COLUMNS:
            return rows
    raise InputError(
        f"The array's shape is {header.shape}, where one cloud is (n, 3), with or without further "
        "columns. Send a batch one cloud at a time, and an organised cloud as `.reshape(-1, 3)`."
    )


def _points(array: NDArray[Any]) -> NDArray[np.float64]:
    if array.dtype.names:
        fields = {name.lower(): array[name].ravel() for name in array.dtype.names}
        return _from_axes(fields, f"The array's fields are {', '.join(array.dtype.names)[:200]}")
    array = array.reshape(_sides(array.shape))
    array = array.T if _is_transposed(*array.shape) else array
    return array[:, :3].astype(np.float64, order="C")


def _from_axes(arrays: dict[str, NDArray[Any]], found: str) -> NDArray[np.float64]:
    axes = [arrays[axis] for axis in "xyz" if axis in arrays and arrays[axis].dtype.kind in "fiu"]
    if len(axes) < 3 or len({axis.shape for axis in axes}) > 1:
        raise InputError(f"{found}. Save numbers of equal length as x, y and z.")
    return stack_axes(axes)


def _read_npz(archive: Archive, format: str, limits: Limits) -> Shape:
    members = {name[:-4].lower(): name for name in archive.names if name.endswith(".npy")}

    def header(key: str) -> Header:
        return _header(next(archive.chunks(members[key], _HEAD), b""))

    def load(key: str) -> NDArray[Any]:
        data = b"".join(archive.chunks(members[key], 1 << 24))
        return _array(data, _header(data))

    key = next((key for key in _POINTS if key in members), None)
    if key is None and members.keys() >= set("xyz"):
        limits.check("points", max(math.prod(header(axis).shape) for axis in "xyz"))
        axes = {axis: load(axis).ravel() for axis in "xyz"}
        points = _from_axes(axes, "The arrays x, y and z do not match")
    else:
        if key is None:
            keys = [key for key in members if key not in _FACES and not _NOT_POINTS.search(key)]
            if 1 < len(keys) < 100:
                keys = [key for key in keys if len(header(key).shape) > 1]
            if len(keys) != 1:
                raise InputError(
                    f"It is not clear which of the NPZ's arrays ({', '.join(members)[:200]}) holds "
                    "the points. Name it `points`, or save `vertices` and `faces`."
                )
            key = keys[0]
        limits.check("points", _count_points(header(key)))
        points = _points(load(key))
    polygons = Polygons(limits)
    if key := next((key for key in _FACES if key in members), None):
        limits.check("faces", max(header(key).shape, default=0))
        if (faces := load(key)).size:
            faces = faces.reshape(_sides(faces.shape))
            faces = faces.T if faces.ndim == 2 and _is_transposed(*faces.shape) else faces
            if faces.ndim != 2 or faces.shape[1] < 3 or faces.dtype.kind not in "iu":
                raise InputError(
                    f"The array `{key}` is {faces.shape} of {faces.dtype.name}. Save faces as "
                    "(m, 3) whole numbers, counted from 0."
                )
            polygons.add(np.full(len(faces), faces.shape[1]), faces)
    return Shape.mesh(points, polygons.triangles(points), format)
