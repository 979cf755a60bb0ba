"""All that a comparison needs of one shape."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from ...errors import InputError
from ...geometry.cleaning import distinct, drop_far, without_strays
from ...geometry.global_frame import canonical, clumped
from ...geometry.kernel import Doubles, Indices
from ...geometry.patches import MIN_POINTS
from ...geometry.summary import measure
from ...geometry.surface import sample_surface, triangle_areas
from ...shape import Shape, Unit
from ..registration.point_pairs import PairTable
from . import packing
from .cloud import Cloud
from .field import Field
from .mesh import Mesh
from .moments import principal_frame
from .simplifying import simplify, weld

MAX_FACES, MAX_POINTS = 60_000, 20_000  # held for a comparison
STORED_FACES, STORED_POINTS = 8_000, 8_192  # written by `to_bytes`
_MAX_ERROR = 0.004  # of the size; a mesh that simplifies worse than this is held as a cloud
_STRAY_SPACINGS = 4.0
_LEAST_RADIUS = 1e-70


@dataclass(frozen=True, eq=False)
class Surface:
    """A mesh or cloud of bounded size, in its own frame: centred, on its axes, and of size 1."""

    points: Doubles  # (n, 3)
    faces: Indices | None
    placement: Doubles  # (4, 4), from that frame to the file's coordinates
    spread: Doubles  # (3,) standard deviations along the axes, largest first
    size: float  # in the file's units, strays left out
    units: Unit | None
    error: float  # how far simplifying has moved the surface, as a share of the size

    @classmethod
    def of(cls, shape: Shape) -> Self:
        summary, _ = measure(shape, 0, range(0))
        points = shape.points if shape.height_scale == 1 else shape.points * _heights(shape)
        if shape.faces is None:
            surface = cls._framed(_clean(points), None, shape.units)
        else:
            # A huge mesh is welded so coarsely that a few times MAX_FACES are left.
            step = summary["size"] * 2e-6
            if len(shape.faces) > 5 * MAX_FACES:
                step = max(step, ((summary["surface_area"] or 0) / (2 * MAX_FACES)) ** 0.5)
            error = 0.3 * step / summary["size"]
            surface = cls._framed(*weld(points, shape.faces, step), shape.units, error)
        surface = surface._reduced(MAX_FACES, MAX_POINTS)
        surface.placement[2] /= shape.height_scale
        return surface

    @property
    def kind(self) -> Literal["cloud", "mesh"]:
        return "cloud" if self.faces is None else "mesh"

    @property
    def stores_whole(self) -> bool:
        """Whether `to_bytes` keeps every face or point."""
        return self._fits(STORED_FACES, STORED_POINTS)

    def shape(self) -> Shape:
        """What is held, in the file's own coordinates."""
        points = self.points @ self.placement[:3, :3].T + self.placement[:3, 3]
        lengths = np.linalg.norm(self.placement[:3, :3], axis=1)
        return Shape(points, self.faces, "sample", self.units, 0, round(lengths[0] / lengths[2], 9))

    def to_bytes(self) -> bytes:
        """A versioned sample of some tens of kB at most, which `from_bytes` reads."""
        small = self._reduced(STORED_FACES, STORED_POINTS)
        return packing.pack(small.shape(), small.error)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        shape, error = packing.unpack(data)
        surface = cls._framed(shape.points * _heights(shape), shape.faces, shape.units, error)
        surface.placement[2] /= shape.height_scale
        return surface

    @cached_property
    def skin(self) -> Mesh | Cloud:
        """Samples of the surface, and exact distances to it."""
        return Cloud(self.points) if self.faces is None else Mesh(self.points, self.faces)

    @cached_property
    def field(self) -> Field:
        return Field.around(self.skin)

    @cached_property
    def pairs(self) -> PairTable:
        return PairTable.of(self.skin)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def _framed(
        cls, points: Doubles, faces: Indices | None, units: Unit | None, error: float = 0.0
    ) -> Self:
        centre, axes, spread = principal_frame(points, faces)
        local = (points - centre) @ axes
        size = 2 * float(np.einsum("ij,ij->i", local, local).max()) ** 0.5
        placement = np.eye(4)
        placement[:3, :3], placement[:3, 3] = axes * size, centre
        return cls(local / size, faces, placement, spread / size, size, units, error)

    def _fits(self, max_faces: int, max_points: int) -> bool:
        return (
            len(self.points) <= max_points if self.faces is None else len(self.faces) <= max_faces
        )

    def _reduced(self, max_faces: int, max_points: int) -> Self:
        points, faces, error = self.points, self.faces, self.error
        if self._fits(max_faces, max_points):
            return self
        if faces is None:
            points = _draw(points, max_points)
        else:
            sample = sample_surface(points, faces, triangle_areas(points, faces), max_points)
            points, faces = simplify(points, faces, max_faces)
            moved = np.inf
            if 0 < len(faces) <= max_faces:
                moved = float(np.quantile(Mesh(points, faces).closest(sample).distances, 0.999))
            if moved > _MAX_ERROR:
                points, faces = sample, None
            else:
                error += moved
        return type(self)(points, faces, self.placement, self.spread, self.size, self.units, error)


def _heights(shape: Shape) -> Doubles:
    return np.array([1, 1, shape.height_scale], float)


def _draw(points: Doubles, count: int) -> Doubles:
    if len(points) <= count:
        return points
    return points[np.sort(np.random.default_rng(0).choice(len(points), count, replace=False))]


def _clean(points: Doubles) -> Doubles:
    """At most MAX_POINTS distinct points, without strays."""
    cloud = distinct(points)
    if cloud.shape[1] < MIN_POINTS:
        raise InputError(
            f"The cloud has {cloud.shape[1]} distinct points, and needs {MIN_POINTS}. "
            "Send a denser one."
        )
    cloud = drop_far(np.ascontiguousarray(_draw(cloud.T, MAX_POINTS).T))
    kept = without_strays(canonical(cloud), _STRAY_SPACINGS)
    if len(kept) < MIN_POINTS // 2 or cloud[:, kept].var(axis=1).sum() < _LEAST_RADIUS**2:
        raise clumped()
    return np.ascontiguousarray(cloud.T[kept])
