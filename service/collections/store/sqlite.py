"""The embedded database: one SQLite file, which one service at a time may open."""

import os
import sqlite3
import threading
from pathlib import Path
from typing import ClassVar

import numpy as np
from filelock import FileLock, Timeout

from ...errors import DamagedError, FullError, SetupError, UnavailableError
from .database import Database, Transaction

FILE, LOCK = "collections.sqlite", "lock"
_OLDEST = (3, 35)  # that has RETURNING
_SETTINGS = """
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA temp_store = MEMORY;
"""


class _CorruptError(UnavailableError, DamagedError):
    """Pages of the file are damaged, which may concern only one shape."""


class Sqlite(Database):
    error = sqlite3.Error
    mark = "?"
    types: ClassVar = {
        "key": "INTEGER PRIMARY KEY AUTOINCREMENT",  # never reused, which the cache relies on
        "text": "TEXT",
        "blob": "BLOB",
        "clustered": "WITHOUT ROWID",
    }
    begin_reading = "BEGIN"
    begin_writing = "BEGIN IMMEDIATE"
    now = "((julianday() - 2440587.5) * 86400)"
    for_update = ""
    vector_table = "shape INTEGER PRIMARY KEY, vector BLOB NOT NULL"
    vector_bytes = "vector"
    vector_dtype = "<f4"
    id_matches = "id GLOB ?"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        if sqlite3.sqlite_version_info < _OLDEST:
            raise SetupError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and collections need 3.35 or "
                "later. Use a newer Python or system, the Docker image, or --database-url."
            )
        self.folder, self._uri = folder, (folder / FILE).absolute().as_uri()
        # Releases before 3.51.3 have a race between one writer's checkpoint and another's write.
        self._one_writer = threading.Lock()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = FileLock(folder / LOCK, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise SetupError(
                f"Another service is using the data folder {folder}. Stop it, give this one its "
                "own --data-dir, or let both share a --database-url."
            ) from None

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._uri, timeout=30, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.text_factory = lambda text: text.decode(errors="replace")  # if it is damaged
        try:
            connection.executescript(_SETTINGS)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def migrate(self) -> None:
        try:
            super().migrate()
        except FullError:
            if os.name != "posix":
                raise
            # Even reading needs room for the log's index. This keeps that in memory, at the price
            # of locking other programs out of the file.
            super().close()
            self._uri += "?vfs=unix-excl"
            super().migrate()

    def explain(self, error: sqlite3.Error) -> Exception:
        name = getattr(error, "sqlite_errorname", "")
        if name in (
            "SQLITE_FULL",
            "SQLITE_IOERR_WRITE",
            "SQLITE_IOERR_SHMSIZE",
            "SQLITE_IOERR_SHMOPEN",
        ):
            return FullError(
                "The disk of the data folder is full, or refuses writes. Nothing stored before is "
                "lost. Free some space, and send the request again."
            )
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return _CorruptError(
                f"{FILE} in the data folder is damaged ({error}). Restore it from a backup."
            )
        if isinstance(error, sqlite3.OperationalError) and name != "SQLITE_ERROR":
            return UnavailableError(
                f"{FILE} in the data folder cannot be used ({error}). Check the disk and the "
                "folder's permissions."
            )
        return error

    def encode(self, vector: np.ndarray) -> bytes:
        return vector.astype(self.vector_dtype).tobytes()

    def pattern(self, choices: list[str]) -> str:
        return f"*{''.join(each if each in ']^' else f'[{each}]' for each in choices)}*"

    def lock_catalogue(self, transaction: Transaction) -> None:
        """A writer is already alone."""

    def be_impatient(self, transaction: Transaction) -> None:
        """No writer waits for a reader."""

    def close(self) -> None:
        super().close()
        self._lock.release()
