"""PLY, as text and in both byte orders."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from . import kernels, splats
from .binary import is_padding, packed, require_records, stack_axes, strided
from .encoding import decode, utf8
from .faults import cut_off, damaged, surplus
from .polygons import Indices, Polygons, runs, strip_triangles
from .text import Lines, join_points
from .units import stated_unit

_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: code
    for code, names in {
        "i1": "char int8",
        "u1": "uchar uint8",
        "i2": "short int16",
        "u2": "ushort uint16",
        "i4": "int int32",
        "u4": "uint uint32",
        "i8": "int64",
        "u8": "uint64",
        "f2": "half float16",
        "f4": "float float32",
        "f8": "double float64",
    }.items()
    for name in names.split()
}
_START = re.compile(rb"\s*ply[ \t]*(\r\n|\r|\n)", re.IGNORECASE)
_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r*\n|\r|\Z)")
_LONGEST_HEADER = 1 << 20
_SPLAT = {"opacity", "scale_0", "rot_0"}


class Property(NamedTuple):
    name: str
    item: np.dtype[Any]
    length: np.dtype[Any] | None  # of a list


@dataclass
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)
    column: int | None = None  # a property to read in place of x, y and z

    def wanted(self) -> list[int]:
        """Which properties hold geometry: x, y and z, or one list of vertices."""
        if self.column is not None:
            return [self.column]
        if not self.count or self.name not in ("vertex", "face", "tristrips"):
            return []
        scalars = {p.name: i for i, p in enumerate(self.properties) if p.length is None}
        lists = {p.name: i for i, p in enumerate(self.properties) if p.length is not None}
        if self.name == "vertex":
            if scalars.keys() >= set("xyz"):
                return [scalars[axis] for axis in "xyz"]
            raise InputError(
                "The PLY's vertices lack the properties x, y and z. If it holds compressed splats, "
                "export it uncompressed."
            )
        for name, index in lists.items():
            if name.startswith("vertex_ind") or len(lists) == 1:
                return [index]
        raise damaged("The PLY's faces lack the list vertex_indices")


class _Mesh:
    """Gathers the geometry of the elements."""

    def __init__(self, limits: Limits) -> None:
        self.points: list[NDArray[np.float64]] = []
        self.limits = limits
        self.polygons = Polygons(limits)

    def add_lists(self, element: Element, sizes: Indices, items: Indices) -> None:
        if element.name == "tristrips":
            self.limits.check("faces", items.size // 4)  # at worst, one between restarts
            items = strip_triangles(np.insert(items.astype(np.int64).ravel(), sizes.cumsum(), -1))
            sizes = np.full(len(items), 3)
        self.polygons.add(sizes, items)


def read(data: bytes, format: str, limits: Limits) -> Shape:
    data = utf8(data)
    order, elements, at = _header(data)
    limits.check("points", sum(each.count for each in elements if each.name == "vertex"))
    limits.check("faces", sum(each.count for each in elements if each.name == "face"))
    mesh = _gather(data, order, elements, at, limits)
    points = join_points(mesh.points)
    shape = Shape.mesh(points, mesh.polygons.triangles(points), format, stated_unit(data[:at]))
    names = {p.name for each in elements if each.name == "vertex" for p in each.properties}
    if shape.faces is None and len(shape.points) and names >= _SPLAT:
        _, logits = column(data, re.compile("opacity")) or ("", np.empty(0))
        kept = logits if shape.kept is None else logits[shape.kept]
        return shape.without(splats.not_surface(shape.points, kept))
    return shape


def column(data: bytes, names: re.Pattern[str]) -> tuple[str, NDArray[np.float64]] | None:
    """The first property of the vertices or faces that has such a name, and whose it is."""
    data = utf8(data)
    order, elements, at = _header(data)
    for owner in (each for each in elements if each.name in ("vertex", "face")):
        for index, each in enumerate(owner.properties):
            if each.length is None and names.fullmatch(each.name):
                wanted = replace(owner, name="vertex", column=index)
                elements = [wanted if e is owner else replace(e, name="") for e in elements]
                blocks = _gather(data, order, elements, at, Limits()).points
                return owner.name, np.concatenate([block[:, 0] for block in blocks])
    return None


def _gather(data: bytes, order: str, elements: list[Element], at: int, limits: Limits) -> _Mesh:
    mesh = _Mesh(limits)
    if order == "=":
        lines = Lines(data, at)
        for element in elements:
            _read_text(lines, element, mesh)
        lines.finish("vertices and faces")
    else:
        for element in elements:
            at = _read_binary(data, at, element, order, mesh)
        if not is_padding(data, at):
            raise surplus("vertices and faces")
    return mesh


def _header(data: bytes) -> tuple[str, list[Element], int]:
    """The byte order ("=" for text), the elements that hold anything, and where they start."""
    start, end = _START.match(data), _END.search(data, 0, _LONGEST_HEADER)
    if not start or not end:
        raise InputError(
            "The file lacks a PLY header, from `ply` to `end_header`. It is cut off or of another "
            "format: export it again."
        )
    order = None
    elements: list[Element] = []
    for line in data[start.end() : end.start()].splitlines():
        match decode(line).lower().split():
            case ["format", name, *_] if name in _ORDERS:
                order = _ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(Element(name, int(count)))
            case ["property", "list", length, item, name, *_] if (
                order and elements and item in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                types = np.dtype(order + _TYPES[item]), np.dtype(order + _TYPES[length])
                elements[-1].properties.append(Property(name, *types))
            case ["property", item, name, *_] if order and elements and item in _TYPES:
                elements[-1].properties.append(Property(name, np.dtype(order + _TYPES[item]), None))
            case ["format" | "element" | "property", *_]:
                raise damaged(f"The PLY header's line {decode(line[:80])!r} is not valid")
    if order is None:
        raise damaged("The PLY header has no `format` line")
    # Where lines end in a bare CR, a line feed after the header is the first byte of the data.
    at = end.start(1) + 1 if start[1] == b"\r" and end[1].startswith(b"\r") else end.end()
    return order, [each for each in elements if each.count and each.properties], at


def _read_text(lines: Lines, element: Element, mesh: _Mesh) -> None:
    wanted = element.wanted()
    for rows in lines.take(element.count, f"{element.name} records"):
        if not wanted:
            continue
        at, places = rows.first, {}
        for index, each in enumerate(element.properties):
            if index in wanted:
                places[index] = at
            if each.length is not None:
                rows.require(at + 1)
                at = at + rows.integers(at)
            at = at + 1
        rows.require(at)
        if element.name == "vertex":
            mesh.points.append(rows.numbers(np.stack([places[index] for index in wanted], axis=1)))
        else:
            mesh.add_lists(element, *rows.lists(places[wanted[0]], lowest=-1))


def _read_binary(data: bytes, at: int, element: Element, order: str, mesh: _Mesh) -> int:
    """Read an element, and return where it ends."""
    wanted, what = element.wanted(), f"{element.name} records"
    least = sum((p.item if p.length is None else p.length).itemsize for p in element.properties)
    require_records(data, at, element.count, least, what)
    even = _even_records(data, at, element)
    columns, end = even or _uneven_records(data, at, element, order, mesh.limits)
    if element.name == "vertex":
        mesh.points.append(stack_axes([columns[index][1] for index in wanted]))
    elif wanted:
        sizes, items = columns[wanted[0]]
        if items.dtype.kind == "f":
            raise damaged("The PLY's faces number their vertices with fractions")
        mesh.add_lists(element, sizes, packed(items))
    return end


# By property: the lengths of its lists, and its items.
Columns = dict[int, tuple[NDArray[Any], NDArray[Any]]]
_NO_LENGTHS = np.empty(0, np.int64)


def _even_records(data: bytes, start: int, element: Element) -> tuple[Columns, int] | None:
    """Views of the records, if each list is as long in all of them as in the first."""
    at, layout = start, []
    for each in element.properties:
        width = 1 if each.length is None else int(strided(data, each.length, at, 1, 0)[0, 0])
        prefix = 0 if each.length is None else each.length.itemsize
        layout.append((at, prefix, width))
        at += prefix + width * each.item.itemsize
        if width < 0 or at > len(data):
            return None
    count, stride, columns = element.count, at - start, {}
    if start + count * stride > len(data):
        return None
    for index, (each, (at, prefix, width)) in enumerate(
        zip(element.properties, layout, strict=True)
    ):
        sizes = _NO_LENGTHS
        if each.length is not None:
            sizes = strided(data, each.length, at, count, stride)[:, 0].copy()
            if (sizes != width).any():
                return None
        columns[index] = sizes, strided(data, each.item, at + prefix, count, stride, width)
    return columns, start + count * stride


def _uneven_records(
    data: bytes, at: int, element: Element, order: str, limits: Limits
) -> tuple[Columns, int]:
    wanted = element.wanted()
    layout = np.array(
        [
            (0 if each.length is None else each.length.itemsize, each.item.itemsize, -1)
            for each in element.properties
        ],
        np.int64,
    )
    layout[wanted, 2] = range(len(wanted))
    places = np.empty((element.count, len(wanted)), np.int64)
    found, end = kernels.walk(np.frombuffer(data, np.uint8), at, layout, order == ">", places)
    if found < element.count:
        raise cut_off(f"{element.name} records", element.count, found)

    def gather(dtype: np.dtype[Any], starts: Indices) -> NDArray[Any]:
        return strided(data, dtype, 0, len(data) - dtype.itemsize + 1, 1)[starts, 0]

    columns = {}
    for index, starts in zip(wanted, places.T, strict=True):
        each, sizes = element.properties[index], _NO_LENGTHS
        if each.length is not None:
            sizes = gather(each.length, starts).astype(np.int64)
            limits.check("faces", int(sizes.sum()) // 4)
            starts = runs(starts + each.length.itemsize, sizes, each.item.itemsize)
        columns[index] = sizes, gather(each.item, starts)
    return columns, end
