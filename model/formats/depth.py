"""Depth images: 16-bit PNGs from a pinhole camera with x right, y down and z forward."""

import struct
from io import BytesIO

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from ..errors import InputError, UnknownFormatError
from ..limits import Limits
from ..shape import Shape
from .options import Intrinsics
from .signature import is_depth_image

_MILLIMETRE = 0.001
_SATURATED = 0xFFFF  # which some cameras write for no reading, as most write 0


def read(
    data: bytes, format: str, limits: Limits, intrinsics: Intrinsics | None, unit: float | None
) -> Shape:
    if not data.startswith(b"\x89PNG") or len(data) < 33:
        raise InputError("The file lacks a PNG header. Check its format, or export it again.")
    if not is_depth_image(data):
        raise UnknownFormatError(
            "The file is a picture, not a depth image, which has one channel of 16 bits. Send the "
            "camera's raw depth as such a PNG, or a point cloud or mesh."
        )
    if intrinsics is None:
        raise InputError(
            "A depth image needs its camera's focal lengths and centre, in pixels. Give "
            "`intrinsics` as fx,fy,cx,cy, and `depth_unit` unless a step is a millimetre."
        )
    columns, rows = struct.unpack_from(">II", data, 16)
    limits.check("points", rows * columns)
    limits.check("unpacked_bytes", 2 * rows * columns)
    fx, fy, cx, cy = intrinsics
    steps = np.asarray(PngImageFile(BytesIO(data)))
    kept = (steps != 0) & (steps != _SATURATED)
    depth = steps[kept] * (unit or _MILLIMETRE)
    if not len(depth):
        raise InputError("No pixel of the depth image has a reading. Check the camera's range.")
    across, down = (np.arange(columns) - cx) / fx, (np.arange(rows) - cy) / fy
    if not np.isfinite(depth.max() * np.concatenate([across, down])).all():
        raise InputError("`intrinsics` or `depth_unit` is far out of range. Check their values.")
    points = np.empty((len(depth), 3))
    np.multiply(np.broadcast_to(across, kept.shape)[kept], depth, out=points[:, 0])
    np.multiply(np.repeat(down, np.count_nonzero(kept, axis=1)), depth, out=points[:, 1])
    points[:, 2] = depth
    dropped = kept.size - len(points)
    return Shape(
        points,
        None,
        format,
        "m",
        dropped,
        kept=kept.ravel() if dropped else None,
        viewpoint=np.zeros(3),
        grid=(rows, columns),
    )
