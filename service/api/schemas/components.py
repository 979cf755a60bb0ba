"""The options of the route that lists components."""

from typing import Literal

from pydantic import Field

from .reading import ReadQuery


class ComponentsOptions(ReadQuery):
    output: Literal["json", "csv"] = Field("json", description="`csv` leaves out the transforms.")
