"""STL, binary and text. Each triangle keeps its own three vertices."""

import re
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .binary import is_padding, require_records, strided
from .encoding import utf8
from .faults import damaged, surplus
from .polygons import Polygons
from .scene import named_runs
from .text import XYZ, Dialect, blocks, join_points

_TEXT = re.compile(rb"\s*(?:solid|facet)", re.IGNORECASE)
_END = re.compile(rb"end ?solid[^\r\n]*+(?!.*(?:solid|facet))", re.IGNORECASE | re.DOTALL)


def read(data: bytes, format: str, limits: Limits) -> Shape:
    # Binary headers often start with "solid" too, but a zero byte in the count gives them away.
    count = int.from_bytes(data[80:84], "little")
    head = utf8(data[:4096])
    if len(data) != 84 + 50 * count and _TEXT.match(head) and b"\0" not in head[80:84]:
        return _read_text(utf8(data), format, limits)
    if len(data) < 84 or (data[80:84].isascii() and min(data[80:84]) >= 9):
        raise InputError(
            "The file is neither a binary STL nor a text one, which starts with `solid`. Check its "
            "format, or export it again."
        )
    count = _true_count(data, count)
    limits.check("faces", count)
    limits.check("points", 3 * count)
    points = strided(data, "<f4", 96, count, 50, 9).astype(np.float64).reshape(-1, 3)
    return Shape.mesh(points, np.arange(3 * count, dtype=np.int32).reshape(-1, 3), format)


def looks_binary(data: bytes) -> bool:
    """Whether the bytes are a binary STL, by their count of triangles or by the triangles."""
    count, room = int.from_bytes(data[80:84], "little"), (len(data) - 84) // 50
    if count:
        return count == room or (count < room and _are_triangles(data, 84, count))
    return len(data) == 84 + 50 * room and _are_triangles(data, 84, room)


def _true_count(data: bytes, count: int) -> int:
    """Some exporters leave the count at zero, and some write more after the triangles."""
    room = (len(data) - 84) // 50
    if (count and count == room) or (count <= room and is_padding(data, 84 + 50 * count)):
        return count
    stated, count = count, count or -(-(len(data.rstrip(b"\0\r\n\x1a")) - 84) // 50)
    if room and not _are_triangles(data, 84, min(count, room)):
        raise damaged("The STL's bytes are not triangles")
    if count > room and not stated:
        raise InputError("The STL ends within a triangle. It is cut off: export it again.")
    end = require_records(data, 84, count, 50, "triangles")
    if _are_triangles(data, end, min(room - count, 4)) or looks_binary(data[end:]):
        raise surplus(f"{count:,} triangles")
    return count


def _are_triangles(data: bytes, at: int, count: int) -> bool:
    """Whether most of some records, taken evenly, have ordinary coordinates and are not text."""
    if count < 1:
        return False
    records = strided(data, "u1", at, count, 50, 50)[:: count // 256 + 1]
    corners = records[:, 12:48].copy().view("<f4")
    sizes = np.abs(corners)
    ordinary = (sizes < 1e12).all(axis=1) & (((sizes > 1e-12) | (sizes == 0)).sum(axis=1) > 6)
    spread = (corners[:, :3] != corners[:, 3:6]).any(axis=1)
    is_text = ((records >= 9) & (records < 127)).all(axis=1)
    return bool(np.mean(ordinary & spread & ~is_text) >= 0.75)


def _read_text(data: bytes, format: str, limits: Limits) -> Shape:
    if not _END.search(data[-4096:]):
        raise InputError("The STL does not end with `endsolid`. It is cut off: export it again.")
    parts, ends, count = [], [np.zeros(1, np.int64)], 0
    names: dict[int, str] = {}  # of the solids, by their first triangle
    for rows in blocks(data, Dialect(comment=b"")):
        vertices = np.flatnonzero(rows.is_word(slice(None), "vertex"))
        owners = np.searchsorted(rows.first, vertices, "right") - 1
        # A solid's name can hold any word.
        named = rows.is_word(rows.first, "solid") | rows.is_word(rows.first, "endsolid")
        named &= rows.end - rows.first < 20
        real = ~named[owners]
        vertices = vertices[real]
        rows[owners[real]].require(vertices + 4)
        parts.append(rows.numbers(vertices[:, None] + 1 + XYZ))
        facets = np.flatnonzero(rows.is_word(slice(None), "facet"))
        ends.append(count + np.searchsorted(vertices, facets))
        for row in np.flatnonzero(rows.is_word(rows.first, "solid") & named).tolist():
            first = count + int(np.searchsorted(vertices, rows.first[row]))
            names[first // 3] = " ".join(rows.cells(row)[1:])
        count += len(vertices)
        limits.check("points", count)
        limits.check("faces", count // 3)
    points, polygons = join_points(parts), Polygons(limits)
    sizes = np.diff(np.concatenate([*ends, [count]]))
    if ((sizes == 1) | (sizes == 2)).any():
        raise damaged("A facet of the STL has fewer than three vertices")
    polygons.add(sizes[sizes > 0], np.arange(count, dtype=np.int32))
    shape = Shape.mesh(points, polygons.triangles(points), format)
    if shape.faces is None or 3 * len(shape.faces) != count:
        return shape
    return replace(shape, components=named_runs(shape, names, limits))
