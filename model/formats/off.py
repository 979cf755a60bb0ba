"""OFF, with or without colours, normals and texture coordinates."""

import re

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .encoding import utf8
from .faults import surplus
from .polygons import Polygons
from .text import XYZ, Lines, join_points

_GAP = rb"(?:\s|#[^\r\n]*+)*+"
# The keyword is optional, and ModelNet glues the first count to it.
_HEADER = re.compile(
    _GAP
    + rb"(?i:(?:ST)?[CN]{0,2}OFF)?"
    + _GAP
    + rb"(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(\d{1,18}))?"
    rb"[ \t]*(?=[\r\n#]|\Z)"
)


def read(data: bytes, format: str, limits: Limits) -> Shape:
    data = utf8(data)
    header = _HEADER.match(data)
    if not header:
        raise InputError(
            "The file does not start with `OFF` and the numbers of vertices and faces. Export it "
            "again as a text OFF in three dimensions, or as PLY."
        )
    vertex_count, face_count = int(header[1]), int(header[2])
    limits.check("points", vertex_count)
    limits.check("faces", face_count)
    lines, polygons = Lines(data, header.end()), Polygons(limits)
    points = join_points([rows.columns(XYZ, 3) for rows in lines.take(vertex_count, "vertices")])
    for rows in lines.take(face_count, "faces"):
        polygons.add(*rows.lists(rows.first))
    declared = f"{vertex_count:,} vertices and {face_count:,} faces"
    if not lines.done:  # a few writers go on to list the edges
        for rows in lines.take(int(header[3] or 0), "edges"):
            if (rows.end - rows.first != 2).any():
                raise surplus(declared)
    lines.finish(declared)
    return Shape.mesh(points, polygons.triangles(points), format)
