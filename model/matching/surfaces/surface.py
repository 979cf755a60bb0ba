"""All that a comparison needs of one shape."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np

from ...geometry.cleaning import MAX_CLEANED, cleaned, draw
from ...geometry.instanced import InstancedSurface
from ...geometry.kernel import Doubles, Indices
from ...geometry.summary import measure
from ...geometry.surface import sample_surface, triangle_areas
from ...instancing import uncopied
from ...shape import Shape, Unit
from ..registration.point_pairs import PairTable
from . import packing
from .cloud import Cloud
from .field import Field
from .mesh import Mesh
from .moments import principal_frame
from .simplifying import simplify, weld
from .vectors import inverse, moved

MAX_FACES = 1_000_000  # held for a comparison
STORED_FACES, STORED_POINTS = 8_000, 8_192  # written by `to_bytes`
_CLEANED_FROM = 200_000  # points
_WELD = 2e-6  # of the size: vertices this close are one
_MAX_ERROR = 0.004  # of the size; a mesh that simplifies worse than this is stored as a cloud


@dataclass(frozen=True, eq=False)
class Surface:
    """A mesh or cloud in its own frame: centred, on its axes, and of size 1."""

    points: Doubles  # (n, 3); of a cloud, a sample without strays
    faces: Indices | None
    placement: Doubles  # (4, 4), from that frame to the file's coordinates
    spread: Doubles  # (3,) standard deviations along the axes, largest first
    size: float  # in the file's units, strays left out
    units: Unit | None
    # How far simplifying has moved a mesh, as a share of the size. A cloud has some only if it
    # stands for a mesh.
    error: float
    read: Doubles | None = None  # all of a cloud, in the file's coordinates, if `points` is less
    viewpoint: Doubles | None = None  # in the file's coordinates

    @classmethod
    def of(cls, shape: Shape) -> Self:
        if instances := uncopied(shape):  # too many copies to hold as a mesh
            return cls._framed(InstancedSurface(instances).sample(MAX_CLEANED), None, shape, _WELD)
        summary, _ = measure(shape, 0, range(0))
        points = shape.points if shape.height_scale == 1 else shape.points * _heights(shape)
        if shape.faces is None:
            surface = cls._framed(cleaned(draw(points, _CLEANED_FROM)), None, shape, 0.0)
            read = shape.points if len(points) > len(surface.points) else None
            return replace(surface, read=read, viewpoint=shape.viewpoint)
        step = summary["size"] * _WELD
        if len(shape.faces) > MAX_FACES:
            step = max(step, _grid_step(summary["surface_area"] or 0, MAX_FACES))
        return cls._framed(*weld(points, shape.faces, step), shape, 0.3 * step / summary["size"])

    @property
    def kind(self) -> Literal["cloud", "mesh"]:
        return "cloud" if self.faces is None else "mesh"

    @property
    def is_closed(self) -> bool:
        return isinstance(self.skin, Mesh) and self.skin.closed

    @property
    def is_one_body(self) -> bool:
        return isinstance(self.skin, Mesh) and self.skin.is_one_body

    @property
    def is_dense(self) -> bool:
        """Whether it is a cloud with more points than are held."""
        return self.read is not None and len(self.read) > MAX_CLEANED

    @property
    def stores_whole(self) -> bool:
        """Whether `to_bytes` keeps every face or point."""
        if self.faces is None:
            return len(self.points) <= STORED_POINTS
        return len(self.faces) <= STORED_FACES

    @property
    def precision(self) -> float:
        """What rounding may have done to it, in its file and in storage."""
        return 3e-5 + min(1e-6 * float(np.abs(self.placement[:3, 3]).max()) / self.size, 3e-4)

    def shape(self) -> Shape:
        """What is held, in the file's own coordinates."""
        lengths = np.linalg.norm(self.placement[:3, :3], axis=1)
        points, heights = moved(self.points, self.placement), round(lengths[0] / lengths[2], 9)
        return Shape(points, self.faces, "sample", self.units, 0, heights, viewpoint=self.viewpoint)

    def to_bytes(self) -> bytes:
        """A versioned sample of some tens of kB at most, which `from_bytes` reads."""
        small = self if self.stores_whole else self._reduced()
        return packing.pack(small.shape(), small.error)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        shape, error = packing.unpack(data)
        return cls._framed(shape.points * _heights(shape), shape.faces, shape, error)

    @cached_property
    def skin(self) -> Mesh | Cloud:
        """Samples of the surface, and exact distances to it."""
        return Cloud(self.points) if self.faces is None else Mesh(self.points, self.faces)

    @cached_property
    def every_point(self) -> Doubles:
        """A cloud's points with its strays, or a mesh's vertices."""
        return self.points if self.read is None else moved(self.read, inverse(self.placement))

    @cached_property
    def field(self) -> Field:
        return Field.around(self.skin)

    @cached_property
    def pairs(self) -> PairTable:
        return PairTable.of(self.skin)

    def __getstate__(self) -> dict[str, Any]:
        """A cloud's skin is quicker to send than to make again."""
        names = [*self.__dataclass_fields__, *["skin"] * (self.faces is None)]
        return {name: value for name, value in vars(self).items() if name in names}

    @classmethod
    def _framed(cls, points: Doubles, faces: Indices | None, shape: Shape, error: float) -> Self:
        centre, axes, spread = principal_frame(points, faces)
        local = (points - centre) @ axes
        size = 2 * float(np.einsum("ij,ij->i", local, local).max()) ** 0.5
        placement = np.eye(4)
        placement[:3, :3], placement[:3, 3] = axes * size, centre
        placement[2] /= shape.height_scale
        return cls(local / size, faces, placement, spread / size, size, shape.units, error)

    def _reduced(self) -> Self:
        if self.faces is None:
            return replace(self, points=draw(self.points, STORED_POINTS))
        points, faces = self.points, self.faces
        areas = triangle_areas(points, faces)
        sample = sample_surface(points, faces, areas, STORED_POINTS)
        if len(faces) > 40 * STORED_FACES:
            points, faces = weld(
                points, faces, max(_WELD, _grid_step(areas.sum(), 20 * STORED_FACES))
            )
        points, faces = simplify(points, faces, STORED_FACES)
        if 0 < len(faces) <= STORED_FACES:
            small = Mesh(points, faces)
            error = float(np.quantile(small.distances(sample), 0.999))
            if error <= _MAX_ERROR:
                error = max(error, float(small.distances(self.points, 3 * error).max()) / 3)
                return replace(self, points=points, faces=faces, error=self.error + error)
        return replace(self, points=sample, faces=None)


def once_each[Result](work_out: Callable[[Surface], Result]) -> Callable[[Surface], Result]:
    """Keep a result for as long as its surface lives. A search lays one query on many shapes."""
    results = WeakKeyDictionary[Surface, Result]()

    @wraps(work_out)
    def kept(surface: Surface) -> Result:
        if surface not in results:
            results[surface] = work_out(surface)
        return results[surface]

    return kept


def lacks_detail(sample: bytes) -> bool:
    """Whether the file that `to_bytes` made a sample of may hold more."""
    points, faces, error = packing.counts(sample)
    return error > _WELD or (not faces and points == STORED_POINTS)


def _heights(shape: Shape) -> Doubles:
    return np.array([1, 1, shape.height_scale], float)


def _grid_step(area: float, faces: int) -> float:
    """The step of a grid that welds a surface to about that many faces."""
    return float(3 * area / faces) ** 0.5
