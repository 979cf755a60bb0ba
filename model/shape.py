"""A point cloud or triangle mesh as its file gave it."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Unit = Literal["um", "mm", "cm", "m", "km", "in", "ft", "us-ft"]
UNITS: tuple[Unit, ...] = get_args(Unit)
METRES = dict(zip(UNITS, (1e-6, 1e-3, 0.01, 1.0, 1e3, 0.0254, 0.3048, 1200 / 3937), strict=True))


@dataclass(frozen=True)
class Component:
    """One distinct piece of an assembly, and every place where it stands."""

    name: str
    points: NDArray[np.float64]  # (n, 3), in its own coordinates
    faces: NDArray[np.int32] | None
    transforms: NDArray[np.float64]  # (k, 4, 4), from those to the file's coordinates


@dataclass(frozen=True)
class Shape:
    """Build one with `cloud` or `mesh`, which check the arrays and drop non-finite points."""

    points: NDArray[np.float64]  # (n, 3), finite, C-contiguous, in the file's coordinates and order
    faces: NDArray[np.int32] | None  # (m, 3) indices into `points`; None for a cloud
    format: str
    units: Unit | None
    dropped_points: int
    height_scale: float = 1.0  # takes z to the unit of x and y, where a survey mixes two
    kept: NDArray[np.bool_] | None = None  # of the file's points or triangles, unless all were
    viewpoint: NDArray[np.float64] | None = None  # (3,), where the sensor stood
    grid: tuple[int, int] | None = None  # rows and columns, if the file's points are pixels
    components: tuple[Component, ...] = ()

    @classmethod
    def cloud(cls, points: ArrayLike, format: str, units: Unit | None = None) -> Self:
        kept, finite = _finite_points(points)
        dropped = 0 if finite is None else len(finite) - len(kept)
        return cls(kept, None, format, units, dropped, kept=finite)

    @classmethod
    def mesh(
        cls, vertices: ArrayLike, faces: ArrayLike, format: str, units: Unit | None = None
    ) -> Self:
        """A mesh of (m, 3) triangles. With no triangles, it is the cloud of its vertices."""
        try:
            faces = np.asarray(faces)
        except ValueError as error:
            raise InputError("Each face must have three corners. Triangulate the mesh.") from error
        if faces.size == 0:
            return cls.cloud(vertices, format, units)
        if faces.ndim != 2 or faces.shape[1] != 3 or faces.dtype.kind not in "iu":
            raise InputError(
                f"Faces must be an (m, 3) array of whole numbers, not {faces.shape} of "
                f"{faces.dtype}. Triangulate the mesh."
            )
        kept, finite = _finite_points(vertices)
        count = len(kept if finite is None else finite)
        lowest, highest = faces.min(), faces.max()
        if lowest < 0 or highest >= count:
            raise InputError(
                f"A face uses vertex {lowest if lowest < 0 else highest} (counted from 0), but "
                f"there are {count:,} vertices. The mesh is damaged: export it again."
            )
        whole = None
        if finite is not None:
            whole = finite[faces].all(axis=1)
            faces = (np.cumsum(finite) - 1)[faces[whole]]
        faces = np.require(faces, np.int32, ["C", "A", "W"])
        return cls(kept, faces, format, units, count - len(kept), kept=whole)

    def without(self, dropped: NDArray[np.bool_]) -> Self:
        """A cloud less some of its points, which are counted as dropped."""
        if not dropped.any():
            return self
        kept = np.ones(len(dropped), bool) if self.kept is None else self.kept.copy()
        kept[kept] = ~dropped
        points = self.points.compress(~dropped, axis=0)
        return replace(self, points=points, dropped_points=len(kept) - len(points), kept=kept)


def conversion(source: Unit | None, target: Unit | None) -> float:
    """The factor from one unit to another. An unknown unit is taken to be the other."""
    return METRES[source] / METRES[target] if source and target else 1.0


def _finite_points(points: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.bool_] | None]:
    """The finite rows, and their mask unless that is all of them."""
    try:
        with np.errstate(invalid="ignore"):  # a signalling NaN, widened
            array = np.require(points, np.float64, ["C", "A", "W", "E"])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("Points must be rows of three numbers: x, y and z.") from error
    if array.size == 0:
        return np.empty((0, 3)), None
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"Points must be an (n, 3) array of x, y and z, not {array.shape}.")
    finite = np.isfinite(array)
    if finite.all():
        return array, None
    rows = finite[:, 0] & finite[:, 1] & finite[:, 2]
    return array.compress(rows, axis=0), rows
