"""Lidar sweeps as KITTI and nuScenes save them: bare float32 records, in metres."""

from mmap import mmap

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape

_WIDTHS = {"kitti": 4, "nuscenes": 5}  # x, y, z, intensity, and in nuScenes the laser's ring
_LEAST_POINTS = 32
_FARTHEST, _NEAREST = 1e4, 1e-25  # other data, read as floats, falls outside these
_SAMPLE = 1 << 12
_CYCLE = 6  # records of six or eight values repeat every three or two records of four


def read(data: bytes, format: str, limits: Limits) -> Shape:
    width = _WIDTHS.get(format) or certain_width(data)
    if not width:
        raise InputError(
            "A .bin file does not state its layout, and its values leave doubt. Give format=kitti "
            "for float32 x, y, z and intensity, or format=nuscenes if a fifth value follows. If it "
            "is a glTF's buffer, send both in a ZIP. Save anything else as NPY."
        )
    if len(data) % (4 * width):
        raise InputError(
            f"The file's {len(data):,} bytes are no whole number of points of {4 * width} bytes. "
            "It is cut off, or has another layout: copy it again, or save it as NPY."
        )
    limits.check("points", len(data) // (4 * width))
    records = np.frombuffer(data, "<f4").reshape(-1, width)
    if format in _WIDTHS and not _are_lengths(_sample(data, width)[:, :3]):
        raise InputError("The file's values are not float32 metres. Save the points as NPY.")
    return Shape.cloud(records[:, :3], format, "m")


def certain_width(data: bytes | mmap) -> int | None:
    """The values in a record, where one layout fits and no other width could pass for it."""
    whole = [width for width in _WIDTHS.values() if len(data) % (4 * width) == 0]
    fitting = [width for width in whole if _fits(_sample(data, width))]
    return fitting[0] if len(fitting) == 1 else None


def _sample(data: bytes | mmap, width: int) -> NDArray[np.float32]:
    """Finite records from all over, which keep their places in the cycle."""
    records = np.frombuffer(data, "<f4").reshape(-1, width)
    records = records[:: len(records) // (_SAMPLE * _CYCLE) * _CYCLE + 1]
    return records[np.isfinite(records).all(axis=1)]


def _fits(records: NDArray[np.float32]) -> bool:
    if len(records) < _LEAST_POINTS or not _are_lengths(records):
        return False
    xyz, further = records[:, :3], records[:, 3:]
    if further.min() < 0 or further.max() > 255:
        return False
    # In records of another width, each column would at times hold what stands for an intensity.
    unlike = (xyz < 0) | (xyz > (1 if further.max() <= 1 else 255))
    if records.shape[1] == 5:
        return not (further[:, 1] % 1).any() and bool((unlike | (xyz % 1 > 0)).any())
    phases = [unlike[phase::_CYCLE].any(axis=0) for phase in range(_CYCLE)]
    return bool(np.all(phases, axis=0).any())


def _are_lengths(values: NDArray[np.float32]) -> bool:
    sizes = np.abs(values)
    return not ((sizes > _FARTHEST) | ((sizes > 0) & (sizes < _NEAREST))).any()
