"""E57: all scans, each in its pose. Needs the extra `e57`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .binary import require_records
from .faults import cut_off, missing_extra

_CARTESIAN = "cartesianX", "cartesianY", "cartesianZ", "cartesianInvalidState"
_SPHERICAL = "sphericalRange", "sphericalAzimuth", "sphericalElevation", "sphericalInvalidState"
_BLOCK = 1 << 16


def read(data: bytes, format: str, limits: Limits) -> Shape:
    try:
        from pye57 import E57
    except ImportError as error:
        raise missing_extra("e57") from error
    if not data.startswith(b"ASTM-E57"):
        raise InputError("The file lacks an E57 header. Check its format, or export it again.")
    require_records(data, 0, int.from_bytes(data[16:24], "little"), 1, "bytes")
    with TemporaryDirectory() as folder:  # libE57Format reads only from a path
        path = Path(folder, "upload.e57")
        path.write_bytes(data)
        with E57(str(path)) as file:
            scans = [file.data3d[index] for index in range(file.scan_count)]
            counts = [scan["points"].childCount() for scan in scans]
            limits.check("points", sum(counts))
            points = np.empty((sum(counts), 3))
            for scan, own in zip(scans, np.split(points, np.cumsum(counts)), strict=False):
                if len(own):
                    _read_scan(file, scan, own)
            placed = len(scans) == 1 and any(move := _pose(scans[0], "translation", "xyz"))
    return replace(Shape.cloud(points, format, "m"), viewpoint=np.array(move) if placed else None)


def _read_scan(file: Any, scan: Any, points: NDArray[np.float64]) -> None:
    """Fill `points`, with NaN for those that the scanner marked as invalid."""
    from pye57 import ScanHeader

    present = ScanHeader(scan).point_fields
    names = _CARTESIAN if _CARTESIAN[0] in present else _SPHERICAL
    fields, buffers = file.make_buffers([name for name in names if name in present], _BLOCK)
    quaternion = _pose(scan, "rotation", "xyzw")
    turn = Rotation.from_quat(quaternion).as_matrix() if any(quaternion) else np.eye(3)
    move = np.array(_pose(scan, "translation", "xyz"))
    reader, at = scan["points"].reader(buffers), 0
    try:
        while at < len(points) and (count := min(reader.read(), len(points) - at)):
            x, y, z = (fields[name][:count] for name in names[:3])
            if names is _SPHERICAL:
                reach = x * np.cos(z)
                x, y, z = reach * np.cos(y), reach * np.sin(y), x * np.sin(z)
            block = points[at : at + count]
            block[:] = (turn @ np.stack([x, y, z]) + move[:, None]).T
            if names[3] in fields:
                block[fields[names[3]][:count] != 0] = np.nan
            at += count
    finally:
        reader.close()
    if at < len(points):
        raise cut_off("points in a scan", len(points), at)


def _pose(scan: Any, part: str, names: str) -> list[float]:
    """Components by name, since writers differ in their order. What is not given is zero."""
    if not scan.isDefined("pose") or not scan["pose"].isDefined(part):
        return [0.0] * len(names)
    return [scan["pose"][part][name].value() for name in names]
