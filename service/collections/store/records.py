"""What a store holds."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ....model.geometry.summary import Summary
from ....model.shape import Unit


@dataclass(frozen=True)
class Pin:
    """A model, as a collection keeps it."""

    hash: str
    name: str
    width: int
    files: dict[str, bytes] = field(repr=False)


@dataclass(frozen=True)
class Space:
    """One model's vectors of one collection. They have a table of their own."""

    key: int
    hash: str
    model: str
    width: int
    probes: int | None  # the index's lists that a search visits; None while there is no index
    rebuild_at: int  # the collection's count of writes at which the index is outgrown
    checksum: int | None  # of the index's file, where it has one

    @property
    def table(self) -> str:
        return f"vectors_{self.key}"


@dataclass(frozen=True)
class Collection:
    key: int
    name: str | None  # None while it is being imported or deleted
    units: Unit | None
    keep_files: bool
    count: int
    writes: int
    space: Space
    next_space: Space | None  # being filled by a reindex

    @property
    def spaces(self) -> list[Space]:
        return [self.space, self.next_space] if self.next_space else [self.space]

    def answer(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "count": self.count,
            "model": self.space.model,
            "hash": self.space.hash,
            "width": self.space.width,
            "units": self.units,
            "keep_files": self.keep_files,
            "reindexing_to": self.next_space and self.next_space.model,
        }


@dataclass(frozen=True)
class File:
    """The upload that a shape came from."""

    name: str | None
    bytes: int
    sha256: str
    kept: bool
    origin: str | None = None  # the uploader's own note of where it came from


@dataclass(frozen=True)
class Record:
    id: str
    metadata: dict[str, Any]
    shape: Summary
    file: File
    stored: str  # ISO 8601

    def answer(self) -> dict[str, Any]:
        return {**vars(self), "file": vars(self.file)}


@dataclass(frozen=True)
class Entry:
    """All that is kept of one shape."""

    record: Record
    vectors: dict[str, np.ndarray]  # by the model's hash
    parts: dict[str, bytes] = field(repr=False)  # surface, thumbnail and, if it is kept, file


@dataclass(frozen=True)
class Hit:
    key: int
    score: float
    record: Record

    def answer(self) -> dict[str, Any]:
        record = self.record
        return {
            "id": record.id,
            "score": self.score,
            "metadata": record.metadata,
            "shape": record.shape,
        }


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
