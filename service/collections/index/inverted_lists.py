"""Finding the nearest vectors: exactly in a small collection, and by inverted lists in a large one.

Lists keep identical vectors together, where a graph index loses some of them. How many lists a
search must visit depends on the data, so it is measured whenever an index is built.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any

import numpy as np

from ....model.errors import AnyposeError
from ...logs import log
from ..store.database import Database, Transaction, among
from ..store.filters import Filter
from ..store.records import Collection, Space

EXACT_UP_TO = 20_000
_TRIALS, _TRIAL_K, _TRIAL_RECALL = 300, 10, 0.998
_PAUSE = 60  # seconds after a build, lest one that fails be tried at every search
_FEW = 2000  # so many are scored one by one sooner than the index finds them
_TIE = 1e-6

Ranking = list[tuple[int, float]]  # keys and scores, best first


class ClosedError(AnyposeError):
    """The service is stopping."""


class Index(ABC):
    def __init__(self, database: Database, exact_up_to: int = EXACT_UP_TO) -> None:
        self.database, self.exact_up_to = database, exact_up_to
        self._builder: threading.Thread | None = None
        self._failed: dict[int, float] = {}
        self._starting = threading.Lock()
        self._closed = False

    @abstractmethod
    def near(
        self, transaction: Transaction, space: Space, vector: np.ndarray, count: int, probes: int
    ) -> list[int]:
        """The nearest keys in the `probes` nearest lists."""

    @abstractmethod
    def everywhere(
        self,
        transaction: Transaction,
        collection: Collection,
        vector: np.ndarray,
        count: int,
        where: Filter,
    ) -> list[int]:
        """The nearest keys of all that pass."""

    @abstractmethod
    def build(self, collection: Collection) -> None:
        """Make the lists anew, and `_record` them. Searches and writes go on meanwhile."""

    def searching(self, space: Space) -> AbstractContextManager[Any]:
        """To be held around the transaction of a search."""
        return nullcontext()

    def has_lists(self, space: Space) -> bool:
        return space.probes is not None

    def forget_all_but(self, spaces: set[int]) -> None:
        """Let go of what is held outside the database for other spaces."""
        self._failed = {key: time for key, time in self._failed.items() if key in spaces}

    def search(
        self,
        transaction: Transaction,
        collection: Collection,
        vector: np.ndarray,
        k: int,
        where: Filter,
        exact: bool = False,
    ) -> Ranking:
        space = collection.space
        self._build_if_due(collection)
        large = collection.rows > self.exact_up_to
        if large and not exact and space.probes and self.has_lists(space):
            if (few := _few_passing(transaction, collection, where)) is not None:
                return self._rank(transaction, space, vector, few, Filter())[:k]
            # A filter thins out the candidates, and those that pass lie further off.
            depth = 20 * k if where else k
            probes = math.ceil(space.probes * math.sqrt(max(1, depth / _TRIAL_K)))
            keys = self.near(transaction, space, vector, _with_spares(depth), probes)
            if len(found := self._rank(transaction, space, vector, keys, where)) >= k:
                return found[:k]
        keys = self.everywhere(transaction, collection, vector, _with_spares(k), where)
        return self._rank(transaction, space, vector, keys, Filter())[:k]

    def read(
        self, transaction: Transaction, space: Space, test: str, values: list[Any] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The keys and vectors of the rows `v` that pass a test, but for those cut short."""
        rows = transaction.rows(
            f"SELECT shape, {self.database.vector_bytes} FROM {space.table} v WHERE {test}",
            values or [],
        )
        rows = [row for row in rows if isinstance(row[1], bytes) and len(row[1]) == 4 * space.width]
        keys = np.array([row[0] for row in rows], np.int64)
        return keys, self.database.decode([row[1] for row in rows], space.width)

    def scan(
        self, transaction: Transaction, space: Space, after: int = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """All keys past `after` and their vectors, in order and in blocks."""
        while not self._closed:
            keys, vectors = self.read(transaction, space, f"shape > {after} ORDER BY 1 LIMIT 8192")
            if not len(keys):
                return
            yield keys, vectors
            after = int(keys[-1])
        raise ClosedError

    def sample(
        self, transaction: Transaction, collection: Collection, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(count)
        cursor = transaction.run(
            f"SELECT key FROM shapes WHERE collection IN {among(collection.sections())}"
        )
        keys = np.fromiter((row[0] for row in cursor), np.int64)
        chosen = rng.choice(keys, min(count, len(keys)), replace=False)
        blocks = [
            self.read(transaction, collection.space, f"shape IN {among(block)}")
            for block in np.array_split(chosen, len(chosen) // 8192 + 1)
        ]
        return np.concatenate([b[0] for b in blocks]), np.concatenate([b[1] for b in blocks])

    def wait(self) -> None:
        """Until no index is being built."""
        if self._builder:
            self._builder.join()

    def close(self) -> None:
        self._closed = True

    def _rank(
        self,
        transaction: Transaction,
        space: Space,
        vector: np.ndarray,
        keys: list[int],
        where: Filter,
    ) -> Ranking:
        test, values = where.passes("v.shape")
        found, vectors = self.read(transaction, space, f"shape IN {among(keys)} AND {test}", values)
        scores = (vectors * vector).sum(axis=1).clip(-1, 1)  # equal vectors get equal scores
        order = np.lexsort((found, -scores))[: np.isfinite(scores).sum()]  # damaged ones sort last
        return list(zip(found[order].tolist(), scores[order].tolist(), strict=True))

    def _calibrate(
        self,
        transaction: Transaction,
        collection: Collection,
        lists: int,
        near: Callable[[np.ndarray, int, int], list[int]],
    ) -> int:
        """The probes with which stored vectors find nearly all their neighbours."""
        space, wanted = collection.space, _TRIAL_K + 1  # each also finds itself
        _, queries = self.sample(transaction, collection, _TRIALS)
        best = np.full((len(queries), wanted), -2, np.float32)
        for _, vectors in self.scan(transaction, space):
            best = np.partition(np.hstack([best, queries @ vectors.T]), -wanted)[:, -wanted:]
        floors, probes = best.min(axis=1) - _TIE, 1

        def misses(query: np.ndarray, floor: float) -> int:
            keys = near(query, _with_spares(wanted), probes)
            ranking = self._rank(transaction, space, query, keys, Filter())[:wanted]
            return wanted - sum(score >= floor for _, score in ranking)

        allowed = (1 - _TRIAL_RECALL) * _TRIAL_K * len(queries)
        while probes < lists and sum(map(misses, queries, floors, strict=False)) > allowed:
            probes *= 2
        return min(2 * probes, lists)  # a new shape lies further from its neighbours than these

    def _record(self, collection: Collection, probes: int, checksum: int | None = None) -> None:
        with self.database.writing() as transaction:
            transaction.run(
                "UPDATE spaces SET probes = ?, rebuild_at = ?, checksum = ? WHERE key = ?",
                [probes, collection.writes + collection.rows, checksum, collection.space.key],
            )
        log.info("An index was built", extra={"fields": {"shapes": collection.rows}})

    def _build_if_due(self, collection: Collection) -> None:
        space = collection.space
        fit = self.has_lists(space) and collection.writes < space.rebuild_at
        if fit or collection.rows <= self.exact_up_to:
            return
        with self._starting:
            busy = self._builder and self._builder.is_alive()
            if not busy and monotonic() >= self._failed.get(space.key, -_PAUSE) + _PAUSE:
                self._builder = threading.Thread(
                    target=self._build_or_log, args=[collection], name="index", daemon=True
                )
                self._builder.start()

    def _build_or_log(self, collection: Collection) -> None:
        try:
            self.build(collection)
        except Exception:
            self._failed[collection.space.key] = monotonic()
            if not self._closed:
                log.exception("An index could not be built. Searches stay right, but slower.")


def list_count(vectors: int) -> int:
    return max(1, min(round(2 * math.sqrt(vectors)), vectors // 40))


def _few_passing(
    transaction: Transaction, collection: Collection, where: Filter
) -> list[int] | None:
    """The keys that pass, if they are few. With several conditions, finding out takes too long."""
    if len(where.conditions) != 1:
        return None
    query, values = where.keys(collection)
    keys = transaction.column(f"SELECT key FROM ({query}) AS passing LIMIT {_FEW + 1}", values)
    return keys if len(keys) <= _FEW else None


def _with_spares(count: int) -> int:
    """An index scores roughly, so more are taken from it and scored again."""
    return count + count // 4 + 30
