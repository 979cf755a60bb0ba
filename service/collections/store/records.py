"""What a store holds."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypedDict

import numpy as np

from ....model.geometry.summary import Summary
from ....model.responses import response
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
    components: int
    writes: int
    space: Space
    next_space: Space | None  # being filled by a reindex

    @property
    def spaces(self) -> list[Space]:
        return [self.space, self.next_space] if self.next_space else [self.space]

    @property
    def rows(self) -> int:
        """The vectors in a space."""
        return self.count + self.components

    def sections(self, components: bool = True) -> list[int]:
        """The values of `shapes.collection` for its shapes, and for their components."""
        return [self.key, -self.key] if components else [self.key]


@response
@dataclass(frozen=True)
class File:
    """The upload that a shape came from."""

    name: str | None
    bytes: int
    sha256: str
    kept: bool
    origin: str | None = None
    """The uploader's own note of where it came from."""


@dataclass(frozen=True)
class Record:
    id: str
    metadata: dict[str, Any]
    shape: Summary
    file: File
    stored: str  # ISO 8601
    components: int = 0  # distinct ones that are indexed
    warning: str | None = None  # why an assembly's are not
    read_options: dict[str, Any] = field(default_factory=dict)  # that its file needs

    @property
    def etag(self) -> str:
        text = json.dumps(self, default=vars)
        return f'"{hashlib.sha256(text.encode()).hexdigest()[:24]}"'


@dataclass(frozen=True)
class Component:
    """A distinct component of a stored assembly, in its own coordinates."""

    name: str
    count: int
    shape: Summary


@dataclass(frozen=True)
class ComponentEntry:
    component: Component
    vectors: dict[str, np.ndarray]
    blobs: dict[str, bytes] = field(repr=False)  # surface, and transforms as (count, 4, 4) <f8


@dataclass(frozen=True)
class Entry:
    """All that is kept of one shape."""

    record: Record
    vectors: dict[str, np.ndarray]  # by the model's hash
    # The surface, and any of: the kept file, its thumbnail's camera, a thumbnail of format 1.
    blobs: dict[str, bytes] = field(repr=False)
    components: Sequence[ComponentEntry] = ()
    outdated: bool = False  # it is as format 1 kept it


@response
class Placed(TypedDict):
    """Where an assembly uses a component."""

    name: str
    count: int
    transforms: list[list[list[float]]]
    """For each use, 4x4: from the component's coordinates to the assembly's."""


@response
class Found(TypedDict):
    id: str
    score: float
    """The cosine between the embeddings."""
    metadata: dict[str, Any]
    shape: Summary


@dataclass(frozen=True)
class Hit:
    """A stored shape or, with `component`, one of its components, whose `key` it then has."""

    key: int
    score: float
    record: Record
    component: Component | None = None

    @property
    def shape(self) -> Summary:
        return (self.component or self.record).shape

    def answer(self) -> Found:
        record = self.record
        return Found(id=record.id, score=self.score, metadata=record.metadata, shape=record.shape)


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
