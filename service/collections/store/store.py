"""The one interface to stored shapes. It knows nothing of files, geometry or HTTP."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ...errors import StaleError
from ..checks import check_text
from ..index.inverted_lists import EXACT_UP_TO, Index
from .backlog import Backlog
from .catalogue import Catalogue, retried
from .database import Database, Transaction, among
from .filters import EVERYTHING, Filter
from .job_queue import Jobs
from .records import Collection, Component, ComponentEntry, Entry, Hit, Placed, Record, Space
from .rows import Writer, find, load, load_component, look_for, read_blobs, read_hits, transforms_of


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


class Store:
    """A write has reached the disk when its method returns, and the next search sees it."""

    def __init__(self, database: Database, index: Index) -> None:
        self.database, self.index = database, index
        self.catalogue, self.jobs = Catalogue(database), Jobs(database)
        self.backlog = Backlog(database, self.catalogue)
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

    @contextmanager
    def writing(self, collection: Collection) -> Iterator[Writer]:
        with self.database.writing() as transaction:
            current = self.catalogue.current(transaction, collection.key, lock=True)
            yield (writer := Writer(self.database, transaction, current))
            writer.finish()

    def put(self, collection: Collection, entries: Sequence[Entry]) -> None:
        """Add or replace all of them, or none."""
        with self.writing(collection) as writer:
            for entry in entries:
                if found := look_for(writer.transaction, collection, entry.record.id):
                    writer.remove(found[0])
                writer.add(entry)

    def set_metadata(self, collection: Collection, id: str, metadata: dict[str, Any]) -> Record:
        with self.writing(collection) as writer:
            key, text = find(writer.transaction, collection, id)
            writer.rewrite(key, record := replace(load(text), metadata=metadata))
            return record

    def delete(self, collection: Collection, id: str) -> Record:
        with self.writing(collection) as writer:
            key, text = find(writer.transaction, collection, id)
            writer.remove(key)
            return load(text)

    def upgrade(self, collection: Collection, upgrades: dict[int, Upgrade]) -> None:
        """For the keys that are still stored, and still outdated."""
        with self.writing(collection) as writer:
            for key in writer.transaction.column(
                f"UPDATE pending SET outdated = FALSE WHERE shape IN {among(upgrades)} "
                "AND outdated RETURNING shape"
            ):
                size, components, warning = upgrades[key]
                if size or components or warning:
                    (hit,) = read_hits(writer.transaction, {key: 0})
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
            return Entry(load(text), *self._contents(transaction, space, key, blobs))

    def sample(self, key: int) -> bytes | None:
        """The packed surface of a shape or component. None if it has just been deleted."""
        with self.database.reading() as transaction:
            return read_blobs(transaction, key, ["surface"]).get("surface")

    def part(self, key: int, name: str) -> bytes | None:
        return self.sample(key)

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
                found.setdefault(id.rpartition("#")[0], {})[key] = load_component(text)
        return found

    def entries(
        self, transaction: Transaction, collection: Collection, *blobs: str
    ) -> Iterator[Entry]:
        """All of them, with their components, in the order of their ids."""
        after, space = "", collection.space
        while rows := transaction.rows(
            "SELECT key, id, record, (SELECT outdated FROM pending WHERE shape = key) FROM shapes "
            "WHERE collection = ? AND id > ? ORDER BY id LIMIT 256",
            [collection.key, after],
        ):
            for key, _, text, outdated in rows:
                components = [
                    ComponentEntry(
                        load_component(text),
                        *self._contents(transaction, space, inner, ["surface", "transforms"]),
                    )
                    for inner, text in transaction.rows(
                        f"SELECT key, record FROM shapes WHERE owner = {key} ORDER BY key"
                    )
                ]
                contents = self._contents(transaction, space, key, blobs)
                yield Entry(load(text), *contents, components, bool(outdated))
            after = rows[-1][1]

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
            query, operands = where.keys(collection)
            test, values = f"{test} AND key IN ({query})", values + operands
        with self.database.reading() as transaction:
            total = self.catalogue.current(transaction, collection.key).count
            if values:
                total = transaction.value(f"SELECT count(*) FROM shapes WHERE {test}", values)
            texts = transaction.column(
                f"SELECT record FROM shapes WHERE {test} AND id > ? ORDER BY id LIMIT {limit + 1}",
                [*values, check_text(after, "cursor")],
            )
        records = list(map(load, texts[:limit]))
        return Page(records, total, records[-1].id if len(texts) > limit else None)

    def search(
        self,
        collection: Collection,
        vector: np.ndarray,
        k: int,
        where: Filter = EVERYTHING,
        components: bool = False,
    ) -> list[Hit]:
        """`vector` is a unit vector of the model of `collection.space`.

        With `components`, they rank among the shapes, by their own size and their assembly's
        metadata.
        """
        with self.index.searching(collection.space), self.database.reading() as transaction:
            current = self._in_same_space(transaction, collection)
            where = where.over(current, components)
            ranking = self.index.search(transaction, current, vector.astype(np.float32), k, where)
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
        self, transaction: Transaction, space: Space, key: int, blobs: Sequence[str]
    ) -> tuple[dict[str, np.ndarray], dict[str, bytes]]:
        _, (vector,) = self.index.read(transaction, space, "shape = ?", [key])
        return {space.hash: vector}, read_blobs(transaction, key, blobs)

    def _in_same_space(self, transaction: Transaction, collection: Collection) -> Collection:
        current = self.catalogue.current(transaction, collection.key)
        if current.space.key != collection.space.key:
            raise StaleError("The collection has just changed its model.")
        return current


def _check_filling(collection: Collection, space: Space) -> None:
    if not collection.next_space or collection.next_space.key != space.key:
        raise StaleError("The collection's reindex has just ended.")
