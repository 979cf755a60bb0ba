"""The aligned source of a comparison, coloured by its deviation."""

from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles
from ..matching import Inspection
from ..matching.inspection.deviation_map import deviation_map
from .painting import as_glb, as_ply

ModelFormat = Literal["ply", "glb"]

_WITHIN, _UNSEEN = (134, 196, 140), (170, 170, 170)
# From just beyond the tolerance to the end of the scale.
_OVER = np.array([(250, 222, 90), (240, 130, 40), (190, 20, 40)])
_UNDER = np.array([(150, 215, 240), (60, 130, 220), (50, 40, 150)])


class ColourMap:
    def __init__(self, inspection: Inspection) -> None:
        self.inspection, found = inspection, inspection.comparison
        self.shape, self.deviations = deviation_map(inspection)
        self.tolerance = found.fit.tolerance.distance * found.target.size

    def colours_of(self, deviations: Doubles) -> NDArray[np.uint8]:
        stops = np.linspace(self.tolerance, self.inspection.limit, len(_OVER))
        colours = np.where(np.isnan(deviations)[:, None], _UNSEEN, _WITHIN).astype(np.uint8)
        for sign, ramp in ((1, _OVER), (-1, _UNDER)):
            off = sign * deviations > self.tolerance
            channels = [np.interp(sign * deviations[off], stops, channel) for channel in ramp.T]
            colours[off] = np.column_stack(channels)
        return colours

    @cached_property
    def colours(self) -> NDArray[np.uint8]:
        return self.colours_of(self.deviations)

    def file(self, format: ModelFormat) -> bytes:
        """A PLY also has each point's `deviation`."""
        if format == "glb":
            return as_glb(self.shape, self.colours)
        scale = (
            f"green within {self.tolerance:.4g}, red at +{self.inspection.limit:.4g}, blue below"
        )
        return as_ply(self.shape, self.colours, {"deviation": self.deviations}, [scale])
