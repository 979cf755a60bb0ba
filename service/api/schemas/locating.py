"""The options of locating."""

from pydantic import Field

from .reading import ReadQuery


class LocateOptions(ReadQuery):
    id: list[str] = Field([], description="A shape to look for. It repeats. Default: all.")
    min_score: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The least probability to return. Default: 0.5, if some shape is 85% sure.",
    )
