"""PCL's PCD: ascii, binary and binary_compressed."""

import re
import struct
from dataclasses import replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .binary import is_padding, require_records, stack_axes, strided
from .encoding import decode, utf8
from .faults import damaged, surplus
from .text import Lines, join_points

_DATA = re.compile(rb"(?:\A|[\r\n])[ \t]*DATA[ \t]+(\w+)[ \t]*(?:\r\n?|\n|\Z)", re.IGNORECASE)
_LONGEST_HEADER = 1 << 16
_PAGE = 4096
_LZF_RATIO = 88  # at best, three bytes stand for 264


def read(data: bytes, format: str, limits: Limits) -> Shape:
    data = utf8(data)
    end = _DATA.search(data, 0, _LONGEST_HEADER)
    if not end:
        raise InputError(
            "The file lacks a PCD header that ends in a DATA line. It is cut off or of another "
            "format: export it again."
        )
    lines = (decode(line).lower().split() for line in data[: end.start()].splitlines())
    header = {words[0]: words[1:] for words in lines if words}
    names = header.get("fields") or header.get("columns", [])
    if not set(names) >= set("xyz"):
        raise InputError("The PCD's FIELDS lack x, y and z. Save a point type with coordinates.")
    axes = [names.index(axis) for axis in "xyz"]
    repeats = _numbers(header, "count", [1] * len(names))
    count = _count_points(header)
    limits.check("points", count)

    encoding, at = decode(end[1]).lower(), end.end()
    if encoding == "ascii":
        columns = [0, *accumulate(repeats)]
        text = Lines(data, at)
        parts = [r.columns(np.take(columns, axes), columns[-1]) for r in text.take(count, "points")]
        text.finish(f"{count:,} points")
        return _cloud(join_points(parts), format, header)

    sizes = _numbers(header, "size", [4] * len(names))
    kinds = header.get("type", ["f"] * len(names))
    if len(kinds) != len(names) or any(kinds[axis] not in ("f", "i", "u") for axis in axes):
        raise damaged("The PCD's TYPE line does not give F, I or U for each field")
    types = [f"<{kinds[axis]}{sizes[axis]}" for axis in axes]
    *offsets, stride = 0, *accumulate(n * size for n, size in zip(repeats, sizes, strict=True))
    if encoding == "binary":
        at = _records_start(data, at, count, stride)
        places = [(at + offsets[axis], count, stride) for axis in axes]
    elif encoding == "binary_compressed":  # which stores one field after another
        data = _unpack(data, at, count * stride, limits)
        places = [(offsets[axis] * count, count, sizes[axis] * repeats[axis]) for axis in axes]
    else:
        raise damaged(f"The PCD's DATA is {encoding!r}, not ascii, binary or binary_compressed")
    views = [strided(data, dtype, *place) for dtype, place in zip(types, places, strict=True)]
    return _cloud(stack_axes(views), format, header)


def _cloud(points: NDArray[np.float64], format: str, header: dict[str, list[str]]) -> Shape:
    rows, columns = _numbers(header, "height", [1])[0], _numbers(header, "width", [0])[0]
    organised = min(rows, columns) > 1 and rows * columns == len(points)
    return replace(
        Shape.cloud(points, format),
        viewpoint=_viewpoint(header.get("viewpoint", [])),
        grid=(rows, columns) if organised else None,
    )


def _viewpoint(words: list[str]) -> NDArray[np.float64] | None:
    """Writers that know of no sensor give the identity, so that says nothing."""
    try:
        pose = np.array([word.replace(",", ".") for word in words], np.float64)
    except ValueError:
        return None
    stated = len(pose) == 7 and np.isfinite(pose).all() and np.delete(pose, 3).any()
    return pose[:3] if stated else None


def _numbers(header: dict[str, list[str]], key: str, default: list[int]) -> list[int]:
    words = header.get(key)
    if words is None:
        return default
    if len(words) != len(default) or not all(word.isdecimal() for word in words):
        raise damaged(f"The PCD's {key.upper()} line should hold {len(default)} whole number(s)")
    return [int(word) for word in words]


def _count_points(header: dict[str, list[str]]) -> int:
    grid = _numbers(header, "width", [0])[0] * _numbers(header, "height", [1])[0]
    return _numbers(header, "points", [grid])[0]  # POINTS rules, and the data must agree with it


def _records_start(data: bytes, at: int, count: int, stride: int) -> int:
    end = require_records(data, at, count, stride, "points")
    if is_padding(data, end):
        return at
    if len(data) == _PAGE + count * stride and is_padding(data, at, _PAGE):
        return _PAGE  # early PCL padded the header to a page
    raise surplus(f"{count:,} points")


def _unpack(data: bytes, at: int, size: int, limits: Limits) -> bytes:
    import lzf

    limits.check("unpacked_bytes", size)
    start = require_records(data, at, 8, 1, "bytes of sizes")
    packed, unpacked = struct.unpack_from("<II", data, at)
    end = require_records(data, start, packed, 1, "compressed bytes")
    if unpacked != size:
        raise damaged(f"The PCD's header implies {size:,} bytes, but its data has {unpacked:,}")
    result = lzf.decompress(data[start:end], size) if 0 < size <= packed * _LZF_RATIO else b""
    if result is None or len(result) != size:
        raise damaged("The PCD's compressed data does not unpack to its stated size")
    return result
