"""LAS and LAZ."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO

import laspy
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .binary import is_padding, require_records, strided
from .faults import damaged, surplus
from .reference_systems import axes_of
from .units import degrees_error

_NOISE = np.isin(np.arange(256), (7, 18))  # by class: low and high noise
_UNCHUNKED = 1  # among LASzip's compressors
_BLOCK_BYTES = 1 << 25
Records = NDArray[np.uint8]  # (points, bytes)


def read(data: bytes, format: str, limits: Limits) -> Shape:
    _check_header(data)
    layer = laspy.DecompressionSelection
    layers = layer.base() | layer.Z | layer.CLASSIFICATION | layer.FLAGS
    with laspy.open(BytesIO(data), decompression_selection=layers) as reader:
        header = reader.header
        count = header.point_count
        limits.check("points", count)
        if header.are_points_compressed:
            limits.check("unpacked_bytes", count * header.point_format.size)
            records = _unpacked(data, reader)
        else:
            records = _stored(data, header)
        points, void, at = np.empty((count, 3)), np.empty(count, bool), 0
        for block in records:
            steps, rows = block[:, :12].view("<i4"), slice(at, at + len(block))
            for axis in range(3):
                column = steps[:, axis] * header.scales[axis]
                np.add(column, header.offsets[axis], out=points[rows, axis])
            void[rows] = _is_void(block, header)
            at += len(block)
    if at < count:
        raise damaged(f"The LAZ declares {count:,} points but holds {at:,}")
    if count and void.all():
        raise InputError("Every point is withheld or classed as noise. Export the other points.")
    axes = axes_of([*header.vlrs, *(header.evlrs or [])])
    if axes.degrees and count and np.abs(points[void.argmin(), :2]).max() <= 360:  # or mislabelled
        raise degrees_error("The file's reference system has longitude and latitude for x and y")
    points[void] = np.nan
    return replace(Shape.cloud(points, format, axes.unit), height_scale=axes.height_scale)


def _is_void(records: Records, header: laspy.LasHeader) -> NDArray[np.bool_]:
    """Which points are withheld, which the standard counts as deleted, or classed as noise."""
    flags = records[:, 15]
    if header.point_format.id >= 6:
        return (flags & 0b100 > 0) | _NOISE.take(records[:, 16])
    return (flags >= 0x80) | _NOISE.take(flags & 0b11111)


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


def _stored(data: bytes, header: laspy.LasHeader) -> Iterator[Records]:
    start, count, size = header.offset_to_point_data, header.point_count, header.point_format.size
    end = require_records(data, start, count, size, "points")
    later = header.start_of_first_evlr, header.start_of_waveform_data_packet_record, len(data)
    stop = min(place for place in later if place >= end)
    if stop - end >= size and not is_padding(data, end, stop):
        raise surplus(f"{count:,} points")
    records = strided(data, np.uint8, start, count, size, size)
    return (records[at : at + (1 << 14)] for at in range(0, count, 1 << 14))


def _unpacked(data: bytes, reader: laspy.LasReader) -> Iterator[Records]:
    size = reader.header.point_format.size
    try:
        _check_chunks(data, reader)
        for block in reader.chunk_iterator(_BLOCK_BYTES // size):
            yield block.array.view(np.uint8).reshape(-1, size)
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
    """After its first point, a chunk gives its count and its layers' sizes. We read four."""
    total, size = 0, header.point_format.size
    for length in lengths:
        if length >= size + 20:
            count, *layers = struct.unpack_from("<5I", data, at + size)
            if sum(layers) > length:
                raise damaged("A chunk of the LAZ is shorter than it declares")
            total += count
        at += length
    if total != header.point_count:
        raise damaged(f"The LAZ declares {header.point_count:,} points but holds {total:,}")
