"""Measuring and sampling instances from their meshes, with the results that their copies give."""

from collections.abc import Iterator

import numpy as np

from ..instancing import Instances
from .kernel import Doubles
from .surface import triangle_areas


class InstancedSurface:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._face_areas = [triangle_areas(*mesh) for mesh in instances.meshes]
        self._used = [points[np.unique(faces)] for points, faces in instances.meshes]
        moments = np.array(
            [
                [areas.sum(), *areas @ points[faces].mean(axis=1)]
                for (points, faces), areas in zip(instances.meshes, self._face_areas, strict=True)
            ]
        )
        centres = moments[:, 1:] / moments[:, :1]
        radii = [
            np.linalg.norm(p - c, axis=1).max() for p, c in zip(self._used, centres, strict=True)
        ]
        order, scales = instances.order, np.abs(instances.scales)
        self._areas = moments[order, 0] * scales**2
        self._centres = _moved(centres[order], instances.poses)
        self._radii = np.array(radii)[order] * scales
        self.area = float(self._areas.sum())

    def box(self) -> tuple[Doubles, Doubles]:
        centres, radii = self._centres, self._radii[:, None]
        outer = (centres - radii <= centres.min(axis=0)) | (centres + radii >= centres.max(axis=0))
        boxes = np.array([(p.min(axis=1), p.max(axis=1)) for p in self._copies(outer.any(axis=1))])
        return boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)

    def size(self) -> float:
        centroid = self._areas @ self._centres / self.area
        gaps = np.linalg.norm(self._centres - centroid, axis=1)
        copies = self._copies(gaps + self._radii >= gaps.max())
        return 2 * max(float(np.linalg.norm(p.T - centroid, axis=1).max()) for p in copies)

    def sample(self, count: int, seed: int = 0) -> Doubles:
        """The points that `sample_surface` draws on all the copies."""
        instances, corners = self._instances, np.empty((count, 3, 3))
        shares, u, v = np.random.default_rng(seed).random((3, count))
        ends = self._areas.cumsum()
        rows = ends.searchsorted(shares * ends[-1])
        shares = 1 - (ends[rows] - shares * ends[-1]) / self._areas[rows]  # within each instance
        for number in np.unique(instances.order[rows]):
            (points, faces), own = instances.meshes[number], instances.order[rows] == number
            ends = self._face_areas[number].cumsum()
            corners[own] = points[faces[ends.searchsorted(shares[own].clip(0, 1) * ends[-1])]]
        mirrored = instances.scales[rows] < 0
        corners[mirrored] = corners[mirrored, ::-1]
        a, b, c = corners.transpose(1, 0, 2)
        drawn = a + np.sqrt(u)[:, None] * (b - a + v[:, None] * (c - b))
        return _moved(drawn, instances.poses[rows])

    def _copies(self, wanted: np.ndarray) -> Iterator[Doubles]:
        """The (3, n) vertices of some instances."""
        order, poses = self._instances.order[wanted], self._instances.poses[wanted]
        for mesh, pose in zip(order, poses, strict=True):
            yield pose[:3, :3] @ self._used[mesh].T + pose[:3, 3:]


def _moved(points: Doubles, poses: Doubles) -> Doubles:
    return np.einsum("nij,nj->ni", poses[:, :3, :3], points) + poses[:, :3, 3]
