"""Which collections there are, and the models that they pin."""

from collections.abc import Callable
from functools import wraps

from ....model.shape import Unit
from ...errors import ConflictError, NotFoundError, StaleError
from ..checks import check_name
from .database import Database, Transaction, among
from .records import Collection, Pin, Space

_ABANDONED = 3600  # seconds without a write, after which an import has died
_COLUMNS = "key, name, units, keep_files, count, components, writes, space, next_space"


def retried[**Arguments, Result](work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For work that looks a collection up, and may find it changed before it ends."""

    @wraps(work)
    def again(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        for _ in range(3):
            try:
                return work(*arguments, **options)
            except StaleError:
                continue
        return work(*arguments, **options)

    return again


class Catalogue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Collection]:
        with self._database.reading() as transaction:
            return _select(transaction, "name IS NOT NULL ORDER BY name")

    def find(self, name: str) -> Collection | None:
        with self._database.reading() as transaction:
            return next(iter(_select(transaction, "name = ?", check_name(name))), None)

    def get(self, name: str, serial: int | None = None) -> Collection:
        """With `serial`, only if it is still the collection of that key."""
        if (found := self.find(name)) and serial in (None, found.key):
            return found
        if serial is not None:
            raise NotFoundError(
                f"The collection {name!r} has been deleted meanwhile, so nothing was changed. "
                "Begin again."
            )
        raise NotFoundError(
            f"There is no collection named {name!r}. GET /v1/collections lists those that there "
            "are, and storing a shape makes one."
        )

    def by_key(self, key: int) -> Collection:
        with self._database.reading() as transaction:
            return self.current(transaction, key)

    def current(self, transaction: Transaction, key: int, lock: bool = False) -> Collection:
        """As it is now. With `lock`, other writers to it wait until the transaction ends."""
        test = f"key = {key} AND touched > 0" + self._database.for_update * lock
        for found in _select(transaction, test):
            return found
        raise StaleError("The collection has just been deleted.")

    def create(
        self, name: str | None, pin: Pin, units: Unit | None = None, keep_files: bool = True
    ) -> Collection:
        """The collection of that name, made if there is none. With no name, a hidden new one."""
        with self._database.writing() as transaction:
            self._database.lock_catalogue(transaction)
            if name is not None and (found := _select(transaction, "name = ?", check_name(name))):
                return found[0]
            key = transaction.value(
                "INSERT INTO collections (name, units, keep_files, space, touched) "
                f"VALUES (?, ?, ?, ?, {self._database.now}) RETURNING key",
                [name, units, keep_files, self._new_space(transaction, pin)],
            )
            return self.current(transaction, key)

    def publish(self, hidden: Collection, name: str) -> Collection:
        with self._database.writing() as transaction:
            self._database.lock_catalogue(transaction)
            if _select(transaction, "name = ?", check_name(name)):
                raise taken(name)
            transaction.run("UPDATE collections SET name = ? WHERE key = ?", [name, hidden.key])
            return self.current(transaction, hidden.key)

    def drop(self, collection: Collection) -> None:
        """It is gone at once, unless it has been published meanwhile. `sweep` frees its room."""
        with self._database.writing() as transaction:
            if transaction.run(
                "UPDATE collections SET name = NULL, touched = 0 "
                "WHERE key = ? AND coalesce(name, '') = ?",
                [collection.key, collection.name or ""],
            ).rowcount:
                transaction.run(f"DELETE FROM jobs WHERE collection = {collection.key}")

    def pin(self, space: Space, transaction: Transaction | None = None) -> Pin:
        if transaction is None:
            with self._database.reading() as transaction:
                return self.pin(space, transaction)
        files = transaction.rows("SELECT name, data FROM bundles WHERE hash = ?", [space.hash])
        if not files:
            raise StaleError("The collection has just changed its model.")
        return Pin(space.hash, space.model, space.width, dict(files))

    def begin_reindex(self, transaction: Transaction, key: int, pin: Pin) -> None:
        """From now on every write brings a vector of this model too."""
        self._database.lock_catalogue(transaction)
        collection = self.current(transaction, key, lock=True)
        if collection.spaces[-1].hash != pin.hash:
            space = None if pin.hash == collection.space.hash else self._new_space(transaction, pin)
            transaction.run("UPDATE collections SET next_space = ? WHERE key = ?", [space, key])

    def abandon_reindex(self, transaction: Transaction, collection: Collection) -> None:
        transaction.run(f"UPDATE collections SET next_space = NULL WHERE key = {collection.key}")

    def swap(self, collection: Collection, space: Space) -> None:
        """End a reindex, once `space` has a vector for every shape."""
        with self._database.writing() as transaction:
            current = self.current(transaction, collection.key, lock=True)
            filled = transaction.value(f"SELECT count(*) FROM {space.table}")
            if current.spaces[-1].key != space.key or filled != current.rows:
                raise StaleError("The collection has just changed.")
            transaction.run(
                "UPDATE collections SET space = ?, next_space = NULL WHERE key = ?",
                [space.key, collection.key],
            )

    def sweep(self) -> set[int]:
        """Delete what nothing uses, in short transactions. Returns the spaces that are left."""
        database = self._database
        used = "SELECT space FROM collections UNION SELECT coalesce(next_space, 0) FROM collections"
        unused = f"SELECT key FROM spaces WHERE key NOT IN ({used})"
        with database.reading() as transaction:
            dead = transaction.column(
                "SELECT key FROM collections WHERE name IS NULL "
                f"AND touched < {database.now} - {_ABANDONED}"
            )
            spaces, any_unused = transaction.column(used), transaction.column(unused)
        for key in dead:
            while self._shrink(key):
                pass
        if dead or any_unused:
            with database.writing() as transaction:
                database.be_impatient(transaction)
                database.lock_catalogue(transaction)
                for key in transaction.column(unused):
                    transaction.run(f"DROP TABLE vectors_{key}")
                    transaction.run(f"DELETE FROM spaces WHERE key = {key}")
                transaction.run("DELETE FROM bundles WHERE hash NOT IN (SELECT hash FROM spaces)")
                spaces = transaction.column(used)
        return set(spaces)

    def _shrink(self, key: int) -> bool:
        with self._database.writing() as transaction:
            transaction.run(f"UPDATE collections SET touched = 0 WHERE key = {key}")
            some = transaction.column(
                f"SELECT key FROM shapes WHERE collection IN {among([-key, key])} "
                "ORDER BY collection LIMIT 500"
            )
            transaction.run(f"DELETE FROM shapes WHERE key IN {among(some)}")
            if not some:
                transaction.run(f"DELETE FROM collections WHERE key = {key}")
            return bool(some)

    def _new_space(self, transaction: Transaction, pin: Pin) -> int:
        if not transaction.value("SELECT 1 FROM bundles WHERE hash = ?", [pin.hash]):
            rows = [(pin.hash, name, data) for name, data in pin.files.items()]
            transaction.run_many("INSERT INTO bundles VALUES (?, ?, ?)", rows)
        key = transaction.value(
            "INSERT INTO spaces (hash, model, width) VALUES (?, ?, ?) RETURNING key",
            [pin.hash, pin.name, pin.width],
        )
        columns = self._database.vector_table.format(width=pin.width)
        transaction.run(f"CREATE TABLE vectors_{key} ({columns})")
        return key


def taken(name: str) -> ConflictError:
    return ConflictError(
        f"There already is a collection named {name!r}. Choose another name, or delete it first."
    )


def _select(transaction: Transaction, test: str, *values: str) -> list[Collection]:
    rows = transaction.rows(f"SELECT {_COLUMNS} FROM collections WHERE {test}", values)
    keys = [key for row in rows for key in row[-2:] if key]
    spaces = {
        row[0]: Space(*row)
        for row in transaction.run(
            "SELECT key, hash, model, width, probes, rebuild_at, checksum FROM spaces "
            f"WHERE key IN {among(keys)}"
        )
    }
    return [
        Collection(key, name, units, bool(keep), n, inner, writes, spaces[at], spaces.get(later))
        for key, name, units, keep, n, inner, writes, at, later in rows
    ]
