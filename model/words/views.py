"""The pictures of an upright shape that the image tower is shown: grey, on white."""

from collections.abc import Sequence

import numpy as np

from ..geometry.kernel import Doubles
from ..render.drawing import Drawing, camera
from ..render.raster import Colours
from ..shape import Shape

_GREY = np.full((1, 3), 215, np.uint8)


def views_of(
    shape: Shape, rotation: Doubles, side: int, cameras: Sequence[Sequence[float]]
) -> list[Colours]:
    drawing, pictures = Drawing.of(shape, side), []
    for angles in cameras:
        pixels = drawing.pixels(camera(*angles) @ rotation, _GREY).astype(np.uint16)
        pictures.append((255 - (255 - pixels[..., :3]) * pixels[..., 3:] // 255).astype(np.uint8))
    return pictures
