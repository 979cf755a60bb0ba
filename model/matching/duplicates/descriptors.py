"""A few numbers for each shape, which are close for shapes that may be duplicates."""

import hashlib
import math
import struct
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles
from ...shape import conversion
from ..surfaces.moments import proportions
from ..surfaces.surface import Surface

# Raise this when keys or verdicts change. It is part of every cached result's name.
METHOD = 3

_LAYOUT = struct.Struct("<16s?I2d8f")
_CLOUD_BLUR = 4.0  # over the root of its count of points: what sampling does to proportions
_MAX_SAG_BLUR = 0.007  # wider, and a library of low-poly shapes is full of false candidates


class Key(NamedTuple):
    digest: bytes  # equal only for equal surfaces
    is_cloud: bool
    triangles: int  # 0 for a cloud, or for a mesh that was simplified
    radius: float  # RMS, in millimetres if the file states its units
    blur: float  # how far sampling or tessellation may have moved the proportions
    proportions: Doubles

    @classmethod
    def of(cls, surface: Surface) -> Self:
        radius = float(np.linalg.norm(surface.spread))
        if surface.faces is None:
            blur = _CLOUD_BLUR / math.sqrt(min(len(surface.points), 5000))
        else:
            sag = float(surface.skin.weights @ surface.skin.slack)
            blur = min(sag / radius, _MAX_SAG_BLUR)
        return cls(
            cls.digest_of(surface),
            surface.faces is None,
            0 if surface.faces is None or surface.error else len(surface.faces),
            radius * surface.size * conversion(surface.units, "mm"),
            blur + surface.error / radius,
            proportions(surface.points, surface.faces).astype(np.float32).astype(np.float64),
        )

    @staticmethod
    def digest_of(surface: Surface) -> bytes:
        digest = hashlib.blake2b(
            repr((surface.size, surface.units, surface.error)).encode(), digest_size=16
        )
        for array in (surface.points, surface.faces):
            digest.update(b"" if array is None else array.tobytes())
        return digest.digest()

    def blur_against(self, other: Key) -> float:
        """Meshes of one count of triangles are taken to be tessellated, and so to err, alike."""
        return 0 if 0 < self.triangles == other.triangles else max(self.blur, other.blur)

    def to_bytes(self) -> bytes:
        return _LAYOUT.pack(*self[:-1], *self.proportions)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        digest, is_cloud, triangles, radius, blur, *numbers = _LAYOUT.unpack(data)
        return cls(digest, is_cloud, triangles, radius, blur, np.array(numbers))
