"""Meshes that are placed many times, and a shape that copies them only when it must."""

from dataclasses import MISSING, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .limits import Limits
from .shape import Component, Shape, Unit

Mesh = tuple[NDArray[np.float64], NDArray[np.int32]]

_MANY_FACES, _MANY_COPIES = 1_000_000, 4  # from both of which on, copying is put off
_UNCOPIED = 20  # times the limit on points, which bounds the time to measure them
_RANGE = 1e15
_EVEN = 1e-4  # the stretch that still counts as one scale in all directions


class Instances(NamedTuple):
    meshes: list[Mesh]
    order: NDArray[np.intp]  # (k,) the mesh of each instance
    poses: NDArray[np.float64]  # (k, 4, 4)
    limits: Limits

    @property
    def counts(self) -> tuple[int, int]:
        """Of all the instances' points and faces."""
        sizes = np.array([(len(p), len(f)) for p, f in self.meshes], np.int64).reshape(-1, 2)
        points, faces = sizes[self.order].sum(axis=0).tolist()
        return points, faces

    @property
    def scales(self) -> NDArray[np.float64]:
        return np.cbrt(np.linalg.det(self.poses[:, :3, :3]))

    def shape(self, format: str, units: Unit, components: tuple[Component, ...]) -> Shape:
        if self._may_wait():
            self.limits.check("points", self.counts[0] // _UNCOPIED)
            self.limits.check("faces", self.counts[1] // _UNCOPIED)
            return InstancedShape.of(self, format, units, components)
        return replace(Shape.mesh(*self.copied(), format, units), components=components)

    def copied(self) -> Mesh:
        """All the instances as one mesh. A mirrored one still faces outwards."""
        point_count, face_count = self.counts
        self.limits.check("points", point_count)
        self.limits.check("faces", face_count)
        unmoved = (self.poses == np.eye(4)).all(axis=(1, 2))
        if unmoved.tolist() == [True]:
            return self.meshes[0]
        points, faces = np.empty((point_count, 3)), np.empty((face_count, 3), np.int32)
        point_at = face_at = 0
        for mesh, pose, scale, still in zip(
            self.order, self.poses, self.scales, unmoved, strict=True
        ):
            own_points, own_faces = self.meshes[mesh]
            moved = points[point_at : point_at + len(own_points)]
            if still:
                moved[:] = own_points
            else:
                np.matmul(own_points, pose[:3, :3].T, out=moved)
                moved += pose[:3, 3]
            joined = faces[face_at : face_at + len(own_faces)]
            np.add(own_faces[:, ::-1] if scale < 0 else own_faces, point_at, out=joined)
            point_at, face_at = point_at + len(moved), face_at + len(joined)
        return points, faces

    def _may_wait(self) -> bool:
        """Whether there are many copies, all of which can be measured from their meshes."""
        if self.counts[1] < max(_MANY_FACES, _MANY_COPIES * sum(len(f) for _, f in self.meshes)):
            return False
        turns = self.poses[:, :3, :3] / self.scales[:, None, None]
        return bool(
            np.abs(turns.mT @ turns - np.eye(3)).max() < _EVEN
            and np.abs(self.poses).max() < _RANGE
            and np.abs(self.scales).min() > 1 / _RANGE
            and all(_is_sound(*mesh) for mesh in self.meshes)
        )


def _is_sound(points: NDArray[np.float64], faces: NDArray[np.int32]) -> bool:
    """Whether a mesh has some area, and only coordinates that a real object could have."""
    if not len(faces) or not np.abs(points).max() < _RANGE:
        return False
    a, b, c = points[faces.T]
    return bool(np.abs(np.cross(b - a, c - a)).max() > 1 / _RANGE**2)


class InstancedShape(Shape):
    """A mesh whose `points` and `faces` are made on first use, within the limits on them.

    Its summary, samples and components need neither.
    """

    instances: Instances  # which a copy by `replace` lacks, having both arrays

    @classmethod
    def of(
        cls, instances: Instances, format: str, units: Unit, components: tuple[Component, ...]
    ) -> InstancedShape:
        shape = object.__new__(cls)
        vars(shape).update({f.name: f.default for f in fields(cls) if f.default is not MISSING})
        vars(shape).update(format=format, units=units, dropped_points=0, components=components)
        vars(shape).update(instances=instances)
        return shape

    @cached_property
    def _mesh(self) -> Mesh:
        return self.instances.copied()

    @cached_property
    def points(self) -> NDArray[np.float64]:
        return self._mesh[0]

    @cached_property
    def faces(self) -> NDArray[np.int32]:
        return self._mesh[1]


def uncopied(shape: Shape) -> Instances | None:
    """The instances of a shape that is cheaper to measure by them than by its points and faces."""
    return getattr(shape, "instances", None)
