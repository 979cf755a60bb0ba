"""Connections and transactions. A subclass supplies what differs between the databases."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, ClassVar

import numpy as np

from ...errors import SetupError
from .schema import MIGRATIONS, VERSION

MAX_CONNECTIONS = 16


class Transaction:
    """Statements mark their parameters with `?`."""

    def __init__(self, connection: Any, mark: str) -> None:
        self._connection, self._mark = connection, mark

    def run(self, statement: str, values: Sequence[Any] = ()) -> Any:
        """The cursor, to go through or to ask for `rowcount`."""
        return self._connection.execute(self._marked(statement), values)

    def blobs(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """As `rows`. PostgreSQL would otherwise send bytes as text."""
        options = {} if self._mark == "?" else {"binary": True}
        return self._connection.execute(self._marked(statement), values, **options).fetchall()

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.cursor().executemany(self._marked(statement), rows)

    def rows(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        return self.run(statement, values).fetchall()

    def column(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        return [row[0] for row in self.run(statement, values)]

    def value(self, statement: str, values: Sequence[Any] = ()) -> Any:
        return next(iter(self.column(statement, values)), None)

    def _marked(self, statement: str) -> str:
        return statement if self._mark == "?" else statement.replace("%", "%%").replace("?", "%s")


def among(keys: Iterable[int]) -> str:
    """The list after IN."""
    return f"({','.join(str(int(key)) for key in keys) or 'NULL'})"


class Database(ABC):
    """A reader sees one moment throughout. A writer's block ends only when its work is durable."""

    error: ClassVar[type[Exception]]  # the base of the driver's errors
    mark: ClassVar[str]
    types: ClassVar[dict[str, str]]  # for the blanks in the schema
    begin_reading: ClassVar[str]
    begin_writing: ClassVar[str]
    now: ClassVar[str]  # seconds, by the database's clock
    for_update: ClassVar[str]  # after a SELECT, keeps other writers from its rows
    vector_table: ClassVar[str]  # the columns of a table of vectors of `width`
    vector_bytes: ClassVar[str]  # reads such a vector as `vector_dtype`
    vector_dtype: ClassVar[str]
    id_matches: ClassVar[str]  # a test with one parameter, a `pattern`

    def __init__(self) -> None:
        self._idle: list[Any] = []
        self._room = threading.Semaphore(MAX_CONNECTIONS)
        self._one_writer: AbstractContextManager[Any] = nullcontext()

    @abstractmethod
    def connect(self) -> Any:
        """A new connection, on which no transaction begins by itself."""

    @abstractmethod
    def explain(self, error: Any) -> Exception:
        """What to tell the user of a driver's error; the error itself if the fault is ours."""

    @abstractmethod
    def encode(self, vector: np.ndarray) -> Any:
        """A vector as a parameter."""

    @abstractmethod
    def pattern(self, choices: list[str]) -> str:
        """For text that holds, in a row, a character of each choice. Only letters have several."""

    @abstractmethod
    def lock_catalogue(self, transaction: Transaction) -> None:
        """Keep other writers from making or dropping collections and spaces meanwhile."""

    @abstractmethod
    def be_impatient(self, transaction: Transaction) -> None:
        """Fail rather than wait long for a table that an export is reading."""

    def decode(self, vectors: Sequence[bytes], width: int) -> np.ndarray:
        joined = np.frombuffer(b"".join(vectors), self.vector_dtype)
        return joined.astype(np.float32, copy=False).reshape(len(vectors), width)

    @contextmanager
    def reading(self, lengthy: bool = False) -> Iterator[Transaction]:
        """A `lengthy` reader does not count against the connections that requests share."""
        with nullcontext() if lengthy else self._room, self._begin(self.begin_reading) as begun:
            yield begun

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._one_writer, self._room, self._begin(self.begin_writing) as begun:
            yield begun

    def migrate(self) -> None:
        with self.writing() as transaction:
            self.lock_catalogue(transaction)
            transaction.run("CREATE TABLE IF NOT EXISTS anypose (version INTEGER PRIMARY KEY)")
            found = transaction.value("SELECT max(version) FROM anypose") or 0
            if found > VERSION:
                raise SetupError(
                    f"The stored data has format {found}, and this release reads up to {VERSION}. "
                    "Upgrade anypose."
                )
            for version, statements in enumerate(MIGRATIONS[found:], found + 1):
                for statement in statements:
                    transaction.run(statement.format(**self.types))
                transaction.run("INSERT INTO anypose VALUES (?)", [version])

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except self.error as error:
            raise self.explain(error) from None

    @contextmanager
    def _begin(self, statement: str) -> Iterator[Transaction]:
        with self.explained():
            connection = self._begun(statement)
            try:
                yield Transaction(connection, self.mark)
                connection.commit()
            finally:
                try:
                    connection.rollback()
                    self._idle.append(connection)
                except self.error:
                    connection.close()

    def _begun(self, statement: str) -> Any:
        """An idle connection, or a new one if there is none or the server has dropped it."""
        with suppress(IndexError):
            connection = self._idle.pop()
            with suppress(self.error):
                connection.execute(statement)
                return connection
            connection.close()
        connection = self.connect()
        connection.execute(statement)
        return connection
