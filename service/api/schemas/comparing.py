"""The options of a comparison."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ....model.comparison import Output
from ....model.matching.scales import read_tolerance
from .reading import ReadQuery


def _checked(tolerance: float | str | None) -> float | str | None:
    read_tolerance(tolerance)
    return tolerance


Tolerance = Annotated[
    float | str | None, Field(union_mode="left_to_right"), AfterValidator(_checked)
]


class CompareOptions(ReadQuery):
    tolerance: Tolerance = Field(
        None,
        description="The largest distance that is no difference: in its own unit (`0.1mm`), else "
        "in `units`, else in the target's. The default allows for facets and for a scan's noise.",
        examples=["0.1mm"],
    )
    allow_scale: bool = Field(
        False, description="A copy of any size is `scaled`, not only one in other units."
    )
    deviations: bool = Field(False, description="Also return each sample and its distance.")
    output: Output | Literal["json"] = Field(
        "json", description="`ply` or `glb`: the aligned source, coloured. `html`: a report."
    )
