"""The options and answers of the collection routes, as OpenAPI shows them."""

from typing import Any, Literal, NotRequired, TypedDict

from pydantic import BaseModel, Field

from ....model.responses import response
from ....model.shape import Unit
from ...collections.answers import CollectionCard, StoredShape
from ...collections.checks import parse_object
from ...collections.integrity import Damage
from ...collections.searching import Conditions
from ...collections.store.filters import Filter
from ...collections.store.job_queue import JobCard
from ...errors import Problem
from .reading import ReadQuery

MAX_RESULTS = 1000


class CreateOptions(BaseModel):
    model: str | None = Field(None, description="A name from /v1/models; the collection pins it.")
    units: Unit | None = Field(None, description="The unit of files that state none.")
    keep_files: bool | None = Field(None, description="Keep each uploaded file. Default: true.")


class WriteOptions(BaseModel):
    if_serial: int | None = Field(
        None, description="Only if the collection still has this `serial`; 404 if not."
    )


class PutOptions(WriteOptions, ReadQuery):
    metadata: str | None = Field(None, description="A JSON object.")
    model: str | None = Field(None, description="For a new collection: a name from /v1/models.")
    keep_file: bool | None = Field(None, description="Overrides the collection's `keep_files`.")
    origin: str | None = Field(None, max_length=200, description="A note, kept as `file.origin`.")
    components: bool = Field(True, description="Index an assembly's components beside it.")

    def of_storing(self) -> dict[str, Any]:
        return self.model_dump(include={"model", "keep_file", "origin", "components"})


class FilterOptions(BaseModel):
    filter: str | None = Field(
        None,
        description="JSON, all of whose conditions must hold.",
        examples=['{"material": "steel", "rev": {"in": [2, 3]}, "mass": {"gte": 1, "lte": 5}}'],
    )
    min_size: float | None = Field(None, ge=0, description="Least `size`, in `units`.")
    max_size: float | None = Field(None, ge=0, description="Greatest `size`, in `units`.")
    units: Unit | None = Field(
        None, description="Of the sizes, and of a file that states none. Default: the collection's."
    )

    def conditions(self) -> Conditions:
        metadata = Filter.of(parse_object(self.filter or "{}", "filter"))
        return Conditions(metadata, self.min_size, self.max_size, self.units)


class ListOptions(FilterOptions):
    limit: int = Field(100, ge=1, le=MAX_RESULTS, description="Records on the page.")
    after: str = Field("", description="The `next` of the page before.")
    prefix: str = Field("", description="Only the ids that begin so.")
    contains: str = Field("", description="Only the ids that hold this text, in any case.")


@response
class Collections(TypedDict):
    collections: list[CollectionCard]


@response
class NotStored(TypedDict):
    id: str
    error: Problem


@response
class StoredShapes(TypedDict):
    results: list[StoredShape | NotStored]


@response
class Listing(TypedDict):
    shapes: list[StoredShape]
    """In the order of their ids."""
    total: int
    """On all pages."""
    next: str | None
    """The `after` of the next page, if there is one."""
    damaged: NotRequired[list[str]]
    """The ids on this page whose records cannot be read."""


@response
class DeletedDamaged(TypedDict):
    id: str
    damaged: Literal[True]
    """Its record could not be read."""


@response
class Imported(CollectionCard):
    left_out: list[Damage]
    """What was damaged when it was exported."""


@response
class Jobs(TypedDict):
    jobs: list[JobCard]
    """Newest first."""
