"""A collection as one file, for backup and for moving between stores.

It is gzipped JSON lines, with bytes in base64: a `_Head`, and then a `_Shape` for each shape. A
`_LeftOut` stands for a damaged shape, or before one whose damaged file is missing.
"""

import gzip
import zlib
from base64 import urlsafe_b64encode
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any, Literal, cast

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from ...model.errors import AnyposeError, BundleError, InputError, LimitError
from ...model.geometry.summary import Summary
from ...model.runtime.bundle import GRAPH, MANIFEST
from ...model.shape import Unit
from ..engine.dispatcher import Dispatcher
from ..errors import ConflictError, DamagedError
from ..logs import log
from .checks import LEFT_OUT, check_id, check_object
from .integrity import Damage, checked, inspect, without_file
from .jobs import upgrading
from .library import Library
from .store.catalogue import taken
from .store.database import Transaction
from .store.records import Collection, Component, ComponentEntry, Entry, File, Record, Space
from .store.rows import damaged, is_intact, read_pieces
from .store.store import Store
from .stored_models import pin_of, stored_bundle

VERSION = 2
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
    components: list[_Component] | None = None  # None until the shape is upgraded
    warning: str | None = None
    read_options: dict[Literal["intrinsics", "depth_unit", "viewpoint"], float | list[float]] = {}
    # Last, so that the file can be added a piece at a time. Format 1 calls them parts.
    blobs: dict[Literal["surface", "camera", "thumbnail", "file"], bytes] = Field(
        validation_alias=AliasChoices("blobs", "parts")
    )


class _LeftOut(_Line):
    left_out: Damage


def export(store: Store, collection: Collection) -> Generator[bytes]:
    """The collection as it is at one moment, while writes go on."""
    packer, block = zlib.compressobj(1, wbits=31), bytearray()
    with store.database.reading(lengthy=True) as transaction:
        for text in _texts(
            store, transaction, store.catalogue.current(transaction, collection.key)
        ):
            block += packer.compress(text)
            if len(block) >= _BLOCK:
                yield bytes(block)
                block.clear()
    yield bytes(block) + packer.flush()


def restore(library: Library, name: str, file: IO[bytes]) -> tuple[Collection, list[Damage]]:
    """The new collection, which appears whole or not at all, and what its export lacked."""
    store, settings, left_out = library.store, library.engine.settings, list[Damage]()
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
            for entries in _batches(lines, head, hidden.space, left_out):
                store.put(hidden, entries)
            count = store.page(hidden, 1).total + sum(not each["only_file"] for each in left_out)
            if count != head.count:
                raise InputError(f"The export has {count:,} of {head.count:,} shapes. {_AGAIN}")
            published = store.catalogue.publish(hidden, name)
        except BaseException:
            with suppress(AnyposeError):  # a later sweep finds it abandoned
                store.catalogue.drop(hidden)
            raise
    except ValidationError as error:
        cause = error.errors()[0]
        raise InputError(
            f"The file is no export of a collection, or is damaged ({cause['msg']}). {_AGAIN}"
        ) from None
    upgrading.start(store)
    return published, left_out


def _texts(store: Store, transaction: Transaction, collection: Collection) -> Iterator[bytes]:
    head = _Head(
        anypose_collection=VERSION,
        units=collection.units,
        keep_files=collection.keep_files,
        count=collection.count,
        bundle=store.catalogue.pin(collection.space, transaction).files,
    )
    yield head.model_dump_json().encode() + b"\n"
    for key, id, entry, damage in inspect(store, transaction, collection):
        try:
            line = entry and _line(entry).model_dump_json().encode()
        except ValueError:
            line, damage = None, Damage(id=id, only_file=False, detail=str(damaged(id, "record")))
        if damage:
            log.warning("An export left out something damaged. `anypose check` names it.")
            yield _LeftOut(left_out=damage).model_dump_json().encode() + b"\n"
        if line and entry and entry.record.file.kept:
            yield line.removesuffix(b"}}") + b',"file":"'
            yield from _in_base64(read_pieces(transaction, key, "file"))
            yield b'"}}\n'
        elif line:
            yield line + b"\n"


def _in_base64(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        data = rest + piece
        cut = len(data) - len(data) % 3
        yield urlsafe_b64encode(data[:cut])
        rest = data[cut:]
    yield urlsafe_b64encode(rest)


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


def _batches(
    lines: Iterator[bytes], head: _Head, space: Space, left_out: list[Damage]
) -> Iterator[list[Entry]]:
    batch, size = [], 0
    for line in lines:
        if line.startswith(LEFT_OUT):
            left_out.append(_LeftOut.model_validate_json(line).left_out)
            continue
        shape = _Shape.model_validate_json(line)
        try:
            entry = checked(_entry(shape, space))
            if shape.file.kept and not is_intact(shape.file, [entry.blobs.get("file", b"")]):
                error = damaged(shape.id, "kept file")
                if head.anypose_collection > 1:
                    raise error
                # Format 1 was written unchecked, and may be the only backup there is.
                left_out.append(Damage(id=shape.id, only_file=True, detail=str(error)))
                entry.blobs.pop("file", None)
                entry = replace(entry, record=without_file(entry.record))
        except DamagedError:
            raise InputError(f"The export's shape {shape.id[:80]!r} is damaged. {_AGAIN}") from None
        batch.append(entry)
        if (size := size + len(line)) > 4 * _BLOCK:
            yield batch
            batch, size = [], 0
    yield batch


def _entry(line: _Shape, space: Space) -> Entry:
    def vectors(row: _Shape | _Component) -> dict[str, np.ndarray]:
        whole = len(row.vector) == 4 * space.width
        return {space.hash: np.frombuffer(row.vector if whole else b"", "<f4")}

    def summary(row: _Shape | _Component) -> Summary:
        return cast(Summary, check_object(dict(row.shape), "summary of a shape"))

    components = [
        ComponentEntry(
            Component(row.name, row.count, summary(row)),
            vectors(row),
            {"surface": row.surface, "transforms": row.transforms},
        )
        for row in line.components or ()
    ]
    record = Record(
        check_id(line.id),
        check_object(line.metadata, "metadata"),
        summary(line),
        line.file,
        line.stored,
        len(components),
        line.warning,
        check_object(line.read_options, "options of a file"),
    )
    blobs = cast(dict[str, bytes], line.blobs)
    return Entry(record, vectors(line), blobs, components, outdated=line.components is None)
