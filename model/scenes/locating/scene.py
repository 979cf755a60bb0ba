"""What locating needs of a scan: the objects' points, and where the sensor saw nothing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...geometry.kernel import Doubles, Floats, Indices
from ...geometry.summary import Summary
from ...shape import Shape, Unit
from ..scan import Scan, prepare_scan
from ..sight import RangeImage, range_image
from ..splitting import split
from .descriptors import VIEW_WIDTH, describe_query
from .foreground import Foreground

_DESCRIBED, _LEAST_DESCRIBED = 24, 24  # the most objects, and the fewest points of one
_BLIND = RangeImage(np.zeros((5, 3)), np.empty((0, 0)))


@dataclass(frozen=True)
class Scene:
    summary: Summary
    height_scale: float  # which the file's z has been multiplied by
    viewpoint: Doubles | None
    stated: bool  # whether the viewpoint was given, rather than inferred
    foreground: Foreground
    image: RangeImage  # empty where there is no viewpoint

    @classmethod
    def of(cls, shape: Shape) -> Self:
        scan = prepare_scan(shape)
        return cls.prepared(scan, split(scan), shape.height_scale, shape.viewpoint is not None)

    @classmethod
    def prepared(
        cls, scan: Scan, objects: Indices, height_scale: float = 1.0, stated: bool = True
    ) -> Self:
        """`objects` numbers the object of each of the scan's points, or is -1."""
        image, eye = _BLIND, scan.likely_viewpoint
        if eye is not None:
            crowd = len(scan.cloud) / len(scan.points)
            finer = scan.spacing[scan.owner] * min(max(1.1 / crowd**0.5, 0.3), 1)
            image = range_image(scan.cloud, finer, eye)
        foreground = Foreground.of(scan, objects, image)
        return cls(scan.summary, height_scale, eye, stated, foreground, image)

    @property
    def blind(self) -> bool:
        return self.viewpoint is None

    def vectors(self, units: Unit | None) -> Floats:
        """Vectors of the largest objects, to be looked up among the views of stored shapes."""
        points, objects = self.foreground.surfels.points, self.foreground.objects
        counts = np.bincount(objects, minlength=1)
        counts[0] = 0
        vectors = [
            describe_query(points[objects == label], self.summary["units"] or units)
            for label in np.argsort(-counts, kind="stable")[:_DESCRIBED]
            if counts[label] >= _LEAST_DESCRIBED
        ]
        return np.array(vectors, np.float32).reshape(-1, VIEW_WIDTH)
