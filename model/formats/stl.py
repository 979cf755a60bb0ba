"""STL, binary and text. Each triangle keeps its own three vertices."""

import re

import numpy as np

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .binary import is_padding, require_records, strided
from .encoding import utf8
from .faults import damaged, surplus
from .polygons import Polygons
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
    limits.check("faces", count)
    end = require_records(data, 84, count, 50, "triangles")
    limits.check("points", 3 * count)
    if len(data) - end >= 50 and not is_padding(data, end):
        raise surplus(f"{count:,} triangles")
    points = strided(data, "<f4", 96, count, 50, 9).astype(np.float64).reshape(-1, 3)
    return Shape.mesh(points, np.arange(3 * count, dtype=np.int32).reshape(-1, 3), format)


def _read_text(data: bytes, format: str, limits: Limits) -> Shape:
    if not _END.search(data[-4096:]):
        raise InputError("The STL does not end with `endsolid`. It is cut off: export it again.")
    parts, ends, count = [], [np.zeros(1, np.int64)], 0
    for rows in blocks(data, Dialect(comment=b"")):
        vertices = np.flatnonzero(rows.is_word(slice(None), "vertex"))
        owners = np.searchsorted(rows.first, vertices, "right") - 1
        # A solid's name can hold any word.
        named = rows.is_word(rows.first, "solid") | rows.is_word(rows.first, "endsolid")
        real = ~(named & (rows.end - rows.first < 20))[owners]
        vertices = vertices[real]
        rows[owners[real]].require(vertices + 4)
        parts.append(rows.numbers(vertices[:, None] + 1 + XYZ))
        facets = np.flatnonzero(rows.is_word(slice(None), "facet"))
        ends.append(count + np.searchsorted(vertices, facets))
        count += len(vertices)
        limits.check("points", count)
        limits.check("faces", count // 3)
    points, polygons = join_points(parts), Polygons(limits)
    sizes = np.diff(np.concatenate([*ends, [count]]))
    if ((sizes == 1) | (sizes == 2)).any():
        raise damaged("A facet of the STL has fewer than three vertices")
    polygons.add(sizes[sizes > 0], np.arange(count, dtype=np.int32))
    return Shape.mesh(points, polygons.triangles(points), format)
