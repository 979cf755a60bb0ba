"""Leica's PTX: gridded scans one after another, each under its pose. Lengths are metres."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .encoding import utf8
from .faults import damaged
from .text import XYZ, Lines, join_points

# Of the header's lines: columns, rows, the scanner's place, its three axes, and the pose.
_WIDTHS = np.repeat([1, 3, 4], [2, 4, 4])


def read(data: bytes, format: str, limits: Limits) -> Shape:
    lines, blocks, scans, total = Lines(utf8(data), 0), [], 0, 0
    while not scans or not lines.done:
        columns, rows, place, pose = _header(lines)
        scans, total = scans + 1, total + columns * rows
        limits.check("instances", scans)
        limits.check("points", total)
        for block in lines.take(columns * rows, "points in a scan"):
            local = block.columns(XYZ, 3)
            moved = local @ pose[:3, :3] + pose[3, :3]  # the pose acts on row vectors
            moved[(local[:, 0] == 0) & (local[:, 1] == 0) & (local[:, 2] == 0)] = np.nan
            blocks.append(moved)
    shape = Shape.cloud(join_points(blocks), format, "m")
    if scans > 1:
        return shape
    grid = (columns, rows) if min(columns, rows) > 1 else None  # it lists column after column
    return replace(shape, viewpoint=place if place.any() else pose[3, :3], grid=grid)


def _header(lines: Lines) -> tuple[int, int, NDArray[np.float64], NDArray[np.float64]]:
    blocks = list(lines.take(len(_WIDTHS), "lines of a scan's header"))
    if (np.concatenate([rows.end - rows.first for rows in blocks]) != _WIDTHS).any():
        raise InputError(
            "A scan of the PTX does not start with its columns, rows, place, axes and pose. The "
            "scan before it has a wrong count, or the file is of another format: export it again."
        )
    values = np.concatenate([b.numbers(np.arange(b.first[0], b.end[-1])) for b in blocks])
    sides, pose = values[:2], values[14:].reshape(4, 4)
    if not np.isfinite(values).all() or sides.min() < 0 or (sides % 1).any():
        raise damaged("A scan of the PTX has counts that are not whole, or no finite pose")
    if pose[:3, 3].any() or not np.linalg.det(pose[:3, :3]):
        raise damaged("A pose of the PTX is not three axes above a translation")
    return int(sides[0]), int(sides[1]), values[2:5], pose
