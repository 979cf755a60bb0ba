"""The answer of a comparison. Lengths are in the target's units."""

from typing import Literal, NotRequired, TypedDict

from ...responses import response
from ...shape import Unit
from ..verdict import Verdict


@response
class Coverage(TypedDict):
    """The share of each surface that is within the tolerance of the other."""

    source: float
    target: float


@response
class Deviation(TypedDict):
    """Distances from one surface to the other. Places are in that surface's own coordinates."""

    mean: float
    p95: float
    max: float
    """Over every point."""
    worst: list[float]
    """Where `max` is."""
    points: NotRequired[list[list[float]]]
    """With `deviations=true`: up to 20,000 samples."""
    distances: NotRequired[list[float]]
    """One for each of `points`."""
    signed: NotRequired[list[float] | None]
    """The same, positive where the source stands proud. Null for a mesh against a cloud."""


@response
class Deviations(TypedDict):
    source: Deviation
    target: Deviation


@response
class Histogram(TypedDict):
    edges: list[float]
    shares: list[float]
    """Of the surface, between each two edges. The first and the last take in all beyond."""


@response
class Signed(TypedDict):
    """Deviations that are positive where the source stands proud of the target."""

    mean: float
    min: float
    max: float
    percentiles: dict[str, float]
    """`p1`, `p5`, `p25`, `p50`, `p75`, `p95` and `p99`."""
    within: float
    """The share that is within the tolerance."""
    over: float
    under: float
    histogram: Histogram


@response
class Region(TypedDict):
    """A patch where the shapes differ. Places are in the target's coordinates."""

    change: Literal["added", "removed"]
    """`added`: the source has material that the target lacks."""
    centre: list[float]
    area: float
    depth: float
    """The greatest deviation in it, positive where the source stands proud."""
    deepest: list[float]
    """Where that is."""


@response
class Findings(TypedDict):
    """Lengths are in the target's units."""

    verdict: Verdict
    """`partial`: the source is a piece of the target. `undecided`: the data cannot tell."""
    reason: str | None
    """Why it is `undecided`, and what would decide it."""
    transform: list[list[float]]
    """4 x 4, rows first, from source coordinates to target coordinates."""
    scale: float
    """The transform's scale, with any change of units."""
    reflected: bool
    """The transform mirrors."""
    rmse: float
    """Of the distances from all of the source to the target."""
    coverage: Coverage
    similarity: float
    """0 to 1: how much of the two lies within 1% of the size. A revision has 0.7 or more."""
    overlap: float | None
    """For two open surfaces that are `different`: the share of the source that both show, or 0."""
    deviations: Deviations
    signed: Signed
    regions: list[Region]
    """Largest first, by volume beyond the tolerance."""
    tolerance: float
    units: Unit | None
    """The target's, if it states them."""
    assumed_units: Unit | None
    """The unit that was taken for a file that states none."""
