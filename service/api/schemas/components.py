"""The options of the routes that list components, and find duplicates among them."""

from typing import Literal

from pydantic import Field

from .reading import ReadQuery
from .searching import MatchOptions


class ComponentsOptions(ReadQuery):
    output: Literal["json", "csv"] = Field("json", description="`csv` leaves out the transforms.")


class DuplicatesOptions(MatchOptions):
    components: bool = Field(False, description="Assemblies' components take part, as `id#name`.")
