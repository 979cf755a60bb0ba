"""What `anypose duplicates` has learnt about one folder, kept in the user's cache folder."""

import hashlib
import os
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...model.runtime.resources import cache_folder
from .common import complain

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, stamp TEXT, key BLOB, sample BLOB);
CREATE TABLE IF NOT EXISTS pairs (name TEXT PRIMARY KEY, outcome TEXT) WITHOUT ROWID;
"""


class DuplicatesCache:
    """Each entry is kept as it is made. A cache that fails is reported once and done without."""

    def __init__(self, folder: Path) -> None:
        digest = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
        self._path = cache_folder() / "duplicates" / f"{digest}.sqlite"
        self._database: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=30, isolation_level=None)
            self._database.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def keep_only(self, stamps: Mapping[str, str]) -> dict[str, bytes]:
        """Forget the files that have changed or gone, and return the keys of the rest."""
        keys = {}
        for name, stamp, key in self._run("SELECT name, stamp, key FROM files"):
            if stamps.get(os.fsdecode(name)) == stamp:
                keys[os.fsdecode(name)] = key
            else:
                self._run("DELETE FROM files WHERE name = ?", name)
        return keys

    def put_file(self, name: str, stamp: str, key: bytes, sample: bytes | None) -> None:
        self._run("REPLACE INTO files VALUES (?, ?, ?, ?)", os.fsencode(name), stamp, key, sample)

    def sample(self, name: str) -> bytes | None:
        rows = self._run("SELECT sample FROM files WHERE name = ?", os.fsencode(name))
        return rows[0][0] if rows else None

    def get(self, name: str) -> str | None:
        rows = self._run("SELECT outcome FROM pairs WHERE name = ?", name)
        return rows[0][0] if rows else None

    def __setitem__(self, name: str, outcome: str) -> None:
        self._run("REPLACE INTO pairs VALUES (?, ?)", name, outcome)

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall() if self._database else []
        except sqlite3.Error as error:
            self._give_up(error)
            return []

    def _give_up(self, error: Exception) -> None:
        complain(f"The cache {self._path} cannot be used ({error}), so this run goes without it.")
        self.close()
        if type(error) is sqlite3.DatabaseError:  # damaged, so the next run starts a new one
            with suppress(OSError):
                self._path.unlink()
