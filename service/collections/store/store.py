"""The one interface to stored shapes. It knows nothing of files, geometry or HTTP."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ...errors import DamagedError, StaleError
from ..checks import check_text
from .backlog import Backlog
from .catalogue import Catalogue, retried
from .database import Database, Transaction, among
from .expectations import ANYTHING, Expectation
from .filters import EVERYTHING, Filter
from .job_queue import Jobs
from .records import Collection, Component, ComponentEntry, Entry, Hit, Placed, Record, Space
from .rows import (
    Writer,
    check_file,
    damaged,
    find,
    is_intact,
    load,
    load_component,
    load_if_sound,
    look_for,
    owner_of,
    read_blobs,
    read_hits,
    read_piece,
    transforms_of,
)


class VectorIndex(Protocol):
    """What a store needs of the package `index`."""

    def searching(self, space: Space) -> AbstractContextManager[Any]: ...

    def search(
        self,
        transaction: Transaction,
        collection: Collection,
        vector: np.ndarray,
        k: int,
        where: Filter,
        exact: bool,
    ) -> list[tuple[int, float]]: ...

    def read(
        self, transaction: Transaction, space: Space, test: str
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def forget_all_but(self, spaces: set[int]) -> None: ...

    def close(self) -> None: ...


class Upgrade(NamedTuple):
    """What a shape of format 1 gains."""

    size: float | None = None
    components: Sequence[ComponentEntry] = ()
    warning: str | None = None


@dataclass(frozen=True)
class Page:
    records: list[Record]
    total: int
    next: str | None
    damaged: list[str]  # the ids on this page whose records cannot be read


class Store:
    """A write has reached the disk when its method returns, and the next search sees it."""

    def __init__(self, database: Database, index: VectorIndex) -> None:
        self.database, self.index = database, index
        self.catalogue, self.jobs = Catalogue(database), Jobs(database)
        self.backlog = Backlog(database, self.catalogue)
        try:
            database.migrate()
        except BaseException:
            database.close()
            raise

    def check(self) -> None:
        """Raise unless the database answers."""
        with self.database.reading(lengthy=True) as transaction:
            transaction.rows("SELECT version FROM anypose")

    def sweep(self) -> None:
        self.index.forget_all_but(self.catalogue.sweep())

    @contextmanager
    def writing(self, collection: Collection) -> Iterator[Writer]:
        with self.database.writing() as transaction:
            current = self.catalogue.current(transaction, collection.key, lock=True)
            yield (writer := Writer(self.database, transaction, current))
            writer.finish()

    def put(
        self, collection: Collection, entries: Sequence[Entry], expected: Expectation = ANYTHING
    ) -> None:
        """Add or replace all of them, or none."""
        with self.writing(collection) as writer:
            for entry in entries:
                if found := _expect(writer, entry.record.id, expected):
                    writer.remove(found[0])
                writer.add(entry)

    def set_metadata(
        self,
        collection: Collection,
        id: str,
        metadata: dict[str, Any],
        expected: Expectation = ANYTHING,
    ) -> Record:
        with self.writing(collection) as writer:
            key, text = _expect(writer, id, expected) or find(writer.transaction, collection, id)
            writer.rewrite(key, record := replace(load(id, text), metadata=metadata))
            return record

    def delete(
        self, collection: Collection, id: str, expected: Expectation = ANYTHING
    ) -> Record | None:
        """The record that it had, unless that was damaged."""
        with self.writing(collection) as writer:
            key, text = _expect(writer, id, expected) or find(writer.transaction, collection, id)
            writer.remove(key)
            return load_if_sound(id, text)

    def upgrade(self, collection: Collection, upgrades: dict[int, Upgrade]) -> None:
        """For the keys that are still stored, and still outdated."""
        with self.writing(collection) as writer:
            for key in writer.transaction.column(
                f"UPDATE pending SET outdated = FALSE WHERE shape IN {among(upgrades)} "
                "AND outdated RETURNING shape"
            ):
                size, components, warning = upgrades[key]
                changed = size or components or warning
                for hit in read_hits(writer.transaction, {key: 0}) if changed else ():
                    shape = hit.shape | {"size": size or hit.shape["size"]}
                    changes = {"shape": shape, "components": len(components), "warning": warning}
                    writer.rewrite(key, replace(hit.record, **changes))  # type: ignore[arg-type]
                    writer.add_components(key, hit.record.id, components)

    @retried
    def get(self, collection: Collection, id: str, *blobs: str) -> Entry:
        """With its vector, and those of the named blobs that it has."""
        with self.database.reading() as transaction:
            space = self.catalogue.current(transaction, collection.key).space
            key, text = find(transaction, collection, id)
            entry = Entry(load(id, text), *self._contents(transaction, space, key, id, blobs))
        file = entry.record.file
        if "surface" in blobs and "surface" not in entry.blobs:
            raise damaged(id, "sample")
        if "file" in blobs and file.kept and not is_intact(file, [entry.blobs.get("file", b"")]):
            raise damaged(id, "kept file")
        return entry

    def open_file(self, collection: Collection, id: str) -> tuple[Record, Iterator[bytes]]:
        """The pieces of its kept file, which are checked, and then read as they are wanted."""
        with self.database.reading() as transaction:
            key, text = find(transaction, collection, id)
        record = load(id, text)

        def pieces() -> Iterator[bytes]:
            with self.database.reading(lengthy=True) as transaction:
                if look_for(transaction, collection, id) != (key, text):
                    raise StaleError(f"{id!r} has just been changed. Ask again.")
                check_file(transaction, key, record)
            left, number = record.file.bytes, 0
            while left > 0:
                with self.database.reading() as transaction:
                    piece = read_piece(transaction, key, "file", number)
                if not piece:
                    raise StaleError("Its shape has just been replaced or deleted.")
                yield piece
                left, number = left - len(piece), number + 1

        return record, pieces()

    def sample(self, key: int) -> bytes | None:
        """The packed surface of a shape or component. None if it has just been deleted."""
        with self.database.reading() as transaction:
            return read_blobs(transaction, key, ["surface"]).get("surface")

    def placed(self, hit: Hit) -> Placed | None:
        """Where its assembly uses the component. None for a whole shape, or one just deleted."""
        if not hit.component:
            return None
        with self.database.reading() as transaction:
            blob = read_blobs(transaction, hit.key, ["transforms"]).get("transforms")
        name, count = hit.component.name, hit.component.count
        return (
            Placed(name=name, count=count, transforms=transforms_of(blob).tolist())
            if blob
            else None
        )

    def keys(self, collection: Collection, where: Filter = EVERYTHING) -> dict[str, int]:
        """By id. A key stands for one geometry, and is never used again."""
        query, values = where.keys(collection)
        test = f"collection = {collection.key}" + f" AND key IN ({query})" * bool(where)
        with self.database.reading() as transaction:
            return dict(transaction.rows(f"SELECT id, key FROM shapes WHERE {test}", values))

    def components(self, collection: Collection) -> dict[str, dict[int, Component]]:
        """By the id of each assembly, its components by key, in the order of the file."""
        found: dict[str, dict[int, Component]] = {}
        with self.database.reading() as transaction:
            for key, id, text in transaction.run(
                "SELECT key, id, record FROM shapes WHERE collection = ? ORDER BY key",
                collection.sections()[1:],
            ):
                with suppress(DamagedError):
                    found.setdefault(owner_of(id), {})[key] = load_component(id, text)
        return found

    def entry(self, transaction: Transaction, collection: Collection, key: int, id: str) -> Entry:
        """All of it but its file."""
        contents = partial(self._contents, transaction, collection.space, id=id)
        components = [
            ComponentEntry(load_component(*row), *contents(inner, blobs=["surface", "transforms"]))
            for inner, *row in transaction.rows(
                f"SELECT key, id, record FROM shapes WHERE owner = {key} ORDER BY key"
            )
        ]
        record = load(id, transaction.value(f"SELECT record FROM shapes WHERE key = {key}"))
        outdated = bool(transaction.value(f"SELECT outdated FROM pending WHERE shape = {key}"))
        return Entry(
            record, *contents(key, blobs=["surface", "camera", "thumbnail"]), components, outdated
        )

    def page(
        self,
        collection: Collection,
        limit: int,
        where: Filter = EVERYTHING,
        prefix: str = "",
        after: str = "",
        contains: str = "",
    ) -> Page:
        """In the order of the ids' code points."""
        test, values = f"collection = {collection.key}", list[Any]()
        if check_text(prefix, "prefix"):
            test += " AND id >= ? AND id < ?"
            values += [prefix, prefix + "\U0010ffff"]
        if check_text(contains, "text to look for"):
            forms = {unicodedata.normalize(form, contains) for form in ("NFC", "NFD")}
            test += f" AND ({' OR '.join([self.database.id_matches] * len(forms))})"
            values += [self.database.pattern([*map(_cases, form)]) for form in forms]
        if where:
            query, operands = where.keys(collection)
            test, values = f"{test} AND key IN ({query})", values + operands
        with self.database.reading() as transaction:
            total = self.catalogue.current(transaction, collection.key).count
            if values:
                total = transaction.value(f"SELECT count(*) FROM shapes WHERE {test}", values)
            rows = transaction.rows(
                f"SELECT id, record FROM shapes WHERE {test} AND id > ? ORDER BY id LIMIT ?",
                [*values, check_text(after, "cursor"), limit + 1],
            )
        records = {id: load_if_sound(id, text) for id, text in rows[:limit]}
        next = rows[limit - 1][0] if len(rows) > limit else None
        unread = [id for id, record in records.items() if not record]
        return Page([*filter(None, records.values())], total, next, unread)

    def search(
        self,
        collection: Collection,
        vector: np.ndarray,
        k: int,
        where: Filter = EVERYTHING,
        components: bool = False,
        exact: bool = False,
    ) -> list[Hit]:
        """`vector` is a unit vector of the model of `collection.space`.

        With `components`, they rank among the shapes, by their own size and their assembly's
        metadata. `exact` is for a vector that is unlike the stored ones, which lists serve badly.
        """
        with self.index.searching(collection.space), self.database.reading() as transaction:
            current = self._in_same_space(transaction, collection)
            where = where.over(current, components)
            ranking = self.index.search(
                transaction, current, vector.astype(np.float32), k, where, exact
            )
            return read_hits(transaction, dict(ranking))

    def hits(
        self, collection: Collection, keys: Sequence[int], vector: np.ndarray | None = None
    ) -> list[Hit]:
        """Of those keys that are still stored, in order. With no `vector`, scores are 0."""
        with self.database.reading() as transaction:
            space = self._in_same_space(transaction, collection).space
            found, vectors = self.index.read(transaction, space, f"shape IN {among(keys)}")
            cosines = np.zeros(len(found)) if vector is None else (vectors @ vector).clip(-1, 1)
            scores = dict(zip(found.tolist(), cosines.tolist(), strict=True))
            return read_hits(transaction, {key: scores[key] for key in keys if key in scores})

    def lacking(
        self, section: int, collection: Collection, space: Space, after: str
    ) -> list[tuple[int, str]]:
        """The keys and ids of the next few rows of that section that have no vector in `space`."""
        with self.database.reading() as transaction:
            _check_filling(self.catalogue.current(transaction, collection.key), space)
            return transaction.rows(
                "SELECT key, id FROM shapes WHERE collection = ? AND id > ? AND NOT EXISTS "
                f"(SELECT 1 FROM {space.table} WHERE shape = key) ORDER BY id LIMIT 32",
                [section, after],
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

    def _contents(
        self, transaction: Transaction, space: Space, key: int, id: str, blobs: Sequence[str]
    ) -> tuple[dict[str, np.ndarray], dict[str, bytes]]:
        _, vectors = self.index.read(transaction, space, f"shape = {key}")
        if not len(vectors):
            raise damaged(id, "vector")
        return {space.hash: vectors[0]}, read_blobs(transaction, key, blobs)

    def _in_same_space(self, transaction: Transaction, collection: Collection) -> Collection:
        current = self.catalogue.current(transaction, collection.key)
        if current.space.key != collection.space.key:
            raise StaleError("The collection has just changed its model.")
        return current


def _expect(writer: Writer, id: str, expected: Expectation) -> tuple[int, str] | None:
    found = look_for(writer.transaction, writer.collection, id)
    if expected != ANYTHING:
        record = found and load_if_sound(id, found[1])
        expected.check(id, record.etag if record else "damaged" if found else None)
    return found


def _cases(letter: str) -> str:
    """Neither database knows the cases of all alphabets."""
    forms = {letter, letter.lower(), letter.upper(), letter.upper().lower()}
    return "".join(sorted(form for form in forms if len(form) == 1))


def _check_filling(collection: Collection, space: Space) -> None:
    if not collection.next_space or collection.next_space.key != space.key:
        raise StaleError("The collection's reindex has just ended.")
