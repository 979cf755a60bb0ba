"""How a collection and a stored shape are told."""

from typing import Any, NotRequired, TypedDict

from ...model.geometry.summary import Summary
from ...model.responses import response
from ...model.shape import Unit
from .store.records import Collection, File, Record
from .store.store import Store


@response
class CollectionCard(TypedDict):
    name: str
    serial: int
    """No later collection of the same name has it."""
    count: int
    """Its shapes."""
    components: int
    """The distinct components of its assemblies, which are indexed beside them."""
    pending: int
    """Shapes and components that are not yet indexed for partial views, or not yet upgraded."""
    model: str
    hash: str
    """Of the model that it pins."""
    width: int
    """Of its vectors."""
    units: Unit | None
    keep_files: bool
    reindexing_to: str | None
    """The model of a reindex that has not ended."""


@response
class StoredShape(TypedDict):
    id: str
    model: str
    shape: Summary
    metadata: dict[str, Any]
    file: File
    stored: str
    """When, in ISO 8601."""
    etag: str
    """For `If-Match`. It changes whenever the record does."""
    components: NotRequired[int]
    """Of an assembly: its distinct components that are indexed."""
    warning: NotRequired[str]
    """Why an assembly's components are not indexed."""
    read_options: NotRequired[dict[str, Any]]
    """The `intrinsics`, `depth_unit` and `viewpoint` that the file was read with."""
    vector: NotRequired[list[float]]
    """If it was asked for."""


def card(store: Store, collection: Collection) -> CollectionCard:
    return CollectionCard(
        name=collection.name or "",
        serial=collection.key,
        count=collection.count,
        components=collection.components,
        pending=sum(store.backlog.count(collection)),
        model=collection.space.model,
        hash=collection.space.hash,
        width=collection.space.width,
        units=collection.units,
        keep_files=collection.keep_files,
        reindexing_to=collection.next_space.model if collection.next_space else None,
    )


def stored_shape(collection: Collection, record: Record) -> StoredShape:
    optional = ("components", "warning", "read_options")
    fields: Any = {name: v for name, v in vars(record).items() if v or name not in optional}
    return fields | {"model": collection.space.model, "etag": record.etag}
