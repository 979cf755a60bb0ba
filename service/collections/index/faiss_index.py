"""The embedded store's index: a cache in memory of what SQLite holds, saved to spare a rebuild."""

import threading
import zlib
from collections import defaultdict
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import FullError
from ...logs import log
from ..store.database import Transaction, among
from ..store.filters import Filter
from ..store.records import Collection, Space
from ..store.sqlite import Sqlite
from .inverted_lists import EXACT_UP_TO, Index, list_count

FOLDER = "cache"


@dataclass
class _Cache:
    """Keys only grow and a key's vector never changes, so `last` says all that it lacks."""

    index: Any
    last: int = 0
    unsaved: int = 0

    @property
    def has_lists(self) -> bool:
        return hasattr(self.index, "nlist")

    def nearest(
        self, vector: np.ndarray, count: int, probes: int = 0, keys: np.ndarray | None = None
    ) -> list[int]:
        faiss = _faiss()
        options = faiss.SearchParameters()
        if self.has_lists:
            options = faiss.SearchParametersIVF(nprobe=probes or self.index.nlist)
        if keys is not None:
            passing = np.zeros(self.last + 1, bool)
            passing[keys] = True
            selector = faiss.IDSelectorBitmap(np.packbits(passing, bitorder="little"))
            options.sel = selector  # which does not keep it alive
        found = self.index.search(vector[None], count, params=options)[1][0]
        return found[found >= 0].tolist()


class FaissIndex(Index):
    def __init__(self, database: Sqlite, exact_up_to: int = EXACT_UP_TO) -> None:
        super().__init__(database, exact_up_to)
        self._folder = database.folder / FOLDER
        self._caches: dict[int, _Cache | None] = {}  # None: too large to hold until it is built
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)

    def searching(self, space: Space) -> AbstractContextManager[Any]:
        """One at a time, so that the cache is never ahead of the moment that a search sees."""
        return self._locks[space.key]

    def has_lists(self, space: Space) -> bool:
        if space.key not in self._caches:
            self._caches[space.key] = self._load(space)
        cache = self._caches.get(space.key)
        return bool(cache and cache.has_lists)

    def near(
        self, transaction: Transaction, space: Space, vector: np.ndarray, count: int, probes: int
    ) -> list[int]:
        cache = self._caches.get(space.key)
        return self._living(transaction, space, cache, vector, count, probes) if cache else []

    def everywhere(
        self,
        transaction: Transaction,
        collection: Collection,
        vector: np.ndarray,
        count: int,
        where: Filter,
    ) -> list[int]:
        space, keys = collection.space, None
        if where:
            query, values = where.keys(collection)
            joined = transaction.value(f"SELECT group_concat(key) FROM ({query})", values)
            keys = np.fromstring(joined or "", np.int64, sep=",")
            if len(keys) <= count:
                return keys.tolist()
        cache = self._caches.get(space.key)
        if not self.has_lists(space):
            small = collection.rows <= self.exact_up_to
            cache = self._caches[space.key] = (cache or _flat(space)) if small else None
        if cache:
            return self._living(transaction, space, cache, vector, count, keys=keys)
        found, scores = np.empty(0, np.int64), np.empty(0, np.float32)
        for block, vectors in self.scan(transaction, space):
            found, scores = np.append(found, block), np.append(scores, vectors @ vector)
        if keys is not None:
            scores, found = scores[passing := np.isin(found, keys)], found[passing]
        return found[np.argsort(-scores)[:count]].tolist()

    def build(self, collection: Collection) -> None:
        faiss, space, lists = _faiss(), collection.space, list_count(collection.rows)
        bits = 8 if space.width <= 256 else 4  # a million vectors must fit in a few hundred MB
        index = faiss.index_factory(space.width, f"IVF{lists},SQ{bits}")
        index.cp.min_points_per_centroid = 1  # or it prints advice
        cache = _Cache(index)
        with self.database.reading(lengthy=True) as transaction:
            index.train(self.sample(transaction, collection, 32 * lists)[1])
            self._catch_up(transaction, space, cache)
            probes = self._calibrate(transaction, collection, lists, cache.nearest)
        with self.searching(space):
            self._record(collection, probes, self._save(space, cache))
            self._caches[space.key] = cache

    def forget_all_but(self, spaces: set[int]) -> None:
        super().forget_all_but(spaces)
        newest = max(spaces, default=0)  # later ones were made since `spaces` was read
        saved = {int(path.stem) for path in self._folder.glob("*.faiss") if path.stem.isdigit()}
        for key in (saved | set(self._caches)) - spaces:
            if key < newest or not self._exists(key):
                self._caches.pop(key, None)
                self._locks.pop(key, None)
                (self._folder / f"{key}.faiss").unlink(missing_ok=True)

    def _exists(self, space: int) -> bool:
        with self.database.reading() as transaction:
            return bool(transaction.value(f"SELECT 1 FROM spaces WHERE key = {space}"))

    def _living(
        self,
        transaction: Transaction,
        space: Space,
        cache: _Cache,
        vector: np.ndarray,
        count: int,
        probes: int = 0,
        keys: np.ndarray | None = None,
    ) -> list[int]:
        """The nearest keys that are still stored. Deleted ones leave the cache when met."""
        self._catch_up(transaction, space, cache)
        if cache.has_lists and cache.unsaved > max(self.exact_up_to, cache.index.ntotal // 10):
            threading.Thread(target=self._save_again, args=[space, cache], daemon=True).start()
            cache.unsaved = 0
        while True:
            found = cache.nearest(vector, count, probes, keys)
            stored = f"SELECT shape FROM {space.table} WHERE shape IN {among(found)}"
            if not (dead := set(found).difference(transaction.column(stored))):
                return found
            cache.index.remove_ids(np.fromiter(dead, np.int64))
            count += len(dead)

    def _catch_up(self, transaction: Transaction, space: Space, cache: _Cache) -> None:
        for keys, vectors in self.scan(transaction, space, cache.last):
            cache.index.add_with_ids(vectors, keys)
            cache.last, cache.unsaved = int(keys[-1]), cache.unsaved + len(keys)

    def _save_again(self, space: Space, cache: _Cache) -> None:
        with self.searching(space), suppress(FullError):
            if self._caches.get(space.key) is cache and not self._closed:
                checksum = self._save(space, cache)
                with self.database.writing() as transaction:
                    transaction.run(
                        "UPDATE spaces SET checksum = ? WHERE key = ?", [checksum, space.key]
                    )

    def _save(self, space: Space, cache: _Cache) -> int | None:
        """The file counts only while the database has its checksum, so it is written in place."""
        faiss, path, cache.unsaved = _faiss(), self._folder / f"{space.key}.faiss", 0
        try:
            self._folder.mkdir(exist_ok=True)
            with path.open("wb") as file:
                file.write(cache.last.to_bytes(8, "little"))
                faiss.write_index(cache.index, faiss.PyCallbackIOWriter(file.write))
            return _checksum(path)
        except OSError, RuntimeError:
            log.warning("An index could not be saved, and will be built again after a restart.")
            with suppress(OSError):
                path.unlink()
            return None

    def _load(self, space: Space) -> _Cache | None:
        if space.checksum is None:
            return None
        faiss, path = _faiss(), self._folder / f"{space.key}.faiss"
        with suppress(OSError, RuntimeError):
            if _checksum(path) == space.checksum:
                with path.open("rb") as file:
                    last = int.from_bytes(file.read(8), "little")
                    return _Cache(faiss.read_index(faiss.PyCallbackIOReader(file.read)), last)
        log.warning("A saved index is missing or damaged, and will be built again.")
        return None


def _faiss() -> Any:
    """Imported at the first search. It keeps to the thread that calls it."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss


def _flat(space: Space) -> _Cache:
    return _Cache(_faiss().index_factory(space.width, "IDMap,Flat"))


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
