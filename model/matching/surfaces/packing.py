"""The bytes of a stored sample. Collections keep them, so every version must stay readable.

Version 1 is a header, then one zlib stream of little-endian 16-bit numbers: all x, all y and all z
as steps from the box's low corner, and then the triangles' corners. Each number is stored as its
difference from the one before, all low bytes ahead of all high bytes.
"""

import struct
import zlib

import numpy as np

from ...errors import InputError
from ...shape import UNITS, Shape

_MAGIC, _VERSION = b"APSF", 1
# Magic, version, unit, points, triangles, low corner, step, height scale, simplifying error.
_HEADER = struct.Struct("<4sH6sII3dddd")
_MAX_NUMBERS = 1 << 20


def pack(shape: Shape, error: float) -> bytes:
    low = shape.points.min(axis=0)
    step = float((shape.points - low).max()) / 0xFFFF
    faces = np.empty((0, 3), np.int32) if shape.faces is None else shape.faces
    numbers = np.concatenate([np.rint((shape.points - low) / step).T.ravel(), faces.ravel()])
    changes = np.diff(numbers.astype(np.int64), prepend=0).astype("<u2")
    unit, counts = (shape.units or "").encode(), (len(shape.points), len(faces))
    header = _HEADER.pack(_MAGIC, _VERSION, unit, *counts, *low, step, shape.height_scale, error)
    return header + zlib.compress(changes.view(np.uint8).reshape(-1, 2).T.tobytes(), 1)


def counts(data: bytes) -> tuple[int, int, float]:
    """The points, the triangles and the simplifying error, from the header alone."""
    _, _, _, points, faces, *_, error = _HEADER.unpack_from(data.ljust(_HEADER.size, b"\0"))
    return points, faces, error


def unpack(data: bytes) -> tuple[Shape, float]:
    damaged = InputError("The stored sample of the shape is damaged. Store the shape again.")
    if len(data) < _HEADER.size or data[:4] != _MAGIC:
        raise damaged
    _, version, unit, points, faces, *reals = _HEADER.unpack_from(data)
    if version > _VERSION:
        raise InputError(
            f"The stored sample has format {version}, and this release reads up to {_VERSION}. "
            "Upgrade anypose."
        )
    *low, step, height_scale, error = reals
    stream = zlib.decompressobj()
    try:
        body = stream.decompress(data[_HEADER.size :], 2 * _MAX_NUMBERS)
    except zlib.error:
        raise damaged from None
    sound = np.isfinite(reals).all() and min(step, height_scale) > 0 and points >= 3
    if not (sound and stream.eof and len(body) == 6 * (points + faces)):
        raise damaged
    changes = np.frombuffer(body, np.uint8).reshape(2, -1).T.copy().view("<u2")
    numbers = changes.cumsum(dtype=np.uint16)
    steps, corners = numbers[: 3 * points].reshape(3, -1), numbers[3 * points :].reshape(-1, 3)
    if corners.max(initial=0) >= points or not np.ptp(steps, axis=1).any():
        raise damaged
    units = next((known for known in UNITS if known.encode() == unit.rstrip(b"\0")), None)
    coordinates = np.ascontiguousarray(steps.T * step + low)
    triangles = corners.astype(np.int32) if faces else None
    return Shape(coordinates, triangles, "sample", units, 0, height_scale), error
