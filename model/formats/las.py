"""LAS and LAZ."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

import laspy
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import METRES, Shape, Unit
from .binary import is_padding, require_records, strided
from .faults import damaged, surplus
from .units import degrees_error

_MODEL_TYPE, _GEOGRAPHIC_SYSTEM, _PROJECTED_SYSTEM, _UNIT, _HEIGHT_UNIT = (
    1024,
    2048,
    3072,
    3076,
    4099,
)
_EPSG_UNITS: dict[int, Unit] = {1025: "mm", 1033: "cm", 9001: "m", 9002: "ft", 9003: "us-ft"}
_WKT_UNIT = re.compile(r'\b(?:LENGTH)?UNIT\["([^"]*)",\s*(\d+\.?\d*)')
_UNCHUNKED = 1  # among LASzip's compressors
_BLOCK_BYTES = 1 << 25


def read(data: bytes, format: str, limits: Limits) -> Shape:
    _check_header(data)
    layers = laspy.DecompressionSelection.base() | laspy.DecompressionSelection.Z
    with laspy.open(BytesIO(data), decompression_selection=layers) as reader:
        header = reader.header
        count = header.point_count
        limits.check("points", count)
        if header.are_points_compressed:
            limits.check("unpacked_bytes", count * header.point_format.size)
            records = _unpacked(data, reader)
        else:
            records = _stored(data, header)
        points, at = np.empty((count, 3)), 0
        for block in records:
            for axis in range(3):
                column = block[:, axis] * header.scales[axis]
                np.add(column, header.offsets[axis], out=points[at : at + len(block), axis])
            at += len(block)
    if at < count:
        raise damaged(f"The LAZ declares {count:,} points but holds {at:,}")
    geographic, units = _reference_system([*header.vlrs, *(header.evlrs or [])])
    if geographic and count and np.abs(points[0, :2]).max() <= 360:  # else it is mislabelled
        raise degrees_error("The file's reference system has longitude and latitude for x and y")
    shape = Shape.cloud(points, format, units[0] if units else None)
    if len({unit.removeprefix("us-") for unit in units}) > 1:
        return replace(shape, height_scale=METRES[units[1]] / METRES[units[0]])
    return shape


def _check_header(data: bytes) -> None:
    """laspy takes the header's counts of further records on trust."""
    if not data.startswith(b"LASF") or len(data) < 227:
        raise InputError(
            "The file lacks a LAS header. It is cut off or of another format: export it again."
        )
    start, records = struct.unpack_from("<II", data, 96)
    if start > len(data) or 54 * records > start:
        raise InputError("The file ends within its header. It is cut off: copy it again.")
    if data[25] >= 4:
        at, records = struct.unpack_from("<QI", data, 235)
        for _ in range(records):
            at += 60 + int.from_bytes(data[at + 20 : at + 28], "little")
            if at > len(data):
                raise InputError("The file lacks its last records. It is cut off: copy it again.")


def _stored(data: bytes, header: laspy.LasHeader) -> Iterator[NDArray[np.int32]]:
    start, count, size = header.offset_to_point_data, header.point_count, header.point_format.size
    end = require_records(data, start, count, size, "points")
    later = header.start_of_first_evlr, header.start_of_waveform_data_packet_record, len(data)
    stop = min(place for place in later if place >= end)
    if stop - end >= size and not is_padding(data, end, stop):
        raise surplus(f"{count:,} points")
    records = strided(data, "<i4", start, count, size, 3)
    return (records[at : at + (1 << 14)] for at in range(0, count, 1 << 14))


def _unpacked(data: bytes, reader: laspy.LasReader) -> Iterator[NDArray[np.int32]]:
    size = reader.header.point_format.size
    try:
        _check_chunks(data, reader)
        for block in reader.chunk_iterator(_BLOCK_BYTES // size):
            yield strided(block.array.view(np.uint8).data, "<i4", 0, len(block), size, 3)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which is no `Exception`
            raise
        raise damaged("The LAZ's points cannot be unpacked") from error


def _check_chunks(data: bytes, reader: laspy.LasReader) -> None:
    """Hold the table of chunks to the header: lazrs allocates whatever it says."""
    import lazrs

    header = reader.header
    start, count = header.offset_to_point_data, header.point_count
    settings = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    if settings.item_size() != header.point_format.size:
        raise damaged("The LAZ gives two sizes for its points")
    layered = header.point_format.id >= 6
    if settings.record_data()[0] == _UNCHUNKED:  # the first version of LASzip wrote no chunks
        if layered or settings.uses_variable_size_chunks():
            raise damaged("The LAZ's compression settings contradict each other")
        reader.laz_backend = laspy.LazBackend.Lazrs
        return
    table = int.from_bytes(data[start : start + 8], "little", signed=True)
    if table == -1:  # written as a stream
        table = int.from_bytes(data[-8:], "little")
    if not start + 8 <= table <= len(data) - 8:
        raise InputError("The LAZ lacks its closing table of chunks. It is cut off: copy it again.")
    if int.from_bytes(data[table + 4 : table + 8], "little") > min(count + 1, table):
        raise surplus(f"{count:,} points")
    stream = BytesIO(data)
    stream.seek(start)
    chunks = lazrs.read_chunk_table(stream, settings)
    if sum(length for _, length in chunks) > table:
        raise damaged("The LAZ's table of chunks is longer than its data")
    room = sum(points for points, _ in chunks)
    slack = 0 if settings.uses_variable_size_chunks() else settings.chunk_size()
    if room < count:
        raise damaged(f"The LAZ declares {count:,} points but holds at most {room:,}")
    if room > count + slack:
        raise surplus(f"{count:,} points")
    if layered:
        _check_layers(data, start + 8, [length for _, length in chunks], header)
    if slack > count:  # one chunk, for all of whose stated size the threads would allocate
        reader.laz_backend = laspy.LazBackend.Lazrs


def _check_layers(data: bytes, at: int, lengths: list[int], header: laspy.LasHeader) -> None:
    """After its first point, a chunk gives its count and the sizes of the layers of x, y and z."""
    total, size = 0, header.point_format.size
    for length in lengths:
        if length >= size + 12:
            count, *layers = struct.unpack_from("<III", data, at + size)
            if sum(layers) > length:
                raise damaged("A chunk of the LAZ is shorter than it declares")
            total += count
        at += length
    if total != header.point_count:
        raise damaged(f"The LAZ declares {header.point_count:,} points but holds {total:,}")


def _reference_system(records: list[Any]) -> tuple[bool, list[Unit]]:
    """Whether x and y are degrees, and their unit and then that of z, as far as they are given."""
    for record in records:
        wkt = getattr(record, "string", "").upper()
        if re.search(r"\bPROJ(?:CS|CRS)\b|\b(?:GEOCCS|LOCAL_CS)\b", wkt):
            flat, *rest = re.split(r"\bVERT(?:_?CS|CRS)\b", wkt, maxsplit=1)
            units = [unit for part in (flat, *rest) if (unit := _wkt_unit(part))]
            return False, units if _wkt_unit(flat) else []
        if re.search(r"\bGEOG(?:CS|CRS)\b", wkt):
            return True, []
    keys = {key.id: key.value_offset for each in records for key in getattr(each, "geo_keys", [])}
    only_geographic = _GEOGRAPHIC_SYSTEM in keys and _PROJECTED_SYSTEM not in keys
    if keys.get(_MODEL_TYPE, 2 if only_geographic else 1) == 2:
        return True, []
    if keys.get(_UNIT) not in _EPSG_UNITS:
        return False, []
    codes = keys[_UNIT], keys.get(_HEIGHT_UNIT)
    return False, [_EPSG_UNITS[code] for code in codes if code in _EPSG_UNITS]


def _wkt_unit(wkt: str) -> Unit | None:
    """The last unit in a system's description is that of its axes."""
    for name, metres in _WKT_UNIT.findall(wkt)[-1:]:
        if "SURVEY" in name:  # some writers give it a factor of 1
            return "us-ft"
        return next((u for u, size in METRES.items() if abs(float(metres) / size - 1) < 1e-6), None)
    return None
