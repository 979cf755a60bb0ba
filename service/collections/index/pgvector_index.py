"""The shared store's index: pgvector's inverted lists, which PostgreSQL keeps up to date."""

from contextlib import closing
from functools import partial

import numpy as np

from ..store.database import Transaction
from ..store.filters import Filter
from ..store.postgres import LOCKS
from ..store.records import Collection, Space
from .inverted_lists import Index, list_count


class PgvectorIndex(Index):
    def near(
        self, transaction: Transaction, space: Space, vector: np.ndarray, count: int, probes: int
    ) -> list[int]:
        transaction.run(f"SET LOCAL ivfflat.probes = {min(probes, 32768)}")
        return transaction.column(
            f"SELECT shape FROM {space.table} ORDER BY vector <-> ?::vector LIMIT {count}",
            [self.database.encode(vector)],
        )

    def everywhere(
        self,
        transaction: Transaction,
        collection: Collection,
        vector: np.ndarray,
        count: int,
        where: Filter,
    ) -> list[int]:
        query, values = where.keys(collection)
        test = f"shape IN ({query})" if where else "TRUE"
        # The index is for <->, so it cannot serve this order.
        return transaction.column(
            f"SELECT shape FROM {collection.space.table} WHERE {test} "
            f"ORDER BY vector <#> ?::vector LIMIT {count}",
            [*values, self.database.encode(vector)],
        )

    def build(self, collection: Collection) -> None:
        """One replica does it, and the others find the lock taken."""
        space, lists = collection.space, list_count(collection.rows)
        name = f"{space.table}_lists"
        # k-means holds 50 vectors for each list, and their distances to every centre.
        megabytes = 64 + max(50 * lists, 10_000) * (space.width + lists) * 5 // 10**6
        with self.database.explained(), closing(self.database.connect()) as connection:
            alone = Transaction(connection, self.database.mark)
            table = f"'{space.table}'::regclass::oid::int"
            if not alone.value(f"SELECT pg_try_advisory_lock({LOCKS}, {table})"):
                return
            current = alone.value(f"SELECT rebuild_at FROM spaces WHERE key = {space.key}")
            if current != space.rebuild_at:
                return
            alone.run(f"SET maintenance_work_mem = '{megabytes}MB'")
            alone.run(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
            alone.run(
                f"CREATE INDEX CONCURRENTLY {name} ON {space.table} "
                f"USING ivfflat (vector vector_l2_ops) WITH (lists = {lists})"
            )
            alone.run(f"ANALYZE {space.table}")
            with self.database.reading(lengthy=True) as transaction:
                near = partial(self.near, transaction, space)
                probes = self._calibrate(transaction, collection, lists, near)
            self._record(collection, probes)
