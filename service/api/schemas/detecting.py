"""The options of the route that splits a scan into objects."""

from typing import Literal

from pydantic import Field

from .reading import ReadQuery


class DetectOptions(ReadQuery):
    model: str | None = Field(None, description="A classifier's name from /v1/models.")
    top_k: int = Field(5, ge=1, description="Predictions for each object.")
    output: Literal["json", "ply"] = Field("json", description="Or the scan, coloured by object.")
