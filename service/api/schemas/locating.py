"""The options of locating."""

from pydantic import Field

from ....model.scenes.locating.search import LIKELY
from .reading import ReadQuery


class LocateOptions(ReadQuery):
    id: list[str] = Field([], description="A shape to look for. It repeats. Default: all.")
    min_score: float = Field(LIKELY, ge=0, le=1, description="The least probability to return.")
