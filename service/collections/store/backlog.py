"""The rows whose derived data is still to be worked out, after they were stored."""

from typing import NamedTuple

import numpy as np

from .catalogue import Catalogue
from .database import Database, among
from .records import Collection


class Pending(NamedTuple):
    fresh: int  # rows that lack only their views
    outdated: int  # shapes of format 1, which may also lack their components


class Backlog:
    def __init__(self, database: Database, catalogue: Catalogue) -> None:
        self._database, self._catalogue = database, catalogue

    def count(self, collection: Collection) -> Pending:
        with self._database.reading() as transaction:
            counts = dict(
                transaction.rows(
                    f"SELECT outdated, count(*) FROM pending WHERE collection = {collection.key} "
                    "GROUP BY outdated"
                )
            )
        return Pending(counts.get(False, 0), counts.get(True, 0))

    def next(self, collection: Collection, outdated: bool, limit: int) -> dict[int, str]:
        """By key, the ids of the oldest."""
        with self._database.reading() as transaction:
            rows = transaction.rows(
                "SELECT key, id FROM shapes WHERE key IN (SELECT shape FROM pending "
                f"WHERE collection = ? AND outdated = ? ORDER BY shape LIMIT {limit})",
                [collection.key, outdated],
            )
        return dict(rows)

    def keys(self, collection: Collection) -> list[int]:
        with self._database.reading() as transaction:
            return transaction.column(
                f"SELECT shape FROM pending WHERE collection = {collection.key}"
            )

    def collections(self, outdated: bool, quiet: float = 0) -> list[Collection]:
        """Those that have such rows, and have not been written to for `quiet` seconds."""
        with self._database.reading() as transaction:
            keys = transaction.column(
                "SELECT key FROM collections c WHERE name IS NOT NULL "
                f"AND abs({self._database.now} - touched) >= {quiet} AND EXISTS "
                "(SELECT 1 FROM pending WHERE collection = c.key AND outdated = ?)",
                [outdated],
            )
            return [self._catalogue.current(transaction, key) for key in keys]

    def add_views(
        self, collection: Collection, views: dict[int, np.ndarray | None], version: int
    ) -> None:
        """For the keys that still lack them. None stands for a shape that can have none."""
        with self._database.writing() as transaction:
            self._catalogue.current(transaction, collection.key, lock=True)
            keys = transaction.column(
                f"DELETE FROM pending WHERE shape IN {among(views)} RETURNING shape"
            )
            transaction.run_many(
                f"INSERT INTO views SELECT key, collection, {version}, ? FROM shapes WHERE key = ?",
                [(v.astype("<f4").tobytes(), key) for key in keys if (v := views[key]) is not None],
            )

    def renew_views(self, version: int) -> None:
        """Views of an earlier version are worked out again."""
        old = f"FROM views WHERE version < {version}"
        with self._database.reading() as transaction:
            if not transaction.value(f"SELECT 1 {old} LIMIT 1"):
                return
        with self._database.writing() as transaction:
            self._database.lock_catalogue(transaction)
            transaction.run(f"INSERT INTO pending SELECT shape, abs(collection), FALSE {old}")
            transaction.run(f"DELETE {old}")
