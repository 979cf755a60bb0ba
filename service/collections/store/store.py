"""The one interface to stored shapes. It knows nothing of files, geometry or HTTP."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ....model.shape import METRES
from ...errors import NotFoundError, StaleError
from ..checks import check_id, check_text
from ..index.inverted_lists import EXACT_UP_TO, Index
from .catalogue import Catalogue, retried
from .database import Database, Transaction, among
from .filters import Filter, facts
from .job_queue import Jobs
from .records import Collection, Entry, File, Hit, Record, Space

_PIECE = 8 << 20  # neither database takes a value of 1 GiB
EVERYTHING = Filter()


@dataclass(frozen=True)
class Page:
    records: list[Record]
    total: int
    next: str | None


class Store:
    """A write has reached the disk when its method returns, and the next search sees it."""

    def __init__(self, database: Database, index: Index) -> None:
        self.database, self.index = database, index
        self.catalogue, self.jobs = Catalogue(database), Jobs(database)
        try:
            database.migrate()
        except BaseException:
            database.close()
            raise

    @classmethod
    def embedded(cls, folder: Path, exact_up_to: int = EXACT_UP_TO) -> Self:
        from ..index.faiss_index import FaissIndex
        from .sqlite import Sqlite

        database = Sqlite(folder)
        return cls(database, FaissIndex(database, exact_up_to))

    @classmethod
    def shared(cls, url: str, exact_up_to: int = EXACT_UP_TO) -> Self:
        from ..index.pgvector_index import PgvectorIndex
        from .postgres import Postgres

        database = Postgres(url)
        return cls(database, PgvectorIndex(database, exact_up_to))

    def check(self) -> None:
        """Raise unless the database answers."""
        with self.database.reading(lengthy=True) as transaction:
            transaction.rows("SELECT version FROM anypose")

    def sweep(self) -> None:
        self.index.forget_all_but(self.catalogue.sweep())

    def put(self, collection: Collection, entries: Sequence[Entry]) -> None:
        """Add or replace all of them, or none."""
        encode = self.database.encode
        with self.database.writing() as transaction:
            current, growth = self.catalogue.current(transaction, collection.key, lock=True), 0
            for entry in entries:
                if any(space.hash not in entry.vectors for space in current.spaces):
                    raise StaleError("The collection has just changed its model.")
                record, size = entry.record, entry.record.shape["size"]
                units = record.shape["units"]
                growth += not self._remove(transaction, current, record.id)
                key = transaction.value(
                    "INSERT INTO shapes (collection, id, size, metres, record) "
                    "VALUES (?, ?, ?, ?, ?) RETURNING key",
                    [current.key, record.id, size, units and size * METRES[units], _dump(record)],
                )
                _add_facts(transaction, current, key, record.metadata)
                transaction.run_many("INSERT INTO parts VALUES (?, ?, ?, ?)", _pieces(key, entry))
                for space in current.spaces:
                    vector = encode(entry.vectors[space.hash])
                    transaction.run(f"INSERT INTO {space.table} VALUES (?, ?)", [key, vector])
            self._count(transaction, current, growth, len(entries))

    def set_metadata(self, collection: Collection, id: str, metadata: dict[str, Any]) -> Record:
        with self.database.writing() as transaction:
            self.catalogue.current(transaction, collection.key, lock=True)
            key, record = _find(transaction, collection, id)
            record = replace(record, metadata=metadata)
            transaction.run("UPDATE shapes SET record = ? WHERE key = ?", [_dump(record), key])
            transaction.run(f"DELETE FROM facts WHERE shape = {key}")
            _add_facts(transaction, collection, key, metadata)
            return record

    def delete(self, collection: Collection, id: str) -> Record:
        with self.database.writing() as transaction:
            current = self.catalogue.current(transaction, collection.key, lock=True)
            _, record = _find(transaction, collection, id)
            self._remove(transaction, current, id)
            self._count(transaction, current, -1, 1)
            return record

    @retried
    def get(self, collection: Collection, id: str, *parts: str) -> Entry:
        """With its vector, and those of the named parts that it has."""
        with self.database.reading() as transaction:
            space = self.catalogue.current(transaction, collection.key).space
            return self._entry(transaction, space, *_find(transaction, collection, id), parts)

    def part(self, key: int, name: str) -> bytes | None:
        with self.database.reading() as transaction:
            return _parts(transaction, key, [name]).get(name)

    def entries(
        self, transaction: Transaction, collection: Collection, *parts: str
    ) -> Iterator[Entry]:
        """All of them, in the order of their ids."""
        after = ""
        while rows := transaction.rows(
            "SELECT key, record FROM shapes WHERE collection = ? AND id > ? ORDER BY id LIMIT 256",
            [collection.key, after],
        ):
            for key, text in rows:
                record = _load(text)
                yield self._entry(transaction, collection.space, key, record, parts)
                after = record.id

    def page(
        self,
        collection: Collection,
        limit: int,
        where: Filter = EVERYTHING,
        prefix: str = "",
        after: str = "",
    ) -> Page:
        """In the order of the ids' code points."""
        test, values = f"collection = {collection.key}", list[Any]()
        if check_text(prefix, "prefix"):
            test += " AND id >= ? AND id < ?"
            values += [prefix, prefix + "\U0010ffff"]
        if where:
            query, operands = where.keys(collection.key)
            test, values = f"{test} AND key IN ({query})", values + operands
        with self.database.reading() as transaction:
            total = self.catalogue.current(transaction, collection.key).count
            if values:
                total = transaction.value(f"SELECT count(*) FROM shapes WHERE {test}", values)
            texts = transaction.column(
                f"SELECT record FROM shapes WHERE {test} AND id > ? ORDER BY id LIMIT {limit + 1}",
                [*values, check_text(after, "cursor")],
            )
        records = list(map(_load, texts[:limit]))
        return Page(records, total, records[-1].id if len(texts) > limit else None)

    def search(
        self, collection: Collection, vector: np.ndarray, k: int, where: Filter = EVERYTHING
    ) -> list[Hit]:
        """`vector` is a unit vector of the model of `collection.space`."""
        with self.index.searching(collection.space), self.database.reading() as transaction:
            current = self.catalogue.current(transaction, collection.key)
            if current.space.key != collection.space.key:
                raise StaleError("The collection has just changed its model.")
            ranking = self.index.search(transaction, current, vector.astype(np.float32), k, where)
            keys = among(key for key, _ in ranking)
            texts = dict(transaction.rows(f"SELECT key, record FROM shapes WHERE key IN {keys}"))
        return [Hit(key, score, _load(texts[key])) for key, score in ranking]

    def lacking(self, collection: Collection, space: Space, after: str) -> list[tuple[int, str]]:
        """The keys and ids of the next few shapes that have no vector in `space`."""
        with self.database.reading() as transaction:
            _check_filling(self.catalogue.current(transaction, collection.key), space)
            return transaction.rows(
                "SELECT key, id FROM shapes WHERE collection = ? AND id > ? AND NOT EXISTS "
                f"(SELECT 1 FROM {space.table} WHERE shape = key) ORDER BY id LIMIT 32",
                [collection.key, after],
            )

    def filled(self, space: Space) -> int:
        with self.database.reading() as transaction:
            return transaction.value(f"SELECT count(*) FROM {space.table}")

    def fill(self, collection: Collection, space: Space, vectors: dict[int, np.ndarray]) -> None:
        """Add to the space of a reindex, for the keys that are still stored."""
        with self.database.writing() as transaction:
            _check_filling(self.catalogue.current(transaction, collection.key, lock=True), space)
            keys = transaction.column(f"SELECT key FROM shapes WHERE key IN {among(vectors)}")
            transaction.run_many(
                f"INSERT INTO {space.table} VALUES (?, ?) ON CONFLICT DO NOTHING",
                [(key, self.database.encode(vectors[key])) for key in keys],
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.index.close()
        self.database.close()

    def _entry(
        self, transaction: Transaction, space: Space, key: int, record: Record, parts: Sequence[str]
    ) -> Entry:
        _, (vector,) = self.index.read(transaction, space, "shape = ?", [key])
        return Entry(record, {space.hash: vector}, _parts(transaction, key, parts) if parts else {})

    def _remove(self, transaction: Transaction, collection: Collection, id: str) -> bool:
        key = transaction.value(
            "DELETE FROM shapes WHERE collection = ? AND id = ? RETURNING key", [collection.key, id]
        )
        for space in collection.spaces if key else []:
            transaction.run(f"DELETE FROM {space.table} WHERE shape = {key}")
        return bool(key)

    def _count(self, transaction: Transaction, to: Collection, growth: int, writes: int) -> None:
        transaction.run(
            "UPDATE collections SET count = count + ?, writes = writes + ?, "
            f"touched = {self.database.now} WHERE key = ?",
            [growth, writes, to.key],
        )


def _find(transaction: Transaction, collection: Collection, id: str) -> tuple[int, Record]:
    for key, text in transaction.rows(
        "SELECT key, record FROM shapes WHERE collection = ? AND id = ?",
        [collection.key, check_id(id)],
    ):
        return key, _load(text)
    raise NotFoundError(
        f"The collection {collection.name!r} has no shape with the id {id!r}. Ids are "
        "case-sensitive, and a URL needs them percent-encoded."
    )


def _check_filling(collection: Collection, space: Space) -> None:
    if not collection.next_space or collection.next_space.key != space.key:
        raise StaleError("The collection's reindex has just ended.")


def _add_facts(
    transaction: Transaction, collection: Collection, key: int, metadata: dict[str, Any]
) -> None:
    rows = [(key, *fact, collection.key) for fact in facts(metadata)]
    transaction.run_many("INSERT INTO facts VALUES (?, ?, ?, ?, ?)", rows)


def _pieces(key: int, entry: Entry) -> Iterator[tuple[int, str, int, memoryview]]:
    for name, data in entry.parts.items():
        for piece, start in enumerate(range(0, len(data), _PIECE)):
            yield key, name, piece, memoryview(data)[start : start + _PIECE]


def _parts(transaction: Transaction, key: int, names: Sequence[str]) -> dict[str, bytes]:
    query = "SELECT data FROM parts WHERE shape = ? AND name = ? ORDER BY piece"
    found = {name: b"".join(transaction.column(query, [key, name])) for name in names}
    return {name: data for name, data in found.items() if data}


def _dump(record: Record) -> str:
    return json.dumps(record.answer(), separators=(",", ":"))


def _load(text: str) -> Record:
    fields = json.loads(text)
    return Record(**fields | {"file": File(**fields["file"])})
