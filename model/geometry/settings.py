"""The geometry that a bundle was trained with, and so must be served with."""

from dataclasses import dataclass
from typing import Literal

from ..shape import Unit


@dataclass(frozen=True)
class GeometrySettings:
    candidates: int = 2048  # points drawn from a mesh, or kept of a larger cloud
    points: int = 1024  # the even sample taken from them
    centres: int = 256  # its first points, each with a patch and a local frame
    patch_size: int = 16  # points in a patch
    tokens: int = 64  # the first centres, each with a group
    group_size: int = 16  # centres in a group
    tangent: Literal["barycentre", "radius"] = "radius"  # what a local frame's x axis points from
    stray_reach: float = 3.5  # in median third-neighbour distances
    # Bundles from before a setting existed lack it, so its default stays None.
    axes: Literal["planes"] | None = None  # turn the principal axes to face the flat patches
    surveyed: int | None = None  # points of the sample that make up each centre's surroundings
    unit: Unit | None = None  # if set, size counts, and this is the unit of files that state none

    def __post_init__(self) -> None:
        if not 0 < self.tokens <= self.centres <= self.points <= self.candidates:
            raise ValueError("Geometry needs 0 < tokens <= centres <= points <= candidates.")
        if self.surveyed is not None and self.surveyed < self.centres:
            raise ValueError("surveyed must be at least centres.")
        if min(self.patch_size, self.group_size) < 3:
            raise ValueError("Patches and groups need three members or more.")
