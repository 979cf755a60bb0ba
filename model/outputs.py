"""Writing a command's files without losing a user's.

A file is replaced only if the same command wrote it and nobody has changed it since. Which files
those are is noted in the cache folder; without the note, nothing is replaced.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import AnyposeError
from .runtime.resources import cache_folder


class OutputError(AnyposeError):
    """Writing would replace a file that may be wanted."""


@dataclass(frozen=True)
class Outputs:
    command: str
    force: bool = False

    def check(self, *paths: Path | None) -> None:
        """Refuse now what `write` would refuse, before the work is done."""
        for path in paths:
            if path and path.is_dir():
                raise OutputError(f"{path} is a folder. Name a file.")
            if path and path.is_file() and not self.force and not self._is_own(path):
                raise OutputError(
                    f"{path} exists, and is not as `{self.command}` wrote it. Choose another "
                    "name, or add --force to replace it."
                )

    def write(self, path: Path, data: bytes) -> None:
        """Whole or not at all. Folders are made as needed."""
        self.check(path)
        if path.exists() and not path.is_file():  # a pipe or a device
            path.write_bytes(data)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".anypose-{os.getpid()}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        with suppress(OSError):
            note = self._note(path)
            note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.write_bytes(hashlib.sha256(data).digest())

    def _is_own(self, path: Path) -> bool:
        try:
            written = self._note(path).read_bytes()
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest() == written
        except OSError:
            return False

    def _note(self, path: Path) -> Path:
        name = hashlib.sha256(os.fsencode(f"{self.command} {path.resolve()}")).hexdigest()
        return cache_folder() / "outputs" / name
