"""Finding the shapes of which some partial view is nearest to a query's. It is exact."""

import threading

import numpy as np

from ..store.database import Transaction, among
from ..store.filters import Filter
from ..store.records import Collection

HELD = 25_000  # shapes whose views stay in memory, at about 10 kB each
_BLOCK = 256


class ViewIndex:
    """A key's views never change, so what is held is never stale."""

    def __init__(self, version: int) -> None:
        self._version = version
        self._held: dict[int, bytes] = {}
        self._lock = threading.Lock()

    def search(
        self,
        transaction: Transaction,
        collection: Collection,
        queries: np.ndarray,
        k: int,
        where: Filter,
    ) -> list[dict[int, float]]:
        """For each row of `queries`, the distances of the nearest keys, nearest first."""
        query, values = where.keys(collection)
        keys = transaction.column(
            f"SELECT shape FROM views WHERE collection IN {among(collection.sections())} "
            f"AND version = {self._version}" + f" AND shape IN ({query})" * bool(where),
            values,
        )
        keys.sort()
        self._make_room(keys)
        # Sizes are large coordinates that differ little, which float32 would round away.
        queries = np.asarray(queries, np.float64)
        found, squares = np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0))
        for start in range(0, len(keys), _BLOCK):
            block = self._read(transaction, keys[start : start + _BLOCK], 4 * queries.shape[1])
            if block:
                found = np.hstack([found, np.tile([*block], (len(queries), 1))])
                squares = np.hstack([squares, _least_squares([*block.values()], queries)])
                best = np.argsort(squares, kind="stable")[:, :k]
                found = np.take_along_axis(found, best, 1)
                squares = np.take_along_axis(squares, best, 1)
        distances = np.sqrt(squares.clip(0)).tolist()
        return [dict(zip(*row, strict=True)) for row in zip(found.tolist(), distances, strict=True)]

    def _make_room(self, keys: list[int]) -> None:
        with self._lock:
            if len(self._held) >= HELD and not all(key in self._held for key in keys):
                self._held = {key: self._held[key] for key in keys if key in self._held}

    def _read(self, transaction: Transaction, keys: list[int], row_bytes: int) -> dict[int, bytes]:
        held = self._held
        block = {key: held.get(key, b"") for key in keys}
        if missing := [key for key, data in block.items() if not data]:
            query = f"SELECT shape, vectors FROM views WHERE shape IN {among(missing)}"
            block |= (read := dict(transaction.blobs(query)))
            with self._lock:
                if len(self._held) < HELD:
                    self._held |= read
        return {key: data for key, data in block.items() if data and not len(data) % row_bytes}


def _least_squares(blobs: list[bytes], queries: np.ndarray) -> np.ndarray:
    """(queries, blobs): the squared distance to each one's nearest row."""
    width = queries.shape[1]
    rows = np.frombuffer(b"".join(blobs), "<f4").astype(np.float64).reshape(-1, width)
    starts = np.cumsum([0, *map(len, blobs[:-1])]) // (4 * width)
    squares = -2 * queries @ rows.T
    squares += np.einsum("ij,ij->i", rows, rows)
    return np.minimum.reduceat(squares, starts, axis=1) + np.square(queries).sum(axis=1)[:, None]
