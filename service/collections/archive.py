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
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from ...model.errors import AnyposeError, BundleError, InputError, LimitError
from ...model.geometry.summary import Summary
from ...model.matching import Surface
from ...model.runtime.bundle import GRAPH, MANIFEST
from ...model.shape import Unit
from ..engine.dispatcher import Dispatcher
from ..errors import ConflictError
from .checks import check_id, check_object
from .jobs import upgrading
from .library import Library
from .store.catalogue import taken
from .store.records import Collection, Component, ComponentEntry, Entry, File, Record, Space
from .store.rows import transforms_of
from .store.store import Store
from .stored_models import pin_of, stored_bundle

VERSION = 2
_BLOBS = ("surface", "thumbnail", "file")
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


class _Component(_Line):
    name: str
    count: int
    shape: Summary
    vector: bytes
    surface: bytes
    transforms: bytes  # little-endian float64


class _Shape(_Line):
    id: str
    metadata: dict[str, Any]
    shape: Summary
    file: File
    stored: str
    vector: bytes  # little-endian float32
    blobs: dict[Literal["surface", "thumbnail", "file"], bytes] = Field(
        validation_alias=AliasChoices("blobs", "parts")  # the second is of format 1
    )
    components: list[_Component] | None = None  # None until the shape is upgraded
    warning: str | None = None
    read_options: dict[Literal["intrinsics", "depth_unit", "viewpoint"], float | list[float]] = {}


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
        for line in chain([head], map(_line, store.entries(transaction, collection, *_BLOBS))):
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
    derived = 4 * _BLOCK + settings.max_components * _BLOCK // 8 + settings.max_instances * 128
    lines = _lines(file, (settings.max_upload_bytes + derived) * 4 // 3)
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
            published = store.catalogue.publish(hidden, name)
            upgrading.start(store)
            return published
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
    components = [
        vars(each.component) | each.blobs | {"vector": _packed(each.vectors)}
        for each in entry.components
    ]
    return _Shape.model_validate(
        vars(entry.record)
        | {"vector": _packed(entry.vectors), "blobs": entry.blobs}
        | {"components": None if entry.outdated else components}
    )


def _packed(vectors: dict[str, np.ndarray]) -> bytes:
    (vector,) = vectors.values()
    return vector.astype("<f4").tobytes()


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
    damaged = InputError(f"The export's shape {line.id[:80]!r} is damaged. {_AGAIN}")

    def checked(row: _Shape | _Component, surface: bytes) -> tuple[Summary, dict[str, np.ndarray]]:
        vector = np.frombuffer(row.vector if len(row.vector) == 4 * space.width else b"", "<f4")
        if not abs(np.linalg.norm(vector) - 1) < 1e-3 or not 0 < row.shape["size"] < 1e100:
            raise damaged
        Surface.from_bytes(surface)
        summary = check_object(dict(row.shape), "summary of a shape")
        return cast(Summary, summary), {space.hash: vector}

    components = []
    for row in line.components or ():
        if not 0 < len(row.transforms) == 128 * row.count:
            raise damaged
        if not np.isfinite(transforms_of(row.transforms)).all():
            raise damaged
        summary, vectors = checked(row, row.surface)
        blobs = {"surface": row.surface, "transforms": row.transforms}
        components.append(ComponentEntry(Component(row.name, row.count, summary), vectors, blobs))
    if "thumbnail" not in line.blobs:
        raise damaged
    summary, vectors = checked(line, line.blobs.get("surface", b""))
    record = Record(
        check_id(line.id),
        check_object(line.metadata, "metadata"),
        summary,
        line.file,
        line.stored,
        len(components),
        line.warning,
        check_object(line.read_options, "options of a file"),
    )
    blobs = cast(dict[str, bytes], line.blobs)
    return Entry(record, vectors, blobs, components, outdated=line.components is None)
