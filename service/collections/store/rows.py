"""Writing and reading the rows of one shape, within a transaction."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from ....model.geometry.summary import Summary
from ....model.shape import METRES
from ...errors import DamagedError, NotFoundError, StaleError
from ..checks import check_id
from .database import Database, Transaction, among
from .filters import facts
from .records import Collection, Component, ComponentEntry, Entry, File, Hit, Record

_PIECE = 1 << 20  # of a blob; format 1 wrote eight times as much
_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError)


class Writer:
    """Changes to a collection that the transaction has locked. `finish` brings its counts up."""

    def __init__(
        self, database: Database, transaction: Transaction, collection: Collection
    ) -> None:
        self._database, self.transaction, self.collection = database, transaction, collection
        self._shapes = self._components = self._writes = 0

    def add(self, entry: Entry) -> None:
        record = entry.record
        key = self._insert(record.id, record, entry, None, entry.outdated)
        self._add_facts(key, record.metadata)
        self.add_components(key, record.id, entry.components)
        self._shapes += 1

    def add_components(self, owner: int, id: str, entries: Sequence[ComponentEntry]) -> None:
        for position, entry in enumerate(entries):
            self._insert(f"{id}#{position}", entry.component, entry, owner)
        self._components += len(entries)

    def rewrite(self, key: int, record: Record) -> None:
        self.transaction.run(
            "UPDATE shapes SET size = ?, metres = ?, record = ? WHERE key = ?",
            [*_sizes(record.shape), dump(record), key],
        )
        self.transaction.run(f"DELETE FROM facts WHERE shape = {key}")
        self._add_facts(key, record.metadata)

    def remove(self, key: int) -> None:
        run = self.transaction.run
        keys = [key, *self.transaction.column(f"SELECT key FROM shapes WHERE owner = {key}")]
        run(f"DELETE FROM shapes WHERE key = {key}")
        for space in self.collection.spaces:
            run(f"DELETE FROM {space.table} WHERE shape IN {among(keys)}")
        self._shapes -= 1
        self._components -= len(keys) - 1
        self._writes += len(keys)

    def finish(self) -> None:
        if self._writes:
            self.transaction.run(
                "UPDATE collections SET count = count + ?, components = components + ?, "
                f"writes = writes + ?, touched = {self._database.now} WHERE key = ?",
                [self._shapes, self._components, self._writes, self.collection.key],
            )

    def _insert(
        self,
        id: str,
        record: Record | Component,
        entry: Entry | ComponentEntry,
        owner: int | None,
        outdated: bool = False,
    ) -> int:
        transaction, collection = self.transaction, self.collection
        if any(space.hash not in entry.vectors for space in collection.spaces):
            raise StaleError("The collection has just changed its model.")
        key = transaction.value(
            "INSERT INTO shapes (collection, id, size, metres, record, owner) "
            "VALUES (?, ?, ?, ?, ?, ?) RETURNING key",
            [collection.sections()[bool(owner)], id, *_sizes(record.shape), dump(record), owner],
        )
        transaction.run_many("INSERT INTO blobs VALUES (?, ?, ?, ?)", _pieces(key, entry.blobs))
        for space in collection.spaces:
            vector = self._database.encode(entry.vectors[space.hash])
            transaction.run(f"INSERT INTO {space.table} VALUES (?, ?)", [key, vector])
        transaction.run("INSERT INTO pending VALUES (?, ?, ?)", [key, collection.key, outdated])
        self._writes += 1
        return key

    def _add_facts(self, key: int, metadata: dict[str, Any]) -> None:
        if rows := [(key, *fact, self.collection.key) for fact in facts(metadata)]:
            self.transaction.run_many("INSERT INTO facts VALUES (?, ?, ?, ?, ?)", rows)


def look_for(transaction: Transaction, collection: Collection, id: str) -> tuple[int, str] | None:
    """The shape's key, and its record as it is stored."""
    return transaction.run(
        "SELECT key, record FROM shapes WHERE collection = ? AND id = ?",
        [collection.key, check_id(id)],
    ).fetchone()


def find(transaction: Transaction, collection: Collection, id: str) -> tuple[int, str]:
    if found := look_for(transaction, collection, id):
        return found
    raise NotFoundError(
        f"The collection {collection.name!r} has no shape with the id {id!r}. Ids are "
        "case-sensitive, and a URL needs them percent-encoded."
    )


def ids(transaction: Transaction, collection: Collection, after: str) -> Iterator[tuple[int, str]]:
    """The keys and ids past `after`, in the order of the ids."""
    query = "SELECT key, id FROM shapes WHERE collection = ? AND id > ? ORDER BY id LIMIT 256"
    while rows := transaction.rows(query, [collection.key, after]):
        yield from rows
        after = rows[-1][1]


def read_piece(transaction: Transaction, key: int, name: str, piece: int) -> bytes:
    query = "SELECT data FROM blobs WHERE shape = ? AND name = ? AND piece = ?"
    return _as_bytes(transaction.value(query, [key, name, piece]))


def read_pieces(transaction: Transaction, key: int, name: str) -> Iterator[bytes]:
    for piece in count():
        if not (data := read_piece(transaction, key, name, piece)):
            return
        yield data


def read_blobs(transaction: Transaction, key: int, names: Iterable[str]) -> dict[str, bytes]:
    query = "SELECT data FROM blobs WHERE shape = ? AND name = ? ORDER BY piece"
    pieces = {name: transaction.column(query, [key, name]) for name in names}
    return {name: b"".join(map(_as_bytes, found)) for name, found in pieces.items() if found}


def check_file(transaction: Transaction, key: int, record: Record) -> None:
    if record.file.kept and not is_intact(record.file, read_pieces(transaction, key, "file")):
        raise damaged(record.id, "kept file")


def is_intact(file: File, pieces: Iterable[bytes]) -> bool:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest() == file.sha256


def read_hits(transaction: Transaction, scores: dict[int, float]) -> list[Hit]:
    """In the order of the keys. Damaged ones are left out."""
    query = "SELECT key, owner, id, record FROM shapes WHERE key IN "
    rows = {key: row for key, *row in transaction.run(query + among(scores))}
    if owners := {row[0] for row in rows.values() if row[0]}:
        rows |= {key: row for key, *row in transaction.run(query + among(owners))}
    hits = []
    for key, score in scores.items():
        with suppress(DamagedError, KeyError):
            owner, id, text = rows[key]
            component = load_component(id, text) if owner else None
            hits.append(Hit(key, score, load(*rows[owner or key][1:]), component))
    return hits


def transforms_of(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, "<f8").reshape(-1, 4, 4)


def dump(record: Record | Component) -> str:
    return json.dumps(record, default=vars, separators=(",", ":"))


def load(id: str, text: str) -> Record:
    with suppress(*_UNREADABLE):
        fields = json.loads(text)
        record = Record(**fields | {"file": File(**fields["file"])})
        sound = text.isascii() and record.id == id and isinstance(record.metadata, dict)
        if sound and _sizes(record.shape)[0] > 0:
            return record
    raise damaged(id, "record")


def load_if_sound(id: str, text: str) -> Record | None:
    try:
        return load(id, text)
    except DamagedError:
        return None


def load_component(id: str, text: str) -> Component:
    with suppress(*_UNREADABLE):
        component = Component(**json.loads(text))
        if _sizes(component.shape)[0] > 0:
            return component
    raise damaged(owner_of(id), "list of components")


def owner_of(component_id: str) -> str:
    return component_id.rpartition("#")[0]


def damaged(id: str, what: str) -> DamagedError:
    return DamagedError(f"The {what} of {id!r} is damaged. Store the shape again, or delete it.")


def _as_bytes(value: Any) -> bytes:
    """SQLite lets any column hold any type."""
    return value if isinstance(value, bytes) else b""


def _sizes(shape: Summary) -> tuple[float, float | None]:
    size, units = shape["size"], shape["units"]
    return size, size * METRES[units] if units else None


def _pieces(key: int, blobs: dict[str, bytes]) -> Iterator[tuple[int, str, int, memoryview]]:
    for name, data in blobs.items():
        for piece, start in enumerate(range(0, len(data), _PIECE)):
            yield key, name, piece, memoryview(data)[start : start + _PIECE]
