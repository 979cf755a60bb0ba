"""The options of the routes that search a collection, and compare with what it holds."""

from typing import Literal

from pydantic import BaseModel, Field

from ...collections.verifying import CANDIDATES
from .collections import MAX_RESULTS, FilterOptions
from .comparing import CompareOptions, Tolerance
from .reading import ReadQuery

MAX_CANDIDATES = 256


class MatchOptions(BaseModel):
    tolerance: Tolerance = Field(
        None,
        description="The largest distance that is no difference: in its own unit (`0.1mm`), else "
        "in `units`, else the collection's, else millimetres.",
        examples=["0.1mm"],
    )
    allow_scale: bool = Field(True, description="A copy of any size is `scaled`.")


class SearchOptions(FilterOptions, MatchOptions, ReadQuery):
    k: int = Field(10, ge=1, le=MAX_RESULTS, description="Results to return.")
    id: str | None = Field(None, description="Search by this stored shape, and send no body.")
    text: str | None = Field(
        None, description="Search by these words, and send no body. The model must know words."
    )
    model: str | None = Field(None, description="Refuse unless the collection's model is this.")
    verify: bool = Field(False, description="Re-rank by alignment.")
    candidates: int | None = Field(
        None, ge=1, le=MAX_CANDIDATES, description=f"Shapes to align. Default: {CANDIDATES}, or k."
    )


class StoredCompareOptions(CompareOptions):
    source: str | None = Field(None, description="Lay this stored shape on it, and send no body.")


class ReportOptions(BaseModel):
    format: Literal["json", "csv", "html"] = "json"
    job: int | None = Field(None, description="Default: the last that is done.")
