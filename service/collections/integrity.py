"""Telling sound shapes from damaged ones, for checks, exports and imports."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypedDict

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ...model.errors import BundleError, InputError
from ...model.geometry.summary import Summary
from ...model.matching import Surface
from ...model.responses import response
from ...model.runtime.bundle import Bundle
from ..errors import DamagedError
from .store.database import Transaction
from .store.records import Collection, ComponentEntry, Entry, Pin, Record
from .store.rows import check_file, damaged, ids, transforms_of
from .store.store import Store

_PAGE, _PAGE_BYTES = 200, 1 << 30
_PNG_START, _PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"
_SUMMARY = TypeAdapter(Summary)


@response
class Damage(TypedDict):
    id: str
    only_file: bool
    """All but its kept file is sound."""
    detail: str


@response
class Check(TypedDict):
    checked: int
    damaged: list[Damage]
    damaged_model: bool
    """On the first page: whether the collection's own copy of its model cannot be loaded."""
    next: str | None
    """The `after` of the next page, if there is one."""


class Inspected(NamedTuple):
    key: int
    id: str
    entry: Entry | None  # without its file
    damage: Damage | None


def check(store: Store, collection: Collection, after: str) -> Check:
    """Of the next few shapes."""
    page, size = Check(checked=0, damaged=[], damaged_model=False, next=None), 0
    with store.database.reading(lengthy=True) as transaction:
        current = store.catalogue.current(transaction, collection.key)
        if not after:
            page["damaged_model"] = not _is_sound(store.catalogue.pin(current.space, transaction))
        for _, id, entry, damage in islice(inspect(store, transaction, current, after), _PAGE):
            page["checked"] += 1
            page["damaged"] += [damage] if damage else []
            size += entry.record.file.bytes if entry else 0
            if page["checked"] == _PAGE or size > _PAGE_BYTES:
                return page | {"next": id}
    return page


def inspect(
    store: Store, transaction: Transaction, collection: Collection, after: str = ""
) -> Iterator[Inspected]:
    """Each shape in the order of the ids, with as much of it as is sound."""
    for key, id in ids(transaction, collection, after):
        entry = damage = None
        try:
            with store.database.explained():
                entry = checked(store.entry(transaction, collection, key, id))
                check_file(transaction, key, entry.record)
        except DamagedError as error:
            damage = Damage(id=id, only_file=bool(entry), detail=str(error))
            entry = entry and replace(entry, record=without_file(entry.record))
        yield Inspected(key, id, entry, damage)


def without_file(record: Record) -> Record:
    return replace(record, file=replace(record.file, kept=False))


def checked(entry: Entry) -> Entry:
    """Raise DamagedError unless all but its file can be used."""
    id, thumbnail = entry.record.id, entry.blobs.get("thumbnail", b"")
    _check_row(id, entry.record.shape, entry)
    if thumbnail and not (thumbnail.startswith(_PNG_START) and thumbnail.endswith(_PNG_END)):
        raise damaged(id, "thumbnail")
    for each in entry.components:
        _check_row(id, each.component.shape, each)
        blob = each.blobs.get("transforms", b"")
        whole = 0 < len(blob) == 128 * each.component.count
        if not (whole and np.isfinite(transforms_of(blob)).all()):
            raise damaged(id, "list of components")
    return entry


def _is_sound(pin: Pin) -> bool:
    """While the same bundle is served, nothing else reads the copy. An upgrade would."""
    try:
        return Bundle.of(pin.files).hash == pin.hash
    except BundleError:
        return False


def _check_row(id: str, summary: Summary, entry: Entry | ComponentEntry) -> None:
    (vector,) = entry.vectors.values()
    with np.errstate(all="ignore"):
        if not abs(np.linalg.norm(vector) - 1) < 1e-3:
            raise damaged(id, "vector")
    try:
        if not 0 < _SUMMARY.validate_python(summary)["size"] < 1e100:
            raise damaged(id, "record")
        Surface.from_bytes(entry.blobs.get("surface", b""))
    except ValidationError:
        raise damaged(id, "record") from None
    except InputError:
        raise damaged(id, "sample") from None
