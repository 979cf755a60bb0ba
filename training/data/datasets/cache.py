"""What was read from a file once, kept for the next run."""

import hashlib
import os
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from ....model.runtime.resources import cache_folder

_VERSION = 1


def cached(sources: Sequence[Path], kind: str, write: Callable[[BinaryIO], object]) -> Path:
    """The file that `write` makes from `sources`. It is made again when one of them changes."""
    stamps = [(os.fspath(s.resolve()), s.stat().st_size, s.stat().st_mtime_ns) for s in sources]
    name = hashlib.sha256(ascii((_VERSION, kind, stamps)).encode()).hexdigest()
    path = cache_folder() / "training" / name[:2] / name[2:34]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            with partial.open("wb") as file:
                write(file)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path
