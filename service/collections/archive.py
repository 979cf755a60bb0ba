"""A collection as one file, for backup and for moving between stores.

It is gzipped JSON lines, with bytes in base64: a `_Head`, and then a `_Shape` for each shape.
"""

import gzip
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any, Literal, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from ...model.errors import AnyposeError, BundleError, InputError, LimitError
from ...model.geometry.summary import Summary
from ...model.matching import Surface
from ...model.runtime.bundle import GRAPH, MANIFEST
from ...model.shape import Unit
from ..engine.dispatcher import Dispatcher
from ..errors import ConflictError
from .checks import check_id, check_object
from .library import Library
from .store.catalogue import taken
from .store.records import Collection, Entry, File, Record, Space
from .store.store import Store
from .stored_models import pin_of, stored_bundle

VERSION = 1
_PARTS = ("surface", "thumbnail", "file")
_BLOCK = 1 << 20
_AGAIN = "Export the collection again, and send the file unchanged."


class _Line(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class _Version(_Line):
    anypose_collection: int


class _Head(_Version):
    units: Unit | None
    keep_files: bool
    count: int
    bundle: dict[str, bytes]


class _Shape(_Line):
    id: str
    metadata: dict[str, Any]
    shape: Summary
    file: File
    stored: str
    vector: bytes  # little-endian float32
    parts: dict[Literal["surface", "thumbnail", "file"], bytes]


def export(store: Store, collection: Collection) -> Generator[bytes, None, None]:
    """The collection as it is at one moment, while writes go on."""
    packer = zlib.compressobj(1, wbits=31)
    with store.database.reading(lengthy=True) as transaction:
        collection = store.catalogue.current(transaction, collection.key)
        head = _Head(
            anypose_collection=VERSION,
            units=collection.units,
            keep_files=collection.keep_files,
            count=collection.count,
            bundle=store.catalogue.pin(collection.space, transaction).files,
        )
        block = bytearray()
        for line in chain([head], map(_line, store.entries(transaction, collection, *_PARTS))):
            block += packer.compress(line.model_dump_json().encode()) + packer.compress(b"\n")
            if len(block) >= _BLOCK:
                yield bytes(block)
                block.clear()
    yield bytes(block) + packer.flush()


def restore(library: Library, name: str, file: IO[bytes]) -> Collection:
    """The new collection appears whole, or not at all."""
    store, settings = library.store, library.engine.settings
    if store.catalogue.find(name):
        raise taken(name)
    lines = _lines(file, settings.max_upload_bytes * 4 // 3 + 4 * _BLOCK)
    try:
        head = _head(next(lines, b""))
        files = {name: head.bundle.get(name, b"") for name in (MANIFEST, GRAPH)}
        try:
            pin = pin_of(Dispatcher(library.engine), stored_bundle(files))
        except (ConflictError, BundleError) as error:
            raise InputError(str(error)) from error
        hidden = store.catalogue.create(None, pin, head.units, head.keep_files)
        try:
            for entries in _batches(lines, hidden.space):
                store.put(hidden, entries)
            if (count := store.page(hidden, 1).total) != head.count:
                raise InputError(f"The export has {count:,} of {head.count:,} shapes. {_AGAIN}")
            return store.catalogue.publish(hidden, name)
        except BaseException:
            with suppress(AnyposeError):  # a later sweep finds it abandoned
                store.catalogue.drop(hidden)
            raise
    except ValidationError as error:
        cause = error.errors()[0]
        raise InputError(
            f"The file is no export of a collection, or is damaged ({cause['msg']}). {_AGAIN}"
        ) from None


def _line(entry: Entry) -> _Shape:
    (vector,) = entry.vectors.values()
    fields = vars(entry.record) | {"vector": vector.astype("<f4").tobytes(), "parts": entry.parts}
    return _Shape.model_validate(fields)


def _lines(file: IO[bytes], longest: int) -> Iterator[bytes]:
    try:
        with gzip.open(file) as unpacked:
            while line := unpacked.readline(longest + 1):
                if len(line) > longest:
                    raise LimitError(
                        "The export holds a file past the limit on uploads. Raise "
                        "ANYPOSE_MAX_UPLOAD_BYTES."
                    )
                yield line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"The file is no export of a collection, or is cut off ({error}). {_AGAIN}"
        ) from error


def _head(line: bytes) -> _Head:
    if (version := _Version.model_validate_json(line).anypose_collection) > VERSION:
        raise InputError(
            f"The export has format {version}, and this release reads up to {VERSION}. "
            "Upgrade anypose."
        )
    return _Head.model_validate_json(line)


def _batches(lines: Iterator[bytes], space: Space) -> Iterator[list[Entry]]:
    batch, size = [], 0
    for line in lines:
        batch.append(_entry(_Shape.model_validate_json(line), space))
        if (size := size + len(line)) > 4 * _BLOCK:
            yield batch
            batch, size = [], 0
    yield batch


def _entry(line: _Shape, space: Space) -> Entry:
    whole = len(line.vector) == 4 * space.width and "thumbnail" in line.parts
    vector = np.frombuffer(line.vector if whole else b"", "<f4")
    if not abs(np.linalg.norm(vector) - 1) < 1e-3 or not 0 < line.shape["size"] < 1e100:
        raise InputError(f"The export's shape {line.id[:80]!r} is damaged. {_AGAIN}")
    Surface.from_bytes(line.parts.get("surface", b""))
    summary = cast(Summary, check_object(dict(line.shape), "summary of a shape"))
    metadata = check_object(line.metadata, "metadata")
    record = Record(check_id(line.id), metadata, summary, line.file, line.stored)
    return Entry(record, {space.hash: vector}, cast(dict[str, bytes], line.parts))
