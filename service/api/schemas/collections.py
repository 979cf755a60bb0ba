"""The options and answers of the collection routes, as OpenAPI shows them."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from ....model.geometry.summary import Summary
from ....model.responses import response
from ....model.shape import Unit
from ...collections.answers import CollectionCard, StoredShape
from ...collections.checks import parse_object
from ...collections.searching import CANDIDATES, Conditions
from ...collections.store.filters import Filter
from ...collections.store.job_queue import JobCard
from ...collections.store.records import Placed
from ...errors import Problem
from . import comparing
from .reading import ReadQuery

MAX_RESULTS, MAX_CANDIDATES = 1000, 256


class CreateOptions(BaseModel):
    model: str | None = Field(None, description="A name from /v1/models; the collection pins it.")
    units: Unit | None = Field(None, description="The unit of files that state none.")
    keep_files: bool | None = Field(None, description="Keep each uploaded file. Default: true.")


class PutOptions(ReadQuery):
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


class MatchOptions(BaseModel):
    tolerance: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="The largest distance that is no difference: in `units`, else the "
        "collection's, else millimetres.",
    )
    allow_scale: bool = Field(True, description="A copy of any size is `scaled`.")


class SearchOptions(FilterOptions, MatchOptions, ReadQuery):
    k: int = Field(10, ge=1, le=MAX_RESULTS, description="Results to return.")
    id: str | None = Field(None, description="Search by this stored shape, and send no body.")
    model: str | None = Field(None, description="Refuse unless the collection's model is this.")
    verify: bool = Field(False, description="Re-rank by alignment.")
    candidates: int | None = Field(
        None, ge=1, le=MAX_CANDIDATES, description=f"Shapes to align. Default: {CANDIDATES}, or k."
    )


class CompareOptions(comparing.CompareOptions):
    source: str | None = Field(None, description="Lay this stored shape on it, and send no body.")


class ReportOptions(BaseModel):
    format: Literal["json", "csv", "html"] = "json"
    job: int | None = Field(None, description="Default: the last that is done.")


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


class Hit(BaseModel):
    id: str
    score: float = Field(description="The cosine between the embeddings.")
    metadata: dict[str, Any]
    shape: Summary
    comparison: comparing.Comparison | None = Field(
        None, description="With `verify`: the query onto this."
    )
    component: Placed | None = Field(None, description="With `verify`: the one that matched.")


class Hits(BaseModel):
    results: list[Hit] = Field(description="Best first.")
    model: str
    shape: Summary | None = Field(None, description="The query, unless it was a vector.")


class Duplicate(BaseModel):
    name: str = Field(description="Its id.")
    verdict: Literal["same", "mirrored", "scaled"]
    scale: float = Field(description="How many times as large as the representative it is.")
    reflected: bool
    deviation: float = Field(description="The greatest distance from the representative.")


class Group(BaseModel):
    representative: str = Field(description="The id that each member was verified against.")
    units: Unit | None
    members: list[Duplicate]


class Duplicates(BaseModel):
    job: int
    shapes: int = Field(description="All that were looked at.")
    groups: list[Group] = Field(description="Largest first.")


@response
class Jobs(TypedDict):
    jobs: list[JobCard]
    """Newest first."""
