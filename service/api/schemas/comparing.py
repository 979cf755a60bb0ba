"""The options and the answer of a comparison."""

from pydantic import BaseModel, Field

from ....model.matching import Verdict
from ....model.shape import Unit
from .reading import ReadQuery


class CompareOptions(ReadQuery):
    tolerance: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="The largest distance that is no difference, in the target's units. "
        "The default allows for tessellation and for a scan's noise.",
    )
    allow_scale: bool = Field(
        False, description="A copy of any size is `scaled`, not only one in other units."
    )
    deviations: bool = Field(False, description="Also return each sample and its distance.")


class Coverage(BaseModel):
    """The share of each surface that is within the tolerance of the other."""

    source: float
    target: float


class Deviation(BaseModel):
    """Distances from one surface to the other. Places are in that surface's own coordinates."""

    mean: float
    p95: float
    max: float
    worst: list[float] = Field(description="Where `max` is.")
    points: list[list[float]] | None = Field(None, description="With `deviations=true`.")
    distances: list[float] | None = Field(None, description="One for each of `points`.")


class Deviations(BaseModel):
    source: Deviation
    target: Deviation


class Comparison(BaseModel):
    """Lengths are in the target's units."""

    verdict: Verdict = Field(description="`partial`: the source is a piece of the target.")
    transform: list[list[float]] = Field(
        description="4 x 4, rows first, from source coordinates to target coordinates."
    )
    scale: float = Field(description="The transform's scale, with any change of units.")
    reflected: bool = Field(description="The transform mirrors.")
    rmse: float = Field(description="Of the distances from all of the source to the target.")
    coverage: Coverage
    deviations: Deviations
    tolerance: float
    units: Unit | None = Field(description="The target's, if it states them.")
    assumed_units: Unit | None = Field(
        description="The unit taken for a file that states none, when the other file does."
    )
